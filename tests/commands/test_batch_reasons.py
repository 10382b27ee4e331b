"""`explain --reasons` gives every row of a file its decision and reasons."""

import stat

import numpy as np
import pandas as pd
import pytest

import xaudit
from tests.helpers import cli, config_file, mixed, saved
from xaudit.data.reading import parquet

ROWS = mixed().drop(columns="y")


def reasons_of(run, rows, folder, name, *flags):
    result = cli("explain", run.folder, "--rows", rows, "--reasons", folder / name, *flags)
    assert result.exit_code == 0, result.output
    return (pd.read_csv if name.endswith(".csv") else pd.read_parquet)(folder / name)


def test_the_reasons_are_the_audits_own(small_run, tmp_path):
    found = reasons_of(small_run, saved(ROWS, tmp_path), tmp_path, "reasons.csv").set_index("id")
    audited = pd.read_csv(small_run.folder / "m.reasons.csv").set_index("id").drop(columns="row")
    assert len(found) == len(ROWS)
    pd.testing.assert_frame_equal(found.loc[audited.index, audited.columns], audited)
    assert ((found["decision"] == "bad") == (found["probability"] >= 0.5)).all()
    assert ((found["decision"] == "bad") == found["reason_1"].notna()).all()
    assert not (tmp_path / "reasons.csv").stat().st_mode & stat.S_IRWXO


def test_a_rows_reasons_depend_on_no_other_row(small_run, tmp_path, monkeypatch):
    ROWS.to_parquet(tmp_path / "all.parquet")
    whole = reasons_of(small_run, tmp_path / "all.parquet", tmp_path, "whole.parquet")
    order = np.random.default_rng(0).permutation(len(ROWS))[:200]
    ROWS.iloc[order].to_parquet(tmp_path / "some.parquet", index=False)
    monkeypatch.setattr(parquet, "batch_rows", lambda schema: 64)
    some = reasons_of(small_run, tmp_path / "some.parquet", tmp_path, "part.parquet")
    assert some["row"].tolist() == list(range(200))
    expected = whole.iloc[order, 2:].reset_index(drop=True)
    pd.testing.assert_frame_equal(some.iloc[:, 2:], expected, rtol=1e-9)


def test_masked_values_stay_out_and_text_is_no_formula(tmp_path):
    frame = mixed().assign(who=lambda rows: "=" + rows.index.astype(str))
    config = config_file(tmp_path, frame, adverse="bad", data={"id": "who"})
    run = xaudit.run(config, out=tmp_path / "run", only=["reasons"])
    rows = tmp_path / "data.csv"
    found = reasons_of(run, rows, tmp_path, "r.csv", "--set", "report.mask=[income]")
    assert found["id"][0] == "'=0"
    by_income = found[found["reason_1"] == "income"]
    assert len(by_income) and by_income["value_1"].isna().all()
    assert reasons_of(run, rows, tmp_path, "r.parquet")["id"][0] == "=0"


@pytest.mark.parametrize(
    ("rows", "name", "message"),
    [
        (ROWS, "reasons.txt", "must end in"),
        (ROWS, "data.csv", "never overwritten"),
        (ROWS.drop(columns="age"), "reasons.csv", "no column 'age'"),
    ],
)
def test_a_refusal_leaves_no_file_behind(small_run, tmp_path, rows, name, message):
    path = saved(rows, tmp_path)
    result = cli("explain", small_run.folder, "--rows", path, "--reasons", tmp_path / name)
    assert result.exit_code == 2 and message in result.output
    assert list(tmp_path.iterdir()) == [path]


def test_notices_have_no_limit_and_are_those_of_a_small_file(small_run, tmp_path):
    for name, rows in (("many", ROWS[:120]), ("few", ROWS[:6])):
        path = saved(rows, tmp_path, f"{name}.csv")
        flags = ["--rows", path, "--notice", "--out", tmp_path / name]
        assert cli("explain", small_run.folder, *flags).exit_code == 0
    assert len(list((tmp_path / "many").glob("notice-*.html"))) == 120
    for notice in (tmp_path / "few").glob("notice-*.html"):
        assert notice.read_bytes() == (tmp_path / "many" / notice.name).read_bytes()
