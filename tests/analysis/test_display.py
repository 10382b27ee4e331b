"""The helpers from which sections build their tables and charts."""

import numpy as np
import pytest

from xaudit.analysis.display import colours, lettering
from xaudit.analysis.display.blocks import Table, long_table
from xaudit.analysis.display.chart import Axis, Boxes, Note, join_lines, span
from xaudit.analysis.display.plots import Scale, bars
from xaudit.data.records import Feature


def table_of(row_count):
    return Table(["Row"], [[str(row)] for row in range(row_count)], caption="Rows")


def test_a_long_table_folds_its_rest_and_loses_no_row():
    first, fold = long_table(table_of(20), 5, "rows")
    (rest,) = fold.blocks
    assert fold.title == "The other 15 rows"
    assert [*first.rows, *rest.rows] == table_of(20).rows
    assert (first.caption, rest.caption) == ("Rows", "")


def test_a_table_that_is_hardly_longer_stays_whole():
    assert long_table(table_of(8), 5, "rows") == [table_of(8)]


@pytest.mark.parametrize("values", [[1, 5], [-3, -3], [0, 0], [2, np.nan, np.inf], [1e-15, 2e-15]])
def test_limits_hold_every_finite_value_with_room_to_spare(values):
    low, high = span(values)
    assert all(low < value < high for value in values if np.isfinite(value))


def test_joined_lines_have_a_break_between_them():
    x, y = join_lines([[0, 1], [2, 3]], [[4, 5], [6, 7]])
    np.testing.assert_equal(x, [0, 1, np.nan, 2, 3, np.nan])
    np.testing.assert_equal(y, [4, 5, np.nan, 6, 7, np.nan])


def test_shades_run_through_their_stops_and_mark_missing_values():
    shades = colours.shades([0, 0.5, 1, np.nan], ["#000000", "#fe0200"])
    assert shades == ["#000000", "#7f0100", "#fe0200", colours.INK]


@pytest.mark.parametrize("text", ["average_monthly_balance (in euros)", "W" * 90, "東京" * 30])
def test_wrapped_text_fits_its_room(text):
    wrapped = lettering.wrap(text, room=120, size=11, lines=2)
    assert wrapped.count("\n") <= 1
    assert lettering.width(wrapped, 11) <= 120


def test_text_breaks_between_words_and_shows_where_it_is_cut():
    assert lettering.wrap("net monthly income", 70, 11, lines=2) == "net monthly\nincome"
    assert lettering.wrap("net monthly income", 70, 11, lines=1) == "net …ncome"


def test_long_names_that_differ_at_the_end_do_not_read_alike():
    names = [f"number_of_payments_missed_in_the_last_{months}m" for months in (3, 6, 12)]
    assert len({lettering.wrap(name, 90, 11, lines=2) for name in names}) == 3


def test_bars_end_at_their_values_and_are_coloured_by_their_sign():
    chart = bars("", ["a", "b"], [2, -1], "", signed=True)
    boxes = next(mark for mark in chart.marks if isinstance(mark, Boxes))
    assert [box[2:] for box in boxes.corners] == [(0, 2), (0, -1)]
    assert boxes.colours == [colours.ORANGE, colours.BLUE]
    assert [mark.text for mark in chart.marks if isinstance(mark, Note)] == ["+2.0", "-1.0"]


def numeric_scale(cuts=None):
    """Return a scale for numbers from 0 to 10, with missing values at 12."""
    axis = Axis(limits=(0, 13), missing_at=12, ticks_until=10)
    return Scale(Feature(name="x", kind="numeric"), axis, [], cuts)


def test_missing_values_have_their_own_place_and_values_off_the_axis_have_none():
    np.testing.assert_equal(numeric_scale().place([3.0, None, 11.0]), [3, 12, np.nan])


def test_a_trees_curve_jumps_at_its_cut_or_else_halfway():
    line, _ = numeric_scale(cuts=[1]).curves([0.0, 4.0, 8.0], [np.array([5, 6, 7])], colours.BLUE)
    assert list(line.x[:-1]) == [0, 1, 1, 6, 6, 8]
    assert list(line.y[:-1]) == [5, 5, 6, 6, 7, 7]
