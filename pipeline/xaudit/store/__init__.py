"""Content hashes and the stage cache."""
