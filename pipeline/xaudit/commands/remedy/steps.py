"""From a run with findings to a recommended config, the audit of that config, and a page on both.

The search for remedies uses only the train and validation rows. The test set is then scored
once, by an ordinary audit of the recommended config, with the original run as its baseline.
"""

import copy
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path

from xaudit.analysis.schema.remedy import RemedySearch
from xaudit.analysis.schema.results import Results
from xaudit.commands.remedy import alternatives, recipes, search
from xaudit.commands.remedy.folds import FOLDS
from xaudit.commands.remedy.recipes import Recipe, Tree
from xaudit.commands.remedy.trials import TrialRunner
from xaudit.commands.run import concluding, idle_settings, opening, steps
from xaudit.commands.run.plan import AuditPlan
from xaudit.commands.shared.printable import printable_line
from xaudit.commands.shared.publishing import Destination, publish
from xaudit.commands.shared.stored_site import site_of
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.errors import ConfigError, DataError
from xaudit.core.records import Estimate
from xaudit.core.store import run_folder
from xaudit.models.production.served import open_stored
from xaudit.report.pages import changes
from xaudit.report.pages import remedy as remedy_page
from xaudit.runs import pairing, saved_model
from xaudit.runs.folder import REMEDY, RunFolder
from xaudit.runs.validation import validate_stored

REMEDIED_CONFIG = "remedied.yaml"


@dataclass(frozen=True)
class Recommendation:
    """The outcome of a search for remedies."""

    search: RemedySearch  # This is the record of all that was tried.
    before: Tree  # This is the config as it was.
    after: Tree | None = None  # This is the recommended config, or None if nothing is better.


def remedy(
    run: RunFolder,
    model: str | None,
    out: Path,
    overrides: Sequence[str],
    scratch: Path,
    engine: Engine,
) -> list[str]:
    """Search for remedies, write the outcome to the folder `out`, and return lines to print.

    If a config is recommended, `out` is also the run that audits it. `model` is by default the
    loaded model, or else the champion. `scratch` is an empty temporary folder.
    """
    destination = Destination(out, is_default=False, start_clock=time.perf_counter())
    started = datetime.now(UTC)
    name = saved_model.choose_model(run, model)
    run.check_outside(out)
    recommendation = recommend(run, name, overrides, engine, started.date())
    if recommendation.after is None:
        return _write_search_alone(run, recommendation.search, out)

    # Audit the recommended config. It is only a proposal, so nobody is told about it.
    tree = recommendation.after | {
        "baseline": str(run.path.absolute()),
        "email": None,
        "webhook": None,
    }
    inputs = opening.open_inputs(Source(tree, REMEDIED_CONFIG, Path.cwd()), engine)
    plan = steps.compute(inputs, engine, run)
    results = concluding.conclude(plan, run, started.date())
    site, files = steps.assemble(plan, results, run, started, destination, scratch, engine)

    # Add the search's own files. Its page takes the place of the audit's index.
    record = recommendation.search.model_copy(update={"change": _score_change(run, plan, name)})
    assert record.recommended is not None
    remedies = record.tried[record.recommended].steps
    remedied_yaml = recipes.as_yaml(recommendation.after)
    difference = remedy_page.difference(recipes.as_yaml(recommendation.before), remedied_yaml)
    earlier_site = replace(site_of(run), images=site.images)
    files["index.html"] = remedy_page.page(earlier_site, record, results, difference)
    files[REMEDY] = record.model_dump_json().encode()
    files[REMEDIED_CONFIG] = (_heading(remedies) + remedied_yaml).encode()
    folder = publish(site, files, destination, plan.times).folder
    return [
        f"{name}: from {run.results.models[name].verdict} to {results.models[name].verdict}",
        *(f"  {description}" for description in remedies),
        *(f"  {line}" for line in remedy_page.loss_in_cross_validation(record)),
        *(f"  {line}" for line in _consequences(results, name)),
        str(folder / REMEDIED_CONFIG),
        str(folder / "index.html"),
    ]


def _consequences(results: Results, name: str) -> list[str]:
    """Return sentences on how the model's performance, decisions and findings have changed."""
    change = results.comparison.models.get(name) if results.comparison else None
    if change is None:
        return []
    findings = map(changes.describe_finding, filter(changes.counts, change.findings))
    return [*changes.performance_lines(change), *changes.cost_in_decisions(change), *findings]


