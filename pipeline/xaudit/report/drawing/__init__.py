"""Draws the report's charts as SVG images.

`images` is the way in, and caches what is drawn. `svg` draws one `Chart`. It takes the margins and
the pixel of each value from `layout`, the axes' labels from `ticks`, and paints on a `canvas`.

These modules use matplotlib's SVG renderer and its tick locators, but not its Figure and Axes.
FIGURES
"""
