"""No mailed file names a person, and under `report.mask` or `report.ids` no file at all does."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import xaudit
from tests.helpers import NO_EXPLAINER, cli, config_file, load, read_json, saved
from tests.report.canary import ROWS, found_in, people
from xaudit.commands.run import stored_rows
from xaudit.runs import row_keys
from xaudit.runs.pairing import shared_rows

PEOPLE = people()
PLANTED = r"zq(id|remark|mail)?\d{5}"  # Every planted id, name, remark and address matches this.
TREE = {"type": "tree", "params": {"max_leaf_nodes": 8}}
BOOSTED = {"type": "lightgbm", "params": {"n_estimators": 10}}
USUAL = {"adverse": "bad", "resamples": 20, "explain": {"reasons": {"csv": True}}}
SCORE = "def score(frame):\n    return (frame.age / 100).to_numpy()\n"


def is_mailed(name):
    return name.endswith((".html", ".eml", ".xlsx"))


def output_of(*arguments):
    """Run a command that must succeed, and return what it printed."""
    result = cli(*arguments)
    assert result.exit_code == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """Return a run with the default settings, whose parity fails on some rows."""
    folder = tmp_path_factory.mktemp("plain")
    saved(SCORE, folder, "live.py")
    frame = PEOPLE.assign(logged=PEOPLE.age / 100 + (PEOPLE.index % 50 == 0) / 10)
    models = {"m": TREE, "live": {"function": "live.py:score", "logged": "logged"}}
    data = {"id": "key", "date": "day", "drop": ["holder", "remark"]}
    config = config_file(folder, frame, data=data, models=models, **USUAL)
    return xaudit.run(config, out=folder / "run", only=["exemplars", "reasons", "tree"], jobs=1)


@pytest.mark.slow
def test_the_reports_go_by_line_and_the_results_say_who_that_is(plain):
    assert not list(filter(is_mailed, found_in(plain.folder, PLANTED)))
    case = plain.results["models"]["m"]["explanations"]["cases"]["cases"][0]
    assert PEOPLE.key[case["line"] - 2] == case["id"]
    assert f"from line {case['line']} of the data" in plain.reports["m"].read_text()
    worst = plain.results["models"]["live"]["parity"]["worst"][0]
    assert (worst["line"] - 2) % 50 == 0
    assert f"line {worst['line']}<" in plain.reports["live"].read_text()
    assert pd.read_csv(plain.folder / "m.reasons.csv").id.isin(PEOPLE.key).all()


@pytest.mark.slow
def test_features_that_name_people_are_in_no_report(tmp_path):
    def with_numbers(frame):
        return frame.assign(client_id=7_310_000 + frame.salary.astype(int))

    frame = with_numbers(PEOPLE).drop(columns="salary")
    frame["email"] = [f"zqmail{n // 8:05d}@example.org" for n in range(ROWS)]
    frame.loc[frame.index < 64, "y"] = "bad"
    types = {"holder": "categorical", "remark": "categorical", "client_id": "numeric"}
    data = {"id": "key", "date": "day", "types": types}
    models = {"m": {"type": "tree"}, "linear": {"type": "linear"}}
    config = config_file(tmp_path, frame, data=data, models=models, **USUAL)
    run = xaudit.run(config, out=tmp_path / "out/run", jobs=1)
    assert not any(model["failures"] for model in run.results["models"].values())
    later = with_numbers(people(200, 900)).assign(email="zqmail99999@example.org")
    xaudit.monitor(run, later, out=tmp_path / "out/month", jobs=1)
    output_of("compare", run.folder, tmp_path / "out/month", "--out", tmp_path / "out/changes")
    leaks = found_in(tmp_path / "out", PLANTED + r"|(?<![\d.])7,?3[34]\d,?\d\d\d\b")
    assert {name: text for name, text in leaks.items() if is_mailed(name)} == {}
    assert "run/results.json" in leaks
    assert "client_id" in run.reports["m"].read_text()


@pytest.mark.slow
def test_a_finding_on_one_customer_reaches_no_later_report_or_overview(tmp_path):
    frame = people(2400)[["age", "y"]].assign(customer=[f"zqid{n % 30:05d}" for n in range(2400)])
    frame.loc[frame.customer == "zqid00007", "y"] = "bad"
    frame["score"] = np.where(frame.customer == "zqid00007", 0.01, 0.5)
    settings = {"models": {"m": {"scores": "score"}}, "split": {"test": 1}, "adverse": "good"}
    first = config_file(tmp_path, frame, checks={"protected": ["customer"]}, **settings)
    before = xaudit.run(first, out=tmp_path / "runs/before", jobs=1)
    assert re.search(PLANTED, json.dumps(before.results["models"]["m"]["findings"]))
    output_of("overview", tmp_path / "runs", "--out", tmp_path / "runs/overview.html")
    settings |= {"data": {"drop": "customer"}, "baseline": "runs/before"}
    second = config_file(tmp_path, frame, **settings)
    xaudit.run(second, out=tmp_path / "runs/after", jobs=1)
    assert list(found_in(tmp_path / "runs/after", PLANTED)) == []
    assert not list(filter(is_mailed, found_in(tmp_path / "runs", PLANTED)))


@pytest.mark.parametrize("report", [{"ids": False}, {"mask": "holder"}])
def test_a_model_that_would_keep_hidden_names_is_refused(tmp_path, report):
    config = config_file(tmp_path, PEOPLE, data={"types": {"holder": "categorical"}}, report=report)
    with pytest.raises(xaudit.ConfigError, match=r"'holder' names people.*data\.drop"):
        xaudit.run(config, out=tmp_path / "run")


def audit_frame(folder, name, frame=PEOPLE, only=(), **config):
    """Audit a data frame with a tree and a boosted model, unless the config says otherwise."""
    data = {"target": "y", "id": "key", "date": "day", "derived": {"twice": "2 * salary"}}
    config = USUAL | {"data": data, "models": {"m": TREE, "boosted": BOOSTED}} | config
    return xaudit.run(config, data=frame, out=folder / name, jobs=1, only=only)


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Return the same audit twice: with nothing hidden, and with ids and salaries hidden."""
    folder = tmp_path_factory.mktemp("twins")
    tested = load(PEOPLE, id="key")[1].of("test").ids
    explain = USUAL["explain"] | {"rows": {"ids": [str(tested[7])]}}
    hiding = {"ids": False, "mask": ["salary"]}
    return (
        audit_frame(folder, "open", explain=explain, only=["reasons"]),
        audit_frame(folder, "private/run", explain=explain, report=hiding),
    )


