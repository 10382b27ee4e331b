"""Migrates the comparison with a baseline run, which results.json holds under `comparison`.

For each model, format 1 has the lists `new_findings` and `resolved_findings`. Its later runs also
have `findings`, which lists every change with its state. Format 2 has only `findings`.
"""

from xaudit.analysis.schema.findings import Finding
from xaudit.runs.migrate.old_run import OldRun, Tree


def list_findings_once(results: Tree, run: OldRun) -> None:
    """Remove the two separate lists, after making `findings` from them where that is absent.

    This must come before any step that reshapes findings, so that such a step sees them all.
    """
    comparison = results.get("comparison")
    if not comparison:
        return
    for model_change in comparison["models"].values():
        new = model_change.pop("new_findings")
        resolved = model_change.pop("resolved_findings")
        if not model_change.get("findings"):
            model_change["findings"] = [
                *(_finding_change("new", after=finding) for finding in new),
                *(_finding_change("resolved", before=finding) for finding in resolved),
            ]


def _finding_change(state: str, before: Tree | None = None, after: Tree | None = None) -> Tree:
    """Return an entry of `findings`, for a finding that only one of the two runs has."""
    finding = Finding.model_validate(before or after)
    return {"id": finding.id, "state": state, "before": before, "after": after}
