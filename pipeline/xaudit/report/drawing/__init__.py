"""Draws charts as SVG images."""
