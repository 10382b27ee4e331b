"""Every explainer, measure and check together, for what is asked of them all alike."""

from collections.abc import Iterator

from xaudit.analysis.declaration import Declaration
from xaudit.analysis.situation import Situation
from xaudit.checks.catalog import CHECKS
from xaudit.config.fields import NO_SETTINGS
from xaudit.config.source import Problem
from xaudit.explainers.catalog import EXPLAINERS
from xaudit.measures.catalog import MEASURES
from xaudit.schema.config import Config
from xaudit.schema.setup import ModelSetup

DECLARATIONS: list[Declaration] = [*EXPLAINERS.values(), *MEASURES.values(), *CHECKS.values()]
REPORT_SECTIONS = [declaration.section for declaration in DECLARATIONS if declaration.section]


def setting_problems(config: Config, setup: ModelSetup) -> Iterator[Problem]:
    """Yield each setting of an explainer, a measure or a check that does not fit the data."""
    situation = Situation(setup, NO_SETTINGS)
    for declaration in DECLARATIONS:
        yield from declaration.problems(declaration.situated(situation, config))
    if config.adverse is not None and not setup.data.classes:
        yield situation.unsuited("adverse")
    yield from situation.unknown_class(config.adverse, "adverse")
    for label in config.notice.decisions:
        yield from situation.unknown_class(label, "notice", "decisions", label)
