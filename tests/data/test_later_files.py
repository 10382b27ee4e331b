"""A later file is read by the record of the audit, or is refused."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.helpers import load, saved
from xaudit import DataError
from xaudit.data import file_values
from xaudit.data.later.options import later_options
from xaudit.data.later.reader import LaterFileReader
from xaudit.data.preparing import dataset
from xaudit.data.reading import files
from xaudit.data.records import DataSummary
from xaudit.data.settings import ColumnNeeds, Data, Split
from xaudit.runs.migrate import notations

PERCENTAGES = [f"{n}%" for n in range(5, 95, 3)]
BERLIN = pd.date_range("2025-01-01", periods=12, freq="MS", tz="Europe/Berlin")


def file_of(cells, folder, name, separator=",", rows=None):
    """Text cells make a CSV file, and an Arrow array a Parquet file."""
    rows = rows or len(cells)
    rest = {"other": ([3, 5, 9] * rows)[:rows], "y": (["a", "b"] * rows)[:rows]}
    at = np.arange(rows) % len(cells)
    if isinstance(cells, pa.Array):
        parquet.write_table(pa.table({"c": cells.take(at)} | rest), folder / f"{name}.parquet")
        return folder / f"{name}.parquet"
    frame = pd.DataFrame({"c": [cells[row] for row in at]} | rest)
    return saved(frame.to_csv(index=False, sep=separator), folder, f"{name}.csv")


@pytest.fixture
def later(tmp_path):
    """Audits one column, and gives the audit's summary and a reader of the later cells."""

    def run(audited, cells, separators=",,", wish=None, older=False, **settings):
        path = file_of(audited, tmp_path, "audited", separators[0], rows=60)
        options = Data(**{"path": path, "target": "y"} | settings)
        wanted = ColumnNeeds(named={"c": wish} if wish else {})
        summary, _ = dataset.load(options, Split(), 0, True, wanted)
        stored = json.loads(summary.model_dump_json(exclude={"notations"} if older else None))
        if older:
            notations.add_notations({"data": stored}, run=None)
        summary = DataSummary.model_validate(stored)
        options = later_options(options)
        rows = next(files.in_batches(file_of(cells, tmp_path, "later", separators[1]), options))
        return summary, LaterFileReader(rows, options, ["c", "other"], summary.notations)

    return run


def values_of(summary, reader):
    feature, codes = reader.read(summary.features["c"])
    return [feature.value(code) for code in codes]


@pytest.mark.parametrize(
    ("audited", "cells", "expected"),
    [
        (["13/01/2025", "01/02/2025"], ["01/03/2026"], ["2026-03-01"]),
        (["01/13/2025", "01/02/2025"], ["01/03/2026"], ["2026-01-03"]),
        (
            ["13/01/2025", "01/02/2025"],
            ["03/01/2026", "03/13/2026", "03/14/2026", "03/15/2026"],
            ["2026-03-01", "2026-03-13", "2026-03-14", "2026-03-15"],
        ),
        (["1941-05-02", "1990-01-01"], ["16-Mar-52"], ["1952-03-16"]),
        (["2030-05-02", "2060-01-01"], ["16-Mar-72"], ["2072-03-16"]),
        (["1941-05-02", "1990-01-01"], ["19069"], ["1952-03-16"]),
        (["2025-01-01", "2025-02-01"], pa.array([202507]), ["2025-07-01"]),
        (pa.array(BERLIN), ["2026-07-01 00:00"], ["2026-06-30 22:00:00"]),
        (["2025-01-01 09:00"], ["2026-07-01T09:00+02:00"], ["2026-07-01 09:00:00"]),
        (PERCENTAGES, pa.array([0.07, 0.5, 0.61] * 7), [7, 50, 61] * 7),
        (PERCENTAGES, ["15"], [15]),
        (["0.1", "0.55", "0.9"], ["15%"], [0.15]),
        (["10", "55", "90"], ["1%"], [1]),
        (["01", "02", "X1"], pa.array([1.0, None, 3.0]), ["01", None, "3"]),
        (["01", "02", "10"], ["1", "3"], ["01", "03"]),
        (["01", "02", "10"], ["01", "1"], ["01", "1"]),
        (["A", "B"], ["a", "b"], ["A", "B"]),
        (["A", "B"], ["A", "a"], ["A", "a"]),
        (["A", "a", "B"], ["a", "b"], ["a", "b"]),
        (["north", "south"], ["north", "NORTH", "West", "west"], ["north"] * 2 + ["West"] * 2),
        (["DE", "FR"], ["NA"], ["NA"]),
        (["DE", "FR", ""], ["NA"], [None]),
        (["Y", "N"], ["1.0", "", "0.0"], ["Y", None, "N"]),
        (["Y", "N"], pa.array([True, False]), ["Y", "N"]),
        (["Y", "N", "unknown"], ["yes", "no"], ["Y", "N"]),
        (["Y", "N", "T", "0"], ["T", "1"], ["T", "1"]),
        (["0.0", "1.0"], pa.array([True, False]), [1, 0]),
        ([f"0:{n}:30" for n in range(10, 40)], pa.array([90_000], pa.duration("ms")), [90]),
        (pa.array([2000, 5000], pa.duration("ms")), ["0:01:30"], [90_000]),
        (pa.array([2000, 5000], pa.duration("ms")), pa.array([90], pa.duration("s")), [90_000]),
    ],
)
def test_cells_mean_what_they_meant_in_the_audit(later, audited, cells, expected):
    assert values_of(*later(audited, cells)) == expected


