"""What happens to a finished run: sign-off, verification, email and PDF."""
