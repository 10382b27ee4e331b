"""Reads a config's YAML, and offers the field types that its settings are declared with.

`yaml_tree` parses the text into plain containers, with the line of each key. `source` adds the
environment's values, any extended config and the `--set` overrides. pydantic then validates the
result against settings classes that are built from `fields`.
"""
