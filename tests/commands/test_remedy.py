"""`xaudit remedy`, on the demo and on planted faults."""

import re
from datetime import date
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import xaudit
from tests.checks.worlds import NOISE, F, clean
from tests.helpers import NO_EXPLAINER, cli, config_file, read_json, saved, text_in
from xaudit.checks.remedies import BOOSTED, Remedy
from xaudit.commands.remedy.recipes import Recipe
from xaudit.commands.remedy.steps import recommend
from xaudit.core.engine.scheduler import Engine
from xaudit.core.records import Estimate
from xaudit.report.pages import remedy as remedy_page
from xaudit.runs.folder import RunFolder

pytestmark = pytest.mark.slow

USUAL = {"models": {"m": {"type": "linear"}}, "adverse": "1"}


def audited(folder, frame, **config):
    folder.mkdir(exist_ok=True)
    path = config_file(folder, frame, **USUAL | config)
    return xaudit.run(path, out=folder / "run", only=NO_EXPLAINER).folder


def recommended(run, name="m"):
    return recommend(RunFolder(run), name, (), Engine(), date.today())


def test_the_demo_goes_from_three_failures_to_none(credit, tmp_path):
    out = tmp_path / "remedy"
    assert cli("remedy", credit.folder, "--model", "boosted", "--out", out).exit_code == 0
    again = xaudit.run(out / "remedied.yaml", out=tmp_path / "again")
    old, new = (run.results["models"]["boosted"] for run in (credit, again))
    # The young have less seniority and fewer assets, so even without Age they are approved less.
    counting = [
        f["id"] for f in new["findings"] if f["status"] in ("warn", "fail") and not f["advisory"]
    ]
    assert new["verdict"] != "fail" and set(counting) <= {"fairness.selection:Age"}
    assert new["metrics"] == read_json(out / "results.json")["models"]["boosted"]["metrics"]
    change = new["metrics"]["roc_auc"]["value"] - old["metrics"]["roc_auc"]["value"]
    search = read_json(out / "remedy.json")
    assert search["change"]["value"] == pytest.approx(change)
    assert search["tried"][search["recommended"]]["score"] > search["tried"][0]["score"]
    assert RunFolder(again.folder).config.checks == RunFolder(credit.folder).config.checks
    assert [f["status"] for f in new["findings"] if f["check"] == "monotone"] == ["pass"]
    uses = [RunFolder(run).manifest.external_test for run in (credit.folder, out)]
    assert uses[1].runs == uses[0].runs + 1 and len(uses[1].models) == len(uses[0].models) + 1
    fairest = search["tried"][search["fairest"]]
    assert (
        fairest["behind"]["low"] <= 0
        and fairest["lowest_ratio"] > search["tried"][0]["lowest_ratio"]
    )
    assert cli("verify", out).exit_code == 0


def test_the_external_tests_labels_do_not_change_the_recommendation(tmp_path):
    found, test = [], clean(9, 1000)
    for at, y in enumerate((test.y, 1 - test.y, test.y[::-1].to_numpy())):
        given = {"data": {"test": str(saved(test.assign(y=y), tmp_path, f"{at}.csv"))}}
        given |= {"models": {"m": {"type": "tree"}}, "checks": {"protected": ["sex"]}}
        found.append(recommended(audited(tmp_path / str(at), F, **given)))
    assert found[0].after["models"] == found[1].after["models"] == found[2].after["models"]
    assert found[0].search.tried == found[1].search.tried == found[2].search.tried


def test_the_lowest_ratio_is_that_of_protected_columns_alone(tmp_path):
    """The outcome follows `age`, which is named like a protected trait and is not listed."""
    run = audited(tmp_path, F.rename(columns={"a": "age"}), checks={"protected": ["sex"]})
    findings = {finding.id: finding for finding in RunFolder(run).results.models["m"].findings}
    assert findings["fairness.selection:age"].value < 0.7
    ratio = recommended(run).search.tried[0].lowest_ratio
    assert ratio == pytest.approx(findings["fairness.selection:sex"].value, abs=0.05)


def test_the_overview_counts_a_remedy_once_it_is_monitored(tmp_path):
    run = audited(tmp_path, F, checks={"protected": ["sex"]}, name="Loans")
    assert cli("remedy", run, "--out", tmp_path / "remedy").exit_code == 0

    def audit_result():
        assert cli("overview", tmp_path, "--out", tmp_path / "all.html").exit_code == 0
        return re.findall(r"Audited \S+: (\w+)", text_in((tmp_path / "all.html").read_text()))

    assert audit_result() == ["fail"]
    xaudit.monitor(tmp_path / "remedy", clean(9, 1000), out=tmp_path / "month")
    assert audit_result() == ["pass"]


@pytest.mark.parametrize(("lowest_loss", "is_told"), [(0.02, True), (0.005, False)])
def test_a_loss_in_cross_validation_is_told_only_if_it_is_clear(lowest_loss, is_told):
    def candidate(score, low, high):
        behind = Estimate(value=0.83 - score, low=low, high=high)
        return SimpleNamespace(score=score, behind=behind)

    tried = [candidate(0.825, 0, 0.01), candidate(0.78, lowest_loss, 0.08)]
    search = SimpleNamespace(tried=tried, recommended=1, metric="roc_auc")
    sentences = remedy_page.loss_in_cross_validation(search)
    assert ["goes from 0.825 to 0.780" in sentence for sentence in sentences] == [True] * is_told


