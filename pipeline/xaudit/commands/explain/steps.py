"""Explains new rows with a finished run's model, without retraining."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from xaudit.analysis.display import masks
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.cases import Case, Cases
from xaudit.analysis.schema.config import Config, Picking
from xaudit.analysis.schema.results import WhatIfPrediction
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.commands.explain import notices, training_rows
from xaudit.commands.run import outputs
from xaudit.commands.shared.stored_site import site_of
from xaudit.core import seeds
from xaudit.core.config.fields import NO_SETTINGS
from xaudit.core.engine.workers import single_threaded
from xaudit.core.errors import ConfigError
from xaudit.core.records import Record
from xaudit.core.store import run_folder
from xaudit.core.wording import number
from xaudit.data.later import new_rows
from xaudit.data.records import DataSummary
from xaudit.data.rows import PARTS, Rows
from xaudit.explainers.catalog import EXEMPLARS, EXPLAINERS
from xaudit.explainers.reasons.records import Reasons
from xaudit.explainers.tree_cases.compute import TreeCases
from xaudit.metrics.by_row import decide
from xaudit.models import fast_path
from xaudit.models.production.served import open_stored
from xaudit.report.pages import notice
from xaudit.report.pages.html import Site
from xaudit.runs import formats, saved_model
from xaudit.runs.folder import RunFolder
from xaudit.runs.overrides import FILE_KEYS, PAGE_KEYS, config_with_overrides, refuse_ignored

_PROBED_ROWS = 1000
_SHUFFLED_NOTE = (
    "The audited data cannot be read again, and the run keeps its masked columns shuffled among "
    "the rows. So no similar rows are shown, and reasons are measured against training rows in "
    "which those columns are independent of the others. Predictions are exact."
)


def explain(
    run: RunFolder,
    rows_file: Path,
    name: str | None,
    assignments: Sequence[str],
    out: Path,
    overrides: Sequence[str] = (),
    with_notices: bool = False,
) -> list[str]:
    """Write the explanation of new rows, and any notices. Return lines for the terminal."""
    name = saved_model.choose_model(run, name)
    training_rows.check_stored(run)
    run.check_outside(out)
    site = _site(run, name, overrides, with_notices)
    hidden = site.private_page(name).hidden
    data, rows, notes = new_rows.read(rows_file, site.config.data, run.results.data, hidden)
    situation = PlanningContext(
        ModelSetup.resolve(site.config, data, name),
        NO_SETTINGS,
        run.results.models[name],
        new_rows=len(rows),
    )
    if with_notices:
        notices.check_possible(situation.setup, site.config)
    changes = dict(new_rows.assignment(data, text) for text in assignments)
    if len(changes) < len(assignments):
        raise ConfigError("--set-feature names one feature more than once. Give it one value.")
    training, is_shuffled = training_rows.of_run(run)
    with single_threaded():
        subject = _subject(run, name, data, rows, training)
        explained = _explained(subject, situation, site.config, is_shuffled)
        what_ifs = _supposed(subject, changes) if changes else []
        options = notices.suggestions(subject, situation, site.config) if with_notices else {}
    answer = formats.NewRows(
        run=run.manifest.fingerprint,
        model=name,
        notes=[*notes, _SHUFFLED_NOTE] if is_shuffled else notes,
        explanations=formats.Explanations(**explained),
        what_ifs=what_ifs,
    )
    mask = masks.mask_of(site.config, data)
    answer = masks.applied(answer, replace(mask, columns=mask.columns | hidden))
    site = replace(site, results=run.results.model_copy(update={"data": data}))
    page = site.of_new_rows(answer)
    cases = page.record(Cases).cases
    letters = []
    if with_notices:
        letters = [notice.letter_for(case, page.record(Reasons), options) for case in cases]
        cautions = notices.Sender(run, site.config, name).cautions(letters)
        answer = answer.model_copy(update={"notes": [*cautions, *answer.notes]})
    files = {letter.file: notice.render(page, letter, site.branding) for letter in letters}
    files["explanation.html"] = site.new_rows(answer)
    files["explanation.json"] = answer.model_dump_json().encode()
    folder = run_folder.write(out, files)
    lines = [_line(case, what_ifs) for case in cases]
    if letters:
        lines = [f"{line} ({folder / letter.file})" for line, letter in zip(lines, letters)]
    return [*answer.notes, *lines, str(folder / "explanation.html")]


def _explained(
    subject: ModelUnderAudit, situation: PlanningContext, config: Config, is_shuffled: bool
) -> dict[str, Record]:
    """Return each local explainer's record. Shuffled rows are nobody's, so none is an exemplar."""
    records = {}
    for name, explainer in EXPLAINERS.items():
        if not (explainer.local and explainer.is_on(config)):
            continue
        arguments = explainer.arguments_for(situation, config)
        if arguments is None or (is_shuffled and explainer is EXEMPLARS):
            continue
        record = explainer.compute(subject, *arguments)
        if is_shuffled and isinstance(record, TreeCases):
            cases = [case.model_copy(update={"exemplars": []}) for case in record.cases]
            record = record.model_copy(update={"cases": cases})
        records[name] = record
    return records


def _line(case: Case, what_ifs: list[WhatIfPrediction]) -> str:
    """Return a case's decision or prediction for the terminal, with that of its what-if."""
    line = f"{case.id}: {case.decision or number(case.prediction[0], 4)}"
    for what_if in what_ifs:
        if what_if.row == case.row:
            outcome = what_if.decision or number(what_if.prediction[0], 4)
            line += f"; with the features set: {outcome}"
    return line


