"""The analyses that have no switch and judge nothing, in the report's order.

A new one needs its file, and a line here. Its settings become keys at the top of the config.
"""

# ruff: noqa: F401, I001
from xaudit.analysis.declaration import Analysis
from xaudit.explainers.tables.grades import GRADING
from xaudit.explainers.tables.experience import EXPERIENCE
from xaudit.explainers.tables.swaps import SWAPS
from xaudit.explainers.tables.stress import SCENARIOS

VALIDATION_TABLES = {
    entry.name: entry for entry in list(vars().values()) if isinstance(entry, Analysis)
}
