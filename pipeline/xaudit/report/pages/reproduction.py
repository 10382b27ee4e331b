"""The report's last section: what identifies the run, and how to check and repeat it."""

from xaudit.analysis.display.blocks import Block, Code, Fold, Section, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.manifest import TestUse
from xaudit.core.wording import count

_INTRODUCTION = (
    "The fingerprint is a hash of the data, the settings and the results. The run's folder "
    "holds every number in results.json, and every setting in config.json."
)
_COMMANDS = """\
xaudit verify RUN      # every hash and signature
xaudit reproduce RUN   # recompute and compare"""


def section(page: Page) -> Section:
    """Return the section "How to reproduce"."""
    provenance = page.origin
    facts = [
        ("Fingerprint", provenance.fingerprint),
        ("Started", provenance.started),
        ("Seed", str(provenance.seed)),
    ]
    facts += [(f"SHA-256 of {key}", digest) for key, digest in provenance.inputs.items()]
    blocks: list[Block] = [
        Text(_INTRODUCTION),
        Table((), facts),
        Code(_COMMANDS),
        Text(_describe_test_use(provenance.external_test)),
        Fold("Library versions", [Table((), list(provenance.versions.items()))]),
    ]
    return Section("reproduce", "How to reproduce", blocks)


def _describe_test_use(use: TestUse) -> str:
    """Return a paragraph on how often models have been scored on this test set."""
    return (
        f"This test set has been used in {count(use.runs, 'run')}, on "
        f"{count(len(use.models), 'different model')}, counting the runs stored beside this one "
        "and the baseline. The more models are tried on one test set, the more the best of their "
        "scores flatters."
    )
