"""Each page says what a model does in business terms, and ends in something to do."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import xaudit
from tests.commands.monitor.months import first_months, for_task, month
from tests.helpers import NO_EXPLAINER, cli, config_file, text_in
from xaudit.core.wording import percent
from xaudit.runs.folder import RunFolder

TEST = month(12, 1500).drop(columns="booked")


def text_of(path):
    return text_in(path.read_text())


def audit(folder, **model):
    """Audit a model that is tested on TEST, and return the run."""
    folder.mkdir()
    TEST.to_csv(folder / "test.csv", index=False)
    config = config_file(
        folder,
        first_months(6, 700).drop(columns="booked"),
        data={"test": "test.csv"},
        models={"m": {"type": "linear", **model}},
        adverse="bad",
        threshold=0.25,
    )
    return xaudit.run(config, out=folder / "run", only=NO_EXPLAINER)


def probabilities(run):
    return RunFolder(run.folder).scores()["m"]["predictions"][:, 0]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Return the audit of a model, and that of one without its strongest feature."""
    folder = tmp_path_factory.mktemp("two")
    return audit(folder / "whole"), audit(folder / "poorer", drop=["income"])


def test_page_one_gives_the_rates_and_how_the_rows_were_held_out(runs):
    scores, is_bad = probabilities(runs[0]), (TEST.y == "bad").to_numpy()
    page_one = text_of(runs[0].reports["m"]).partition("Sign-off")[0]
    assert (
        f"{percent(is_bad.mean())} are “bad”, and the model's average probability is "
        f"{percent(scores.mean())}"
    ) in (page_one)
    assert f"catches {percent((scores >= 0.25)[is_bad].mean())} of the rows" in page_one
    assert f"it is right {percent(is_bad[scores >= 0.25].mean())} of the time" in page_one
    assert "The test set is a separate file of 1,500 rows" in page_one
    assert "Gini" in page_one and "Accuracy" not in page_one and "xaudit sign RUN" in page_one


def test_a_comparison_gives_its_cost_in_decisions_and_links_to_both_reports(runs, tmp_path):
    whole, poorer = runs
    done = cli("compare", poorer.folder, whole.folder, "--out", tmp_path / "out")
    caught = [((probabilities(run) >= 0.25) & (TEST.y == "bad")).sum() for run in runs]
    page = tmp_path / "out/comparison.html"
    for text in (done.stdout, text_of(page)):
        assert f"later model catches {caught[0]}, where the earlier one caught {caught[1]}." in text
        assert "It now also uses income." in text and "which is clearly better" in text
    assert "whole/run against poorer/run" in text_of(page)
    links = re.findall(r'href="([^"#]+\.html)"', page.read_text())
    assert [(page.parent / link).resolve() for link in links] == [
        run.reports["m"] for run in (poorer, whole)
    ]


