"""Turns charts into images: from the cache, or newly drawn."""

import base64
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from pydantic_core import to_json

from xaudit.report.chart import Chart
from xaudit.store import hashing
from xaudit.store.cache import Cache, key_of, pack

Drawing = Callable[[], dict[str, bytes]]  # by key


@dataclass
class Gallery:
    """`elsewhere` draws in another process while charts are added; its result may be None."""

    cache: Cache | None
    force: bool = False
    on_drawing: Callable[[int], None] = lambda count: None
    threads: int = 1
    elsewhere: Callable[[Drawing], Future] | None = None
    _keys: dict[int, str] = field(default_factory=dict)
    _drawn: dict[str, bytes] = field(default_factory=dict)
    _lacking: set[str] = field(default_factory=set)
    _drawings: list[tuple[Drawing, Future | None]] = field(default_factory=list)

    def add(self, charts: Iterable[Chart]) -> None:
        new = {}
        for chart in charts:
            self._keys[id(chart)] = key = _key(chart)
            if self.cache and not self.force and (entry := self.cache.get(key)):
                self._drawn[key] = entry["svg"].tobytes()
            elif key not in self._lacking:
                new[key] = chart
        if new:
            self._lacking.update(new)
            drawing = partial(_draw, new, self.threads)
            self._drawings.append((drawing, self.elsewhere(drawing) if self.elsewhere else None))

    def images(self) -> dict[int, str]:
        """Data URIs by each chart's id(). As images, their ids and styles cannot collide."""
        if self._lacking:
            self.on_drawing(len(self._lacking))
        for drawing, begun in self._drawings:
            for key, svg in ((begun and begun.result()) or drawing()).items():
                self._drawn[key] = svg
                with suppress(OSError):  # a figure that is not cached is simply drawn again
                    if self.cache:
                        self.cache.put(key, {"svg": pack(svg)})
        return {
            identity: f"data:image/svg+xml;base64,{base64.b64encode(self._drawn[key]).decode()}"
            for identity, key in self._keys.items()
        }


def _draw(charts: dict[str, Chart], threads: int) -> dict[str, bytes]:
    from xaudit.report import drawing  # a cached run never loads matplotlib

    return dict(zip(charts, drawing.draw(list(charts.values()), threads)))


def _key(chart: Chart) -> str:
    content = to_json(chart, fallback=lambda array: array.tolist())
    return key_of(
        "figure", hashing.of_bytes(content), [type(mark).__name__ for mark in chart.marks]
    )