@pytest.mark.parametrize(
    ("audited", "cells", "separators", "settings", "expected"),
    [
        (["1.234,5", "980,25"], ["1.250"], ";;", {}, [1250]),
        (["1,5", "2,25"], ["1,250"], ";;", {}, [1.25]),
        (["1,5", "2,25"], ["1.250"], ";,", {"decimal": ","}, [1.25]),
        (["1,5", "2,25"], ["1.5"], ";,", {"decimal": ","}, [1.5]),
        (["1.5", "2.25"], ["1,250"], ",;", {}, [1.25]),
        (["1500.5", "2200.25"], ["1.250"], ",;", {}, [1250]),
    ],
)
def test_decimal_and_grouping_marks(later, audited, cells, separators, settings, expected):
    assert values_of(*later(audited, cells, separators, **settings)) == expected


@pytest.mark.parametrize(
    ("audited", "cells", "message"),
    [
        (["13/01/2025"], ["01/03/2026", "02/03/2026", "03/13/2026"], "is not day-first"),
        (["2025-01-13"], ["01/03/2026"], "data.day_first"),
        (PERCENTAGES, ["0.5"], "could be 15 or 0.15"),
        (["Y", "N"], ["Y", "N", "T"], "'T' is an unknown code"),
        (["01", "1", "02"], pa.array([1, 2]), "does not tell '1' from '01'"),
        (["4000000000000000001", "4000000000000000002"], pa.array([4e18]), "lost digits"),
        (["2025-01-01T09:00+01:00", "2025-07-01T09:00+02:00"], ["2026-01-01 09:00"], "no zone"),
    ],
)
def test_what_cannot_be_known_is_refused(later, audited, cells, message):
    summary, reader = later(audited, cells)
    with pytest.raises(DataError, match=message):
        values_of(summary, reader)


def test_another_unit_is_noticed_even_in_some_cells(later):
    summary, reader = later(["2 kg", "3 kg"], ["2 kg", "900 g"])
    assert reader.read(summary.features["c"])[0].unit == "g"
    summary, reader = later(["€2", "€3"], ["4 EUR"])
    assert reader.read(summary.features["c"])[0].unit == "€"


@pytest.mark.parametrize(
    ("audited", "cells", "expected"),
    [
        (["01", "02", "X1"], ["01", "02"], ["01", "02"]),
        (["01", "02", "X1"], pa.array([1, 2]), ["01", "02"]),
        (["1", "2", "3"], pa.array(["1", "4"]), [1, 4]),
        (["Y", "N"], pa.array([True, False]), ["Y", "N"]),
        (["True", "False"], ["1", "0"], [True, False]),
        (["north", "south"], ["North", "south"], ["North", "south"]),
        (["north", "None"], pa.array(["north", "None"]), ["north", np.nan]),
        (PERCENTAGES, ["15.5%", "20%"], ["15.5%", "20%"]),
        (PERCENTAGES, pa.array([0.07, 0.5, 0.61] * 7), ["7%", "50%", "61%"] * 7),
        (["7/1/2025", "7/13/2025", "11/12/2025"], ["2026-03-04"], ["3/4/2026"]),
    ],
)
def test_a_loaded_model_gets_values_of_the_audits_type(later, audited, cells, expected):
    summary, reader = later(audited, cells, wish="raw")
    feature, codes = reader.read(summary.features["c"])
    handed = file_values.column(dict(feature.raw), codes)
    pd.testing.assert_series_equal(handed, pd.Series(expected))