def _honoured_keys(with_notices: bool) -> list[str]:
    """Return the config keys that can change what `explain` writes."""
    keys = [*FILE_KEYS, *PAGE_KEYS, "report.templates", "report.logo", "adverse"]
    keys += ["checks.protected", "explain.tree.enabled"]
    for name, explainer in EXPLAINERS.items():
        if explainer.local and explainer.has_config_section:
            keys += [f"explain.{name}.{key}" for key in explainer.settings.model_fields]
    keys.remove("explain.reasons.csv")
    return [*keys, "notice", "checks.limits.proxy"] if with_notices else keys


def _site(run: RunFolder, model: str, overrides: Sequence[str], with_notices: bool) -> Site:
    """Return the run's pages as `--set` changes them. It can add to a mask, and never lift one."""
    source = run.source(overrides)
    why = "`xaudit explain` does not use this"
    why += "." if with_notices else ", or does so only with --notice."
    refuse_ignored(source, _honoured_keys(with_notices), why)
    config = config_with_overrides(run, model, source)
    masked = list(dict.fromkeys([*run.config.report.mask, *config.report.mask]))
    report = config.report.model_copy(update={"mask": masked})
    site = replace(site_of(run), config=config.model_copy(update={"report": report}))
    new_paths = {
        key: getattr(report, key) if source.is_overridden(("report", key)) else None
        for key in ("templates", "logo")
    }
    if not any(new_paths.values()):
        return site
    if missing := [path for path in new_paths.values() if path and not path.exists()]:
        raise ConfigError(f"--set: there is nothing at {missing[0]}.")
    added = outputs.branding(
        config.model_copy(update={"report": report.model_copy(update=new_paths)})
    )
    return replace(site, branding={**site.branding, **added})


def _subject(
    run: RunFolder, name: str, data: DataSummary, rows: Rows, training: Rows
) -> ModelUnderAudit:
    """The new rows come first; training rows behind them give grids and spreads their range."""
    audited = run.results.models[name]
    assert audited.fit is not None
    card = audited.fit.card
    if not card.can_predict:
        raise ConfigError("That model is a column of scores, which cannot score new rows.")
    data = data.scored(card.probabilities)
    loaded = open_stored(
        data, card, saved_model.read_model_file(run, name), saved_model.control_rows(run, name)
    )
    fitted = training.of(*(audited.fit.parts or PARTS))
    behind = fitted.take(seeds.sample(len(fitted), _PROBED_ROWS, run.config.seed, "behind"))
    test = Rows.from_arrays(
        {key: np.concatenate([own, behind.arrays()[key]]) for key, own in rows.arrays().items()}
    )
    predictions = loaded.predict(test.X)
    picking = Picking(
        positions=list(range(len(rows))), worst_errors=0, nearest_threshold=0, most_typical=0
    )
    predictor, _ = fast_path.choose(loaded, test.X, predictions, 1, np.vstack([test.X, fitted.X]))
    threshold, seed = audited.threshold, run.config.seed
    return ModelUnderAudit(
        data, predictor, test, predictions, fitted, threshold, seed, picking, model=loaded
    )


def _supposed(subject: ModelUnderAudit, changes: dict[int, float]) -> list[WhatIfPrediction]:
    data, X = subject.data, subject.test.X[list(subject.cases)]
    X[:, list(changes)] = list(changes.values())
    predictions = subject.predictor.predict_exactly(subject.predictor.derivations.refresh(X))
    return [
        WhatIfPrediction(
            row=row,
            changes={data.names[at]: data.columns[at].value(code) for at, code in changes.items()},
            prediction=prediction,
            decision=data.classes[int(decide(prediction, subject.threshold))]
            if data.classes
            else None,
        )
        for row, prediction in zip(subject.cases, predictions)
    ]
