from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import load
from xaudit import DataError, XauditError


def typed(cells, separator=",", **options):
    """The cells, repeated to 60 rows, as the audit reads them."""
    frame = pd.DataFrame({"c": (cells * 60)[:60], "other": [3, 5, 9] * 20, "y": ["a", "b"] * 30})
    summary, rows = load(frame.to_csv(index=False, sep=separator), **options)
    if "c" not in summary.features:
        return None, summary.decisions[0].text
    return summary.columns[0].kind, [summary.columns[0].value(x) for x in rows.X[: len(cells), 0]]


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["DE", "NA", "FR", ""], "categorical", ["DE", "NA", "FR", None]),
        (["None", "Basic", "NA"], "categorical", ["None", "Basic", None]),
        (["1.5", "None", "NA", "-", "2"], "numeric", [1.5, None, None, None, 2]),
        (["01234", "1234"], "categorical", ["01234", "1234"]),
        (
            ["9007199254740993", "9007199254740992"],
            "categorical",
            ["9007199254740993", "9007199254740992"],
        ),
        (["(1,200.50)", "−3", "$4"], "numeric", [-1200.5, -3, 4]),
        (["1,234", "999", "12,345,678"], "numeric", [1234, 999, 12345678]),
        (["1248 CC", "998 CC"], "numeric", [1248, 998]),
        (["2 kg", "900 g"], "categorical", ["2 kg", "900 g"]),
        (["12A", "14A"], "categorical", ["12A", "14A"]),
        (["yes", "no", "unknown"], "categorical", ["yes", "no", "unknown"]),
        (["01/02/2024", "13/02/2024"], "date", ["2024-02-01", "2024-02-13"]),
        (
            ["2024-01-31 1:05 pm", "2024-01-01T00:30+01:00"],
            "date",
            ["2024-01-31 13:05:00", "2023-12-31 23:30:00"],
        ),
    ],
)
def test_cells_are_read_as_they_were_meant(cells, kind, values):
    assert typed(cells) == (kind, values)


@pytest.mark.parametrize(
    ("cells", "separator", "setting", "value", "values"),
    [
        (["01/02/2024", "03/04/2024"], ",", "day_first", True, ["2024-02-01", "2024-04-03"]),
        (["1,234", "2,500"], ";", "decimal", ",", [1.234, 2.5]),
        (["1.234", "2.500"], ";", "decimal", ",", [1234, 2500]),
        (["oops", *map(str, range(2, 40))], ",", "missing", "oops", [None, *range(2, 40)]),
    ],
)
def test_what_is_ambiguous_names_column_line_and_setting(cells, separator, setting, value, values):
    with pytest.raises(DataError, match=f"line 2, column 'c'.*data.{setting}"):
        typed(cells, separator)
    assert typed(cells, separator, **{setting: value})[1] == values


def test_ids_and_counters_are_set_aside_unless_given_a_kind():
    assert "row counter" in typed([str(n) for n in range(60)])[1]
    assert "like an id" in typed([f"k-{n}" for n in range(60)])[1]
    assert typed([str(n) for n in range(60)], types={"c": "numeric"}) == ("numeric", [*range(60)])


def test_verbatim_keeps_letter_case_and_null():
    assert typed(["a", "A", "NULL"], verbatim="c")[1] == ["a", "A", "NULL"]


CELLS = (
    st.text("0123456789.,-+/:eE %$()T", max_size=12)
    | st.text(max_size=4)
    | st.sampled_from(
        [
            "NA",
            "yes",
            "no",
            "inf",
            "1e999",
            "9999-12-31 23:59:59",
            "0001-01-01",
            "31/02/2020",
            "1",
            "٣",
            "²",
        ]
    )
)


@settings(max_examples=400)
@given(
    st.lists(CELLS, min_size=1, max_size=4),
    st.sampled_from([None, "numeric", "date", "boolean", "categorical"]),
)
def test_any_cells_meet_only_our_errors(cells, kind):
    with suppress(XauditError):
        assert typed(cells, types={"c": kind} if kind else {})[0] in (kind, None) or not kind


@settings(max_examples=100)
@given(st.lists(st.floats(-1e14, 1e14), min_size=3, max_size=5, unique=True))
def test_every_number_comes_back_exactly(values):
    assert typed([repr(value) for value in values]) == ("numeric", values)


def test_fiscal_years_that_cross_a_century_are_levels_and_no_months():
    years = [f"{year}/{(year + 1) % 100:02}" for year in range(1999, 2012)]
    table = pd.DataFrame({"year": years * 20, "y": ["a", "b"] * 130})
    summary, _ = load(table)
    assert sorted(summary.features["year"].levels) == years
