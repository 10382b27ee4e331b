"""How a masked run explains new rows, and what an error may quote."""

import pytest

import xaudit
from tests.helpers import NO_EXPLAINER, cli, config_file, mixed, read_json, saved
from tests.report.canary import found_in
from xaudit.analysis.display.anonymity import without_quotations


def test_a_mask_changes_no_reason_while_the_audited_file_is_there(tmp_path):
    config = config_file(tmp_path, mixed(), adverse="bad")
    for name, mask in (("open", "[]"), ("masked", "[income]")):
        overrides = [f"report.mask={mask}"]
        xaudit.run(config, out=tmp_path / name, only=NO_EXPLAINER, overrides=overrides, jobs=1)
    rows = saved(mixed(seed=1)[:6], tmp_path, "rows.csv")

    def explained(name, out, *more):
        assert (
            cli(
                "explain", tmp_path / name, "--rows", rows, "--out", tmp_path / out, *more
            ).exit_code
            == 0
        )
        answer = read_json(tmp_path / out / "explanation.json")
        cases = answer["explanations"]["reasons"]["cases"]
        sizes = [reason["contribution"] for case in cases for reason in case["reasons"]]
        return sizes, answer["explanations"]["exemplars"], answer["notes"]

    expected, _, _ = explained("open", "first")
    sizes, exemplars, notes = explained("masked", "second", "--set", "report.mask=AGE")
    assert sizes == expected != [] and not notes
    values = exemplars["cases"][0]["sides"]["Same decision"][0]["values"]
    assert values["income"] == values["age"] == "(hidden)" != values["owner"]
    saved(mixed(seed=2), tmp_path)
    sizes, exemplars, notes = explained("masked", "third")
    assert sizes and exemplars is None and "shuffled" in notes[0]


def test_ids_that_order_the_rows_are_in_no_report_and_cannot_be_hidden(tmp_path):
    keys = {"data": {"id": "serial"}, "split": {"method": "time", "column": "serial"}}
    config = config_file(
        tmp_path, mixed().assign(serial=range(71_000, 71_600)), report={"ids": False}, **keys
    )
    with pytest.raises(xaudit.ConfigError, match="'serial' also orders"):
        xaudit.run(config, out=tmp_path / "run")
    shown = ["report.ids=true"]
    run = xaudit.run(config, out=tmp_path / "run", only=NO_EXPLAINER, overrides=shown, jobs=1)
    leaks = found_in(run.folder, r"(?<![\w.])71,?[0-5]\d\d\b")
    assert "results.json" in leaks and not leaks.keys() & {"m.html", "tables.xlsx"}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("column 'name': \"O'Hara\" isn't a number", "column 'name': (hidden) isn't a number"),
        ("unknown ['ann', 'b\\'o', 'ci", "unknown [(hidden), (hidden), (hidden)"),
    ],
)
def test_an_error_loses_the_cells_that_it_quotes(message, expected):
    assert without_quotations(message, {"name"}) == expected
