"""Each page says what a model does in business terms, and ends in something to do."""

import html
import re

import pandas as pd
import pytest

import xaudit
from tests.commands.monitor.months import first_months, month
from tests.helpers import NO_EXPLAINER, cli, config_file
from xaudit.core.wording import percent
from xaudit.runs.folder import RunFolder

TEST = month(12, 1500).drop(columns="booked")


def text_of(path):
    without_style = path.read_text().partition("</style>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", without_style)).split())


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
        f"{percent(is_bad.mean())} are “bad”, and the model predicts {percent(scores.mean())}"
        in page_one
    )
    assert f"catch {percent((scores >= 0.25)[is_bad].mean())} of those rows" in page_one
    assert f"that is right for {percent(is_bad[scores >= 0.25].mean())}" in page_one
    assert "The test set is a separate file of 1,500 rows" in page_one
    assert "Gini" in page_one and "Accuracy" not in page_one and "xaudit sign RUN" in page_one


def test_a_comparison_gives_its_cost_in_decisions_and_links_to_both_reports(runs, tmp_path):
    whole, poorer = runs
    done = cli("compare", poorer.folder, whole.folder, "--out", tmp_path / "out")
    caught = [((probabilities(run) >= 0.25) & (TEST.y == "bad")).sum() for run in runs]
    page = tmp_path / "out/comparison.html"
    for text in (done.stdout, text_of(page)):
        assert f"it catches {caught[0]}, where the earlier model caught {caught[1]}." in text
        assert "It now also uses income." in text and "which is clearly better" in text
    assert "whole/run against poorer/run" in text_of(page)
    links = re.findall(r'href="([^"#]+\.html)"', page.read_text())
    assert [(page.parent / link).resolve() for link in links] == [
        run.reports["m"] for run in (poorer, whole)
    ]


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
        f"It predicted that {percent(scores.mean())} of all these rows would be “bad”, and "
        f"{percent((months[1].y == 'bad').mean())} were."
    ) in text
    assert "Have the feed repaired" in text and "signatures were checked" not in text
    (link,) = set(re.findall(r'href="([^"#]+\.html)"', run.reports["m"].read_text()))
    assert (run.folder / link).resolve() == runs[0].reports["m"]
