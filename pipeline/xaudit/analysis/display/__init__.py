"""The blocks and charts that sections are made of, and what a section is told."""
