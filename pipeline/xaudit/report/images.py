"""Turns charts into images: from the cache, or newly drawn."""

import base64
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from pydantic_core import to_json

from xaudit import process
from xaudit.report.chart import Chart
from xaudit.store import hashing
from xaudit.store.cache import Cache, key_of, pack


@dataclass(frozen=True)
class ImageMaker:
    cache: Cache | None = None
    force: bool = False
    on_drawing: Callable[[int], None] = lambda count: None
    jobs: int = 1

    def __call__(self, charts: list[Chart]) -> dict[int, str]:
        """Data URIs by each chart's id(). As images, their ids and styles cannot collide."""
        keys = list(map(_key, charts))
        distinct = list(dict(zip(keys, charts)).items())
        drawn = self._recalled(distinct)
        if lacking := [(key, chart) for key, chart in distinct if key not in drawn]:
            self.on_drawing(len(lacking))
            if self.jobs > 1 and self.cache and not self.force and process.can_fork():
                with process.in_a_copy(lambda: self._draw(lacking[1::2])):  # drawing holds the GIL
                    drawn |= self._draw(lacking[::2])
                drawn |= self._recalled(lacking[1::2])
            drawn |= self._draw([(key, chart) for key, chart in lacking if key not in drawn])
        encoded = {key: base64.b64encode(svg).decode() for key, svg in drawn.items()}
        return {id(c): f"data:image/svg+xml;base64,{encoded[key]}" for key, c in zip(keys, charts)}

    def _recalled(self, charts: list[tuple[str, Chart]]) -> dict[str, bytes]:
        entries = {key: self.cache.get(key) for key, _ in charts if self.cache and not self.force}
        return {key: entry["svg"].tobytes() for key, entry in entries.items() if entry}

    def _draw(self, charts: list[tuple[str, Chart]]) -> dict[str, bytes]:
        from xaudit.report.drawing import draw  # a cached run never loads matplotlib

        drawn = dict(zip(dict(charts), draw([chart for _, chart in charts])))
        with suppress(OSError):  # a figure that is not cached is simply drawn again
            for key, svg in drawn.items():
                if self.cache:
                    self.cache.put(key, {"svg": pack(svg)})
        return drawn


def _key(chart: Chart) -> str:
    content = hashing.of_bytes(to_json(chart, fallback=lambda array: array.tolist()))
    return key_of("figure", content, [type(mark).__name__ for mark in chart.marks])
