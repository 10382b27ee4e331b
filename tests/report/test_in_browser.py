"""The credit report in Chromium with JavaScript off, and on paper."""

import io
import shutil

import pypdf
import pytest
from playwright.sync_api import sync_playwright

from xaudit.report import pdf

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
needs_browser = pytest.mark.skipif(not BROWSER, reason="no Chromium is on the PATH")
SECTIONS = {
    "findings", "data", "selection", "performance", "screening", "drift", "segments", "fairness",
    "direction", "shap", "permutation", "agreement", "effects", "pairs", "surrogates", "cases",
    "reproduce", "signoff",
}  # fmt: skip
FIGURES = (
    "ROC", "Precision", "Calibration", "Mean absolute SHAP", "SHAP values of sampled",
    "Rise in loss", "Partial dependence and ALE for Income", "ICE for Income", "SHAP dependence",
    "Two-way", "SHAP waterfall", "LIME", "What-if", "Diagram of the tree",
    "Standardised coefficients",
)  # fmt: skip


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=BROWSER, args=quiet)


def opened(browser, path, width=1280):
    page = browser.new_page(java_script_enabled=False, viewport={"width": width, "height": 800})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    return page


def each(page, selector, expression):
    return page.eval_on_selector_all(selector, f"all => all.map(e => {expression})")


@needs_browser
@pytest.mark.parametrize("name", ["boosted", "logistic", "tree", "index"])
@pytest.mark.parametrize("width", [390, 1280])
def test_the_report_is_whole(credit, browser, name, width):
    page = opened(browser, credit.folder / f"{name}.html", width)
    ids = each(page, "[id]", "e.id")
    assert len(ids) == len(set(ids))
    for target in each(page, "a", "e.getAttribute('href')"):
        file, _, anchor = target.partition("#")
        assert (credit.folder / file).is_file() if file else anchor in ids
    assert all(each(page, "img", "e.naturalWidth > 0 && e.alt.length > 0"))
    if name != "index":
        assert set(ids) >= SECTIONS
        alts = each(page, "img", "e.alt")
        assert [kind for kind in FIGURES if not any(alt.startswith(kind) for alt in alts)] == []
        assert not all(each(page, "img", "e.checkVisibility()"))
        page.check("#unfold")
        assert all(each(page, "img", "e.checkVisibility()"))
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def assert_page_one_is_one_a4_sheet(content):
    first, second = pypdf.PdfReader(io.BytesIO(content)).pages[:2]
    assert list(map(float, first.mediabox[2:])) == pytest.approx([595, 842], abs=1)
    assert "Automated result" in first.extract_text() and "Run fingerprint" in first.extract_text()
    assert second.extract_text().startswith("Contents")


@needs_browser
def test_page_one_prints_on_one_sheet(credit, browser):
    page = opened(browser, credit.reports["boosted"])
    assert_page_one_is_one_a4_sheet(page.pdf(prefer_css_page_size=True, page_ranges="1-2"))


def test_page_one_is_one_sheet_of_the_pdf(credit):
    try:
        import weasyprint  # noqa: F401
    except OSError:
        pytest.skip("the Pango library is absent")
    assert_page_one_is_one_a4_sheet(pdf.convert(credit.reports["boosted"].read_bytes()))
