"""The blocks and charts that sections are made of, and how charts become images."""
