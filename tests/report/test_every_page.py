"""Every kind of page in Chromium: its links, its width, and axe's rules of accessibility."""

import io
import shutil

import pandas as pd
import pypdf
import pytest
from axe_playwright_python.sync_playwright import Axe

import xaudit
from tests.explainers.insurance import options, policies
from tests.helpers import ROOT, cli, config_file, mixed, saved
from tests.report.browsing import for_each, needs_browser, open_page, page_width

pytestmark = [pytest.mark.slow, needs_browser]

NOTICE = "explained/notice-1.html"
PAGES = [
    "credit/boosted.html",
    "credit/index.html",
    "insurance/m.html",
    "scores/m.html",
    "monitoring/index.html",
    "remedy/index.html",
    "comparison/comparison.html",
    "overview.html",
    "explained/explanation.html",
    NOTICE,
]


def audit_amounts(folder):
    config = config_file(folder, policies(), data=options(), stress={"up": {"a": "+1"}})
    xaudit.run(config, out=folder / "insurance")


def audit_column_of_scores(folder):
    frame = mixed()
    frame["points"] = 700 - frame.income.fillna(50)
    models = {"m": {"scores": "points", "threshold": 655}}
    config = config_file(folder, frame, models=models, data={"date": "joined"}, split={"test": 1})
    xaudit.run(config, out=folder / "scores")


def monitor_a_change_of_unit(audit, loans, folder):
    later = loans.assign(day=pd.Timestamp("2026-01-01") + pd.to_timedelta(loans.index // 25, "D"))
    later.loc[later.day >= "2026-06", "Income"] *= 12
    xaudit.monitor(audit, later, out=folder / "monitoring", overrides=["data.date=day"])


@pytest.fixture(scope="module")
def folder(credit, tmp_path_factory):
    """Return a folder that holds each of PAGES."""
    folder = tmp_path_factory.mktemp("pages")
    audit = shutil.copytree(credit.folder, folder / "credit")
    loans = pd.read_csv(ROOT / "configs/data/credit.csv")
    audit_amounts(folder)
    audit_column_of_scores(folder)
    monitor_a_change_of_unit(audit, loans, folder)
    applicants = saved(loans[loans.Records == "yes"][:3], folder, "rows.csv")
    for command in (
        ("remedy", audit, "--out", folder / "remedy"),
        ("compare", audit, folder / "remedy", "--out", folder / "comparison"),
        ("overview", folder, "--out", folder / "overview.html"),
        ("explain", audit, "--rows", applicants, "--notice", "--out", folder / "explained"),
    ):
        assert cli(*command).exit_code == 0
    return folder


@pytest.mark.parametrize("file", PAGES)
def test_a_page_has_working_links_fits_any_window_and_is_accessible(folder, browser, file):
    path = folder / file
    page = browser.new_page(bypass_csp=True)  # The page's own policy would block axe's script.
    page.goto(path.as_uri())
    page.eval_on_selector_all("details", "all => all.forEach(e => e.open = true)")

    ids = for_each(page, "[id]", "e.id")
    assert len(ids) == len(set(ids))
    for link in set(for_each(page, "a", "e.getAttribute('href')")):
        other_file, _, anchor = link.partition("#")
        target = path.parent / other_file if other_file else path
        assert target.is_file()
        if anchor:
            assert f'id="{anchor}"' in target.read_text()

    for width in (1500, 1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page_width(page) <= width
    # A date or an interval that is broken across lines has a rectangle on each of them.
    assert set(for_each(page, ".whole", "e.getClientRects().length")) <= {1}

    violations = Axe().run(page, options={"runOnly": ["wcag2a", "wcag2aa"]}).response["violations"]
    assert [(rule["id"], rule["nodes"][0]["html"][:200]) for rule in violations] == []
    page.close()


def test_a_notice_prints_on_one_sheet(folder, browser):
    printed = open_page(browser, folder / NOTICE).pdf(prefer_css_page_size=True)
    assert len(pypdf.PdfReader(io.BytesIO(printed)).pages) == 1
