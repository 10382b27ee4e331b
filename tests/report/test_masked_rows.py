"""How a masked run explains new rows, and what it keeps from every page and file."""

import re

import pytest

import xaudit
from tests.helpers import NO_EXPLAINER, cli, config_file, mixed, read_json, saved
from tests.report.canary import found_in

pytestmark = pytest.mark.slow


def explain(run, rows, out, *flags):
    """Run `xaudit explain`, and return what it printed and its explanation.json."""
    result = cli("explain", run, "--rows", rows, "--out", out, *flags)
    assert result.exit_code == 0, result.stderr
    return result.stdout, read_json(out / "explanation.json")


def reason_sizes(answer):
    """Return the contribution of every reason of every row in an explanation.json."""
    cases = answer["explanations"]["reasons"]["cases"]
    return [reason["contribution"] for case in cases for reason in case["reasons"]]


def test_a_mask_changes_no_reason_while_the_audited_file_is_there(tmp_path):
    config = config_file(tmp_path, mixed(), adverse="bad")
    for name, mask in (("open", "[]"), ("masked", "[income]")):
        overrides = [f"report.mask={mask}"]
        xaudit.run(config, out=tmp_path / name, only=NO_EXPLAINER, overrides=overrides, jobs=1)
    rows = saved(mixed(seed=1)[:6], tmp_path, "rows.csv")

    _, unmasked = explain(tmp_path / "open", rows, tmp_path / "first")
    _, masked = explain(tmp_path / "masked", rows, tmp_path / "second", "--set", "report.mask=AGE")
    assert reason_sizes(masked) == reason_sizes(unmasked) != []
    assert not masked["notes"]
    exemplar = masked["explanations"]["exemplars"]["cases"][0]["sides"]["Same decision"][0]
    assert exemplar["values"]["income"] == exemplar["values"]["age"] == "(hidden)"
    assert exemplar["values"]["owner"] != "(hidden)"

    saved(mixed(seed=2), tmp_path)  # This overwrites the audited file.
    _, without_file = explain(tmp_path / "masked", rows, tmp_path / "third")
    assert reason_sizes(without_file)
    assert without_file["explanations"]["exemplars"] is None
    assert "shuffled" in without_file["notes"][0]


@pytest.mark.parametrize("model_type", ["lightgbm", "tree", "linear"])
def test_a_mask_covers_what_is_derived_the_json_and_the_terminal(tmp_path, model_type):
    frame = mixed()
    frame["key"] = "person-" + frame.index.astype(str)
    config = config_file(
        tmp_path,
        frame,
        data={"id": "key", "derived": {"gap": "income - age", "twice": "2 * gap"}},
        adverse="bad",
        report={"mask": ["income", "key", "region"]},
        models={"m": {"type": model_type}},
    )
    run = xaudit.run(config, out=tmp_path / "run")
    row = frame[:1].assign(income=17.123, age=70, key="person-x", region="atlantis")
    rows = saved(row, tmp_path, "rows.csv")
    out = tmp_path / "out"
    printed, answer = explain(run.folder, rows, out, "--notice", "--set-feature", "income=23.456")

    files = [re.sub('src="[^"]*"', "", path.read_text()) for path in out.iterdir()]
    shown = "".join([printed, *files])
    # These are the income, the two derived values, the income that was set, the id and the region.
    secrets = (r"\b17\.123\b", r"52\.877\b", r"105\.754\b", r"\b23\.456\b", "person-", "atlantis")
    assert [secret for secret in secrets if re.search(secret, shown)] == []
    values = answer["explanations"]["cases"]["cases"][0]["values"]
    assert (values["age"], values["gap"]) == (70, "(hidden)")


def test_ids_that_order_the_rows_are_in_no_report_and_cannot_be_hidden(tmp_path):
    config = config_file(
        tmp_path,
        mixed().assign(serial=range(71_000, 71_600)),
        data={"id": "serial"},
        split={"method": "time", "column": "serial"},
        report={"ids": False},
    )
    with pytest.raises(xaudit.ConfigError, match="'serial' also orders"):
        xaudit.run(config, out=tmp_path / "run")

    with_ids = ["report.ids=true"]
    run = xaudit.run(config, out=tmp_path / "run", only=NO_EXPLAINER, overrides=with_ids, jobs=1)
    files_with_ids = found_in(run.folder, r"(?<![\w.])71,?[0-5]\d\d\b").keys()
    assert "results.json" in files_with_ids
    assert not files_with_ids & {"m.html", "tables.xlsx"}
