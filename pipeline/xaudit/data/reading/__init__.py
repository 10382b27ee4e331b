"""Opens a file of any supported format as a table of text cells. `files` is the way in."""
