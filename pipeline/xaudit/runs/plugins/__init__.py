"""Turns the user's own functions into checks and metrics like ours."""
