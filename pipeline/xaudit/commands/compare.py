"""`xaudit compare`: says what changed from one finished run to another."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from xaudit.analysis.display import anonymity
from xaudit.analysis.display.blocks import Link
from xaudit.analysis.schema.comparison import Comparison
from xaudit.commands.shared.stored_site import site_of
from xaudit.core.store import run_folder
from xaudit.core.wording import count
from xaudit.report.pages import changes
from xaudit.runs import comparing
from xaudit.runs.folder import RunFolder


def compare(before: RunFolder, after: RunFolder, out: Path | None) -> Iterator[str]:
    """Yield the comparison as lines for the terminal. With `out`, also write it to that folder."""
    comparison = comparing.compare(before, after.results, after.scores(), after.config)
    # The earlier run's findings may quote the values of a feature that names people.
    comparison = anonymity.in_comparison(comparison, before.results, before.config)
    yield from changes.as_lines(comparison, after.config.report.labels)

    # The more models are tried on one test set, the more the best score on it flatters.
    earlier_test = before.manifest.external_test
    later_test = after.manifest.external_test
    if earlier_test.fingerprint == later_test.fingerprint:
        scored_models = count(len({*earlier_test.models, *later_test.models}), "model")
        yield f"Both runs use the same test set. Across all runs, it has scored {scored_models}."

    if out:
        before.check_outside(out)
        after.check_outside(out)
        files = {
            "comparison.html": site_of(after).comparison(
                comparison, _runs(before, after, comparison, out)
            ),
            "comparison.json": comparison.model_dump_json().encode(),
        }
        yield str(run_folder.write(out, files) / "comparison.html")


def _runs(
    before: RunFolder, after: RunFolder, comparison: Comparison, out: Path
) -> changes.ComparedRuns:
    """Return the two runs as a page in the folder `out` names them and links to them."""
    paths = [run.path.resolve() for run in (before, after)]
    common_folder = os.path.commonpath([path.parent for path in paths])
    earlier, later = (
        Link(
            os.path.relpath(path, common_folder),
            quote(os.fsencode(os.path.relpath(path, out.resolve()))),
        )
        for path in paths
    )
    reports = {
        name: (
            f"{before.results.models[change.against].file}.html",
            f"{after.results.models[name].file}.html",
        )
        for name, change in comparison.models.items()
    }
    return changes.ComparedRuns(earlier, later, reports)
