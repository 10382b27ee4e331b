"""Every kind of page in Chromium: its links, its width, and axe's rules of accessibility."""

import io
import shutil

import pandas as pd
import pypdf
import pytest
from axe_playwright_python.sync_playwright import Axe

import xaudit
from tests.explainers.test_amounts import options, policies
from tests.helpers import ROOT, cli, config_file, mixed, saved
from tests.report.test_in_browser import browser as browser
from tests.report.test_in_browser import each, needs_browser, opened

pytestmark = needs_browser
PAGES = {
    "credit": "credit/boosted.html",
    "index": "credit/index.html",
    "insurance": "insurance/m.html",
    "scores": "scores/m.html",
    "monitoring": "monitoring/index.html",
    "remedy": "remedy/index.html",
    "comparison": "comparison/comparison.html",
    "overview": "overview.html",
    "notice": "explained/notice-1.html",
    "explanation": "explained/explanation.html",
}
OLD_HEIGHT = 23_200  # of the credit report in format 1's release


def write_all(credit_run, folder):
    run, loans = (
        shutil.copytree(credit_run, folder / "credit"),
        pd.read_csv(ROOT / "configs/data/credit.csv"),
    )
    config = config_file(folder, policies(), data=options(), stress={"up": {"a": "+1"}})
    xaudit.run(config, out=folder / "insurance")
    frame = mixed().assign(points=lambda f: 700 - f.income.fillna(50))
    given = {"models": {"m": {"scores": "points", "threshold": 655}}, "data": {"date": "joined"}}
    xaudit.run(config_file(folder, frame, split={"test": 1}, **given), out=folder / "scores")
    later = loans.assign(day=pd.Timestamp("2026-01-01") + pd.to_timedelta(loans.index // 25, "D"))
    later.loc[later.day >= "2026-06", "Income"] *= 12
    xaudit.monitor(run, later, out=folder / "monitoring", overrides=["data.date=day"])
    rows = saved(loans[loans.Records == "yes"][:3], folder, "rows.csv")
    for command in (
        ("remedy", run, "--out", folder / "remedy"),
        ("compare", run, folder / "remedy", "--out", folder / "comparison"),
        ("overview", folder, "--out", folder / "overview.html"),
        ("explain", run, "--rows", rows, "--notice", "--out", folder / "explained"),
    ):
        assert cli(*command).exit_code == 0
    return folder


@pytest.fixture(scope="module")
def folder(credit, tmp_path_factory):
    return write_all(credit.folder, tmp_path_factory.mktemp("pages"))


def test_links_widths_and_accessibility(folder, browser):
    for name, file in PAGES.items():
        path, page = folder / file, browser.new_page(bypass_csp=True)
        page.goto(path.as_uri())
        page.eval_on_selector_all("details", "all => all.forEach(e => e.open = true)")
        ids = each(page, "[id]", "e.id")
        assert len(ids) == len(set(ids)), name
        for target in each(page, "a", "e.getAttribute('href')"):
            other, _, anchor = target.partition("#")
            assert (
                not anchor
                or f'id="{anchor}"' in (path.parent / other if other else path).read_text()
            )
            assert not other or (path.parent / other).is_file()
        for width in (1500, 1280, 390):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, (name, width)
        found = Axe().run(page, options={"runOnly": ["wcag2a", "wcag2aa"]}).response["violations"]
        assert not [(name, one["id"], one["nodes"][0]["html"][:200]) for one in found]


@pytest.mark.parametrize("width", [390, 1280, 1500])
def test_the_contents_stay_at_hand_without_javascript(credit, browser, width):
    page = opened(browser, credit.reports["boosted"], width)
    page.click("nav >> text=Single cases")
    box, heading = page.locator("nav").bounding_box(), page.locator("#cases > h2").bounding_box()
    assert 0 <= box["y"] < 50 and 0 <= heading["y"] < 800
    assert box["y"] + box["height"] <= heading["y"] or box["x"] + box["width"] <= heading["x"]


def test_the_folded_report_is_at_most_half_as_tall(credit, browser):
    page = opened(browser, credit.reports["boosted"])
    assert page.evaluate("document.documentElement.scrollHeight") <= OLD_HEIGHT / 2
    assert set(each(page, "main > section:not(#stress) > h2 + *", "e.className")) == {"lead"}


def test_a_notice_prints_on_one_sheet(folder, browser):
    printed = opened(browser, folder / PAGES["notice"]).pdf(prefer_css_page_size=True)
    assert len(pypdf.PdfReader(io.BytesIO(printed)).pages) == 1
