"""From stored results to HTML."""
