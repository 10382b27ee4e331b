"""The record from which tools/check_reference.py writes a check's entry in docs/checks.md."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Description:
    """What the manual says about one check, in Markdown and in whole sentences.

    The entry also has the check's `why`, and a table that is made from its class of limits.
    """

    tests: str  # what the check tests
    example: str  # a case in which it raises a finding
    # Each says when the check warns or fails. A field such as `{overlap:.0%}` is replaced by the
    # default of that limit, so a literal brace is written twice.
    rules: tuple[str, ...]
    fix: str  # what to do about a finding
    details: tuple[str, ...] = ()  # paragraphs on how it measures