def test_a_marker_reaches_a_loaded_model_with_either_decimal_mark(later):
    summary, reader = later(["1.5", "2.5"], ["-999,0", "2,5"], ",;", "raw", missing=["-999"])
    assert values_of(summary, reader) == [-999, 2.5]


@pytest.mark.parametrize(
    ("audited", "cells"),
    [
        (["2025-01-01", "2025-02-01"], ["2026-03-01T00:00+01:00"]),
        (["2025-01-01", "2025-02-01"], ["2026-03-31T23:30-05:00"]),
        (["2025-01-01", "2025-02-01"], pa.array([pd.Timestamp("2026-03-01", tz="Asia/Tokyo")])),
        (pa.array(BERLIN), pa.array([pd.Timestamp("2026-02-28 23:00", tz="UTC")])),
    ],
)
def test_a_date_with_a_zone_is_in_the_month_of_its_own_clock(later, audited, cells):
    summary, reader = later(audited, cells, date="c")
    assert summary.extras["c"].value(reader.times("c")[0]).startswith("2026-03")


def test_an_audits_own_periods_follow_the_dates_as_written(tmp_path):
    summary, rows = load(file_of(pa.array(BERLIN), tmp_path, "a", rows=60), date="c")
    assert [summary.extras["c"].value(day) for day in rows.extras[:2, 0]] == [
        "2025-01-01",
        "2025-02-01",
    ]


def test_the_columns_with_a_role_follow_the_record_too(later):
    _, reader = later(["1.234,5", "980,25"], ["1.250"], ";;", weight="c")
    assert reader.numbers("c").tolist() == [1250]
    _, reader = later([f"{n:05}" for n in range(60)], ["7.0", "", "12"], id="c")
    assert [reader.identifiers("c").text(row) for row in range(3)] == ["00007", "", "00012"]
    summary, reader = later(["Y", "N"], ["1.0", "0.0"], target="c", positive="N")
    assert [summary.classes[int(at)] for at in reader.classes("c", summary.classes)] == ["Y", "N"]
    summary, reader = later(["1", "2", "3"], ["3,0", "1,0"], ",;", target="c")
    assert reader.classes("c", summary.classes).tolist() == [2, 0]
    summary, reader = later(["F", "P"], ["F", "0"], target="c")
    with pytest.raises(DataError, match="line 3: the target has no class '0'"):
        reader.classes("c", summary.classes)


@pytest.mark.parametrize(
    ("audited", "cells", "separators", "expected"),
    [
        (["13/01/2025", "01/02/2025"], ["01/03/2026"], ",,", ["2026-03-01"]),
        (["1,5", "2,25"], ["1,250"], ";;", [1.25]),
        (["A", "B"], ["A", "a"], ",,", ["A", "A"]),
        (["Y", "N"], ["Y", "T", "0"], ",,", ["Y", "Y", "N"]),
    ],
)
def test_a_run_without_the_record(later, audited, cells, separators, expected):
    assert values_of(*later(audited, cells, separators, older=True)) == expected


def test_a_test_file_adds_levels_and_may_settle_what_the_first_file_leaves_open(tmp_path):
    def read(train, test):
        paths = file_of(train, tmp_path, "a", rows=60), file_of(test, tmp_path, "b", rows=20)
        summary, rows = load(paths[0], {"method": "given"}, test=paths[1])
        feature = summary.features["c"]
        return feature.levels, [feature.value(rows.X[row, 0]) for row in (0, 60)]

    assert read(["b", "d"], ["c", "d"]) == (["b", "c", "d"], ["b", "c"])
    assert read(["1", "2"], ["3+", "2"]) == (["1", "2", "3+"], ["1", "3+"])
    assert read(["01/02/2025"], ["13/02/2025"]) == ([], ["2025-02-01", "2025-02-13"])
    assert read([""], ["1.5", "2"]) == ([], [None, 1.5])
