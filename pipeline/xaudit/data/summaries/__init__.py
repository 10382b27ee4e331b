"""Describes typed columns: by their distributions, bins, associations and periods."""
