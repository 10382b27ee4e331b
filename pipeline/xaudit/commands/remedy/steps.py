"""From a run with findings to a recommended config, its audit, and the page on both."""

import copy
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path

from xaudit.analysis.schema.remedy import RemedySearch
from xaudit.commands.remedy import recipes, search
from xaudit.commands.remedy.recipes import Recipe, Tree
from xaudit.commands.remedy.trials import FOLDS, Bench
from xaudit.commands.run import concluding, idle_settings, opening, steps
from xaudit.commands.run.plan import AuditPlan
from xaudit.commands.shared.publishing import Destination, publish
from xaudit.commands.shared.stored_site import site_of
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.errors import ConfigError, DataError
from xaudit.core.records import Estimate
from xaudit.core.store import run_folder
from xaudit.models.production.served import open_stored
from xaudit.report.pages import remedy as remedy_page
from xaudit.runs import pairing, saved_model
from xaudit.runs.folder import REMEDY, RunFolder
from xaudit.runs.validation import validate_stored

REMEDIED_CONFIG = "remedied.yaml"


@dataclass(frozen=True)
class Recommendation:
    """What the search tried, with the model's config before it and, if one is better, after."""

    search: RemedySearch
    before: Tree
    after: Tree | None = None


def remedy(
    run: RunFolder,
    model: str | None,
    out: Path,
    overrides: Sequence[str],
    scratch: Path,
    engine: Engine,
) -> list[str]:
    """Search for remedies, write what was found to `out`, and return lines for the terminal.

    If a config is recommended, `out` is also the run that audits it.
    """
    place = Destination(out, is_default=False, began=time.perf_counter())
    started = datetime.now(UTC)
    name = saved_model.choose_model(run, model)
    run.check_outside(out)
    recommendation = recommend(run, name, overrides, engine, started.date())
    if recommendation.after is None:
        return _write_search_alone(run, recommendation.search, out)

    against_run = {"baseline": str(run.path.absolute()), "email": None}
    source = Source(recommendation.after | against_run, REMEDIED_CONFIG, Path.cwd())
    plan = steps.compute(opening.open_inputs(source, engine), engine, run)
    results = concluding.conclude(plan, run, started.date())
    site, files = steps.assemble(plan, results, run, started, place, scratch, engine)

    record = recommendation.search.model_copy(update={"change": _change(run, plan, name)})
    remedies = record.tried[record.recommended or 0].steps
    remedied_text = recipes.as_yaml(recommendation.after)
    difference = remedy_page.difference(recipes.as_yaml(recommendation.before), remedied_text)
    earlier_site = replace(site_of(run), images=site.images)
    files["index.html"] = remedy_page.page(earlier_site, record, results, difference)
    files[REMEDY] = record.model_dump_json().encode()
    files[REMEDIED_CONFIG] = (_heading(remedies) + remedied_text).encode()
    folder = publish(site, files, place, plan.times).folder
    return [
        f"{name}: from {run.results.models[name].verdict} to {results.models[name].verdict}",
        *(f"  {text}" for text in remedies),
        str(folder / REMEDIED_CONFIG),
        str(folder / "index.html"),
    ]


def _write_search_alone(run: RunFolder, record: RemedySearch, out: Path) -> list[str]:
    """Write the page of a search that recommends nothing, and return lines for the terminal."""
    page = remedy_page.page(site_of(run), record, None, "")
    folder = run_folder.write(out, {"index.html": page, REMEDY: record.model_dump_json().encode()})
    return ["Nothing is recommended.", *record.notes, str(folder / "index.html")]


