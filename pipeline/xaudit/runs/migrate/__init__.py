"""Brings the records of a run of format 1 to the current format, as they are read.

The run's bytes are signed, and never change. Each topic has a module here, whose steps edit the
parsed JSON of one file in place, before it is validated.
"""

from collections.abc import Callable
from fnmatch import fnmatchcase

from xaudit.runs.migrate import (
    checks,
    comparisons,
    line_numbers,
    models,
    monitoring,
    notations,
    thresholds,
)
from xaudit.runs.migrate.old_run import OldRun, Tree

# Format 1 lacks these files, so their steps start from an empty tree. What it stated is taken to
# be whatever differs from the defaults.
NEW_FILES = ("stated.json",)
# Each step follows the pattern of the files that it is for. They are applied in this order.
STEPS: list[tuple[str, Callable[[Tree, OldRun], None]]] = [
    ("results.json", comparisons.list_findings_once),
    ("results.json", checks.add_finding_ids),
    ("results.json", checks.move_score_drift),
    ("results.json", checks.merge_unseen_levels),
    ("results.json", checks.add_target_spread),
    ("results.json", monitoring.add_date_column),
    ("results.json", notations.add_notations),
    ("results.json", monitoring.add_checks_on_labels),
    ("results.json", monitoring.scale_biases),
    ("models/*.reference.json", monitoring.add_one_off_shares),
    ("config.json", thresholds.unset_default),
    ("results.json", thresholds.add_sources),
    ("results.json", models.add_forms),
    ("results.json", line_numbers.add_lines),
]


def upgrade(name: str, tree: Tree, run: OldRun) -> None:
    """Edit the parsed content of a run's file `name`, so that it has the current format."""
    for pattern, step in STEPS:
        if fnmatchcase(name, pattern):
            step(tree, run)
