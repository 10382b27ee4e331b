"""Turns a supplied model into one that the audit can use.

That settles the model's inputs, the meaning of its classes, any calibration, and its threshold.
A mismatch in any of these would predict wrongly and silently, so each is a ConfigError.

A model that xaudit saved carries a stamp, which records all of these (see `stamps.py`). Any other
model is called foreign. A rule is a setting that picks a threshold from data, in place of a number.
"""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from xaudit.core.errors import ConfigError, DataError, XauditError, in_one_line
from xaudit.core.store.cache import Arrays
from xaudit.core.wording import count, listing
from xaudit.data.records import DataSummary, Raw, Schema
from xaudit.data.rows import Rows
from xaudit.data.workspace import Workspace
from xaudit.metrics.by_row import decide
from xaudit.metrics.thresholds import AnyRule, StatedThreshold, costs_of, pick, resolve
from xaudit.models import calibrating
from xaudit.models.fits import to_stage_result
from xaudit.models.model import Model
from xaudit.models.production import classes, doubts, inputs, thresholds
from xaudit.models.production.plain_twin import plain_twin
from xaudit.models.production.served import ServedModel, class_positions, open_unchecked
from xaudit.models.production.servers import start_server
from xaudit.models.production.stamps import Stamp
from xaudit.models.production.supplied import SuppliedModel
from xaudit.models.production.target_link import target_link
from xaudit.models.records import Fit, Input, ModelCard
from xaudit.models.settings import ModelSettings

# These keys say how to read a foreign model. The stamp of one that xaudit saved says it all.
_KEYS_FOR_FOREIGN_MODELS = (
    "columns",
    "classes",
    "levels",
    "dates",
    "missing",
    "rounds",
    "output",
    "link",
)


class _FirstAnswer(NamedTuple):
    """A served model, and its answer for the audit's rows before its classes are settled."""

    model: ServedModel
    output: np.ndarray  # [row] or [row, column]
    names: list | None  # the names of the output's columns, if it has any


def load_for_audit(
    space: Workspace, name: str, supplied: SuppliedModel, stated: StatedThreshold | None
) -> tuple[Fit, Arrays]:
    """Load the model called `name`, and return it in the form in which a trained one is stored.

    `stated` is the threshold, or the rule for one, that the config gives this model.
    """
    try:
        model, notes = _load_with_final_threshold(space, supplied, stated)
    except (ConfigError, DataError) as error:
        raise ConfigError(f"models.{name}: {error}") from None
    model.card = model.card.model_copy(update={"registered": supplied.serving.registered})
    # A twin (see `plain_twin.py`) is reopened by its library, so it is saved in that form.
    is_plain_twin = not (model.card.served or supplied.stamp)
    content = model.library.save(model.estimator) if is_plain_twin else supplied.content
    predictions = _predictions(model, space, space.part("test"))
    fitted_on = space.training_parts if supplied.spec.trained_on_data else ()
    try:
        return to_stage_result(space, model, content, predictions, fitted_on, notes)
    except ConfigError as error:
        raise ConfigError(f"models.{name}: {error}") from None


def _load_with_final_threshold(
    space: Workspace, supplied: SuppliedModel, stated: StatedThreshold | None
) -> tuple[Model, list[str]]:
    """Return the model with any calibrator and with its final threshold, and notes on it."""
    # Columns of scores need to be filled only in the test set.
    rows = space.part("test") if supplied.spec.scores else space.part(*space.training_parts, "test")
    model, notes = _load(supplied, space.data, rows, stated)
    if method := supplied.spec.calibrate:
        notes.append(_recalibrate(model, method, space))
    if stated and not isinstance(stated.setting, float):  # The config gives a rule, not a number.
        _apply_rule(model, supplied, space, stated, notes)
    if space.data.rules.has_threshold and model.card.threshold is None:
        raise ConfigError(
            "its scores are not probabilities, so it has no default threshold. Give the "
            "cut-off that is used under its `threshold`."
        )
    return model, notes


def _load(
    supplied: SuppliedModel, data: DataSummary, rows: Rows, stated: StatedThreshold | None
) -> tuple[Model, list[str]]:
    """Return the model, once it has scored `rows`, and sentences on how it was read."""
    notes = list(supplied.facts.notes)
    _check_suits_target(supplied, data)
    if supplied.stamp:
        return _open_stamped(supplied.stamp, supplied.content, data, stated), notes
    card = ModelCard(
        library="sklearn",  # A served model never calls on its card's library.
        estimator=supplied.facts.estimator,
        inputs=[],
        served=supplied.serving,
        form="linear" if supplied.spec.scorecard else supplied.facts.form,
        link=target_link(supplied, data, notes),
    )
    try:
        answer = _first_answer(supplied, data, card, rows, notes)
        model = answer.model
        predictions = _read_answer(supplied, answer)
        decided = _own_decisions(model, rows)
    except XauditError as error:
        raise ConfigError(str(error)) from None
    except Exception as error:  # The model's own code may raise anything.
        raise ConfigError(f"the model cannot predict this data: {in_one_line(error)}") from None
    doubts.check(supplied, model, rows, predictions)
    _settle_decisions(supplied, model, predictions, decided, stated)
    output = answer.output
    is_by_class = data.classes and output.size > len(output) and model.card.probabilities
    if is_by_class and not np.allclose(output.sum(axis=1), 1, rtol=0, atol=1e-4):
        notes.append("Its scores by class are scaled to sum to 1.")
    return plain_twin(model, rows, predictions) or model, notes


