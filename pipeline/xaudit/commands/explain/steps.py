"""Explains new rows with a finished run's model, without retraining.

The new rows are read as the audit read its data. Every local explainer, which is one that explains
single rows, then runs on them as it did on the audit's own picked rows. The outcome is a page and a
JSON file, and on request a notice: a letter for each person about the decision on them. Rows
that are too many for a page get only their notices.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from xaudit.analysis.display import masks
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.cases import Case, Cases
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.results import WhatIfPrediction
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.commands.explain import notices, settings, training_rows
from xaudit.commands.explain.audited_model import AuditedModel
from xaudit.commands.explain.training_rows import TrainingRows
from xaudit.core.config.fields import NO_SETTINGS
from xaudit.core.engine.workers import single_threaded
from xaudit.core.errors import ConfigError, DataError
from xaudit.core.records import Record
from xaudit.core.store import run_folder
from xaudit.core.wording import number
from xaudit.data.later import new_rows
from xaudit.data.records import DataSummary
from xaudit.explainers.base import Explainer
from xaudit.explainers.catalog import CASES, EXEMPLARS, EXPLAINERS, REASONS
from xaudit.explainers.counterfactuals.records import Counterfactuals
from xaudit.explainers.reasons.records import Reasons
from xaudit.explainers.tree_cases.compute import TreeCases
from xaudit.metrics.by_row import decide
from xaudit.report.pages import notice
from xaudit.runs import formats, saved_model
from xaudit.runs.folder import RunFolder

_PAGE = "explanation.html"
_RECORD = "explanation.json"
_SHOWN_DIGITS = 4
_MOST_ROWS_ON_A_PAGE = 100


def explain(
    run: RunFolder,
    rows_file: Path,
    model: str | None,
    feature_assignments: Sequence[str],
    out: Path,
    overrides: Sequence[str] = (),
    with_notices: bool = False,
) -> list[str]:
    """Write the explanation of new rows to the folder `out`, and return lines for the terminal.

    `model` is by default the loaded model, or else the champion. `feature_assignments` are texts
    such as "Income=200", which together make one what-if that is predicted for every row.
    """
    # Check the arguments, and read the new rows.
    model = saved_model.choose_model(run, model)
    training_rows.check_stored(run)
    run.check_outside(out)
    site = settings.site_with_overrides(run, model, overrides, with_notices)
    config = site.config
    hidden_columns = site.private_page(model).hidden
    data, rows, notes = new_rows.read(rows_file, config.data, run.results.data, hidden_columns)
    has_page = len(rows) <= _MOST_ROWS_ON_A_PAGE
    if not has_page and not with_notices:
        raise DataError(
            f"{rows_file.name} has {len(rows):,} rows, and the page takes 1 to "
            f"{_MOST_ROWS_ON_A_PAGE}. For more, add --reasons FILE or --notice."
        )
    setup = ModelSetup.resolve(config, data, model)
    context = PlanningContext(setup, NO_SETTINGS, run.results.models[model], new_rows=len(rows))
    if with_notices:
        notices.check_possible(setup, config)
    new_values = _parse_assignments(data, feature_assignments)
    training = training_rows.read(run)
    if training.is_shuffled:
        notes = [*notes, training_rows.NOTE_ON_SHUFFLED_ROWS]

    # Explain them.
    with single_threaded():
        subject = AuditedModel(run, model, training.rows).on_new_rows(data, rows)
        explainers = EXPLAINERS.values() if has_page else (CASES, REASONS)
        records = _run_local_explainers(explainers, subject, context, config, training)
        what_ifs = _predict_what_ifs(subject, new_values) if new_values else []
        suggestions = notices.suggestions(subject, context, config) if with_notices else {}
        typical = {}
        if with_notices and not training.is_shuffled:
            reasons = records[REASONS.name]
            assert isinstance(reasons, Reasons)
            typical = notices.helpful_medians(subject, training.rows, setup, reasons)
    explanation = formats.NewRows(
        run=run.manifest.fingerprint,
        model=model,
        notes=notes,
        explanations=formats.Explanations(**records),
        what_ifs=what_ifs,
    )
    mask = masks.mask_of(config, data)
    explanation = masks.applied(explanation, replace(mask, columns=mask.columns | hidden_columns))

    # Write the pages. `data` also has the levels that only the new rows have.
    site = replace(site, results=run.results.model_copy(update={"data": data}))
    page = site.page_of_new_rows(explanation)
    cases = page.record(Cases).cases
    sender = notices.Sender(run, config, model)
    letters = []
    if with_notices:
        letters = notice.letters_for(cases, page.record(Reasons), suggestions, typical)
        cautions = sender.cautions(letters)
        explanation = explanation.model_copy(update={"notes": [*cautions, *explanation.notes]})
    files = notice.render(page, letters, site.branding)
    if has_page:
        files[_PAGE] = site.report_on_new_rows(explanation, sender.approval_in_words())
    files[_RECORD] = explanation.model_dump_json().encode()
    folder = run_folder.write(out, files)

    lines = [_describe_outcome(case, what_ifs) for case in cases]
    if with_notices:
        lines = [f"{line} ({folder / letter.file})" for line, letter in zip(lines, letters)]
    return [*explanation.notes, *lines, str(folder / (_PAGE if has_page else _RECORD))]


def _parse_assignments(data: DataSummary, assignments: Sequence[str]) -> dict[int, float]:
    """Return the encoded value that each `NAME=VALUE` text sets, by the feature's column in X."""
    new_values = dict(new_rows.assignment(data, text) for text in assignments)
    if len(new_values) < len(assignments):
        raise ConfigError("--set-feature names one feature more than once. Give it one value.")
    return new_values