@pytest.mark.slow
def test_no_file_of_any_command_names_anybody(twins, tmp_path):
    open_run, private_run = twins
    run = private_run.folder
    later = people(300, 700)
    shutil.copytree(run, tmp_path / "out/run")
    rows = saved(later[:3], tmp_path)
    printed = output_of(
        "explain", run, "--rows", rows, "--notice", "--out", tmp_path / "out/letters"
    )
    printed += output_of("render", run, "--out", tmp_path / "out/copy")
    printed += output_of("compare", open_run.folder, run, "--out", tmp_path / "out/changes")
    xaudit.monitor(run, later, out=tmp_path / "out/month", jobs=1)
    assert found_in(tmp_path / "out", PLANTED) == {}
    assert not re.search(PLANTED, printed)
    assert found_in(open_run.folder, PLANTED).keys() >= {"config.json", "dataframe.parquet"}
    salaries = "|".join(f"{int(salary):,}".replace(",", ",?") for salary in later.salary[:3])
    assert found_in(tmp_path / "out/letters", rf"({salaries})\.") == {}
    # Someone who knows the ids could look for their hashes among the keys of the rows.
    guesses = pd.util.hash_array(np.array([*PEOPLE.key, *later.key], object))
    assert np.isin(np.load(open_run.folder / "models/m.test.npz")["keys"], guesses).all()
    for path in (tmp_path / "out").rglob("*.npz"):
        assert not np.isin(dict(np.load(path)).get("keys", []), guesses).any()
    assert cli("verify", run).exit_code == 0


def salaries_in(tree, path=""):
    """Return the places in a JSON tree at which somebody's salary, or twice that, stands."""
    if isinstance(tree, dict):
        return {place for key in tree for place in salaries_in(tree[key], f"{path}/{key}")}
    if isinstance(tree, list):
        return {place for item in tree for place in salaries_in(item, path)}
    # Each salary ends on .375, and so twice a salary ends on .75.
    is_salary = isinstance(tree, float) and tree > 20_000 and tree % 1 in (0.375, 0.75)
    return {path} if is_salary or re.search(r"\d{3}\.(375|75)\b", str(tree)) else set()


