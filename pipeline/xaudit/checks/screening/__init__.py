"""Screening: what an audit measures on its data alone, before it looks at any model.

It is no check itself. The checks of leakage, overlap, drift and data quality all read its record.

- `measure` runs every measurement, and `records` has what is stored of them.
- `leaks` measures how far the features give the target away.
- `stability` measures how far a column has shifted.
- `over_time` sums development's columns by time. By those sums, `seasons` tells whether a shift has
  a precedent, and `faults` whether an input looks broken. `inputs` joins the two.
- `unseen` measures the levels that training lacks.
- `markers` finds numbers such as -999 that stand for "missing".
- `section` shows the results in the report.

Monitoring uses all but `measure`, `leaks` and `section` for each of its periods too.
"""

from xaudit.analysis.declaration import Analysis
from xaudit.checks.screening.records import Screening
from xaudit.checks.screening.section import blocks
from xaudit.data.workspace import Workspace

__all__ = ["SCREENING", "blocks"]


def _measure(space: Workspace) -> Screening:
    """Return the screening of an audit's data."""
    # That module loads pandas, which commands that only read a run do without.
    from xaudit.checks.screening.measure import screen_workspace

    return screen_workspace(space)


SCREENING = Analysis("screening", Screening, _measure, of_data=True)
