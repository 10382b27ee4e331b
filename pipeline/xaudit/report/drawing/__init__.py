"""Draws the report's charts as SVG images.

`images` is the way in, and caches what is drawn. `svg` draws one `Chart`. It takes the margins and
the pixel of each value from `layout`, the axes' labels from `ticks`, and paints on a `canvas`.

These modules use matplotlib's SVG renderer and its tick locators, but not its Figure and Axes.
Those would more than double an audit's time. The 286 charts of configs/credit.yaml take 1.1 s of
CPU time here, of 8.6 s for the whole audit. Through Axes they take 14 s, or 21 s with margins that
fit their labels.
"""
