"""A report as PDF."""

import logging

from xaudit.analysis.schema.results import Results
from xaudit.core.errors import ConfigError


def convert(html: bytes) -> bytes:
    try:
        import weasyprint
    except (ImportError, OSError) as error:
        raise ConfigError(f"PDF needs xaudit's pdf extra and the Pango library: {error}") from None
    for noisy in ("weasyprint", "fontTools"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    embedded_only = weasyprint.URLFetcher(allowed_protocols=["data"])
    return weasyprint.HTML(string=html.decode(), url_fetcher=embedded_only).write_pdf()


def of_reports(results: Results, files: dict[str, bytes]) -> dict[str, bytes]:
    return {f"{m.file}.pdf": convert(files[f"{m.file}.html"]) for m in results.models.values()}
