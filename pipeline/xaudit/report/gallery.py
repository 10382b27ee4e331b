"""Turns charts into images: from the cache, or newly drawn."""

import base64
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from pydantic_core import to_json

from xaudit.report.chart import Chart
from xaudit.store import hashing
from xaudit.store.cache import Cache, key_of, pack


@dataclass(frozen=True)
class Gallery:
    cache: Cache | None
    force: bool = False
    on_drawing: Callable[[int], None] = lambda count: None
    threads: int = 1

    def images(self, charts: Iterable[Chart]) -> dict[int, str]:
        """Data URIs by each chart's id(). As images, their ids and styles cannot collide."""
        keys = {id(chart): (_key(chart), chart) for chart in charts}
        distinct = dict(keys.values())
        drawn = {}
        for key in distinct if self.cache and not self.force else ():
            if self.cache and (entry := self.cache.get(key)):
                drawn[key] = entry["svg"].tobytes()
        if lacking := [key for key in distinct if key not in drawn]:
            self.on_drawing(len(lacking))
            for key, svg in zip(lacking, _draw([distinct[key] for key in lacking], self.threads)):
                drawn[key] = svg
                with suppress(OSError):  # a figure that is not cached is simply drawn again
                    if self.cache:
                        self.cache.put(key, {"svg": pack(svg)})
        return {
            identity: f"data:image/svg+xml;base64,{base64.b64encode(drawn[key]).decode()}"
            for identity, (key, _) in keys.items()
        }


def _draw(charts: list[Chart], threads: int) -> list[bytes]:
    from xaudit.report import drawing  # a cached run never loads matplotlib

    return drawing.draw(charts, threads)


def _key(chart: Chart) -> str:
    content = to_json(chart, fallback=lambda array: array.tolist())
    return key_of(
        "figure", hashing.of_bytes(content), [type(mark).__name__ for mark in chart.marks]
    )
