"""Format 1 listed the new and the resolved findings of a comparison apart, and at first alone."""

from xaudit.analysis.schema.findings import Finding
from xaudit.runs.migrate.old_run import OldRun, Tree


def list_findings_once(results: Tree, run: OldRun) -> None:
    """Keep the changes of each compared model's findings in `findings` alone.

    This comes before any step that reshapes findings, so that such a step finds them all there.
    """
    comparison = results.get("comparison")
    if not comparison:
        return
    for change in comparison["models"].values():
        new = change.pop("new_findings")
        resolved = change.pop("resolved_findings")
        if not change.get("findings"):
            change["findings"] = [
                *(_change("new", after=finding) for finding in new),
                *(_change("resolved", before=finding) for finding in resolved),
            ]


def _change(state: str, before: Tree | None = None, after: Tree | None = None) -> Tree:
    finding = Finding.model_validate(before or after)
    return {"id": finding.id, "state": state, "before": before, "after": after}
