"""What each command does, as its steps."""
