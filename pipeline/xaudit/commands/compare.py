"""`xaudit compare`: says what changed from one finished run to another."""

from collections.abc import Iterator
from pathlib import Path

from xaudit.analysis.display import anonymity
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
        yield f"Both runs use the same external test, on which {scored_models} were scored."

    if out:
        before.check_outside(out)
        after.check_outside(out)
        files = {
            "comparison.html": site_of(after).comparison(comparison),
            "comparison.json": comparison.model_dump_json().encode(),
        }
        yield str(run_folder.write(out, files) / "comparison.html")
