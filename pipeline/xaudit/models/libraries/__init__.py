"""One home per model library. Each imports the library itself only where it is used."""
