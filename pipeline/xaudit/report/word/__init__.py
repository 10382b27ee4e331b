"""The validation document, which a validator completes in Word and then files.

`outline` arranges the report's own sections in a validator's order, and `writer` turns them into a
file with python-docx, which comes with the optional `docx` extra.
"""

from pathlib import Path

from xaudit.analysis.display.page import Page
from xaudit.core.errors import ConfigError
from xaudit.report.word import outline


def document(page: Page, template: Path | None) -> bytes:
    """Return one model's validation document. `template` is a Word file with the house styles."""
    try:
        from xaudit.report.word.writer import Writer  # It needs the extra.
    except ImportError as error:
        raise ConfigError(f"--docx needs xaudit's docx extra: {error}.") from None
    writer = Writer(template)
    subtitle = (
        f"Validation of the model “{page.name}”, from the audit of {page.origin.started[:10]}"
    )
    return writer.write(page.title, subtitle, outline.chapters(page))
