"""A report as PDF."""

import logging

from xaudit.errors import ConfigError


def convert(html: bytes) -> bytes:
    try:
        import weasyprint
    except (ImportError, OSError) as error:
        raise ConfigError(f"PDF needs xaudit's pdf extra and the Pango library: {error}") from None
    for noisy in ("weasyprint", "fontTools"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    embedded_only = weasyprint.URLFetcher(allowed_protocols=["data"])
    return weasyprint.HTML(string=html.decode(), url_fetcher=embedded_only).write_pdf()
