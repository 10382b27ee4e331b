"""A model that was built elsewhere, asked exactly as production asks it."""
