"""Blocks, charts and wording, for sections to use."""
