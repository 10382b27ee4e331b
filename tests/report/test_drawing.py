"""A mark lies where the axis's own labels say that its value is, and the labels can be read."""

import base64
import io
import re
from datetime import date
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from tests.report.stored import stored_site
from xaudit.analysis.display.chart import Axis, Boxes, Chart, Dots, Guide, Line, Ribbon
from xaudit.analysis.schema.periods import Period
from xaudit.checks.decay import section as by_period
from xaudit.core.store.cache import Cache
from xaudit.report.drawing import ticks
from xaudit.report.drawing.images import ImageMaker
from xaudit.report.drawing.svg import draw

SVG = "{http://www.w3.org/2000/svg}"
RED = "#ff0000"
BASELINE_TO_MIDDLE = 0.35 * 11  # A text's y is its baseline, and its tick is at its middle.
NUMBERS = Axis("x", (100, 600))


class Drawing:
    """The SVG of a chart with one mark, whose y axis runs from 0 to 50."""

    def __init__(self, x_axis, mark):
        (svg,) = draw([Chart("", x_axis, Axis("y", (0, 50)), [mark])])
        self.root = ElementTree.fromstring(svg)
        self.labels = {node.text: node for node in self.root.iter(f"{SVG}text")}

    def x_of(self, label):
        return float(self.labels[label].get("x"))

    def y_of(self, label):
        return float(self.labels[label].get("y")) - BASELINE_TO_MIDDLE

    def red_corners(self):
        """Return the points [corner, x or y] of the red shape."""
        paths = self.root.iter(f"{SVG}path")
        path = next(node for node in paths if RED in node.get("style", ""))
        return np.array(re.findall(r"[\d.]+", path.get("d")), float).reshape(-1, 2)


def test_a_line_runs_between_its_values():
    drawing = Drawing(NUMBERS, Line([200, 500], [10, 40], RED))
    start = (drawing.x_of("200"), drawing.y_of("10"))
    end = (drawing.x_of("500"), drawing.y_of("40"))
    assert drawing.red_corners() == pytest.approx(np.array([start, end]), abs=0.05)


def test_a_ribbon_lies_between_its_curves():
    drawing = Drawing(NUMBERS, Ribbon([200, 500], [10, 20], [30, 40], RED))
    expected = [drawing.y_of(label) for label in ("10", "20", "40", "30")]
    assert drawing.red_corners()[:, 1] == pytest.approx(expected, abs=0.05)


def test_a_bar_lies_beside_its_level_and_the_first_level_is_at_the_top():
    drawing = Drawing(Axis(kind="levels", levels="abc"), Boxes([(-0.3, 0.3, 10, 40)], RED))
    x, y = drawing.red_corners().T
    assert x.min() == pytest.approx(drawing.x_of("10"), abs=0.05)
    assert x.max() == pytest.approx(drawing.x_of("40"), abs=0.05)
    assert y.mean() == pytest.approx(drawing.y_of("a"), abs=0.05)
    assert drawing.y_of("a") < drawing.y_of("c")


def test_many_dots_become_a_bitmap_in_the_same_place():
    drawing = Drawing(NUMBERS, Dots([200] * 500, [40] * 500, RED))
    image = next(drawing.root.iter(f"{SVG}image"))
    # The renderer stores the bitmap upside down, and flips it back with this transform.
    assert image.get("transform") == f"scale(1 -1) translate(0 -{float(image.get('height')):g})"
    encoded = image.get("{http://www.w3.org/1999/xlink}href").split(",")[1]
    pixels = imread(io.BytesIO(base64.b64decode(encoded)))[::-1]
    scale = pixels.shape[1] / float(image.get("width"))
    painted = np.argwhere(pixels[..., 3] > 0.5)
    down, across = (painted.mean(axis=0) + 0.5) / scale
    assert across + float(image.get("x")) == pytest.approx(drawing.x_of("200"), abs=0.5)
    assert down - float(image.get("y")) == pytest.approx(drawing.y_of("40"), abs=0.5)


@pytest.mark.parametrize("mark", [Line([], []), Dots([np.nan], [1]), Boxes([], RED), Guide(0)])
def test_a_chart_without_points_is_still_drawn(mark):
    assert "x" in Drawing(Axis("x"), mark).labels


def test_users_text_stays_text():
    levels = ["<script>", "$5 - $10", "東京"]
    assert set(levels) <= Drawing(Axis(kind="levels", levels=levels), Guide(0)).labels.keys()


@pytest.mark.parametrize(
    ("axis", "limits", "labels"),
    [
        (Axis(), (0, 0.1), ["0.00", "0.05", "0.10"]),
        (Axis(), (0, 2e6), ["0", "1M", "2M"]),
        (Axis(), (0, 20_000), ["0", "10,000", "20,000"]),
        (Axis(kind="whole"), (2018.9, 2020.1), ["2019", "2020"]),
        (Axis(missing_at=12, ticks_until=10), (0, 13), ["0", "5", "10", "missing"]),
    ],
)
def test_an_axis_writes_its_numbers_in_one_form(axis, limits, labels):
    assert [tick.text for tick in ticks.along(axis, limits, 3)] == labels


@pytest.mark.parametrize("days", [0, 0.001, 0.5, 3, 10, 45, 100, 400, 1000, 4000, 100_000])
def test_a_date_axis_of_any_length_has_distinct_labels_within_it(days):
    start = (date(2024, 1, 1) - date(1970, 1, 1)).days
    axis_ticks = ticks.along(Axis(kind="date"), (start, start + days), 6)
    labels = [tick.text for tick in axis_ticks]
    assert 1 <= len(labels) == len(set(labels)) <= 9
    assert all(start <= tick.value <= start + days for tick in axis_ticks)


def test_a_date_tick_is_labelled_with_its_own_day():
    for tick in ticks.along(Axis(kind="date"), (19_725, 19_745), 6):
        assert (date.fromisoformat(tick.text) - date(1970, 1, 1)).days == tick.value


@pytest.mark.parametrize("months", [1, 2, 6, 7, 30])
def test_the_latest_period_always_has_a_label(months):
    starts = pd.date_range("2020-01-01", periods=months, freq="MS")
    periods = [
        Period(
            start=f"{start:%Y-%m-%d}", every="month", rows=1, labelled=0, metrics={}, predicted=0
        )
        for start in starts
    ]
    chart = by_period.figure(stored_site().page("boosted"), periods, 0, {}, "").charts[-1]
    (svg,) = draw([chart])
    assert f"{starts[-1]:%Y-%m}" in ElementTree.fromstring(svg).itertext()


def test_a_chart_is_drawn_once_and_then_comes_from_the_cache(tmp_path):
    drawn_counts = []
    make_images = ImageMaker(Cache(tmp_path), on_drawing=drawn_counts.append)
    line = Chart("", NUMBERS, Axis(), [Line([200], [1])])
    dots = Chart("", NUMBERS, Axis(), [Dots([200], [1])])
    first = make_images([line])
    second = make_images([line, dots])
    assert drawn_counts == [1, 1]
    assert first[id(line)] == second[id(line)] != second[id(dots)]
