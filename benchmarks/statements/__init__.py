"""Scores what the report says about models whose structure is known."""