def _run_local_explainers(
    explainers: Iterable[Explainer],
    subject: ModelUnderAudit,
    context: PlanningContext,
    config: Config,
    training: TrainingRows,
) -> dict[str, Record]:
    """Return the record of each local explainer that is on and applies, by the explainer's name.

    Exemplars are training rows that resemble the explained one. Shuffled rows describe no real
    person, so with those no exemplars are given.
    """
    records = {}
    for explainer in explainers:
        if not (explainer.local and explainer.is_on(config)):
            continue
        arguments = explainer.arguments_for(context, config)
        if arguments is None or (training.is_shuffled and explainer is EXEMPLARS):
            continue
        record = explainer.compute(subject, *arguments)
        if training.is_shuffled and isinstance(record, TreeCases):
            cases = [case.model_copy(update={"exemplars": []}) for case in record.cases]
            record = record.model_copy(update={"cases": cases})
        if isinstance(record, Counterfactuals):
            # How far real rows lie from the training rows is a fact about the audit's test.
            in_audit = context.model.find(Counterfactuals)
            usual_distance = in_audit.usual_distance if in_audit else None
            record = record.model_copy(update={"usual_distance": usual_distance})
        records[explainer.name] = record
    return records


def _predict_what_ifs(
    subject: ModelUnderAudit, new_values: dict[int, float]
) -> list[WhatIfPrediction]:
    """Return each new row's prediction with the given columns of X set to the given values."""
    data = subject.data
    X = subject.test.X[list(subject.cases)]
    changes = {}
    for column, encoded_value in new_values.items():
        X[:, column] = encoded_value
        changes[data.names[column]] = data.columns[column].value(encoded_value)
    X = subject.predictor.derivations.refresh(X)  # Derived features follow the changed ones.
    what_ifs = []
    for row, prediction in zip(subject.cases, subject.predictor.predict_exactly(X)):
        decision = None
        if data.classes:
            decision = data.classes[int(decide(prediction, subject.threshold))]
        what_ifs.append(
            WhatIfPrediction(row=row, changes=changes, prediction=prediction, decision=decision)
        )
    return what_ifs


def _describe_outcome(case: Case, what_ifs: list[WhatIfPrediction]) -> str:
    """Return a row's decision or prediction for the terminal, with that of its what-if."""
    line = f"{case.id}: {_decision_or_number(case)}"
    for what_if in what_ifs:
        if what_if.row == case.row:
            line += f"; with the features set: {_decision_or_number(what_if)}"
    return line


def _decision_or_number(outcome: Case | WhatIfPrediction) -> str:
    return outcome.decision or number(outcome.prediction[0], _SHOWN_DIGITS)
