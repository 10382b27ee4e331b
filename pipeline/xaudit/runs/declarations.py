"""Lists every explainer, validation table and check, for code that treats them all alike.

Each of those is a `Declaration`: it may have settings in the config, and a section in the report.
"""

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
    """Yield a config key and a message for each setting that does not fit one model's data.

    This covers the settings of every declaration, and the general keys that name a class.
    """
    context = PlanningContext(setup, NO_SETTINGS)
    for declaration in DECLARATIONS:
        yield from declaration.problems(declaration.with_own_settings(context, config))
    if config.adverse is not None and not setup.data.classes:
        yield context.unsuited_problem("adverse")
    yield from context.class_problems(config.adverse, "adverse")
    for label in config.notice.decisions:
        yield from context.class_problems(label, "notice", "decisions", label)
