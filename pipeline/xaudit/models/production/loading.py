"""Fits a supplied model to the data: its inputs, classes and threshold.

A mismatch here would predict wrongly and silently, so each is an error.
"""

import re
from contextlib import suppress
from functools import partial

import numpy as np

from xaudit.core import seeds
from xaudit.core.errors import ConfigError, DataError, XauditError, in_one_line
from xaudit.core.store.cache import Arrays
from xaudit.core.wording import count, listing
from xaudit.data.records import DataSummary, Raw, Schema
from xaudit.data.rows import Rows
from xaudit.data.workspace import Workspace
from xaudit.metrics.by_row import decide
from xaudit.metrics.thresholds import AnyRule, StatedThreshold, costs_of, pick, resolve
from xaudit.models import calibrating
from xaudit.models.fits import stored
from xaudit.models.libraries.catalog import library_of
from xaudit.models.model import Model
from xaudit.models.production import classes, doubts, inputs, served, thresholds
from xaudit.models.production.facts import Facts
from xaudit.models.production.served import ServedModel
from xaudit.models.production.stamps import Stamp
from xaudit.models.production.supplied import SuppliedModel
from xaudit.models.records import Fit, ModelCard, TargetLink
from xaudit.models.settings import ModelSettings

_PROBED_ROWS = 2000


