"""A monitoring run of format 1 does not list the sign-offs that it saw."""

from xaudit.analysis.schema.manifest import Manifest


def saw_unnamed_rejection(manifest: Manifest) -> bool:
    """Return whether a monitoring run of format 1 found its audit rejected.

    Such a run does not list the sign-offs that it saw, but only words their outcome.
    """
    outcome = manifest.baseline_decision or ""
    return manifest.format == 1 and outcome.startswith("The audit was rejected")
