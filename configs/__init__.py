"""Example configs and their bundled data."""