def test_a_sound_model_gets_nothing(tmp_path):
    done = cli("remedy", audited(tmp_path, F), "--out", tmp_path / "out")
    assert (
        done.exit_code == 0
        and "Nothing is recommended" in (tmp_path / "out/index.html").read_text()
    )
    assert not (tmp_path / "out/remedied.yaml").exists()


@pytest.mark.parametrize(
    ("frame", "model", "section", "expected"),
    [
        (
            F.assign(leak=F.y + NOISE / 99),
            {},
            "models",
            {"m": {"type": "linear", "drop": ["leak"]}},
        ),
        (F, {"params": {"class_weight": {"1": 4}}}, "models", {"m": {"type": "linear"}}),
        (F.assign(a=F.a.mask(NOISE > 1.5, -999)), {}, "missing", ["-999"]),
    ],
)
def test_a_planted_fault_gets_its_remedy(tmp_path, frame, model, section, expected):
    after = recommended(audited(tmp_path, frame, models={"m": {"type": "linear", **model}})).after
    assert (after | after["data"])[section] == expected


def test_what_no_remedy_reaches_is_listed(tmp_path):
    frame = F.assign(y=F.y.mask(NOISE > 1))
    assert cli("remedy", audited(tmp_path, frame), "--out", tmp_path / "out").exit_code == 0
    page = (tmp_path / "out/index.html").read_text()
    assert (
        "Nothing is recommended" in page and "Findings that remain" in page and "left out" in page
    )


@pytest.mark.parametrize("split", [{}, {"test": 1}])
def test_a_loaded_model_is_recalibrated_and_decides_as_before(tmp_path, split):
    earlier = clean(5)
    model = LogisticRegression(class_weight={0: 1, 1: 4}).fit(earlier[list("abc")], earlier.y)
    joblib.dump(model, tmp_path / "live.joblib")
    frame = F.assign(logged=model.predict_proba(F[list("abc")])[:, 1])
    models = {"m": {"path": "live.joblib", "logged": "logged"}}
    run, out = audited(tmp_path, frame, models=models, split=split), tmp_path / "out"
    assert "from warn to pass" in cli("remedy", run, "--out", out).stdout
    assert "a recalibration of the supplied model" in (out / "index.html").read_text()
    new = read_json(out / "results.json")
    assert (
        new["comparison"]["models"]["m"]["flipped_rows"] == 0
        and "logged" not in new["data"]["features"]
    )
    assert new["models"]["m"]["fast_path"]["path"] == "closed form"
    tested = frame.drop(index=np.load(out / "models/rows.npz")["lines"] - 2)
    auc = new["models"]["m"]["metrics"]["roc_auc"]["value"]
    assert auc == pytest.approx(roc_auc_score(tested.y, tested.logged))


def test_a_loaded_model_that_uses_a_protected_column_gets_a_challenger(tmp_path):
    frame = F.assign(sex=1 * (F.sex == "f"), y=F.y.mask((F.sex == "f") & (NOISE > 1.3), 1))
    joblib.dump(LogisticRegression().fit(frame[[*"abc", "sex"]], frame.y), tmp_path / "live.joblib")
    given = {"models": {"m": {"path": "live.joblib"}}, "checks": {"protected": ["sex"]}}
    assert (
        cli("remedy", audited(tmp_path, frame, **given), "--out", tmp_path / "out").exit_code == 0
    )
    assert "a trained challenger to" in (tmp_path / "out/index.html").read_text()
    entry = yaml.safe_load((tmp_path / "out/remedied.yaml").read_text())["models"]["m"]
    assert "type" in entry and {"sex", "shop"} <= set(entry["drop"])


def test_data_that_has_changed_is_refused(tmp_path):
    run = audited(tmp_path, F, models={"m": {"type": "tree"}})
    saved(F[1:], tmp_path)
    done = cli("remedy", run, "--out", tmp_path / "out")
    assert done.exit_code == 2 and "not the one that was audited" in done.stderr


def test_a_cure_that_brings_on_another_finding_is_followed_up(tmp_path):
    """Trees follow the interaction, but need a constraint to keep the direction."""
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 3000))
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "y": 2 * a + 2 * (b > 0) * np.sign(c) + noise})
    path = config_file(
        tmp_path, frame, models=USUAL["models"], checks={"monotone": {"a": "increasing"}}
    )
    run = xaudit.run(path, out=tmp_path / "run", only=NO_EXPLAINER).folder
    entry = recommended(run).after["models"]["m"]
    assert (entry["type"], entry["monotone"]) == ("lightgbm", {"a": "increasing"})


def test_one_librarys_settings_do_not_reach_another():
    tree = Recipe({"data": {}, "models": {"m": {"type": "tree"}}}, "m")
    leaves, boosted = Remedy("", {"params": {"min_samples_leaf": 0.01}}), Remedy("", BOOSTED)
    for recipe in (tree.plus(leaves, boosted), tree.plus(leaves).plus(boosted)):
        assert recipe.tree["models"]["m"] == BOOSTED
