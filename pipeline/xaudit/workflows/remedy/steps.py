"""From a run with findings to a recommended config, its audit, and the page on both."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path

from xaudit.config.source import Source
from xaudit.engine.scheduler import Engine
from xaudit.errors import ConfigError, DataError
from xaudit.pages import remedy as remedy_page
from xaudit.production.served import open_stored
from xaudit.records import Estimate
from xaudit.runs import pairing, saved_model
from xaudit.runs.folder import REMEDY, RunFolder
from xaudit.runs.validation import validate_stored
from xaudit.schema.remedy import Search
from xaudit.store import run_folder
from xaudit.workflows.audit import concluding, idle_settings, opening, steps
from xaudit.workflows.audit.plan import AuditPlan
from xaudit.workflows.publishing import Place, publish
from xaudit.workflows.remedy import recipes, search
from xaudit.workflows.remedy.recipes import Recipe, Tree
from xaudit.workflows.remedy.trials import FOLDS, Bench
from xaudit.workflows.republish import site_of

CONFIG = "remedied.yaml"


@dataclass(frozen=True)
class Found:
    search: Search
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
    """Lines for the terminal. With a recommendation, `out` is the run that audits it."""
    clock, started = time.perf_counter(), datetime.now(UTC)
    name = saved_model.chosen(run, model)
    run.check_outside(out)
    found = look(run, name, overrides, engine, started.date())
    if found.after is None:
        page = remedy_page.page(site_of(run), found.search, None, "")
        files = {"index.html": page, REMEDY: found.search.model_dump_json().encode()}
        return [
            "Nothing is recommended.",
            *found.search.notes,
            str(run_folder.write(out, files) / "index.html"),
        ]

    source = Source(
        found.after | {"baseline": str(run.path.absolute()), "email": None}, CONFIG, Path.cwd()
    )
    plan = steps.compute(opening.open_inputs(source, engine), engine, run)
    results = concluding.conclude(plan, run, started.date())
    place = Place(out, False, clock)
    site, files = steps.assemble(plan, results, run, started, place, scratch, engine)
    record = found.search.model_copy(update={"change": _change(run, plan, name)})
    difference = remedy_page.difference(recipes.as_yaml(found.before), recipes.as_yaml(found.after))
    steps_ = record.tried[record.recommended or 0].steps
    heading = "".join(f"# {line}\n" for line in ("The remedied config.", *map(_comment, steps_)))
    files |= {
        "index.html": remedy_page.page(
            replace(site_of(run), images=site.images), record, results, difference
        ),
        REMEDY: record.model_dump_json().encode(),
        CONFIG: (heading + recipes.as_yaml(found.after)).encode(),
    }
    folder = publish(site, files, place, plan.times).folder
    was, now = (one.models[name].verdict for one in (run.results, results))
    return [
        f"{name}: from {was} to {now}",
        *(f"  {step}" for step in steps_),
        str(folder / CONFIG),
        str(folder / "index.html"),
    ]


def look(run: RunFolder, name: str, overrides: Sequence[str], engine: Engine, today: date) -> Found:
    """Of the external test, it reads only whether any finding counts."""
    whole = recipes.of_run(run, overrides)
    notes = []
    record = Search(run=run.manifest.fingerprint, model=name, metric="", folds=FOLDS, tried=[])
    if not any(finding.counts for finding in run.results.models[name].findings):
        note = "No finding of the run counts, so nothing was tried."
        return Found(record.model_copy(update={"notes": [note]}), whole)
    before = whole | {"models": {name: whole["models"][name]}}
    base = dict(before)
    if base.get("split", {}).get("test") == 1:
        base["split"] = {key: value for key, value in base["split"].items() if key != "test"}
        notes.append("The run tested every row, so a fifth of them is now the external test.")
    for key in {"waivers", "responses"} & base.get("checks", {}).keys():
        own = [one for one in base["checks"][key] if one.get("model", name) == name]
        base["checks"] = base["checks"] | {key: own}
    _check_unchanged(run, name, base, engine)
    bench = Bench(engine, _rivals(run, name, whole), today)
    original = bench.trial(Recipe(base, name))
    chosen = search.best(bench, original)
    if original.tried.lowest_ratio is not None:
        search.try_alternatives(bench, chosen or original)
    elif run.results.data.classes and run.config.checks.protected and "adverse" not in whole:
        notes.append("Fairer alternatives are looked for only when `adverse` is set.")
    if not original.findings:
        notes.append("No finding shows in most folds of the train and validation rows.")
    trials = list(bench.trials.values())
    tried, fairest = search.compared(trials)
    assert original.metric is not None
    update = {
        "metric": original.metric.name,
        "tried": tried,
        "recommended": next((at for at, one in enumerate(trials) if one is chosen), None),
        "fairest": fairest,
        "notes": notes,
    }
    after = _without_idle_settings(chosen.recipe.tree) if chosen else None
    return Found(record.model_copy(update=update), before, after)


def _without_idle_settings(tree: Tree) -> Tree:
    """Remove the settings that a remedy has left without an effect, which `run` would refuse."""
    source = Source(tree, CONFIG, Path.cwd())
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


def _rivals(run: RunFolder, name: str, whole: Tree) -> dict[str, Tree]:
    """The simpler trained models, each with the settings that won."""
    models = run.results.models
    complexity = {key: one.fit.card.complexity for key, one in models.items() if one.fit}
    return {
        key: {k: v for k, v in whole["models"][key].items() if k != "grid"}
        | {"params": chosen.winner.params}
        for key in complexity
        if (chosen := models[key].selection) and complexity[key] < complexity[name]
    }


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


def _comment(text: str) -> str:
    return "- " + "".join(c if c.isprintable() else " " for c in text)
