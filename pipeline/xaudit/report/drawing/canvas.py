"""Paints shapes and text with matplotlib's SVG renderer, in CSS pixels from the bottom left.

The renderer is used without a Figure or Axes, since that is much faster. The package's docstring
has the measurement. Colours are texts such as "#0072b2", and `alpha` is opacity.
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

FONT_SIZE = 11
LINE_HEIGHT = 13.5
FONT_FAMILIES = ("Helvetica", "Arial", "Liberation Sans", "DejaVu Sans")
_FONT_FAMILY = ", ".join([*FONT_FAMILIES, "sans-serif"])
_TEXT_ANCHORS = {"left": "start", "center": "middle", "right": "end"}
_RASTER_SCALE = 2  # A bitmap has this many pixels for each CSS pixel, in each direction.
_RASTER_DPI = 72 * _RASTER_SCALE
# In shares of the font size: from one line of text to the next, and from its middle to its base.
_LINE_SPACING = 1.12
_MIDDLE_TO_BASELINE = 0.35
# A fixed salt makes the ids within an SVG the same in every run.
_SETTINGS: Any = {"svg.hashsalt": "xaudit", "path.simplify": False}


@contextmanager
def styled() -> Iterator[None]:
    """Apply our matplotlib settings in the place of the user's, so that images repeat exactly."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # This leaves the backend alone, which would import pyplot.
        matplotlib.rcParams.update(_SETTINGS)
        yield


def baselines(text: str, size: float) -> Iterator[tuple[str, float]]:
    """Yield each line of a text, with how far its baseline lies below the text's middle."""
    lines = text.split("\n") if text else []
    for index, line in enumerate(lines):
        lines_from_middle = index - (len(lines) - 1) / 2
        yield line, lines_from_middle * size * _LINE_SPACING + _MIDDLE_TO_BASELINE * size