def recommend(
    run: RunFolder, name: str, overrides: Sequence[str], engine: Engine, today: date
) -> Recommendation:
    """Try the remedies for a model's findings, and return the best config.

    All that the search learns from the external test is whether any finding counts.
    """
    stated = recipes.of_run(run, overrides)
    fingerprint = run.manifest.fingerprint
    if not any(finding.counts for finding in run.results.models[name].findings):
        notes = ["No finding of the run counts, so nothing was tried."]
        record = RemedySearch(
            run=fingerprint, model=name, metric="", folds=FOLDS, tried=[], notes=notes
        )
        return Recommendation(record, stated)
    before = stated | {"models": {name: stated["models"][name]}}
    base, notes = _to_search_from(before, name)
    _check_unchanged(run, name, base, engine)
    bench = Bench(engine, _rivals(run, name, stated), today)
    original = bench.trial(Recipe(base, name))
    chosen = search.best(bench, original)
    if original.tried.lowest_ratio is not None:
        search.try_alternatives(bench, chosen or original)
    elif run.results.data.classes and run.config.checks.protected and "adverse" not in stated:
        notes.append("Fairer alternatives are looked for only when `adverse` is set.")
    if not original.findings:
        notes.append("No finding shows in most folds of the train and validation rows.")
    trials = list(bench.trials.values())
    tried, fairest = search.compared(trials)
    assert original.metric is not None
    record = RemedySearch(
        run=fingerprint,
        model=name,
        metric=original.metric.name,
        folds=FOLDS,
        tried=tried,
        recommended=next((index for index, trial in enumerate(trials) if trial is chosen), None),
        fairest=fairest,
        notes=notes,
    )
    after = _without_idle_settings(chosen.recipe.tree) if chosen else None
    return Recommendation(record, before, after)


def _to_search_from(config: Tree, name: str) -> tuple[Tree, list[str]]:
    """Return the config with rows to train on and no entries for other models, and notes on it."""
    config = copy.deepcopy(config)
    notes = []
    if config.get("split", {}).get("test") == 1:
        del config["split"]["test"]
        notes.append("The run tested every row, so a fifth of them is now the external test.")
    checks = config.get("checks", {})
    for key in {"waivers", "responses"} & checks.keys():
        checks[key] = [entry for entry in checks[key] if entry.get("model", name) == name]
    return config, notes


def _without_idle_settings(tree: Tree) -> Tree:
    """Remove the settings that a remedy has left without an effect, which `run` would refuse."""
    source = Source(tree, REMEDIED_CONFIG, Path.cwd())
    for at, _ in idle_settings.find(validate_stored(source)):
        source.section(*map(str, at[:-1])).pop(at[-1], None)
    return source.tree


def _check_unchanged(run: RunFolder, name: str, tree: Tree, engine: Engine) -> None:
    """Raise an error unless the config still names the audited data and the audited model."""
    try:
        inputs = opening.open_inputs(Source(tree, str(run.path), Path.cwd()), engine)
    except ConfigError as error:
        raise ConfigError(f"{error}\nIf a file has moved, add --set KEY=FILE.") from None
    for key, digest in inputs.files.items():
        if run.manifest.inputs.get(key) != digest:
            raise DataError(f"{key}: the file is not the one that was audited.")
    model = run.results.models[name]
    assert model.fit is not None
    card = model.fit.card
    if name in inputs.supplied and card.served:
        form = inputs.supplied[name].form  # It may lie elsewhere than it did in the audit.
        served = card.served.model_copy(update={"path": form.path, "python": form.python})
        open_stored(
            run.results.data_for(model),
            card.model_copy(update={"served": served}),
            inputs.supplied[name].content,
            saved_model.control_rows(run, name),
        )


def _rivals(run: RunFolder, name: str, stated: Tree) -> dict[str, Tree]:
    """Return the entries of the simpler trained models, each with the parameters that won."""
    models = run.results.models
    complexity = {other: model.fit.card.complexity for other, model in models.items() if model.fit}
    rivals = {}
    for other in complexity:
        selection = models[other].selection
        if selection and complexity[other] < complexity[name]:
            entry = {key: value for key, value in stated["models"][other].items() if key != "grid"}
            rivals[other] = entry | {"params": selection.winner.params}
    return rivals


def _change(run: RunFolder, plan: AuditPlan, name: str) -> Estimate | None:
    """Return the remedied model's selection metric minus the run's, on the external test."""
    audited = run.results.models[name]
    remedied = plan.audited.get(name)
    had_probabilities = run.results.data_for(audited).probabilities
    if remedied is None or (plan.metric.of_probabilities and not had_probabilities):
        return None
    test = plan.space.part("test")
    before = pairing.ScoredRows.from_arrays(run.scores()[name], audited.threshold)
    after = pairing.ScoredRows(test.keys, remedied.fitted.predictions, remedied.threshold, test)
    return pairing.metric_changes([plan.metric], before, after, plan.config).get(plan.metric.name)


def _heading(remedies: list[str]) -> str:
    """Return the YAML comment that lists the remedies. A line break in one must not end it."""
    lines = ["# The remedied config.\n"]
    for text in remedies:
        printable = "".join(letter if letter.isprintable() else " " for letter in text)
        lines.append(f"# - {printable}\n")
    return "".join(lines)
