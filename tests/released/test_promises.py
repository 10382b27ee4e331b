"""What a release offered keeps working, and what it stored keeps opening."""

import shutil
from pathlib import Path

import pytest

import xaudit
from tests.commands.monitor.months import month
from tests.helpers import cli, mixed, read_json, saved, text_in
from xaudit.runs.folder import RunFolder

HERE = Path(__file__).parent
FORMAT_1 = HERE / "format-1"
RUN = FORMAT_1 / "run"
MONITORED = HERE / "format-1-monitored"  # a signed audit, and three months of it
TWO_MONTHS = HERE / "format-1-two-months"  # a signed audit with ids, and two monitoring runs
STORED = [RUN, MONITORED / "run", MONITORED / "monitoring"]
STORED += [TWO_MONTHS / name for name in ("audit", "january", "february")]


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is absent")
def test_format_1_verifies():
    result = cli("verify", RUN, "--allowed-signers", FORMAT_1 / "allowed_signers")
    assert result.exit_code == 0
    assert "approve as 'Test fixture'" in result.stdout and "a trusted signer" in result.stdout


def assert_holds(stored, opened):
    if isinstance(stored, dict):
        for key in stored:
            assert_holds(stored[key], opened[key])
    elif isinstance(stored, list):
        for pair in zip(stored, opened, strict=True):
            assert_holds(*pair)
    else:
        assert stored == opened


def move_to_format_2(results):
    """Move the values of format 1 to the keys that docs/formats.md gives for format 2."""
    for change in (results.get("comparison") or {"models": {}})["models"].values():
        new = [{"state": "new", "after": finding} for finding in change.pop("new_findings")]
        gone = [{"state": "resolved", "before": f} for f in change.pop("resolved_findings")]
        change.setdefault("findings", new + gone)
    for model in results["models"].values():
        segments = model.get("segments") or {}
        if "score_drift" in segments:
            model["score_drift"] = {"shift": segments.pop("score_drift")}
        if "memorised" in segments:
            model["score_drift"]["memorised"] = segments.pop("memorised")
    screening = results.get("screening") or {}
    assert not screening.pop("unseen_excess", None)  # None of the stored runs has new levels.


@pytest.mark.parametrize("name", ["results", "manifest", "config"])
@pytest.mark.parametrize("run", STORED)
def test_format_1_opens_whole(run, name, tmp_path):
    again = saved(getattr(RunFolder(run), name).model_dump_json(), tmp_path)
    stored = read_json(run / f"{name}.json")
    if name == "config" and stored["threshold"] == 0.5:  # That stood for "not stated".
        stored["threshold"] = None
    if name == "config" and stored["checks"]["limits"]["drift_fail"] == 0.25:  # So did that.
        stored["checks"]["limits"]["drift_fail"] = None
    if name == "results":
        move_to_format_2(stored)
    assert_holds(stored, read_json(again))


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is absent")
def test_a_stored_year_goes_on(tmp_path):
    folder = shutil.copytree(MONITORED, tmp_path / "year")
    gate = ("--allowed-signers", folder / "allowed_signers", "--require", "validator")
    for command in (
        ("verify", folder / "run", *gate),
        ("verify", folder / "monitoring"),
        ("render", folder / "monitoring", "--out", tmp_path / "again"),
        ("overview", folder, "--out", tmp_path / "overview.html"),
    ):
        assert cli(*command).exit_code == 0
    rows = mixed(rows=300, seed=2).assign(income=lambda f: f.income * 12, day="2026-12-15")
    later = xaudit.monitor(folder / "run", rows, out=folder / "later", overrides=["data.date=day"])
    model = later.results["models"]["boosted"]
    assert len(model["periods"]) == 4
    assert model["watch"]["open"]["drift.unit:income"]["since"] == "2026-12-29"


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is absent")
def test_two_stored_months_keep_their_bytes_and_their_open_finding(tmp_path):
    folder = shutil.copytree(TWO_MONTHS, tmp_path / "runs")
    rows = month(14, 1000, times=2.5)
    gate = ("--allowed-signers", folder / "allowed_signers", "--require", "validator")
    for command in (
        ("verify", folder / "audit", *gate),
        ("render", folder / "audit"),
        ("render", folder / "february"),
        ("compare", folder / "january", folder / "february"),
        ("explain", folder / "audit", "--rows", saved(rows[:2], tmp_path), "--notice"),
    ):
        assert cli(*command).exit_code == 0, command
    march = xaudit.monitor(folder / "audit", rows, out=folder / "march").results
    watch = march["models"]["boosted"]["watch"]
    assert [period["rows"] for period in watch["periods"]] == [1000] * 3
    assert list(watch["open"]) == ["calibration.level"]
    assert "new" not in [change["state"] for change in watch["changes"]]
    assert (march["format"], march["monitoring"]["approval"]["state"]) == (2, "approved")
    assert "1 model," in cli("overview", folder, "--out", tmp_path / "overview.html").stdout
    for path in filter(Path.is_file, TWO_MONTHS.rglob("*")):
        assert (folder / path.relative_to(TWO_MONTHS)).read_bytes() == path.read_bytes()


def test_format_1_renders(tmp_path):
    assert cli("render", RUN, "--out", tmp_path / "again").exit_code == 0
    page, results = (tmp_path / "again/boosted.html").read_text(), read_json(RUN / "results.json")
    assert read_json(RUN / "manifest.json")["fingerprint"] in page
    assert f"{results['models']['boosted']['metrics']['roc_auc']['value']:.3f} (" in text_in(page)


def test_format_1_compares_with_a_new_run(small_run):
    assert "changes for 0 of the 120 test rows" in cli("compare", RUN, RUN).stdout
    result = cli("compare", RUN, small_run.folder)
    assert result.exit_code == 0 and "Features added: age, owner and joined." in result.stdout


def test_format_1_explains_a_new_row(tmp_path):
    stored = read_json(RUN / "results.json")["models"]["boosted"]["explanations"]
    case = stored["cases"]["cases"][0]
    rows = saved("income,region\n{income},{region}\n".format(**case["values"]), tmp_path)
    arguments = ("--rows", rows, "--model", "boosted", "--out", tmp_path / "why")
    assert cli("explain", RUN, *arguments).exit_code == 0
    found = read_json(tmp_path / "why/explanation.json")["explanations"]["cases"]["cases"][0]
    assert found["prediction"] == pytest.approx(case["prediction"], abs=1e-12)


def test_format_1s_default_for_failing_drift_is_not_taken_to_be_stated():
    assert read_json(RUN / "config.json")["checks"]["limits"]["drift_fail"] == 0.25
    assert RunFolder(RUN).config.checks.limits.drift_fail is None
