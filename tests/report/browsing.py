"""Opens pages in Chromium."""

import shutil

import pytest

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, _PROGRAMS)), None)
needs_browser = pytest.mark.skipif(not CHROMIUM, reason="no Chromium is on the PATH")


def open_page(browser, path, width=1280):
    """Return a file's page with JavaScript off, having checked that it loads nothing else."""
    page = browser.new_page(java_script_enabled=False, viewport={"width": width, "height": 800})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    return page


def for_each(page, selector, expression):
    """Return the value of a JavaScript expression for each element `e` that is selected."""
    return page.eval_on_selector_all(selector, f"all => all.map(e => {expression})")


def page_width(page):
    """Return the width of a page's content, which exceeds the window's if it scrolls sideways."""
    return page.evaluate("document.documentElement.scrollWidth")


def page_height(page):
    return page.evaluate("document.documentElement.scrollHeight")
