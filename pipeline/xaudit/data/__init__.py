"""From a user's file to one float matrix, split into parts."""
