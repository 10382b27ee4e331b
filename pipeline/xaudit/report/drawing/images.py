"""Turns charts into images: from the cache, or newly drawn.

A chart's content is its cache key, so a report that is made again draws only what has changed.
"""

import base64
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from pydantic_core import to_json

from xaudit.analysis.display.chart import Chart
from xaudit.core.store import hashing
from xaudit.core.store.cache import Cache, key_of, pack


@dataclass(frozen=True)
class ImageMaker:
    """A function from charts to SVG images, which draws only what its cache lacks."""

    cache: Cache | None = None  # Without one, every chart is drawn.
    force: bool = False  # Draw even what is cached.
    on_drawing: Callable[[int], None] = lambda count: None  # This is told how many will be drawn.

    def __call__(self, charts: list[Chart]) -> dict[int, str]:
        """Return each chart's image as a data URI, by the chart's `id()`.

        Unlike inline SVG, separate images cannot clash in their ids and styles.
        """
        keys = [_cache_key(chart) for chart in charts]
        svgs = self._cached(set(keys))
        missing = {key: chart for key, chart in zip(keys, charts) if key not in svgs}
        if missing:
            self.on_drawing(len(missing))
            svgs |= self._draw(missing)
        return {id(chart): _data_uri(svgs[key]) for key, chart in zip(keys, charts)}

    def _cached(self, keys: set[str]) -> dict[str, bytes]:
        """Return the images that the cache holds, by key."""
        if self.cache is None or self.force:
            return {}
        entries = {key: self.cache.get(key) for key in keys}
        return {key: entry["svg"].tobytes() for key, entry in entries.items() if entry}

    def _draw(self, charts: dict[str, Chart]) -> dict[str, bytes]:
        """Draw the charts, cache the images, and return them by key."""
        # This loads matplotlib, which a run whose images are all cached does not need.
        from xaudit.report.drawing.svg import draw

        svgs = dict(zip(charts, draw(list(charts.values()))))
        if self.cache:
            with suppress(OSError):  # An image that is not cached is simply drawn again.
                for key, svg in svgs.items():
                    self.cache.put(key, {"svg": pack(svg)})
        return svgs


def _cache_key(chart: Chart) -> str:
    """Return a key for the chart's content. JSON omits the marks' types, so they are added."""
    content = hashing.of_bytes(to_json(chart, fallback=lambda array: array.tolist()))
    return key_of("figure", content, [type(mark).__name__ for mark in chart.marks])


def _data_uri(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
