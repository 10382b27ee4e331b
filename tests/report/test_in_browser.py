"""The credit report in Chromium with JavaScript off, and on paper."""

import io

import pypdf
import pytest

from tests.report.browsing import for_each, needs_browser, open_page, page_height, page_width
from xaudit.report import pdf

pytestmark = pytest.mark.slow

SECTIONS = {
    "findings", "data", "selection", "performance", "screening", "drift", "segments", "fairness",
    "direction", "shap", "permutation", "agreement", "effects", "surrogates", "cases",
    "reproduce", "signoff",
}  # fmt: skip
# How the alternative text of each kind of figure starts.
FIGURES = (
    "ROC", "Precision", "Calibration", "Mean absolute SHAP", "SHAP values of sampled",
    "Rise in loss", "Partial dependence and ALE for Income", "ICE for Income", "SHAP dependence",
    "SHAP waterfall", "LIME", "What-if", "Diagram of the tree",
    "Standardised coefficients",
)  # fmt: skip
A4_POINTS = [595, 842]


def assert_links_and_images_work(page, folder):
    ids = for_each(page, "[id]", "e.id")
    assert len(ids) == len(set(ids))
    for target in for_each(page, "a", "e.getAttribute('href')"):
        file, _, anchor = target.partition("#")
        if file:
            assert (folder / file).is_file()
        else:
            assert anchor in ids
    assert all(for_each(page, "img", "e.naturalWidth > 0 && e.alt.length > 0"))


def assert_fits_a_phone_and_a_desktop(page):
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page_width(page) <= width


@needs_browser
@pytest.mark.parametrize("model", ["boosted", "logistic", "tree"])
def test_a_report_has_every_section_and_figure_and_can_be_unfolded(credit, browser, model):
    page = open_page(browser, credit.reports[model])
    assert_links_and_images_work(page, credit.folder)
    assert set(for_each(page, "[id]", "e.id")) >= SECTIONS
    alts = for_each(page, "img", "e.alt")
    assert [kind for kind in FIGURES if not any(alt.startswith(kind) for alt in alts)] == []
    if model != "boosted":  # The single tree has strong pairs, and the logistic model has none.
        assert any(alt.startswith("Two-way") for alt in alts) == (model == "tree")
    assert not all(for_each(page, "img", "e.checkVisibility()"))
    page.check("#unfold")
    assert all(for_each(page, "img", "e.checkVisibility()"))
    assert_fits_a_phone_and_a_desktop(page)
    assert all(for_each(page, "img", "e.checkVisibility()"))


@needs_browser
def test_the_index_is_whole(credit, browser):
    page = open_page(browser, credit.folder / "index.html")
    assert_links_and_images_work(page, credit.folder)
    assert_fits_a_phone_and_a_desktop(page)


@needs_browser
@pytest.mark.parametrize("width", [1280, 1500])
def test_the_contents_stay_in_view_and_cover_no_heading(credit, browser, width):
    page = open_page(browser, credit.reports["boosted"], width)
    page.click("nav >> text=Single cases")
    contents = page.locator("nav").bounding_box()
    heading = page.locator("#cases > h2").bounding_box()
    assert 0 <= contents["y"] < 50
    assert 0 <= round(heading["y"]) < 800
    is_above = contents["y"] + contents["height"] <= heading["y"]
    is_beside = contents["x"] + contents["width"] <= heading["x"]
    assert is_above or is_beside


@needs_browser
def test_on_a_phone_the_contents_are_one_tap_away_and_large_enough(credit, browser):
    page = open_page(browser, credit.reports["boosted"], 390)
    page.click("nav >> text=Single cases")
    assert 0 <= page.locator(".to-contents").bounding_box()["y"] < 800
    page.click(".to-contents")
    assert 0 <= page.locator("nav").bounding_box()["y"] < 80
    assert min(for_each(page, "nav a", "e.getBoundingClientRect().height")) >= 32


@needs_browser
def test_folding_halves_the_report_and_leaves_each_sections_lead(credit, browser):
    page = open_page(browser, credit.reports["boosted"])
    after_headings = for_each(page, "main > section:not(#stress) > h2 + *", "e.className")
    assert set(after_headings) == {"lead"}
    folded_height = page_height(page)
    page.check("#unfold")
    assert folded_height <= page_height(page) / 2


def assert_page_one_is_one_a4_sheet(content):
    first, second = pypdf.PdfReader(io.BytesIO(content)).pages[:2]
    assert list(map(float, first.mediabox[2:])) == pytest.approx(A4_POINTS, abs=1)
    assert "Automated result" in first.extract_text()
    assert "Run fingerprint" in first.extract_text()
    assert second.extract_text().startswith("Contents")


@needs_browser
def test_page_one_prints_on_one_sheet(credit, browser):
    page = open_page(browser, credit.reports["boosted"])
    assert_page_one_is_one_a4_sheet(page.pdf(prefer_css_page_size=True, page_ranges="1-2"))


def test_page_one_is_one_sheet_of_the_pdf(credit):
    try:
        import weasyprint  # noqa: F401
    except OSError:
        pytest.skip("the Pango library is absent")
    assert_page_one_is_one_a4_sheet(pdf.convert(credit.reports["boosted"].read_bytes()))
