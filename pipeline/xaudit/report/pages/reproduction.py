"""How to check and repeat the run."""

from xaudit.analysis.display.blocks import Block, Code, Fold, Section, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.core.wording import count


def section(page: Page) -> Section:
    origin, use = page.origin, page.origin.external_test
    facts = [
        ("Fingerprint", origin.fingerprint),
        ("Started", origin.started),
        ("Seed", str(origin.seed)),
        *((f"SHA-256 of {key}", digest) for key, digest in origin.inputs.items()),
    ]
    wear = (
        f"This external test has been used in {count(use.runs, 'run')}, on "
        f"{count(len(use.models), 'different model')}, "
        "counting the runs stored beside this one and the baseline. Every choice made on its "
        "scores wears it out."
    )
    commands = (
        "xaudit verify RUN      # every hash and signature\nxaudit reproduce RUN   # recompute "
        "and compare"
    )
    text = (
        "The fingerprint is a hash of the data, the settings and the results. The run's folder "
        "holds every number in results.json, and every setting in config.json."
    )
    versions = Fold("Library versions", [Table((), list(origin.versions.items()))])
    blocks: list[Block] = [Text(text), Table((), facts), Code(commands), Text(wear), versions]
    return Section("reproduce", "How to reproduce", blocks)
