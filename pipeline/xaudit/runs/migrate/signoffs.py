"""Recovers what a monitoring run of format 1 knew of its audit's sign-offs.

A monitoring run records the sign-offs that its audit had, so that a deleted one is noticed. Format
1 has no such list. Its manifest has only a sentence about the outcome, in `baseline_decision`.
"""

from xaudit.analysis.schema.manifest import Manifest


def saw_unnamed_rejection(manifest: Manifest) -> bool:
    """Return whether this is a monitoring run of format 1 that found its audit rejected."""
    outcome = manifest.baseline_decision or ""
    return manifest.format == 1 and outcome.startswith("The audit was rejected")
