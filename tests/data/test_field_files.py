"""Files as statistics packages, warehouses and spreadsheet users leave them."""

import sys
from datetime import date
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

from tests.helpers import cli, config_file, load, saved
from xaudit import DataError
from xaudit.data.preparing import dataset
from xaudit.data.reading import files, sql
from xaudit.data.reading.saved_frames import save_frame
from xaudit.data.settings import ColumnNeeds, Data, Split

GENERATOR = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "a": GENERATOR.normal(50, 9, 60).round(2),
        "region": np.repeat(["east", "north", "west"], 20),
        "y": [0, 1] * 30,
    }
)


def with_column(cells, name="c"):
    return FRAME.assign(**{name: [cells[row % len(cells)] for row in range(60)]})


def values_of(source, name="c", **options):
    summary, rows = load(source, **options)
    if name in summary.extras:
        return [summary.extras[name].value(code) for code in rows.extra(summary, [name])[:, 0]]
    return [summary.features[name].value(code) for code in rows.X[:, summary.names.index(name)]]


@pytest.mark.parametrize(
    ("suffix", "display_format", "number", "expected"),
    [
        (".dta", "%td", 23923, "2025-07-01"),
        (".dta", "%tdCCYY-NN-DD", 23923, "2025-07-01"),
        (".dta", "%tm", 786, "2025-07-01"),
        (".dta", "%tq", 262, "2025-07-01"),
        (".dta", "%tw", 65 * 52 + 1, "2025-01-08"),
        (".dta", "%tc", 23923.5 * 86_400_000, "2025-07-01 12:00:00"),
        (".xpt", "MONYY7.", 23923, "2025-07-01"),
        (".xpt", "YYMMN6.", 23923, "2025-07-01"),
        (".xpt", "DATETIME20.", 23923.5 * 86_400, "2025-07-01 12:00:00"),
        (".xpt", "TIME8.", 3600, 3600),
        (".sav", "MOYR8", (date(2025, 7, 1) - date(1582, 10, 14)).days * 86_400, "2025-07-01"),
    ],
)
def test_a_display_format_makes_a_date(tmp_path, suffix, display_format, number, expected):
    write = getattr(pyreadstat, f"write_{suffix[1:].replace('xpt', 'xport')}")
    path = tmp_path / f"rows{suffix}"
    write(with_column([float(number), np.nan]), path, variable_format={"c": display_format})
    assert values_of(path)[:2] == [expected, None]


@pytest.fixture
def survey(tmp_path):
    frame = with_column([3.0, 1.0, 2.0, 9.0]).assign(age=[30.0, -8.0, 99.0, 41.0, 52.0] * 12)
    labels = {
        "c": {1: "low", 2: "medium", 3: "high", 9: "refused"},
        "age": {99: "99 or more", -8: "not asked"},
        "y": {0: "repaid", 1: "defaulted"},
    }
    missing = {"c": [9], "age": [{"lo": -9, "hi": -1}]}
    path = tmp_path / "survey.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges=missing)
    return frame, labels, path


def test_value_labels_and_user_defined_missing_values(survey):
    _, _, path = survey
    summary, _ = load(path)
    assert summary.features["c"].levels == ["low", "medium", "high"]
    assert summary.classes == ["repaid", "defaulted"]
    assert load(path, positive="0")[0].classes == ["defaulted", "repaid"]
    assert values_of(path)[:4] == ["high", "low", "medium", None]
    assert values_of(path, "age")[:3] == [30, None, 99]
    assert values_of(path, types={"c": "numeric"})[:4] == [3, 1, 2, None]


@pytest.mark.parametrize("export", ["codes", "labels", "renumbered"])
def test_an_export_of_a_labelled_file_is_read_by_its_codebook(survey, tmp_path, export):
    frame, labels, path = survey
    test = saved(frame if export == "codes" else frame.astype(object).replace(labels), tmp_path)
    if export == "renumbered":
        names = {"c": {3: "low", 2: "medium", 1: "high"}}
        frame = frame.assign(c=(4 - frame.c).where(frame.c < 9))
        pyreadstat.write_dta(frame, test := tmp_path / "b.dta", variable_value_labels=names)
    _, rows = load(path, {"method": "given"}, test=test)
    np.testing.assert_array_equal(rows.X[60:], rows.X[:60])
    np.testing.assert_array_equal(rows.y[60:], frame.y)


