"""The workbook holds the results' numbers, and users' text as text."""

import io

import openpyxl
import pandas as pd
import pytest

import xaudit
from tests.helpers import NO_EXPLAINER, config_file, mixed, read_json
from tests.report.stored import stored_site, with_model
from xaudit.analysis.schema.findings import Finding
from xaudit.report.pages import workbook


def has_formula(book):
    return any(cell.data_type == "f" for sheet in book for row in sheet for cell in row)


@pytest.mark.slow
def test_the_sheets_hold_every_models_results(credit):
    path = credit.folder / "tables.xlsx"
    sheets = pd.read_excel(path, sheet_name=None, index_col="Model", engine="openpyxl")
    for name, model in read_json(credit.folder / "results.json")["models"].items():
        summaries = [finding["summary"] for finding in model["findings"]]
        assert list(sheets["Findings"].loc[name].Summary) == summaries
        metrics = sheets["Metrics"].loc[name]
        lows = {metric: estimate["low"] for metric, estimate in model["metrics"].items()}
        assert dict(zip(metrics.Metric, metrics.Low)) == pytest.approx(lows)
        p_values = [grade["p_value"] for grade in model["grades"]]
        assert list(sheets["Grades"].loc[name]["P value"]) == pytest.approx(p_values)


def test_a_findings_text_is_no_formula_and_its_numbers_are_numbers():
    finding = Finding(status="warn", summary="=A1\x07", value=0.25, limit=float("inf"))
    page = with_model(stored_site(), "tree", findings=[finding]).page("tree")
    book = openpyxl.load_workbook(io.BytesIO(workbook.of([page])))
    headings, cells = book["Findings"].values
    row = dict(zip(headings, cells))
    assert (row["Summary"], row["Value"], row["Limit"]) == ("=A1 ", 0.25, None)
    assert not has_formula(book)


@pytest.mark.slow
def test_no_name_in_the_config_becomes_a_formula(tmp_path):
    models = {"=1+1": {"type": "linear"}}
    config = config_file(tmp_path, mixed(), models=models, stress={"=A1\x07": {"age": "+1"}})
    run = xaudit.run(config, out=tmp_path / "run", only=NO_EXPLAINER)
    book = openpyxl.load_workbook(run.folder / "tables.xlsx")
    assert [cell.value for cell in book["Stress"][2][:2]] == ["=1+1", "=A1 "]
    assert not has_formula(book)
