"""Chooses an audit's features, and splits its rows into parts. `dataset.load` is the way in."""
