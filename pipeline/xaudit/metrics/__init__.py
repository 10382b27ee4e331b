"""Metrics and their intervals. `catalog.py` has one entry for each."""
