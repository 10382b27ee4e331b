"""Explains new rows with a finished run's model, without retraining."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from xaudit import seeds
from xaudit.analysis.declaration import Situation
from xaudit.analysis.model_under_audit import Subject
from xaudit.data import new_rows
from xaudit.data.records import DataSummary
from xaudit.data.rows import PARTS, Rows
from xaudit.engine.workers import single_threaded
from xaudit.errors import ConfigError
from xaudit.explainers.catalog import COUNTERFACTUALS, EXPLAINERS, REASONS
from xaudit.explainers.counterfactuals import steady
from xaudit.explainers.counterfactuals.records import Counterfactual
from xaudit.metrics.by_row import decide
from xaudit.models import fast_path
from xaudit.pages import notice
from xaudit.pages.html import Site
from xaudit.production.served import open_stored
from xaudit.report import masks
from xaudit.runs import formats, saved_model
from xaudit.runs.folder import ROWS, RunFolder
from xaudit.runs.validation import validate_stored
from xaudit.schema.cases import Cases
from xaudit.schema.config import Picking
from xaudit.schema.results import Supposed
from xaudit.store import run_folder
from xaudit.wording import number
from xaudit.workflows.audit import outputs
from xaudit.workflows.republish import site_of

_PROBED_ROWS = 1000


def explain(
    run: RunFolder,
    rows_file: Path,
    name: str | None,
    assignments: Sequence[str],
    out: Path,
    overrides: Sequence[str] = (),
    notices: bool = False,
) -> list[str]:
    """Lines for the terminal."""
    results, name = run.results, saved_model.chosen(run, name)
    if ROWS not in run.manifest.hashes:
        raise ConfigError(
            "The run was made with `store_rows: false`, so it has no rows to compare with."
        )
    run.check_outside(out)
    site, audited = _site(run, overrides), results.models[name]
    config, hidden = site.config, site.page(name).hidden
    data, rows, notes = new_rows.read(rows_file, config.data, results.data, hidden)
    changes = dict(new_rows.assignment(data, text) for text in assignments)
    with single_threaded():
        subject = _subject(run, name, data, rows)
        situation = Situation(config, data, audited, new_rows=len(rows))
        explained = {
            name: one.compute(subject, *arguments)
            for name, one in EXPLAINERS.items()
            if one.local
            and one.is_on(config)
            and (arguments := one.arguments(situation)) is not None
        }
        what_ifs = _supposed(subject, changes) if changes else []
        options = _options(subject, situation, notes) if notices else {}
    answer = formats.NewRows(
        run=run.manifest.fingerprint,
        model=name,
        notes=notes,
        explanations=formats.Explanations(**explained),
        what_ifs=what_ifs,
    )
    site = replace(site, results=results.model_copy(update={"data": data}))
    page, stored = site.of_new_rows(answer), json.loads(answer.model_dump_json())
    keys = {key for key, of in (("id", data.id_column), ("actual", data.target)) if of in hidden}
    content = json.dumps(
        masks.applied(stored, hidden, keys), ensure_ascii=False, separators=(",", ":")
    )
    files = {"explanation.html": site.new_rows(answer), "explanation.json": content.encode()}
    cases, supposed = page.record(Cases).cases, {one.row: one for one in what_ifs}
    for case in cases if notices else ():
        files[f"notice-{case.row + 1}.html"] = notice.of(
            page, case, options.get(case.row), site.branding
        )
    folder, lines = run_folder.write(out, files), list(notes)
    for case in cases:
        line = f"{page.row_id(case.id)}: {case.decision or number(case.prediction[0], 4)}"
        if changed := supposed.get(case.row):
            line += (
                f"; with the features set: {changed.decision or number(changed.prediction[0], 4)}"
            )
        lines.append(line + f" ({folder / f'notice-{case.row + 1}.html'})" * notices)
    return [*lines, str(folder / "explanation.html")]


def _site(run: RunFolder, overrides: Sequence[str]) -> Site:
    source, site = run.source(overrides), site_of(run)
    config = validate_stored(source)
    if not any(at[:2] in (("report", "templates"), ("report", "logo")) for at in source.overridden):
        return replace(site, config=config)
    own = {
        key: getattr(config.report, key) if ("report", key) in source.overridden else None
        for key in ("templates", "logo")
    }
    if missing := [path for path in own.values() if path and not path.exists()]:
        raise ConfigError(f"--set: there is nothing at {missing[0]}.")
    added = outputs.branding(
        config.model_copy(update={"report": config.report.model_copy(update=own)})
    )
    return replace(site, config=config, branding={**site.branding, **added})


def _options(subject: Subject, s: Situation, notes: list[str]) -> dict[int, list[Counterfactual]]:
    """For the notices of the rows that get the adverse decision."""
    if s.adverse is None:
        raise ConfigError("--notice needs a decision: classes, and one of them as `adverse`.")
    if not REASONS.is_on(s.config):
        raise ConfigError("--notice needs reasons. Add --set explain.reasons.enabled=true.")
    if s.config.adverse is None:
        name = s.data.classes[s.adverse]
        notes.append(f"`adverse` is not set, so the notices take “{name}” to be unfavourable.")
    settings, _ = COUNTERFACTUALS.arguments(s) or ()
    held = [name for name in s.config.report.mask if name in s.data.features]
    settings = settings.model_copy(update={"immutable": [*settings.immutable, *held]})
    return steady.find(subject, settings, s.adverse)


def _subject(run: RunFolder, name: str, data: DataSummary, rows: Rows) -> Subject:
    """The new rows come first; training rows behind them give grids and spreads their range."""
    audited = run.results.models[name]
    assert audited.fit is not None
    card = audited.fit.card
    if not card.can_predict:
        raise ConfigError("That model is a column of scores, which cannot score new rows.")
    data = data.scored(card.probabilities)
    loaded = open_stored(
        data, card, saved_model.content(run, name), saved_model.control_rows(run, name)
    )
    fitted = Rows(**run.arrays(ROWS)).of(*(audited.fit.parts or PARTS))
    behind = fitted.take(seeds.sample(len(fitted), _PROBED_ROWS, run.config.seed, "behind"))
    test = Rows(
        **{key: np.concatenate([own, behind.arrays()[key]]) for key, own in rows.arrays().items()}
    )
    predictions = loaded.predict(test.X)
    picking = Picking(
        positions=list(range(len(rows))), worst_errors=0, nearest_threshold=0, most_typical=0
    )
    predictor, _ = fast_path.choose(loaded, test.X, predictions, 1, np.vstack([test.X, fitted.X]))
    threshold, seed = audited.threshold, run.config.seed
    return Subject(
        data, predictor, test, predictions, fitted, threshold, seed, picking, model=loaded
    )


def _supposed(subject: Subject, changes: dict[int, float]) -> list[Supposed]:
    data, X = subject.data, subject.test.X[list(subject.cases)]
    X[:, list(changes)] = list(changes.values())
    predictions = subject.predictor.predict_exactly(subject.predictor.derivations.refresh(X))
    return [
        Supposed(
            row=row,
            changes={data.names[at]: data.columns[at].value(code) for at, code in changes.items()},
            prediction=prediction,
            decision=data.classes[int(decide(prediction, subject.threshold))]
            if data.classes
            else None,
        )
        for row, prediction in zip(subject.cases, predictions)
    ]
