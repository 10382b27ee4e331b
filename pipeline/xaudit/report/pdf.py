"""Converts the HTML reports to PDF with WeasyPrint, which comes with the optional `pdf` extra."""

import logging

from xaudit.analysis.schema.results import Results
from xaudit.core.errors import ConfigError


def convert(html: bytes) -> bytes:
    """Return an HTML file as a PDF file. Raises a ConfigError if WeasyPrint cannot be loaded."""
    try:
        import weasyprint  # It belongs to an optional extra.
    except (ImportError, OSError) as error:
        raise ConfigError(f"PDF needs xaudit's pdf extra and the Pango library: {error}") from None
    # These libraries warn about every rule of CSS that is meant only for browsers.
    for library in ("weasyprint", "fontTools"):
        logging.getLogger(library).setLevel(logging.ERROR)
    # A template may come from someone else, so it must not be able to load files or addresses.
    embedded_only = weasyprint.URLFetcher(allowed_protocols=["data"])
    return weasyprint.HTML(string=html.decode(), url_fetcher=embedded_only).write_pdf()


def of_reports(results: Results, files: dict[str, bytes]) -> dict[str, bytes]:
    """Return each model's report as a PDF, by file name. `files` holds the HTML reports."""
    stems = [model.file for model in results.models.values()]
    return {f"{stem}.pdf": convert(files[f"{stem}.html"]) for stem in stems}
