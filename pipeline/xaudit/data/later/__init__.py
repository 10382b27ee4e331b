"""Reads a later file, such as a month to monitor, in the way that the audit read its own."""
