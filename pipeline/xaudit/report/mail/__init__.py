"""Writes the message about a run, and delivers it."""