def _first_answer(
    supplied: SuppliedModel, data: DataSummary, card: ModelCard, rows: Rows, notes: list[str]
) -> _FirstAnswer:
    """Settle the model's inputs, and ask it for the scores of `rows`.

    A date is given as the file has it. If the model fails on that, it is tried with parsed dates.
    """
    if supplied.spec.scores:
        model = ServedModel(data, card, server=None)
        return _FirstAnswer(model, scores_of(card, data, rows), supplied.spec.scores)
    columns = inputs.for_model(supplied, data, rows, notes)
    server = start_server(supplied.serving, supplied.content)

    def ask_with(columns: list[Input]) -> _FirstAnswer:
        model = ServedModel(data, card.model_copy(update={"inputs": columns}), server)
        return _FirstAnswer(model, *model.ask("scores", rows.X))

    try:
        return ask_with(columns)
    except Exception:
        dates = [
            column.feature
            for column in columns
            if data.features[column.feature].kind == "date" and not column.raw
        ]
        if not dates:
            raise
        as_parsed = {"raw": dict(Raw(dtype="datetime64[ns]"))}
        with_parsed_dates = [
            column.model_copy(update=as_parsed) if column.feature in dates else column
            for column in columns
        ]
        with suppress(Exception):  # If this fails too, the first error is the one to report.
            answer = ask_with(with_parsed_dates)
            notes.append(f"It fails on the text of {listing(dates)}, so it is given parsed dates.")
            return answer
        raise


