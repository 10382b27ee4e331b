"""Findings and the verdict, from stored results alone."""
