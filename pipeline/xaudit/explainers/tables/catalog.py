"""The list of all validation tables. To add one, write its file and import it here.

The imports are the list: every `Analysis` among this module's names is collected below. Their order
is the order of the report, so the linter must neither sort nor remove them. A table's settings
become keys at the top level of the config.
"""

# ruff: noqa: F401, I001
from xaudit.analysis.declaration import Analysis
from xaudit.explainers.tables.grades import GRADING
from xaudit.explainers.tables.scorecard import SCORECARD
from xaudit.explainers.tables.experience import EXPERIENCE
from xaudit.explainers.tables.swaps import SWAPS
from xaudit.explainers.tables.stress import SCENARIOS
from xaudit.explainers.tables.intervals import INTERVALS

_IMPORTED = list(globals().values())

VALIDATION_TABLES = {entry.name: entry for entry in _IMPORTED if isinstance(entry, Analysis)}
