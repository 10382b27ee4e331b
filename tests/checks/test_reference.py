"""The checks' entries in docs/checks.md, which are written from their descriptions."""

from tools import check_reference


def test_the_entries_of_the_checks_are_current():
    page = check_reference.PAGE.read_text(encoding="utf-8")
    assert page == check_reference.with_entries(page), "run `make docs`"
