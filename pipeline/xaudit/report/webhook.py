"""Posts a JSON document to a webhook, by the same rules for retries as an email has.

The address is a secret, since whoever has it can post. It is read from the environment at the last
moment, and no message quotes it. For that reason, no error of a library is quoted either.
"""

import http.client
import logging
import os
import ssl
import time
import urllib.error
import urllib.request
from http import HTTPStatus
from typing import NamedTuple

from xaudit.analysis.schema.publishing import Webhook
from xaudit.core.errors import DeliveryError

log = logging.getLogger("xaudit")

_TIMEOUT_SECONDS = 60
_TEMPORARY_CODES = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600)}


class _Failure(NamedTuple):
    """Why the webhook did not take a document."""

    reason: str
    is_temporary: bool


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Treats a redirect as an error. Following it would drop the document, and report success."""

    def redirect_request(self, *args: object, **kwargs: object) -> None:
        return None


def post(document: str, settings: Webhook) -> None:
    """Post a document, and retry after temporary errors. Raise a DeliveryError if that fails."""
    url = os.environ.get(settings.url_env, "").strip()
    if not url.lower().startswith(("http://", "https://")):
        raise DeliveryError(
            f"The webhook was not called: set {settings.url_env} to its http or https address."
        )
    failure = _attempt(url, document, settings)
    for retry in range(settings.retries):
        if failure is None or not failure.is_temporary:
            break
        log.warning("the webhook gave a temporary error; trying again")
        time.sleep(settings.retry_seconds * 2**retry)
        failure = _attempt(url, document, settings)
    if failure:
        raise DeliveryError(f"The webhook in {settings.url_env} {failure.reason}.")


def _attempt(url: str, document: str, settings: Webhook) -> _Failure | None:
    """Try once to post the document, and return why that failed, if it did."""
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except OSError:
        return _Failure("was not called, since `ca_file` cannot be read", is_temporary=False)
    opener = urllib.request.build_opener(_NoRedirects, urllib.request.HTTPSHandler(context=context))
    headers = {"Content-Type": "application/json", "User-Agent": "xaudit"}
    try:
        request = urllib.request.Request(url, document.encode(), headers)
        opener.open(request, timeout=_TIMEOUT_SECONDS).close()
    except urllib.error.HTTPError as error:
        error.close()
        return _Failure(f"answered with the status {error.code}", error.code in _TEMPORARY_CODES)
    except urllib.error.URLError as error:  # This is raised until the document has gone out.
        if isinstance(error.reason, ssl.SSLCertVerificationError):
            return _Failure("has a certificate that is not trusted", is_temporary=False)
        return _Failure(f"cannot be reached ({type(error.reason).__name__})", is_temporary=True)
    except (ValueError, http.client.InvalidURL):
        return _Failure("has no valid address", is_temporary=False)
    except (OSError, http.client.HTTPException):
        reason = "took the message but did not confirm, so it may have arrived and was not repeated"
        return _Failure(reason, is_temporary=False)
    return None
