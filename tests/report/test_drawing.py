"""A mark lies where the axis's own labels say that its value is."""

import base64
import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread

from xaudit.analysis.display.chart import Axis, Boxes, Chart, Dots, Line
from xaudit.report.drawing.svg import draw

SVG = "{http://www.w3.org/2000/svg}"
RED = "#ff0000"
LETTER_MIDDLE = 0.35 * 11  # above the baseline


def drawn(x_axis, mark):
    root = ElementTree.fromstring(draw([Chart("", x_axis, Axis("y", (0, 50)), [mark])])[0])
    labels = {
        node.text: (float(node.get("x")), float(node.get("y")) - LETTER_MIDDLE)
        for node in root.iter(f"{SVG}text")
    }
    return root, labels


def red_corners(root):
    path = next(node for node in root.iter(f"{SVG}path") if RED in node.get("style", ""))
    return np.array(re.findall(r"[\d.]+", path.get("d")), float).reshape(-1, 2)


def test_a_line():
    root, labels = drawn(Axis("x", (100, 600)), Line([200, 500], [10, 40], RED))
    expected = [(labels["200"][0], labels["10"][1]), (labels["500"][0], labels["40"][1])]
    assert red_corners(root) == pytest.approx(np.array(expected), abs=0.05)


def test_a_bar_beside_its_level():
    root, labels = drawn(Axis(kind="levels", levels="abc"), Boxes([(-0.3, 0.3, 10, 40)], RED))
    x, y = red_corners(root).T
    assert (x.min(), x.max()) == pytest.approx((labels["10"][0], labels["40"][0]), abs=0.05)
    assert y.mean() == pytest.approx(labels["a"][1], abs=0.05) and labels["a"][1] < labels["c"][1]


def test_a_crowd_of_dots():
    root, labels = drawn(Axis("x", (100, 600)), Dots([200] * 500, [40] * 500, RED))
    image = next(root.iter(f"{SVG}image"))
    content = image.get("{http://www.w3.org/1999/xlink}href").split(",")[1]
    height = float(image.get("height"))
    assert image.get("transform") == f"scale(1 -1) translate(0 -{height:g})"
    pixels = imread(io.BytesIO(base64.b64decode(content)))[::-1]
    scale = pixels.shape[1] / float(image.get("width"))
    y, x = (np.argwhere(pixels[..., 3] > 0.5).mean(axis=0) + 0.5) / scale
    x, y = x + float(image.get("x")), y - float(image.get("y"))
    assert (x, y) == pytest.approx((labels["200"][0], labels["40"][1]), abs=0.5)