def test_a_loaded_model_gets_codes_or_labels_only_as_it_is_known(survey):
    def handed(wish, **types):
        options = Data(path=survey[2], target="y", types=types)
        return dataset.load(options, Split(), 0, True, ColumnNeeds(named={"c": wish}))[0].features[
            "c"
        ]

    with pytest.raises(DataError, match="codes or on its labels. Set data.types"):
        handed("raw")
    assert handed("raw", c="categorical").raw.values == ["low", "medium", "high"]
    assert handed("raw", c="numeric").raw.dtype == handed("numbers").raw.dtype == "float64"


def test_a_sas_catalog_gives_the_labels(survey, tmp_path, monkeypatch):
    """pyreadstat writes neither kind of file, so its SPSS reader stands in for both."""
    frame, metadata = pyreadstat.read_sav(survey[2])
    metadata.variable_to_label = {"c": "LEVEL"}
    metadata.variable_value_labels = {}
    catalog = SimpleNamespace(value_labels={"LEVEL": {1.0: "one", 2.0: "two", 3.0: "three"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bdat", lambda *_, **__: (frame, metadata))
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda _: (None, catalog))
    path = saved("rows", tmp_path, "rows.sas7bdat")
    assert values_of(path)[:2] == [3, 1]
    without_catalog = files.digest(path)
    saved("labels", tmp_path, "formats.sas7bcat")
    assert values_of(path)[:2] == ["three", "one"] and files.digest(path) != without_catalog


def test_a_stata_float_is_the_number_that_was_typed(tmp_path):
    with_column([0.1, 2.3]).astype({"c": "float32"}).to_stata(tmp_path / "a.dta", write_index=False)
    assert values_of(tmp_path / "a.dta")[:2] == [0.1, 2.3]


def test_a_damaged_file_and_a_missing_extra_are_named(tmp_path, monkeypatch):
    path = saved("not a data set", tmp_path, "rows.sas7bdat")
    with pytest.raises(DataError, match="Cannot read rows.sas7bdat as a SAS file"):
        load(path)
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(DataError, match="readstat extra"):
        load(path)


def test_partitions_keep_their_codes_and_may_be_in_the_files_too(tmp_path):
    frame = with_column(["007", "a b/c"]).assign(year=[2025] * 30 + [2026] * 30)
    frame.to_parquet(tmp_path / "pandas", partition_cols=["year", "c"])
    pl.from_pandas(frame).write_parquet(tmp_path / "polars", partition_by=["year", "c"])
    for folder in (tmp_path / "pandas", tmp_path / "polars"):
        assert sorted(values_of(folder)) == sorted(frame.c)
        assert values_of(folder, "year") == frame.year.tolist()
    (batch,) = files.in_batches(tmp_path / "pandas/year=2026", Data(path=tmp_path, target="y"))
    assert batch.rows["year"].to_pylist() == [2026] * 30


def test_parquet_files_with_other_columns(tmp_path):
    FRAME.to_parquet(tmp_path / "1.parquet")
    FRAME.drop(columns="a").to_parquet(tmp_path / "2.parquet")
    with pytest.raises(DataError, match="2.parquet has no column 'a'"):
        load(tmp_path)
    batches = files.in_batches(tmp_path, Data(path=tmp_path, target="y"))
    assert ["a" in batch.rows.column_names for batch in batches] == [True, False]


@pytest.mark.parametrize(
    ("kind", "log", "data"),
    [
        ("Delta", "_delta_log/00000000000000000000.json", "year=2026"),
        ("Iceberg", "metadata/v1.metadata.json", "data"),
        ("Hudi", ".hoodie/hoodie.properties", "year=2026"),
    ],
)
def test_a_table_with_a_log_is_refused(tmp_path, kind, log, data):
    table = tmp_path / "loans"
    for folder in ((table / log).parent, table / data):
        folder.mkdir(parents=True)
    (table / log).touch()
    FRAME.to_parquet(table / data / "part.parquet")
    for path in (tmp_path, table, table / data, table / "*/*.parquet"):
        with pytest.raises(DataError, match=f"{kind} format"):
            load(path)


def test_decimals_keep_their_digits(tmp_path):
    ids = [Decimal(4 * 10**18 + row) for row in range(60)]
    frame = with_column([Decimal("1.250"), Decimal("0.000"), None]).assign(id=ids)
    save_frame(frame, path := tmp_path / "rows.parquet")
    assert values_of(path, id="id")[:3] == [1.25, 0, None]
    assert load(path, id="id")[1].ids.tolist() == list(map(str, ids))
    assert sql._as_arrow("id", [*ids, None]).to_pylist() == [*ids, None]


@pytest.mark.parametrize(
    "cell",
    ["07/2025", "7-2025", "2025/07", "202507", "Jul-25", "July 2025", "2025M07", "2025-Q3"]
    + ["07.2025", "45839", "01JUL2025"],
)
def test_months_and_serial_dates_under_data_date(cell):
    assert values_of(with_column([cell]), date="c")[0] == "2025-07-01"


@pytest.mark.parametrize("cells", [["23923"], [f"Jul-{day:02}" for day in range(1, 32)]])
def test_days_from_1960_and_days_without_a_year_are_not_guessed(cells):
    with pytest.raises(DataError, match="is not a date"):
        load(with_column(cells), date="c")


@pytest.mark.parametrize(
    ("name", "years", "options"),
    [
        ("opened", range(1940, 1986), {}),
        ("opened", range(1961, 2020), {}),
        ("matures", range(2024, 2055), {}),
        ("birth_date", range(1925, 1955), {}),
        ("built", range(1901, 1920), {"first_year": 1900}),
    ],
)
def test_two_digit_years(name, years, options):
    frame = with_column([f"16-Mar-{year % 100:02}" for year in years], name)
    assert values_of(frame, name, **options)[: len(years)] == [f"{year}-03-16" for year in years]


@pytest.mark.parametrize(
    ("cells", "kind", "levels"),
    [
        (["Y", "yes", "YES", "n", "No"], "boolean", 2),
        (["Y", "N", "T", "0"], "categorical", 4),
        (["Y", "N", "1", "0"], "categorical", 4),
        (["Y", "yes", "N", "no", "T"], "categorical", 3),
        (["a", "A", "b", "x1", "X1"], "categorical", 5),
        (["m", "M", "f", "F"], "categorical", 2),
        (["North", "NORTH", "south"], "categorical", 2),
        (["90Nm@ 3500rpm", "90NM@ 3500RPM", "4xkqz", "4XKQZ"], "categorical", 3),
    ],
)
def test_only_spellings_of_one_word_are_merged(cells, kind, levels):
    feature = load(with_column(cells))[0].features["c"]
    assert (feature.kind, len(feature.levels)) == (kind, levels)


DISTINCT = GENERATOR.choice(10**6, 60, replace=False)


@pytest.mark.parametrize(
    ("name", "numbers", "is_feature"),
    [
        ("CLIENTNUM", 708_000_000 + 97 * DISTINCT, False),
        ("acct_no", DISTINCT + 10_000, False),
        ("x7", 4_100_000_000 + DISTINCT, False),
        ("x7", 100_001 + np.arange(60), False),
        ("balance", 708_000_000 + 97 * DISTINCT, True),
        ("x7", DISTINCT, True),
        ("x7", DISTINCT**2 // 100, True),
        ("loan", DISTINCT, True),
        ("num_accounts", np.arange(60) * 3, True),
    ],
)
def test_an_account_number_is_no_feature_but_an_amount_is(name, numbers, is_feature):
    assert (name in load(with_column(numbers, name))[0].features) == is_feature


def with_subtotals(frame, summary="sum", above=False):
    parts = []
    for region, rows in frame.groupby("region"):
        label = f"{region} {'Total' if summary == 'sum' else 'Average'}"
        total = pd.DataFrame([{**rows[["a", "y"]].agg(summary).round(2), "region": label}])
        parts += [total, rows] if above else [rows, total]
    grand = {**frame[["a", "y"]].agg(summary).round(2), "region": "Grand Total"}
    return pd.concat([*parts, pd.DataFrame([grand])])


@pytest.mark.parametrize(("summary", "above"), [("sum", False), ("mean", False), ("sum", True)])
def test_subtotals_are_left_out_and_listed(summary, above):
    frame = with_column(["Total loss", "dent", "theft"])
    read, rows = load(with_subtotals(frame, summary, above))
    assert rows.X[:, 0].tolist() == frame.a.tolist()
    assert read.left_out[0].lines == ([2, 23, 44, 65] if above else [22, 43, 64, 65])


def test_levels_that_speak_of_a_total_are_data():
    frame = with_column(["Total loss", "dent", "Plan Total"]).assign(a=1)
    assert load(frame)[0].rows == 60


def test_a_workbook_with_percent_cells_jottings_and_a_footnote(tmp_path):
    with_column([0.07, 0.155]).to_excel(path := tmp_path / "rows.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    for cell in book.active["D"][1:]:
        cell.number_format = "0.0%"
    for place, text in {
        "D2": "7%",
        "E9": "?",
        "G1": "a",
        "G2": 50.2,
        "A63": "Source: the ledger",
    }.items():
        book.active[place] = text
    book.save(path)
    summary, _ = load(path)
    assert summary.names == ["a", "region", "c"] and summary.notations["c"].fractions
    assert values_of(path)[:2] == [0.07, 0.155] and summary.left_out[0].lines == [63]


def test_a_working_sheet_is_not_taken_for_the_data_but_a_summary_is_passed_over(tmp_path):
    for other, path in ((FRAME[:3], tmp_path / "a.xlsx"), (FRAME[:40], tmp_path / "b.xlsx")):
        with pd.ExcelWriter(path) as book:
            other.assign(ratio=1).to_excel(book, sheet_name="Work", index=False)
            FRAME.to_excel(book, sheet_name="Raw", index=False)
    assert load(tmp_path / "a.xlsx")[0].rows == 60
    with pytest.raises(DataError, match="data.sheet"):
        load(tmp_path / "b.xlsx")


@pytest.mark.parametrize(("name", "key"), [("rows.csv", "sheet"), ("rows.parquet", "separator")])
def test_a_key_for_another_format_is_refused(tmp_path, name, key):
    getattr(FRAME, f"to_{name[5:]}")(tmp_path / name, index=False)
    done = cli("validate", config_file(tmp_path, FRAME, data={"path": name, key: ";"}))
    assert done.exit_code == 2 and f"data.{key}: this has no effect" in done.stderr


def test_subtotals_without_results_are_left_out_and_wrong_ones_are_refused():
    frame = with_subtotals(FRAME).reset_index(drop=True)
    is_total = frame.region.str.endswith("Total")
    summary, _ = load(frame.assign(a=frame.a.mask(is_total), y=frame.y.mask(is_total)))
    assert summary.features["region"].levels == ["east", "north", "west"]
    with pytest.raises(DataError, match="line 22 looks like a row of subtotals"):
        load(frame.assign(a=frame.a.mask(is_total, 5), y=frame.y.mask(is_total, 1)))


def test_scores_in_percent_cells_stay_probabilities(tmp_path):
    for name, cells in (("a.xlsx", [0.4, 0.7]), ("b.xlsx", [0.004, 0.007])):
        with pd.ExcelWriter(tmp_path / name) as book:
            with_column(cells).to_excel(book, index=False)
            for cell in book.sheets["Sheet1"]["D"]:
                cell.number_format = "0%"
    options = Data(path=tmp_path / "a.xlsx", test=tmp_path / "b.xlsx", target="y")
    _, rows = dataset.load(options, Split(method="given"), 0, True, ColumnNeeds(scores=["c"]))
    assert rows.extras[[0, 61], 0].tolist() == [0.4, 0.007]


def test_long_ids_in_a_file_that_has_only_floats(tmp_path):
    ids = 400_000_000_000 + np.arange(60) * 1000
    pyreadstat.write_sav(FRAME.assign(id=ids.astype(float)), tmp_path / "a.sav")
    assert load(tmp_path / "a.sav", id="id")[1].ids.tolist() == list(map(str, ids))


def test_fiscal_years_are_no_months():
    years = [f"{year}/{year - 1999:02}" for year in range(2001, 2013)]
    assert load(with_column(years))[0].features["c"].levels == years


def test_periods_follow_the_written_date_when_a_loaded_model_takes_it_too(tmp_path):
    moments = pd.date_range("2025-03-01", periods=3, freq="MS", tz="Europe/Berlin")
    with_column(list(moments)).to_parquet(path := tmp_path / "a.parquet")
    options = Data(path=path, target="y", date="c")
    summary, rows = dataset.load(options, Split(), 0, True, ColumnNeeds(named={"c": "raw"}))
    assert summary.features["c"].value(rows.X[0, -1]) == "2025-02-28 23:00:00"
    assert summary.extras[summary.date_column].value(rows.extras[0, 0]) == "2025-03-01"


def test_a_query_whose_decimals_are_whole_in_its_first_rows_only(tmp_path, monkeypatch):
    parts = [[Decimal(2)], [None], [Decimal("2.5")]]
    tables = [pa.table({"c": sql._as_arrow("c", cells)}) for cells in parts]
    monkeypatch.setattr(sql, "_fetch_batches", lambda settings: tables)
    sql.save(None, path := tmp_path / "query.parquet")
    assert pd.read_parquet(path).c.dropna().tolist() == [2, 2.5]
