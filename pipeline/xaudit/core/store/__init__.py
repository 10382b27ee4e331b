"""Content hashes, the stage cache, and folders that are written whole."""
