"""Brings a run of format 1 to the current format, in memory, as it is read.

A run's manifest says in which format the run was stored. Its bytes are signed, so an old run is
never rewritten. `RunFolder` instead passes each of its files through `upgrade` after parsing it and
before validating it. The rest of xaudit therefore sees only the current format, and this package is
the only one that knows what format 1 looked like. docs/formats.md lists the differences.

A step is a function that edits the parsed content of one file in place. It is also given an
`OldRun`, through which it can read the run's other files as they are stored. Format 1 gained keys
while it was in use, so a step must allow for a key that the earliest runs lack.

The modules here each hold the steps of one topic. A few also have a function that other code calls
directly, for something that format 1 did not store at all.

To change a stored record, change its class, write a step that turns the old shape into the new, and
add that step to `STEPS`. The runs under tests/released/ must keep opening.
"""

from collections.abc import Callable
from fnmatch import fnmatchcase

from xaudit.runs.migrate import (
    checks,
    comparisons,
    explanations,
    line_numbers,
    models,
    monitoring,
    notations,
    scores,
    thresholds,
)
from xaudit.runs.migrate.old_run import OldRun, Tree

# Format 1 lacks these files, so they are read as empty. With an empty stated.json, the user is
# taken to have stated the keys of config.json that differ from the defaults.
NEW_FILES = ("stated.json",)
# Each entry has a pattern of file names, and a step for those files. They are applied in this
# order.
STEPS: list[tuple[str, Callable[[Tree, OldRun], None]]] = [
    ("results.json", comparisons.list_findings_once),
    ("results.json", checks.add_finding_ids),
    ("results.json", checks.move_score_drift),
    ("results.json", checks.merge_unseen_levels),
    ("results.json", checks.add_target_spread),
    ("results.json", checks.move_unit_factors),
    ("config.json", checks.unset_old_defaults),
    ("results.json", monitoring.add_date_column),
    ("results.json", notations.add_notations),
    ("results.json", monitoring.add_checks_on_labels),
    ("results.json", monitoring.scale_biases),
    ("models/*.reference.json", monitoring.add_one_off_shares),
    ("models/*.test.npz", scores.store_weights_once),
    ("config.json", thresholds.unset_default),
    ("results.json", thresholds.add_sources),
    ("results.json", models.add_forms),
    ("results.json", explanations.add_missing_fields),
    ("results.json", line_numbers.add_lines),
]


def upgrade(name: str, tree: Tree, run: OldRun) -> None:
    """Edit the parsed content of a run's file `name`, so that it has the current format.

    `tree` is the content of a JSON file, or the arrays of an .npz file by their names.
    """
    for pattern, step in STEPS:
        if fnmatchcase(name, pattern):
            step(tree, run)
