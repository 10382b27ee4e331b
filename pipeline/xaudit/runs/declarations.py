"""Every explainer, measure and check together, for what is asked of them all alike."""

from collections.abc import Iterator

from xaudit.analysis.declaration import Declaration
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.checks.catalog import CHECKS
from xaudit.core.config.fields import NO_SETTINGS
from xaudit.core.config.source import Problem
from xaudit.explainers.catalog import EXPLAINERS
from xaudit.explainers.tables.catalog import VALIDATION_TABLES

DECLARATIONS: list[Declaration] = [
    *EXPLAINERS.values(),
    *VALIDATION_TABLES.values(),
    *CHECKS.values(),
]
REPORT_SECTIONS = [declaration.section for declaration in DECLARATIONS if declaration.section]


def setting_problems(config: Config, setup: ModelSetup) -> Iterator[Problem]:
    """Yield each setting of an explainer, a measure or a check that does not fit the data."""
    situation = PlanningContext(setup, NO_SETTINGS)
    for declaration in DECLARATIONS:
        yield from declaration.problems(declaration.with_own_settings(situation, config))
    if config.adverse is not None and not setup.data.classes:
        yield situation.unsuited_problem("adverse")
    yield from situation.class_problems(config.adverse, "adverse")
    for label in config.notice.decisions:
        yield from situation.class_problems(label, "notice", "decisions", label)
