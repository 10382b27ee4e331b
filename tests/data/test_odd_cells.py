"""ISO 8601, durations, markers, nested columns, free text and totals."""

import datetime

import numpy as np
import pandas as pd
import pytest

from tests.helpers import cli, config_file, load, mixed
from xaudit.core.errors import DataError

FRAME = mixed(rows=60)
MOMENTS = pd.Series(pd.date_range("2023-12-25 10:15", periods=60, freq="7D"))


def column(frame, name="x", **options):
    summary, rows = load(frame, **options)
    return summary.features[name], rows.X[:, summary.names.index(name)]


@pytest.mark.parametrize(
    ("pattern", "hours"),
    [
        ("%Y%m%dT%H%M%SZ", 10.25),
        ("%Y%m%dT%H%M+0200", 8.25),
        ("%Y-%m-%dT%H", 10),
        ("%Y-%m-%dT%H:%M:%S,5-01", 11.25),
        ("%Y-%m-%dT24:00", 24),
        ("%G-W%V-%u", 0),
        ("%GW%V%u", 0),
        ("%G-W%V", 0),
        ("%G-W%V-%uT%H:%M", 10.25),
        ("%Y-%j", 0),
    ],
)
def test_iso_8601(pattern, hours):
    feature, days = column(FRAME.assign(x=MOMENTS.dt.strftime(pattern)))
    expected = (MOMENTS.dt.normalize() - pd.Timestamp(0)).dt.days + hours / 24
    assert feature.kind == "date" and days == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "written",
    [
        lambda s: f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}",
        lambda s: f"{s // 3600}:{s // 60 % 60:02}",
        lambda s: str(datetime.timedelta(seconds=s)),
        lambda s: str(pd.Timedelta(seconds=s)),
        lambda s: pd.Timedelta(seconds=s).isoformat(),
        lambda s: f"PT{s // 60}M",
    ],
)
def test_durations(written):
    seconds = [at * 7140 for at in range(60)]
    feature, values = column(FRAME.assign(x=list(map(written, seconds))))
    assert feature.unit == "s" and values.tolist() == seconds


@pytest.mark.parametrize("marker", ["-999", "-999.0", "-999,00"])
@pytest.mark.parametrize(
    ("cell", "mark"), [("-999", "."), ("-999.00", "."), ("-999,0", ","), ("-9.99e2", ".")]
)
def test_a_marker_in_any_number_format(marker, cell, mark):
    texts = [cell] * 5 + [f"{at}{mark}5" for at in range(55)]
    assert column(FRAME.assign(x=texts), missing=[marker])[0].missing == 5


def test_a_marker_is_no_code():
    assert column(FRAME.assign(x=["007", "7", "012"] * 20), missing=["7"])[0].levels == [
        "007",
        "012",
    ]


def test_nested_columns_and_free_text_are_set_aside_for_what_they_are(tmp_path):
    remarks = [f"rang {at} times about the bill" for at in range(60)]
    FRAME.assign(tags=[["a"]] * 60, home=[{"n": 1}] * 60, remarks=remarks).to_parquet(
        path := tmp_path / "a.parquet"
    )
    notes = {one.column: one.text for one in load(path)[0].decisions}
    assert "lists or records" in notes["tags"] == notes["home"] and "free text" in notes["remarks"]
    with pytest.raises(DataError, match="'tags' holds lists"):
        load(path, target="tags")


@pytest.mark.parametrize("label", ["Total", "grand total:", None])
@pytest.mark.parametrize("y", [np.arange(60) % 2, np.arange(60) * 1.5])
def test_a_row_of_totals(label, y):
    frame = pd.concat([FRAME.assign(y=y), pd.DataFrame({"region": [label], "y": [y.sum()]})])
    with pytest.raises(DataError, match="line 62 looks like a row of totals"):
        load(frame)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"models": {f"m{at}": {"type": "linear"} for at in range(101)}}, "the limit is 100"),
        ({"data": {"target": "t", "derived": {"t": "age + 1"}}}, "'t' is derived"),
        ({"data": {"weight": "t", "derived": {"t": "age + 1"}}}, "'t' is derived"),
        ({"models": {"m": {"type": "lightgbm", "params": {"objective": "poisson"}}}}, "data.task"),
        ({"models": {"m": {"type": "xgboost", "grid": {"objective": ["reg:gamma"]}}}}, "data.task"),
    ],
)
def test_what_is_refused_says_why(tmp_path, config, message):
    done = cli("validate", config_file(tmp_path, FRAME.assign(y=np.arange(60) % 4), **config))
    assert done.exit_code == 2 and message in done.stderr


def test_deep_yaml_names_the_limit(tmp_path):
    (tmp_path / "a.yaml").write_text("data: " + "[" * 5000)
    assert "at most 30 deep" in cli("validate", tmp_path / "a.yaml").stderr
