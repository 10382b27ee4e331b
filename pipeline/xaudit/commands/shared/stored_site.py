"""Opens a finished run as a `Site`, the object from which every page of a run is rendered."""

from xaudit.report.pages.html import Site
from xaudit.runs.folder import RunFolder


def site_of(run: RunFolder) -> Site:
    """Return the site of a finished run, which needs neither the run's data nor its models."""
    return Site(run.results, run.manifest, run.config, run.branding())
