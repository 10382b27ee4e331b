"""Work on finished runs: rebuild the reports, compare two, recompute one, send one."""

import json
import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from xaudit.checks import compare as comparing
from xaudit.config.source import Source
from xaudit.config.validate import validate_email
from xaudit.delivery import message, pdf, smtp
from xaudit.errors import ConfigError
from xaudit.job import audit, concluding, data_stage, finishing, opening
from xaudit.job.methods import SWITCHES
from xaudit.report import pages
from xaudit.report.gallery import Gallery
from xaudit.results.comparison import Comparison
from xaudit.store import hashing, run_folder
from xaudit.store.run_folder import CONFIG, RESULTS, RunFolder

TOLERANCE = 1e-9


def branding_of(run: RunFolder) -> dict[str, bytes]:
    return {name: run.read(name) for name in run.manifest.hashes if name.startswith("branding/")}


def check_outside(run: RunFolder, out: Path) -> None:
    if out.resolve().is_relative_to(run.path.resolve()):
        raise ConfigError(
            f"{out} is inside the run, which must stay as it is. Choose another --out."
        )
    run_folder.check_free(out)


def render(run: RunFolder, out: Path, as_pdf: bool) -> Path:
    results = run.results
    check_outside(run, out)
    files = pages.render(results, run.manifest, run.config, branding_of(run), Gallery(None))
    if as_pdf:
        files |= {
            f"{m.file}.pdf": pdf.convert(files[f"{m.file}.html"]) for m in results.models.values()
        }
    return run_folder.write(out, files)


def compare(before: RunFolder, after: RunFolder) -> Comparison:
    sides = (comparing.Side(run.results, run.scores()) for run in (before, after))
    return comparing.compare(next(sides), next(sides), before.manifest.fingerprint)


def _source(run: RunFolder, overrides: Sequence[str]) -> Source:
    source = Source(json.loads(run.read(CONFIG)), str(run.path / CONFIG), run.path.absolute())
    for assignment in overrides:
        source.override(assignment)
    return source


def send(run: RunFolder, overrides: Sequence[str]) -> list[str]:
    config = run.config.model_copy(update={"email": validate_email(_source(run, overrides))})
    assert config.email is not None

    def file(name: str) -> bytes:
        if name not in run.manifest.hashes and name.endswith(".pdf"):
            return pdf.convert(run.read(f"{name.removesuffix('.pdf')}.html"))
        return run.read(name)

    smtp.deliver(message.compose(run.results, run.manifest, config, file), config.email)
    return config.email.to


def reproduce(
    run: RunFolder, overrides: Sequence[str], options: audit.Options
) -> tuple[list[str], list[str]]:
    """Recomputes without the cache. Returns the differences, and notes on their likely causes."""
    manifest, stored = run.manifest, json.loads(run.read(RESULTS))
    source = _source(run, overrides)
    # These decide no number, and their files need not exist any more.
    source.tree |= {"baseline": None, "email": None}
    source.tree["report"] |= {"logo": None, "templates": None, "pdf": False}
    off = {name for model in run.results.models.values() for name in model.left_out}
    for name in off.intersection(SWITCHES) | ({"tree"} if "tree_cases" in off else set()):
        source.tree["explain"][name]["enabled"] = False
    config = opening.open_config(source)
    inputs = data_stage.input_hashes(config)
    if changed := [key for key in manifest.inputs if inputs.get(key) != manifest.inputs[key]]:
        return [f"{key}: the file is not the one that was audited" for key in changed], []
    graph = audit.compute(source, config, inputs, options)
    today = datetime.fromisoformat(manifest.started).date()
    fresh = json.loads(finishing.serialise(concluding.conclude(config, graph, None, today)))
    notes = [
        f"{name} was {version}, and is {hashing.versions().get(name, 'not installed')}"
        for name, version in manifest.versions.items()
        if hashing.versions().get(name) != version
    ]
    stored["comparison"], stored["data"]["files"] = None, fresh["data"]["files"]
    return list(_differences(stored, fresh, "results")), notes


def _differences(stored: Any, fresh: Any, at: str) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for key in stored:  # a later release may have added keys
            yield from _differences(stored[key], fresh.get(key), f"{at}.{key}")
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for index, pair in enumerate(zip(stored, fresh)):
            yield from _differences(*pair, f"{at}[{index}]")
    elif stored != fresh and not (
        isinstance(stored, float)
        and isinstance(fresh, float)
        and math.isclose(stored, fresh, rel_tol=TOLERANCE, abs_tol=1e-12)
    ):
        yield f"{at}: was {str(stored)[:60]}, and is {str(fresh)[:60]}"