def test_an_index_picks_no_model_from_a_split_that_flatters(tmp_path):
    """The target wanders from day to day, which trees can learn only from the test's own days."""
    generator = np.random.default_rng(0)
    day = np.arange(150).repeat(20)
    x = generator.normal(size=len(day))
    frame = pd.DataFrame({"booked": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"), "x": x})
    frame["weather"] = generator.normal(size=150)[day]
    frame["y"] = x + generator.normal(size=150)[day] + 0.3 * generator.normal(size=len(day))
    models = {"trees": {"type": "lightgbm"}, "line": {"type": "linear"}}
    config = config_file(tmp_path, frame, data={"date": "booked"}, models=models)
    run = xaudit.run(config, out=tmp_path / "run", only=NO_EXPLAINER)
    index = text_of(run.folder / "index.html")
    assert "This audit cannot pick a model." in index and "The pick is" not in index
    for text in (index, text_of(run.reports["trees"])):
        assert "Have the audit run again with the latest rows as its test set" in text


def test_the_terminal_and_the_overview_tell_of_a_flip_while_it_is_open_waived_or_fixed(tmp_path):
    """One region has too few rows to be judged, which has no bearing on flips."""
    frame = first_months(3, 700).drop(columns="booked")
    frame.loc[frame.index % 200 == 0, "region"] = "isles"
    waiver = {"id": "fairness.flips:region", "check": "fairness", "owner": "Risk", "reason": "Why."}
    printed = {}
    for name, data, waivers in [
        ("open", {}, []),
        ("waived", {}, [waiver | {"expires": "2999-01-01"}]),
        ("fixed", {"drop": ["region"]}, []),
    ]:
        (tmp_path / name).mkdir()
        checks = {"protected": ["region"], "waivers": waivers}
        settings = {"models": {"m": {"type": "linear"}}, "adverse": "bad", "threshold": 0.2}
        config = config_file(tmp_path / name, frame, data=data, checks=checks, **settings)
        only = [f"--only={stage}" for stage in NO_EXPLAINER]
        printed[name] = cli("run", config, "--out", tmp_path / name / "run", *only).stdout
    assert "fail: Changing region alone flips" in printed["open"]
    assert re.search("waived: Changing region alone flips .* Waived by Risk", printed["waived"])
    cli("overview", tmp_path / "waived", "--out", tmp_path / "all.html")
    assert "Waived by Risk until 2999-01-01" in text_of(tmp_path / "all.html")
    compared = cli("compare", tmp_path / "open/run", tmp_path / "waived/run").stdout
    assert "waived" in compared.partition("It ")[0] and "does better" not in compared
    compared = cli("compare", tmp_path / "open/run", tmp_path / "fixed/run").stdout
    assert "Resolved (fairness, was fail). Before: Changing region alone flips" in compared

    later = month(13, 900)
    later.loc[later.index % 200 == 0, "region"] = "isles"
    monitored = xaudit.monitor(tmp_path / "fixed/run", later, out=tmp_path / "month")
    page_one = text_of(monitored.reports["m"]).partition("Sign-off")[0]
    assert "too few rows to judge where region is isles" in page_one.partition("Not tested")[2]


@pytest.mark.parametrize(("ceiling", "has_lapsed"), [(0.5, False), (0.8, True)])
def test_a_period_past_a_waivers_ceiling_counts_though_the_audit_showed_as_much(
    tmp_path, ceiling, has_lapsed
):
    """Men earn less, and so are refused more often, in the month just as in the audit."""

    def with_sex(frame, seed):
        noise = np.random.default_rng(seed).normal(size=len(frame))
        income = (frame.income - frame.income.mean()) / frame.income.std()
        return frame.assign(sex=np.where(income + 1.5 * noise > 0, "f", "m"))

    frame = with_sex(first_months(6, 1500), 0).drop(columns="booked")
    settings = {"models": {"m": {"type": "linear"}}, "adverse": "bad", "threshold": 0.16}
    config = config_file(
        tmp_path, frame, data={"drop": ["sex"]}, checks={"protected": ["sex"]}, **settings
    )
    audited = xaudit.run(config, out=tmp_path / "audit", only=NO_EXPLAINER)
    waiver = {"check": "fairness", "id": "fairness.selection:sex", "ceiling": ceiling}
    waiver |= {"owner": "Risk", "reason": "Why.", "expires": "2999-01-01"}
    later = with_sex(month(13, 3000), 1)
    overrides = [f"checks.waivers={json.dumps([waiver])}"]
    run = xaudit.monitor(audited, later, out=tmp_path / "month", overrides=overrides)
    (finding,) = [
        each
        for each in RunFolder(run.folder).results.models["m"].findings
        if each.id == waiver["id"]
    ]
    assert 0.5 < finding.value < 0.8
    assert finding.counts == has_lapsed
    assert ("has lapsed" in text_of(run.reports["m"]).partition("Sign-off")[0]) == has_lapsed


def test_a_monitored_regression_says_what_it_leaves_untested_and_nothing_else(tmp_path):
    frame = for_task("regression", first_months(4, 700)).drop(columns="booked")
    config = config_file(
        tmp_path,
        frame,
        data={"drop": ["region"]},
        models={"m": {"type": "linear"}},
        checks={"protected": ["region"]},
    )
    audited = xaudit.run(config, out=tmp_path / "audit", only=NO_EXPLAINER)
    assert "coverage" in audited.results["models"]["m"]["metrics"]
    run = xaudit.monitor(audited, for_task("regression", month(13, 700)), out=tmp_path / "month")
    (sentence,) = run.results["monitoring"]["not_tested"]
    assert sentence.startswith("Fairness was not tested.")


@pytest.mark.parametrize(("params", "is_told"), [({}, True), ({"alpha": 0.0001}, False)])
def test_page_one_tells_of_a_level_that_a_glm_prices_at_nothing(tmp_path, params, is_told):
    frame = for_task("counts", first_months(4, 700)).drop(columns=["booked", "w"])
    frame.loc[frame.index[frame.y == 0][:60], "region"] = "isles"
    data = {"distribution": "poisson", "exposure": "years"}
    config = config_file(
        tmp_path, frame, data=data, models={"m": {"type": "linear", "params": params}}
    )
    run = xaudit.run(config, out=tmp_path / "run", only=["coefficients"])
    page_one = text_of(run.reports["m"]).partition("Sign-off")[0]
    assert ("predicts practically nothing for some level of region" in page_one) == is_told
    assert ("params: {alpha: 0.0001}" in page_one) == is_told


def test_monitoring_leads_with_the_latest_period_and_links_to_its_audit(runs, tmp_path):
    months = [month(13, 900), month(14, 900)]
    months[1]["income"] *= 12
    run = xaudit.monitor(
        runs[0], pd.concat(months), out=tmp_path / "run", overrides=["data.date=booked"]
    )
    scores = probabilities(run)[900:]
    text = text_of(run.reports["m"])
    assert (
        f"In 2021-03, the model decided “bad” for {percent((scores >= 0.25).mean())} of 900 rows, "
        f"against {percent((probabilities(runs[0]) >= 0.25).mean())} in its audit. "
        f"Its average probability of “bad” was {percent(scores.mean())}, and "
        f"{percent((months[1].y == 'bad').mean())} of the rows really were “bad”."
    ) in text
    sound = xaudit.monitor(runs[0], month(14, 900), out=tmp_path / "sound" / "run")
    changed = np.mean((probabilities(sound) >= 0.25) != (scores >= 0.25))
    stated = re.search(r"Input feed.*? alters about ([\d.]+)% of the decisions", text)
    assert float(stated[1]) == pytest.approx(100 * changed, abs=2)
    assert "Have the feed repaired" in text and "signatures were checked" not in text
    (link,) = set(re.findall(r'href="([^"#]+\.html)"', run.reports["m"].read_text()))
    assert (run.folder / link).resolve() == runs[0].reports["m"]
