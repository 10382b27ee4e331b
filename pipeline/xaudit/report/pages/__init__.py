"""Puts sections into pages. It reads stored results only, so `render` works anywhere."""