@pytest.mark.slow
def test_no_file_ties_a_masked_value_to_a_row(twins):
    open_run, run = twins
    assert salaries_in(open_run.results["models"]["m"]["explanations"]["cases"])
    of_single_rows = "cases|exemplars|counterfactuals|lime|reasons|ice|shap|points"
    places = salaries_in(run.results)
    assert [place for place in places if re.search(f"/({of_single_rows})|tree_cases", place)] == []
    assert not re.search(r"\d{3}\.(375|75)\b", (run.folder / "m.reasons.csv").read_text())
    assert not {"rows.npz", "dataframe.parquet"} & {path.name for path in run.folder.rglob("*")}
    stored = np.load(run.folder / stored_rows.SHUFFLED_ROWS)
    true = PEOPLE.iloc[stored["lines"] - 1]
    assert (stored["X"][:, 1] == true.age).all()
    assert sorted(stored["X"][:, 0]) == sorted(true.salary)
    assert (stored["X"][:, 0] == true.salary).mean() < 0.02
    assert (stored["X"][:, -1] == 2 * stored["X"][:, 0]).all()
    assert not np.load(run.folder / "models/m.control.npz")["control_is_real"].any()


def test_a_shuffle_does_not_depend_on_who_had_which_value():
    data, rows = load(PEOPLE[["salary", "age", "y"]])
    first = stored_rows.shuffled(rows.of("train"), {"salary", "y"}, data)
    swapped = rows.of("train")
    swapped.X[:, 0] = swapped.X[::-1, 0].copy()
    swapped.y[:] = swapped.y[::-1].copy()
    second = stored_rows.shuffled(swapped, {"salary", "y"}, data)
    assert np.array_equal(first.X, second.X)
    assert np.array_equal(first.y, second.y)


@pytest.mark.slow
def test_hiding_changes_no_result_of_monitor_compare_or_explain(twins, tmp_path):
    later = people(400, 700).assign(salary=lambda frame: frame.salary + 6000)
    months = []
    predictions = []
    for name, run in zip(("open", "private"), twins):
        month = xaudit.monitor(run, later, model="m", out=tmp_path / name / "month", jobs=1)
        findings = month.results["models"]["m"]["findings"]
        months.append([(finding["id"], finding["summary"]) for finding in findings])
        out = tmp_path / name / "why"
        output_of("explain", run.folder, "--rows", saved(later[:4], tmp_path), "--out", out)
        cases = read_json(out / "explanation.json")["explanations"]["cases"]["cases"]
        predictions.append([case["prediction"] for case in cases])
    assert months[0] == months[1]
    assert any(name.startswith("drift") for name, _ in months[0])
    assert predictions[0] == predictions[1]
    output_of("compare", twins[0].folder, twins[1].folder, "--out", tmp_path / "changes")
    change = read_json(tmp_path / "changes/comparison.json")["models"]["m"]
    assert change["shared_rows"] == twins[0].results["data"]["parts"]["test"]["rows"]
    assert change["mean_shift"] == 0


@pytest.mark.slow
def test_a_run_without_its_frame_is_reproduced_from_a_copy(tmp_path):
    tested = load(PEOPLE, id="key")[1].of("test").ids
    config = {"report": {"mask": ["key", "y"]}, "explain": {"rows": {"ids": [str(tested[9])]}}}
    run = audit_frame(tmp_path, "run", models={"m": TREE}, only=NO_EXPLAINER, **config)
    assert json.loads((run.folder / "config.json").read_text())["explain"]["rows"]["ids"] == []
    cases = run.results["models"]["m"]["explanations"]["cases"]["cases"]
    assert 9 in [case["row"] for case in cases]
    assert cases[0]["actual"] == "(hidden)"
    assert "y" not in np.load(run.folder / "models/m.test.npz")
    assert "--set data.path" in cli("reproduce", run.folder).stderr
    for frame, code in ((PEOPLE, 0), (PEOPLE.assign(age=PEOPLE.age + 1), 1)):
        copy = tmp_path / "copy.parquet"
        frame.to_parquet(copy)
        result = cli("reproduce", run.folder, "--set", f"data.path={copy}", "--jobs", 1)
        assert result.exit_code == code, result.stdout


def test_disguised_keys_still_pair_the_rows_of_a_growing_file():
    keys = pd.util.hash_array(PEOPLE.key.to_numpy(object))
    old, new = shared_rows(row_keys.disguised(keys[:300]), row_keys.disguised(keys))
    assert sorted(old) == list(range(300))
    assert (old == new).all()
    assert not len(shared_rows(row_keys.disguised(keys[:250]), row_keys.disguised(keys[250:]))[0])