def recommend(
    run: RunFolder, name: str, overrides: Sequence[str], engine: Engine, today: date
) -> Recommendation:
    """Try the remedies for the findings of the model `name`, and return the best config.

    All that the search learns from the test set is whether any finding counts, which means
    that it bears on the verdict.
    """
    stated = recipes.stated_config(run, overrides)
    fingerprint = run.manifest.fingerprint
    if not any(finding.counts for finding in run.results.models[name].findings):
        notes = ["No finding of the run counts, so nothing was tried."]
        record = RemedySearch(
            run=fingerprint, model=name, metric="", folds=FOLDS, tried=[], notes=notes
        )
        return Recommendation(record, stated)

    before = stated | {"models": {name: stated["models"][name]}}
    base, notes = _starting_config(before, name)
    _check_unchanged(run, name, base, engine)
    runner = TrialRunner(engine, _simpler_models(run, name, stated), today)
    original = runner.run(Recipe(base, name))
    best = search.find_best(runner, original)
    if original.record.lowest_ratio is not None:  # Fairness was measured, so it can be improved.
        alternatives.try_alternatives(runner, best or original)
    elif run.results.data.classes and run.config.checks.protected and "adverse" not in stated:
        notes.append("Fairer alternatives are looked for only when `adverse` is set.")
    if not original.findings:
        notes.append("No finding shows in most folds of the train and validation rows.")

    trials = runner.trials
    candidates = alternatives.compare_with_best(trials)
    assert original.metric is not None
    record = RemedySearch(
        run=fingerprint,
        model=name,
        metric=original.metric.name,
        folds=FOLDS,
        tried=candidates,
        recommended=next((index for index, trial in enumerate(trials) if trial is best), None),
        fairest=alternatives.fairest_position(candidates),
        notes=notes,
    )
    after = _without_idle_settings(best.recipe.tree) if best else None
    return Recommendation(record, before, after)


def _write_search_alone(run: RunFolder, record: RemedySearch, out: Path) -> list[str]:
    """Write the page of a search that recommends nothing, and return lines for the terminal."""
    page = remedy_page.page(site_of(run), record, None, "")
    folder = run_folder.write(out, {"index.html": page, REMEDY: record.model_dump_json().encode()})
    return ["Nothing is recommended.", *record.notes, str(folder / "index.html")]


def _starting_config(config: Tree, name: str) -> tuple[Tree, list[str]]:
    """Return the config that the search starts from, and notes for the user on how it differs.

    It has rows to train on, and no waivers or responses that are about models other than `name`.
    """
    config = copy.deepcopy(config)
    notes = []
    if config.get("split", {}).get("test") == 1:
        del config["split"]["test"]
        notes.append("The run tested every row, so a fifth of them is now the test set.")
    checks = config.get("checks", {})
    for key in ("waivers", "responses", "findings"):
        if key in checks:
            checks[key] = [entry for entry in checks[key] if entry.get("model") in (None, name)]
    return config, notes


def _without_idle_settings(tree: Tree) -> Tree:
    """Return the config without the settings that a remedy has left without an effect.

    `xaudit run` would refuse a config that has any.
    """
    source = Source(tree, REMEDIED_CONFIG, Path.cwd())
    for key, _ in idle_settings.find(validate_stored(source)):
        *section_names, name = (str(part) for part in key)
        source.section(*section_names).pop(name, None)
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
        # Opening the model checks that it still gives its audited predictions. It is opened from
        # where it lies today, which --set may have changed.
        serving = inputs.supplied[name].serving
        served = card.served.model_copy(update={"path": serving.path, "python": serving.python})
        open_stored(
            run.results.data_for(model),
            card.model_copy(update={"served": served}),
            inputs.supplied[name].content,
            saved_model.control_rows(run, name),
        )


def _simpler_models(run: RunFolder, name: str, stated: Tree) -> dict[str, Tree]:
    """Return the config entries of the trained models that are simpler than the model `name`.

    Each has the parameters that won in the run, and no grid, so that a trial fits it only once.
    """
    models = run.results.models
    complexity = {other: model.fit.card.complexity for other, model in models.items() if model.fit}
    entries = {}
    for other in complexity:
        selection = models[other].selection
        if selection and complexity[other] < complexity[name]:
            entry = {key: value for key, value in stated["models"][other].items() if key != "grid"}
            entries[other] = entry | {"params": selection.winner.params}
    return entries


def _score_change(run: RunFolder, plan: AuditPlan, name: str) -> Estimate | None:
    """Return the remedied model's selection metric minus the original's, on the test set.

    This is None if the two cannot be compared, as when too few test rows are shared.
    """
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
    """Return the YAML comment that lists the remedies at the top of the recommended config."""
    lines = ["# The remedied config."]
    # A remedy may quote a column's name, and a line break in that must not end the comment.
    lines += [f"# - {printable_line(description)}" for description in remedies]
    return "\n".join(lines) + "\n"
