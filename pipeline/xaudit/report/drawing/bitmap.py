"""Paints a chart as a PNG image, for documents that cannot hold SVG."""

import io
import warnings
from collections.abc import Sequence
from functools import cache

import numpy as np
from matplotlib import font_manager, image
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox

from xaudit.report.drawing.canvas import FONT_FAMILIES, FONT_SIZE, Canvas, baselines

_SCALE = 2.5  # pixels of the image for each CSS pixel
_TITLE_HEIGHT = 20
_SHARE_BEFORE_ANCHOR = {"left": 0, "center": 0.5, "right": 1}
_WIDE_FONT = "DejaVu Sans"  # matplotlib brings this one along. It is wider than the layout allows.
_SIZE_OF_WIDE_FONT = 0.88


class BitmapCanvas(Canvas):
    """One PNG image. Unlike an SVG one, it holds its chart's title."""

    _scale = _SCALE

    def __init__(
        self, width: float, height: float, plot_area: tuple[float, float, float, float], title: str
    ) -> None:
        full_height = height + (_TITLE_HEIGHT if title else 0)
        self._to_image = Affine2D().scale(_SCALE)
        self._plot_area = Bbox.from_extents(*plot_area).transformed(self._to_image)
        self._renderer = RendererAgg(
            round(width * _SCALE), round(full_height * _SCALE), 72 * _SCALE
        )
        self._bitmap = None
        self.text(2, height + _TITLE_HEIGHT / 2, title, "black", "left", FONT_SIZE + 1)

    def rasterised_dots(
        self, points: np.ndarray, size: float, colours: Sequence[str], alpha: float, edge: str
    ) -> None:
        """Draw round dots, as any others are."""
        for colour in dict.fromkeys(colours):
            of_colour = points[np.equal(colours, colour)]
            self.dots(of_colour, Path.circle(radius=0.5), size, colour, alpha, edge)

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
        """Write a text as `Canvas.text` does. A letter that no font has is drawn as a box."""
        families = _installed_families()
        factor = _SIZE_OF_WIDE_FONT if families[0] == _WIDE_FONT else 1
        font = font_manager.FontProperties(family=families, size=size * factor)
        renderer = self._renderer
        pen = renderer.new_gc()
        pen.set_foreground(to_rgba(colour), isRGBA=True)
        with warnings.catch_warnings(action="ignore"):
            for line, offset in baselines(text, size):
                width, _, _ = renderer.get_text_width_height_descent(line, font, ismath=False)
                back = _SHARE_BEFORE_ANCHOR[align] * width
                if upright:
                    left, bottom = x * _SCALE - back, (y - offset) * _SCALE
                else:
                    left, bottom = (x + offset) * _SCALE, y * _SCALE - back
                angle = 0 if upright else 90
                renderer.draw_text(pen, left, renderer.height - bottom, line, font, angle)

    def finish(self) -> bytes:
        """Return the PNG file."""
        content = io.BytesIO()
        pixels = np.asarray(self._renderer.buffer_rgba())
        image.imsave(content, pixels, format="png", pil_kwargs={"compress_level": 3})
        return content.getvalue()


@cache
def _installed_families() -> list[str]:
    """Return our fonts that this machine has, followed by any for Chinese, Japanese and Korean."""
    installed = font_manager.get_font_names()
    eastern = sorted(name for name in installed if "Sans CJK" in name)
    return [*(name for name in FONT_FAMILIES if name in installed), *eastern[:1]]
