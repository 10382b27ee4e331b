"""Writes each check's entry in docs/checks.md, from the description beside the check's code.

`make docs` runs it, and a test keeps the page current. Only the part between two markers changes.
"""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from xaudit.checks.base import Check
from xaudit.checks.catalog import CHECKS

PAGE = Path(__file__).parents[1] / "docs/checks.md"
_START = "<!-- `make docs` writes what follows from the checks' own descriptions. -->"
_END = "<!-- This is the end of what `make docs` writes. -->"
_WIDTH = 110


def with_entries(page: str) -> str:
    """Return the page with a current entry for every check between its two markers."""
    before, _ = page.split(_START)
    _, after = page.split(_END)
    paragraphs = [paragraph for check in CHECKS.values() for paragraph in _entry(check)]
    return before + "\n\n".join([_START, *paragraphs, _END]) + after


def _entry(check: Check) -> Iterator[str]:
    """Yield the paragraphs of one check's entry, from its heading on."""
    description = check.description
    if description is None:
        raise ValueError(f"The check {check.name} has no description.")
    defaults = dict(check.limits())
    is_said = "monitor" in description.tests
    monitored = " It also judges each monitored period." if check.in_periods and not is_said else ""
    yield f"### `{check.name}`"
    yield _wrapped(f"{description.tests}{monitored} The report calls it “{check.title}”.")
    yield _wrapped(f"**Why it matters.** {check.why}")
    yield _wrapped(f"**Example.** {description.example}")
    rules = [_wrapped(f"- {rule.format(**defaults)}", indent="  ") for rule in description.rules]
    yield "\n".join(rules)
    if defaults:
        yield _table_of_limits(check)
    yield _wrapped(f"**Fix.** {description.fix}")
    for paragraph in description.details:
        yield paragraph if paragraph.startswith("```") else _wrapped(paragraph)


def _table_of_limits(check: Check) -> str:
    """Return a table of the check's keys under `checks.limits`, with their defaults."""
    lines = ["| Limit | Default | Meaning |", "|---|---|---|"]
    for key, field in check.limits.model_fields.items():
        default = "not set" if field.default is None else f"{field.default:g}"
        lines.append(f"| `{key}` | {default} | {field.description} |")
    return "\n".join(lines)


def _wrapped(text: str, indent: str = "") -> str:
    """Return a paragraph in lines of the page's width. Later lines start with `indent`."""
    return textwrap.fill(
        text, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


if __name__ == "__main__":
    PAGE.write_text(with_entries(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
