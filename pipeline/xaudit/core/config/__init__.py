"""Reads YAML with line numbers, and offers the field types that settings are made of."""
