"""One method per file: pure functions from a subject and settings to a record."""
