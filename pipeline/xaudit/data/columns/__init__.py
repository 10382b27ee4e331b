"""Decides each column's kind, and converts its cells to floats. `column_typer` is the way in."""