class Canvas:
    """One SVG image. Each thing is drawn over those before it. An `edge` of "none" is no edge."""

    _scale = 1.0  # the image's own units for each CSS pixel

    def __init__(
        self, width: float, height: float, plot_area: tuple[float, float, float, float], title: str
    ) -> None:
        """Start an image whose shapes are cut off at `plot_area`: left, bottom, right and top.

        The `title` is not drawn, since the page sets it as text.
        """
        self._to_image: Any = IdentityTransform()
        self._width = width
        self._height = height
        self._plot_area = Bbox.from_extents(*plot_area)
        self._svg = io.StringIO()
        no_metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        self._renderer: Any = RendererSVG(
            width, height, self._svg, image_dpi=_RASTER_DPI, metadata=no_metadata
        )
        self._bitmap: Any = None  # The rasterised dots that are not yet in the SVG.

    def line(
        self, points: np.ndarray, colour: str, width: float, dashed: bool = False, alpha: float = 1
    ) -> None:
        """Draw a line through `points` [point, x or y]. A point of NaN interrupts the line."""
        pen = self._pen(to_rgba(colour, alpha), width)
        pen.set_dashes(0, [4 * width, 3 * width] if dashed else None)
        self._renderer.draw_path(pen, Path(points.round(2)), self._to_image)

    def polygons(
        self, outlines: np.ndarray, colour: str, edge: str = "none", alpha: float = 1
    ) -> None:
        """Fill the polygons `outlines` [polygon, corner, x or y]."""
        path = Path.make_compound_path_from_polys(outlines.round(2))
        pen = self._pen(to_rgba(edge), 0 if edge == "none" else 0.7)
        self._renderer.draw_path(pen, path, self._to_image, to_rgba(colour, alpha))

    def dots(
        self, points: np.ndarray, marker: Path, size: float, colour: str, alpha: float, edge: str
    ) -> None:
        """Draw a marker, scaled by `size`, at each point."""
        pen = self._pen(to_rgba(edge), 0 if edge == "none" else 0.5)
        centres = Path(points.round(2))
        fill = to_rgba(colour, alpha)
        to_size = Affine2D().scale(size * self._scale)
        self._renderer.draw_markers(pen, marker, to_size, centres, self._to_image, fill)

    def rasterised_dots(
        self, points: np.ndarray, size: float, colours: Sequence[str], alpha: float, edge: str
    ) -> None:
        """Draw round dots into a bitmap. For many dots, that makes a smaller file than shapes."""
        if self._bitmap is None:
            self._bitmap = RendererAgg(
                round(self._width * _RASTER_SCALE), round(self._height * _RASTER_SCALE), _RASTER_DPI
            )
        # The colours are converted once for each distinct one, since that is slow.
        palette, colour_of_dot = np.unique(colours, return_inverse=True)
        to_bitmap = Affine2D().scale(_RASTER_SCALE)
        to_size = Affine2D().scale(size * _RASTER_SCALE / 2)
        circle = Path.unit_circle()
        pen = self._bitmap.new_gc()
        pen.set_clip_rectangle(self._plot_area.transformed(to_bitmap))
        if len(palette) == 1 and edge == "none":  # One stamp for all is much faster.
            pen.set_linewidth(0)
            fill = to_rgba(palette[0], alpha)
            self._bitmap.draw_markers(pen, circle, to_size, Path(points), to_bitmap, fill)
            return
        self._bitmap.draw_path_collection(
            pen,
            to_size,
            [circle],
            np.empty((0, 3, 3)),  # no transform for each dot
            points,
            to_bitmap,
            to_rgba_array(palette.tolist(), alpha)[colour_of_dot],
            to_rgba_array(edge),
            [0.5],  # the edge's width
            [(0, None)],  # no dashes
            [True],  # antialiased
            [None],  # no link
            "screen",
            hatchcolors=np.empty((0, 4)),
        )

    def text(
        self,
        x: float,
        y: float,
        text: str,
        colour: str,
        align: str = "center",
        size: float = FONT_SIZE,
        upright: bool = True,
    ) -> None:
        """Write a text, whose lines are together centred on `y` and are aligned at `x`.

        If not `upright`, the text runs upwards, and `x` and `y` swap those roles. It is stored as
        escaped text, so the browser draws the letters, in any script.
        """
        self._flush_bitmap()
        font = f"font-size: {size:g}px; font-family: {_FONT_FAMILY}"
        style = f"{font}; fill: {colour}; text-anchor: {_TEXT_ANCHORS[align]}"
        for line, baseline_offset in baselines(text, size):
            if upright:
                position = self._svg_position(x, y - baseline_offset)
            else:
                position = self._svg_position(x + baseline_offset, y)
                position["transform"] = f"rotate(-90 {position['x']} {position['y']})"
            self._renderer.writer.element("text", line, position, style=style)

    def finish(self) -> bytes:
        """Return the SVG file."""
        self._flush_bitmap()
        self._renderer.finalize()
        return self._svg.getvalue().encode()

    def _svg_position(self, x: float, y: float) -> dict[str, str]:
        """Return a point as the attributes of an SVG element, whose y runs down from the top."""
        return {"x": f"{x:.2f}", "y": f"{self._height - y:.2f}"}

    def _pen(self, colour: tuple[float, ...], width: float) -> Any:
        """Return a graphics context for the next shape."""
        self._flush_bitmap()  # The shape must lie over the dots that were rasterised before it.
        pen: Any = self._renderer.new_gc()
        pen.set_foreground(colour, isRGBA=True)
        pen.set_linewidth(width)
        pen.set_clip_rectangle(self._plot_area)
        return pen

    def _flush_bitmap(self) -> None:
        """Put any rasterised dots into the SVG, without the empty margins that are slow to pack."""
        if self._bitmap is None:
            return
        pixels = np.asarray(self._bitmap.buffer_rgba())[::-1]  # [row from the bottom, column, RGBA]
        self._bitmap = None
        is_painted = pixels[:, :, 3] > 0
        rows = np.flatnonzero(is_painted.any(axis=1))
        columns = np.flatnonzero(is_painted.any(axis=0))
        if len(rows):
            cropped = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            left = columns[0] / _RASTER_SCALE
            bottom = rows[0] / _RASTER_SCALE
            self._renderer.draw_image(self._renderer.new_gc(), left, bottom, cropped)