def _read_answer(supplied: SuppliedModel, answer: _FirstAnswer) -> np.ndarray:
    """Settle the model's classes on its card, and return its answer as predictions."""
    model, output, names = answer
    if model.schema.classes:
        model.card = classes.settle(supplied, model, output, names)
    elif output.size != len(output):
        shown = listing(names or map(str, range(output.size // len(output))))
        raise ConfigError(f"it gives the outputs {shown}. Name its prediction under `output`.")
    return model.to_predictions(output if supplied.spec.scores else model.as_output(output))


def _own_decisions(model: ServedModel, rows: Rows) -> np.ndarray | None:
    """Return the position of the class that the model decides for each row, if it decides."""
    if not (model.schema.classes and model.card.can_predict):
        return None
    labels, _ = model.ask("decisions", rows.X)
    if labels is None:
        return None
    return class_positions(labels, model.schema.classes, model.card)


def _settle_decisions(
    supplied: SuppliedModel,
    model: ServedModel,
    predictions: np.ndarray,
    decided: np.ndarray | None,
    stated: StatedThreshold | None,
) -> None:
    """Give a binary model its threshold, or check that a multiclass one decides its top class."""
    if model.schema.rules.has_threshold:
        scores = predictions[:, 0]
        threshold = thresholds.of_foreign_model(supplied.facts, model.card, scores, decided, stated)
        # The source "config" is the general `threshold`, which is always a probability.
        if threshold and threshold.source == "config" and not model.card.probabilities:
            _check_decides_both_classes(predictions, threshold.value)
        model.card = model.card.with_threshold(threshold)
    elif decided is not None and (decide(predictions, None) != decided).any():
        raise ConfigError(
            "it does not always decide the class that it scores highest, so its decisions cannot "
            "be audited."
        )


def _check_suits_target(supplied: SuppliedModel, data: DataSummary) -> None:
    """Raise a ConfigError if the model, or one of its keys, is for another kind of target."""
    spec = supplied.spec
    facts = supplied.facts
    if spec.threshold is not None and not data.rules.has_threshold:
        raise ConfigError(f"a threshold does not suit a {data.task} target.")
    if spec.classes and not data.classes:
        raise ConfigError(f"`classes` does not suit a {data.task} target.")
    if spec.scaling and not data.rules.has_threshold:
        raise ConfigError(f"`scaling` does not suit a {data.task} target.")
    if spec.link and data.classes:
        raise ConfigError(f"`link` does not suit a {data.task} target.")
    if supplied.stamp:
        _check_needs_no_keys(supplied.stamp, spec)
    if facts.estimator_type and (facts.estimator_type == "classifier") != bool(data.classes):
        raise ConfigError(f"{facts.estimator} does not suit a {data.task} target.")
    if facts.offset == "exposure" and not data.exposure:
        raise ConfigError(
            "it was fitted with an exposure. Name that column under data.exposure, or apply it in "
            "a `function`."
        )
    if facts.offset == "offset":
        raise ConfigError(
            "it was fitted with an offset, and does not say from which column. Add that in a "
            "`function`."
        )


def _check_needs_no_keys(stamp: Stamp, spec: ModelSettings) -> None:
    """Refuse keys that a model which xaudit saved would ignore, unless they repeat its own."""
    redundant = {
        "columns": spec.columns == list(stamp.kinds),
        "classes": spec.classes == stamp.classes,
    }
    for key in _KEYS_FOR_FOREIGN_MODELS:
        if getattr(spec, key) not in (None, [], {}) and not redundant.get(key):
            raise ConfigError(f"xaudit saved this model, so it needs no `{key}`. Remove that.")


def _check_decides_both_classes(scores: np.ndarray, threshold: float | None) -> None:
    """Refuse a threshold that was meant for probabilities, if all scores lie on one side of it."""
    if np.ptp(decide(scores, threshold)) == 0:
        raise ConfigError(
            "the config's threshold is a probability, but this model's scores are not "
            "probabilities. Give the cut-off that is used under its own `threshold`."
        )


def scores_of(card: ModelCard, data: DataSummary, rows: Rows) -> np.ndarray:
    """Return the scores [row, column] that stand in for a model, or raise if a row lacks one."""
    assert card.served is not None
    scores = rows.extra(data, card.served.scores)
    is_missing = np.isnan(scores).any(axis=1)
    if is_missing.any():
        first_line = rows.lines[is_missing][0]
        raise ConfigError(
            f"{count(is_missing.sum(), 'row')} lack a score, the first on line {first_line}. "
            "Remove them, or fill them in."
        )
    return scores


def _open_stamped(
    stamp: Stamp, content: bytes, data: Schema, stated: StatedThreshold | None
) -> Model:
    """Return a model that xaudit saved, which its stamp describes in full."""
    card = stamp.card_for(data)
    card = card.with_threshold(thresholds.of_stamped_model(card, stated))
    return open_unchecked(data, card, content)


def _recalibrate(model: Model, method: str, space: Workspace) -> str:
    """Calibrate the model, move its threshold so that it decides as before, and return a note."""
    card = model.card
    data = space.data
    if not (data.classes and card.probabilities and space.training_parts):
        raise ConfigError("`calibrate` needs probabilities, and rows outside the test set.")
    rows = space.part(*space.training_parts)
    calibrators = calibrating.fit(method, rows, _predictions(model, space, rows))
    calibrators, cut = calibrating.keeping_decisions(calibrators, card.threshold)
    model.card = card.model_copy(update={"recalibrator": calibrators, "threshold": cut})
    return (
        "This is not the model as it runs: its probabilities pass through a calibrator "
        f"({method}), fitted on the {count(len(rows), 'row')} outside the test set."
    )


def _apply_rule(
    model: Model,
    supplied: SuppliedModel,
    space: Workspace,
    stated: StatedThreshold,
    notes: list[str],
) -> None:
    """Give the model the threshold that a rule picks, unless one was saved with it.

    A saved threshold is binding, so it stays. A rule with costs is then still used to judge that
    threshold. Any other rule would do nothing, and is refused if it was stated for this very model.
    """
    card = model.card
    is_saved_in_stamp = supplied.stamp is not None and card.threshold_source == "model_file"
    is_binding = supplied.facts.carries_threshold or is_saved_in_stamp
    if is_binding and stated.key == "model_key" and not costs_of(stated.setting):
        raise ConfigError(f"it has its own threshold, {card.threshold:.6g}. Remove the rule.")
    pick_by = partial(_pick_threshold, model, supplied, space)
    threshold = resolve(stated, card.resolved_threshold, is_binding=is_binding, pick_by=pick_by)
    model.card = card.with_threshold(threshold)
    if not is_binding:
        notes.append(
            "Its threshold comes from the config's rule. To judge the one that production uses, "
            "give that under the model's own `threshold`."
        )


def _pick_threshold(
    model: Model, supplied: SuppliedModel, space: Workspace, rule: AnyRule
) -> float:
    """Return the threshold that a rule picks on rows that the model has not been fitted on."""
    card = model.card
    if space.training_parts and not supplied.spec.trained_on_data:
        rows = space.part(*space.training_parts)
        if columns := supplied.spec.scores:
            rows = rows.take(~np.isnan(rows.extra(space.data, columns)).any(axis=1))
        if len(rows):
            return pick(rule, rows, _predictions(model, space, rows)[:, 0], card.probabilities)
    # There are no such rows. For probabilities, costs alone determine the best threshold.
    costs = costs_of(rule)
    if costs and card.probabilities:
        return costs.break_even
    raise ConfigError(
        "a threshold rule needs rows that are neither the model's training rows nor in "
        "the test set, and there are none. Give a number under `threshold`."
    )


def _predictions(model: Model, space: Workspace, rows: Rows) -> np.ndarray:
    """Return the predictions [row, output] of a model, or of the scores that stand in for one."""
    if model.card.can_predict:
        return model.predict(rows.X, space.threads)
    return model.to_predictions(scores_of(model.card, space.data, rows))