def load(
    supplied: SuppliedModel, data: DataSummary, rows: Rows, stated: StatedThreshold | None
) -> tuple[Model, list[str]]:
    """Return the model, once it has scored `rows`, and notes on it."""
    spec = supplied.spec
    facts = supplied.facts
    notes = list(facts.notes)
    _check_suits_target(supplied, data)
    if supplied.stamp:
        return _our_own(supplied.stamp, supplied.content, data, stated), notes
    card = ModelCard(
        library="sklearn",
        estimator=facts.estimator,
        inputs=[],
        served=supplied.serving,
        form="linear" if spec.scorecard else facts.form,
        link=_link(supplied, data, notes),
    )
    names: list | None
    decided = None
    try:
        if spec.scores:
            model = ServedModel(data, card, None)
            output = scores_of(card, data, rows)
            names = spec.scores
        else:
            model, output, names = _asked(supplied, data, card, rows, notes)
        if data.classes:
            model.card = classes.settle(supplied, model, output, names)
        elif output.size != len(output):
            shown = listing(names or map(str, range(output.size // len(output))))
            raise ConfigError(f"it gives the outputs {shown}. Name its prediction under `output`.")
        predictions = model.to_predictions(output if spec.scores else model.as_output(output))
        if data.classes and not spec.scores:
            labels, _ = model.ask("decisions", rows.X)
            if labels is not None:
                decided = served.positions(labels, data.classes, model.card)
    except XauditError as error:
        raise ConfigError(str(error)) from None
    except Exception as error:  # The model's own code may raise anything.
        raise ConfigError(f"the model cannot predict this data: {in_one_line(error)}") from None
    doubts.check(supplied, model, rows, predictions)
    if data.rules.has_threshold:
        scores = predictions[:, 0]
        threshold = thresholds.of_foreign_model(facts, model.card, scores, decided, stated)
        if threshold and threshold.source == "config" and not model.card.probabilities:
            _check_divides(predictions, threshold.value)
        model.card = model.card.with_threshold(threshold)
    elif decided is not None and (decide(predictions, None) != decided).any():
        raise ConfigError(
            "it does not always decide the class that it scores highest, so its decisions cannot "
            "be audited."
        )
    is_by_class = data.classes and output.size > len(output) and model.card.probabilities
    if is_by_class and not np.allclose(output.sum(axis=1), 1, 0, 1e-4):
        notes.append("Its scores by class are scaled to sum to 1.")
    return _bare_twin(model, rows, predictions) or model, notes


def _check_suits_target(supplied: SuppliedModel, data: DataSummary) -> None:
    """Raise a ConfigError if the model, or one of its keys, is for another kind of target."""
    spec = supplied.spec
    facts = supplied.facts
    if spec.threshold is not None and not data.rules.has_threshold:
        raise ConfigError(f"a threshold does not suit a {data.task} target.")
    if spec.classes and not data.classes:
        raise ConfigError(f"`classes` does not suit a {data.task} target.")
    if spec.link and data.classes:
        raise ConfigError(f"`link` does not suit a {data.task} target.")
    if supplied.stamp:
        _check_needs_no_keys(supplied.stamp, spec)
    if facts.role and (facts.role == "classifier") != bool(data.classes):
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
    for key in ("columns", "classes", "levels", "dates", "missing", "rounds", "output", "link"):
        if getattr(spec, key) not in (None, [], {}) and not redundant.get(key):
            raise ConfigError(f"xaudit saved this model, so it needs no `{key}`. Remove that.")


def _check_divides(scores: np.ndarray, threshold: float | None) -> None:
    """Refuse a threshold that was meant for probabilities, where it decides all scores alike."""
    if np.ptp(decide(scores, threshold)) == 0:
        raise ConfigError(
            "the config's threshold is a probability, and its scores are none. Give the cut-off "
            "that is used under its own `threshold`."
        )


def _link(supplied: SuppliedModel, data: DataSummary, notes: list[str]) -> TargetLink:
    """Return what a regression's output is of the target, by the config or else by its file."""
    if data.classes:
        return "identity"
    link = supplied.spec.link or supplied.facts.link or _link_of_formula(supplied.facts, data)
    if link != "identity":
        logarithm_of = data.target if link == "log" else f"1 + {data.target}"
        notes.append(f"It predicts the logarithm of {logarithm_of}, which the audit undoes.")
    return link


def _link_of_formula(facts: Facts, data: DataSummary) -> TargetLink:
    """Return the function of the target that stands on the left of a formula, as in log(y) ~ x."""
    outcome = facts.outcome or ""
    target = re.escape(data.target)
    column = rf"""(?:{target}|Q\(["']{target}["']\))"""
    compact = re.sub(r"\s*\+\s*", "+", outcome)
    function = r"(?:np\.|numpy\.)?log"
    if re.fullmatch(rf"{function}\({column}\)", compact):
        return "log"
    if re.fullmatch(rf"{function}(?:1p\({column}\)|\({column}\+1\)|\(1\+{column}\))", compact):
        return "log1p"
    is_expression = "(" in outcome and re.search(rf"(?<!\w){target}(?!\w)", outcome)
    is_rate = data.exposure and re.fullmatch(rf"I\({column} / \w+\)", outcome)
    if is_expression and not is_rate and not re.fullmatch(column, outcome):
        raise ConfigError(
            f"it predicts {outcome}, and not {data.target}. Undo that in a `function`, or write "
            "`link: identity` if the target is on that scale already."
        )
    return "identity"


def scores_of(card: ModelCard, data: DataSummary, rows: Rows) -> np.ndarray:
    """[row, column] of the scores that stand in for a model."""
    assert card.served is not None
    scores = rows.extra(data, card.served.scores)
    if (gaps := np.isnan(scores).any(axis=1)).any():
        raise ConfigError(
            f"{count(gaps.sum(), 'row')} lack a score, the first on line {rows.lines[gaps][0]}. "
            "Remove them, or fill them in."
        )
    return scores


def _asked(
    supplied: SuppliedModel, data: DataSummary, card: ModelCard, rows: Rows, notes: list[str]
) -> tuple[ServedModel, np.ndarray, list | None]:
    given, server = (
        inputs.for_model(supplied, data, rows, notes),
        served.start(supplied.serving, supplied.content),
    )
    model = ServedModel(data, card.model_copy(update={"inputs": given}), server)
    try:
        return model, *model.ask("scores", rows.X)
    except Exception:
        dated = [
            one.feature
            for one in given
            if data.features[one.feature].kind == "date" and not one.raw
        ]
        parsed = {"raw": dict(Raw(dtype="datetime64[ns]"))}
        given = [one.model_copy(update=parsed) if one.feature in dated else one for one in given]
        model = ServedModel(data, card.model_copy(update={"inputs": given}), server)
        with suppress(Exception):
            if dated:
                answer = model.ask("scores", rows.X)
                notes.append(
                    f"It fails on the text of {listing(dated)}, so it is given parsed dates."
                )
                return model, *answer
        raise


def _our_own(stamp: Stamp, content: bytes, data: Schema, stated: StatedThreshold | None) -> Model:
    """Return a model that xaudit saved, which its stamp describes in full."""
    card = stamp.card_for(data)
    card = card.with_threshold(thresholds.of_stamped_model(card, stated))
    return served.open_unchecked(data, card, content)


def _bare_twin(model: ServedModel, rows: Rows, predictions: np.ndarray) -> Model | None:
    """The same model on plain numbers, which opens the fast paths, if it predicts the same."""
    numbers = inputs.as_numbers(model.schema, model.card.inputs)
    if not (isinstance(model.server, served.Local) and numbers and model.card.probabilities):
        return None
    library = library_of(type(loaded := model.server.opened.model))
    card = model.card.model_copy(
        update={"library": library.name, "inputs": numbers, "served": None}
    )
    picks = seeds.generator(0, "twin").integers(len(rows), size=(_PROBED_ROWS, rows.X.shape[1]))
    mixed = np.take_along_axis(rows.X, picks, axis=0)
    with suppress(Exception):  # then it is simply asked as it is
        bare = library.bare(loaded)
        twin = Model(model.schema, card.model_copy(update={"form": library.form(bare)}), bare)
        found, same = twin.predict(rows.X), partial(np.allclose, rtol=1e-12, atol=1e-12)
        alike = (decide(found, card.threshold) == decide(predictions, card.threshold)).all()
        if alike and same(found, predictions) and same(twin.predict(mixed), model.predict(mixed)):
            return twin
    return None


def recalibrate(model: Model, method: str, space: Workspace) -> str:
    """Calibrate the model, move its threshold so that it decides as before, and return a note."""
    card = model.card
    data = space.data
    if not (data.classes and card.probabilities and space.training_parts):
        raise ConfigError("`calibrate` needs probabilities, and rows outside the external test.")
    rows = space.part(*space.training_parts)
    calibrators = calibrating.fit(method, rows, _predictions(model, space, rows))
    calibrators, cut = calibrating.keeping_decisions(calibrators, card.threshold)
    model.card = card.model_copy(update={"recalibrator": calibrators, "threshold": cut})
    return (
        f"This is not the model as it runs: its probabilities pass through a calibrator "
        f"({method}), fitted on the {count(len(rows), 'row')} outside the external test."
    )


def _apply_rule(
    model: Model,
    supplied: SuppliedModel,
    space: Workspace,
    stated: StatedThreshold,
    notes: list[str],
) -> None:
    """Give the model the threshold that a rule picks, unless one was saved with it.

    A saved threshold stays, and the rule's costs then only judge it.
    """
    card = model.card
    is_stamped = supplied.stamp is not None and card.threshold_source == "model_file"
    is_binding = supplied.facts.carries_threshold or is_stamped
    if is_binding and stated.key == "model_key" and not costs_of(stated.setting):
        raise ConfigError(f"it has its own threshold, {card.threshold:.6g}. Remove the rule.")
    pick_by = partial(_picked, model, supplied, space)
    threshold = resolve(stated, card.resolved_threshold, is_binding=is_binding, pick_by=pick_by)
    model.card = card.with_threshold(threshold)
    if not is_binding:
        notes.append(
            "Its threshold comes from the config's rule. To judge the one that production uses, "
            "give that under the model's own `threshold`."
        )


def _picked(model: Model, supplied: SuppliedModel, space: Workspace, rule: AnyRule) -> float:
    """Return the threshold that a rule picks on rows that the model has not been fitted on."""
    card = model.card
    if space.training_parts and not supplied.spec.trained_on_data:
        rows = space.part(*space.training_parts)
        if columns := supplied.spec.scores:
            rows = rows.take(~np.isnan(rows.extra(space.data, columns)).any(axis=1))
        if len(rows):
            return pick(rule, rows, _predictions(model, space, rows)[:, 0], card.probabilities)
    costs = costs_of(rule)
    if costs and card.probabilities:
        return costs.break_even
    raise ConfigError(
        "a rule picks a threshold on rows that are neither its training rows nor in the "
        "external test, and there are none. Give it a number under `threshold`."
    )


def _predictions(model: Model, space: Workspace, rows: Rows) -> np.ndarray:
    """Return the predictions [row, output] of a model, or of the scores that stand in for one."""
    if model.card.can_predict:
        return model.predict(rows.X, space.threads)
    return model.to_predictions(scores_of(model.card, space.data, rows))


def load_for_audit(
    space: Workspace, name: str, supplied: SuppliedModel, stated: StatedThreshold | None
) -> tuple[Fit, Arrays]:
    """Load a model, and return it as a fit is stored, with its predictions for the test."""
    try:
        model, notes = _ready_to_decide(space, supplied, stated)
    except (ConfigError, DataError) as error:
        raise ConfigError(f"models.{name}: {error}") from None
    content = supplied.content
    if not (model.card.served or supplied.stamp):
        content = model.library.save(model.estimator)
    predictions = _predictions(model, space, space.part("test"))
    fitted_on = space.training_parts if supplied.spec.trained_on_data else ()
    try:
        return stored(space, model, content, predictions, fitted_on, notes)
    except ConfigError as error:
        raise ConfigError(f"models.{name}: {error}") from None


def _ready_to_decide(
    space: Workspace, supplied: SuppliedModel, stated: StatedThreshold | None
) -> tuple[Model, list[str]]:
    """Return the model with any calibrator and with its final threshold, and notes on it."""
    rows = space.part("test") if supplied.spec.scores else space.part(*space.training_parts, "test")
    model, notes = load(supplied, space.data, rows, stated)
    if method := supplied.spec.calibrate:
        notes.append(recalibrate(model, method, space))
    if stated and not isinstance(stated.setting, float):
        _apply_rule(model, supplied, space, stated, notes)
    if space.data.rules.has_threshold and model.card.threshold is None:
        raise ConfigError(
            "its scores are no probabilities, and nothing says where its decision changes. "
            "Give the cut-off that is used under its `threshold`."
        )
    return model, notes
