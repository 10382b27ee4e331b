"""Shapes and text on matplotlib's SVG renderer, in CSS pixels from the bottom left.

Figure and Axes objects would take ten times as long as the drawing itself.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox, IdentityTransform

FONT, LINE_HEIGHT = 11, 13.5
_RASTER_SCALE = 2
_FACES = "Helvetica, Arial, Liberation Sans, DejaVu Sans, sans-serif"
_ANCHORS = {"left": "start", "center": "middle", "right": "end"}
_STYLE: Any = {"svg.hashsalt": "xaudit", "path.simplify": False}
_AS_IS = IdentityTransform()


@contextmanager
def styled() -> Iterator[None]:
    """Whatever the user's own matplotlib settings are."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # leaves the backend alone, which would import pyplot
        matplotlib.rcParams.update(_STYLE)
        yield


class Canvas:
    def __init__(
        self, width: float, height: float, plot: tuple[float, float, float, float]
    ) -> None:
        """Shapes are cut off at `plot`: left, bottom, right and top."""
        self._size, self._plot, self._svg = (width, height), Bbox.from_extents(*plot), io.StringIO()
        unsigned = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        self._renderer = RendererSVG(
            width, height, self._svg, image_dpi=72 * _RASTER_SCALE, metadata=unsigned
        )
        self._crowd: Any = None

    def line(
        self, points: np.ndarray, colour: str, width: float, dashed: bool = False, alpha: float = 1
    ) -> None:
        """NaN breaks the line."""
        pen = self._pen(to_rgba(colour, alpha), width)
        pen.set_dashes(0, [4 * width, 3 * width] if dashed else None)
        self._renderer.draw_path(pen, Path(points.round(2)), _AS_IS)

    def shapes(
        self, outlines: np.ndarray, colour: str, edge: str = "none", alpha: float = 1
    ) -> None:
        """`outlines` is [shape, corner, x or y]."""
        path = Path.make_compound_path_from_polys(outlines.round(2))
        pen = self._pen(to_rgba(edge), 0.7 * (edge != "none"))
        self._renderer.draw_path(pen, path, _AS_IS, to_rgba(colour, alpha))

    def dots(
        self, points: np.ndarray, marker: Path, size: float, colour: str, alpha: float, edge: str
    ) -> None:
        pen = self._pen(to_rgba(edge), 0.5 * (edge != "none"))
        places, fill = Path(points.round(2)), to_rgba(colour, alpha)
        self._renderer.draw_markers(pen, marker, Affine2D().scale(size), places, _AS_IS, fill)

    def crowd(
        self, points: np.ndarray, size: float, colours: Sequence[str], alpha: float, edge: str
    ) -> None:
        """Many round dots, gathered into one picture, which is smaller than a shape for each."""
        if self._crowd is None:
            width, height = (round(side * _RASTER_SCALE) for side in self._size)
            self._crowd = RendererAgg(width, height, 72 * _RASTER_SCALE)
        names, which = np.unique(colours, return_inverse=True)
        scale = Affine2D().scale(_RASTER_SCALE)
        pen = self._crowd.new_gc()
        pen.set_clip_rectangle(self._plot.transformed(scale))
        circle, to_size = Path.unit_circle(), Affine2D().scale(size * _RASTER_SCALE / 2)
        if len(names) == 1 and edge == "none":  # one stamp for all is much faster
            pen.set_linewidth(0)
            fill = to_rgba(names[0], alpha)
            self._crowd.draw_markers(pen, circle, to_size, Path(points), scale, fill)
            return
        self._crowd.draw_path_collection(
            pen, to_size, [circle], np.empty((0, 3, 3)), points, scale,
            to_rgba_array(names.tolist(), alpha)[which], to_rgba_array(edge),
            [0.5], [(0, None)], [True], [None], "screen", hatchcolors=np.empty((0, 4)),
        )  # fmt: skip

    def text(
        self,
        x: float,
        y: float,
        text: str,
        colour: str,
        align: str = "center",
        size: float = FONT,
        upright: bool = True,
    ) -> None:
        """The lines are centred on `y`, or on `x` if the text runs upwards."""
        self._paste_crowd()
        lines = text.split("\n") if text else []
        font = f"font-size: {size:g}px; font-family: {_FACES}"
        style = f"{font}; fill: {colour}; text-anchor: {_ANCHORS[align]}"
        for at, line in enumerate(lines):
            drop = (at - (len(lines) - 1) / 2) * size * 1.12 + 0.35 * size
            left, base = (x, y - drop) if upright else (x + drop, y)
            place = {"x": f"{left:.2f}", "y": f"{self._size[1] - base:.2f}"}
            if not upright:
                place["transform"] = f"rotate(-90 {place['x']} {place['y']})"
            # The browser draws the letters, in any script.
            self._renderer.writer.element("text", line, place, style=style)

    def finish(self) -> bytes:
        self._paste_crowd()
        self._renderer.finalize()
        return self._svg.getvalue().encode()

    def _pen(self, colour: tuple[float, ...], width: float) -> Any:
        self._paste_crowd()  # beneath whatever comes next
        pen: Any = self._renderer.new_gc()
        pen.set_foreground(colour, isRGBA=True)
        pen.set_linewidth(width)
        pen.set_clip_rectangle(self._plot)
        return pen

    def _paste_crowd(self) -> None:
        if self._crowd is not None:
            pixels, self._crowd = np.asarray(self._crowd.buffer_rgba()), None
            painted = pixels[::-1, :, 3] > 0
            up, across = (np.flatnonzero(painted.any(axis=way)) for way in (1, 0))
            if len(up):  # packing the empty margins would take most of the time
                cropped = pixels[::-1][up[0] : up[-1] + 1, across[0] : across[-1] + 1]
                corner = across[0] / _RASTER_SCALE, up[0] / _RASTER_SCALE
                self._renderer.draw_image(self._renderer.new_gc(), *corner, cropped)
