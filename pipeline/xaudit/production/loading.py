"""Fits a supplied model to the data: its inputs, classes and threshold.

A mismatch here would predict wrongly and silently, so each is an error.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from xaudit import seeds
from xaudit.data.records import DataSummary, Raw, Schema
from xaudit.data.rows import Rows
from xaudit.data.target import find_class
from xaudit.data.workspace import Workspace
from xaudit.errors import ConfigError, DataError, XauditError
from xaudit.metrics.by_row import decide
from xaudit.metrics.thresholds import Picked, Threshold, costs_of, pick
from xaudit.models import calibrating
from xaudit.models.fits import stored
from xaudit.models.libraries.catalog import library_of
from xaudit.models.model import Model
from xaudit.models.records import Fit, ModelCard
from xaudit.production import inputs, served, thresholds
from xaudit.production.served import ServedModel
from xaudit.production.stamps import Stamp
from xaudit.production.supplied import Supplied
from xaudit.store.cache import Arrays
from xaudit.wording import count, listing

_PROBED_ROWS = 2000


def load(
    supplied: Supplied, data: DataSummary, rows: Rows, threshold: float | None
) -> tuple[Model, list[str]]:
    """The model, once it has scored `rows`, and its notes. `threshold` is what the config says."""
    spec, facts, notes = supplied.spec, supplied.facts, list(supplied.facts.notes)
    if spec.threshold is not None and not data.rules.has_threshold:
        raise ConfigError(f"a threshold does not suit a {data.task} target.")
    if supplied.stamp:
        return _our_own(supplied.stamp, supplied.content, data, threshold), notes
    if facts.role and (facts.role == "classifier") != bool(data.classes):
        raise ConfigError(f"{facts.estimator} does not suit a {data.task} target.")
    card = ModelCard(library="sklearn", estimator=facts.estimator, inputs=[], served=supplied.form)
    card = card.model_copy(update={"form": "linear" if spec.scorecard else facts.form})
    names: list | None
    try:
        if spec.scores:
            model, output, names = (
                ServedModel(data, card, None),
                scores_of(card, data, rows),
                spec.scores,
            )
        else:
            model, output, names = _asked(supplied, data, card, rows, notes)
        if data.classes:
            model.card = _with_classes(supplied, model, output, names)
        predictions = model.in_our_terms(output if spec.scores else model.as_output(output))
        labels = None if spec.scores or not data.classes else model.ask("decisions", rows.X)[0]
        decided = None if labels is None else served.positions(labels, data.classes, model.card)
    except XauditError as error:
        raise ConfigError(str(error)) from None
    except Exception as error:  # the model's own code may raise anything
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        raise ConfigError(f"the model cannot predict this data: {cause}") from None
    if data.rules.has_threshold:
        _check_direction(supplied, data, predictions[:, 0], rows.y)
        cut = thresholds.settle(
            facts, model.card, predictions[:, 0], decided, threshold, rows.y, notes
        )
        model.card = model.card.model_copy(update={"threshold": cut})
    elif decided is not None and (decide(predictions, None) != decided).any():
        raise ConfigError(
            "it does not always decide the class that it scores highest, so its decisions cannot "
            "be audited."
        )
    if (
        data.classes
        and output.ndim == 2
        and output.shape[1] > 1
        and not np.allclose(output.sum(axis=1), 1, 0, 1e-4)
    ):
        notes += ["Its scores by class are scaled to sum to 1."] * model.card.probabilities
    return _bare_twin(model, rows, predictions) or model, notes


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
    supplied: Supplied, data: DataSummary, card: ModelCard, rows: Rows, notes: list[str]
) -> tuple[ServedModel, np.ndarray, list | None]:
    given, server = (
        inputs.for_model(supplied, data, rows, notes),
        served.start(supplied.form, supplied.content),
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


def _with_classes(
    supplied: Supplied, model: ServedModel, output: np.ndarray, names: list | None
) -> ModelCard:
    spec, facts, classes = supplied.spec, supplied.facts, model.schema.classes
    labels, numbered = facts.classes, list(range(len(classes)))
    one_score, labelled = output.size == len(output), model.gives_labels(output)
    if labels is None and names and len(names) > 1 and not spec.scores:
        labels = names if _own_classes(names, classes) else None
    if labels is None and (labelled or (one_score and not facts.coded_classes)):
        labels = None if spec.classes else list(classes)
    own = _own_classes(labels or numbered, classes)
    coded = labels is None or list(map(str, labels)) == list(map(str, numbered))
    if spec.classes:
        stated = [find_class(label, classes, "classes") for label in spec.classes]
        if not coded and own not in (None, stated):
            raise ConfigError(f"`classes` contradicts the model's own, {labels}. Remove it.")
        own = stated
    elif own is None:
        what = "only numbers its classes" if coded else f"has the classes {labels}"
        raise ConfigError(
            f"the model {what}. Say what they mean, in its order, such as `classes: "
            f"[{', '.join(classes)}]`."
        )
    if sorted(own) != numbered:
        raise ConfigError(f"its classes must be the target's {len(classes)}, each once.")
    bounded = (
        not (labelled or facts.gives) and np.abs(output.astype(float) - 0.5).max() <= 0.5 + 1e-6
    )
    if one_score and len(classes) > 2 and not labelled:
        raise ConfigError(f"it gives one score per row, and the target has {len(classes)} classes.")
    form = supplied.form.model_copy(
        update={"coded": coded and bool(spec.classes) and not isinstance(output.flat[0], str)}
    )
    probabilities = bool(bounded) and not (
        spec.scorecard or set(np.unique(output)) <= {0, 1} and not facts.role
    )
    return model.card.model_copy(
        update={
            "class_order": np.argsort(own).tolist(),
            "probabilities": probabilities,
            "served": form,
        }
    )


def _own_classes(labels: Sequence, classes: list[str]) -> list[int] | None:
    with suppress(DataError):
        return [find_class(str(label), classes, "") for label in labels]
    return None


def _check_direction(supplied: Supplied, data: Schema, scores: np.ndarray, y: np.ndarray) -> None:
    """A lone score does not say which class its high end stands for."""
    says = supplied.spec.classes or supplied.facts.classes or supplied.facts.coded_classes
    if not says and np.ptp(scores) and np.corrcoef(scores, y)[0, 1] < -3 / np.sqrt(len(y)):
        other, explained = data.classes
        raise ConfigError(
            f"its high scores go with {other}, and not with the explained class {explained}. Say "
            f"what low and high scores mean, such as `classes: [{explained}, {other}]`."
        )


def _our_own(stamp: Stamp, content: bytes, data: Schema, threshold: float | None) -> Model:
    card = stamp.card_for(data)
    if threshold is not None and card.threshold == 0.5:
        card = card.model_copy(update={"threshold": threshold})
    elif threshold is not None and abs(threshold - (card.threshold or threshold)) > 1e-4:
        raise ConfigError(
            f"the model has its own threshold, {card.threshold:.6g}. Remove the config's."
        )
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
    """Its threshold moves along, so that it decides as before. Returns a note."""
    card, data = model.card, space.data
    if not (data.classes and card.probabilities and space.seen):
        raise ConfigError("`calibrate` needs probabilities, and rows outside the external test.")
    rows = space.part(*space.seen)
    said = (
        model.predict(rows.X)
        if card.can_predict
        else model.in_our_terms(scores_of(card, data, rows))
    )
    calibrators = calibrating.fit(method, rows, said)
    cut = card.threshold and calibrating.apply(calibrators, np.array([[card.threshold]])).item()
    model.card = card.model_copy(update={"recalibrator": calibrators, "threshold": cut})
    return (
        f"This is not the model as it runs: its probabilities pass through a calibrator "
        f"({method}), fitted on the {count(len(rows), 'row')} outside the external test."
    )


def _pick_threshold(
    model: Model, supplied: Supplied, space: Workspace, rule: Picked, notes: list[str]
) -> None:
    """A model that has a threshold of its own keeps it, and costs then only judge it."""
    card, data = model.card, space.data
    if supplied.facts.carries_threshold or (supplied.stamp and card.threshold != 0.5):
        if supplied.spec.threshold is not None and not costs_of(rule):
            raise ConfigError(f"it has its own threshold, {card.threshold:.6g}. Remove the rule.")
        return
    rows = space.part(*space.seen) if space.seen else space.part("test").take(np.empty(0, int))
    if scores := supplied.spec.scores:
        rows = rows.take(~np.isnan(rows.extra(data, scores)).any(axis=1))
    unseen, costs = len(rows) and not supplied.spec.trained_on_data, costs_of(rule)
    if unseen:
        given = model.in_our_terms(scores_of(card, data, rows)) if scores else model.predict(rows.X)
        cut = pick(rule, rows, given[:, 0], card.probabilities)
    elif costs and card.probabilities:
        cut = costs.break_even
    else:
        raise ConfigError(
            "a rule picks a threshold on rows that are neither its training rows nor in the "
            "external test, and there are none. Give it a number under `threshold`."
        )
    model.card = card.model_copy(update={"threshold": cut})
    notes[:] = [note for note in notes if note != thresholds.GUESSED]
    notes.append(
        "Its threshold comes from the config's rule. To judge the one that production uses, give "
        "that under the model's own `threshold`."
    )


def stage(
    space: Workspace, name: str, supplied: Supplied, threshold: Threshold | None
) -> tuple[Fit, Arrays]:
    rows, test = space.part(*space.seen, "test"), space.part("test")
    try:
        number = threshold if isinstance(threshold, float) else None
        model, notes = load(supplied, space.data, test if supplied.spec.scores else rows, number)
        if method := supplied.spec.calibrate:
            notes.append(recalibrate(model, method, space))
        if not (threshold is None or isinstance(threshold, float)):
            _pick_threshold(model, supplied, space, threshold, notes)
    except (ConfigError, DataError) as error:
        raise ConfigError(f"models.{name}: {error}") from None
    card, parts = model.card, space.seen * supplied.spec.trained_on_data
    content = (
        supplied.content if card.served or supplied.stamp else model.library.save(model.estimator)
    )
    if card.can_predict:
        predictions = model.predict(test.X, space.threads)
    else:
        predictions = model.in_our_terms(scores_of(card, space.data, test))
    try:
        return stored(space, model, content, predictions, parts, notes)
    except ConfigError as error:
        raise ConfigError(f"models.{name}: {error}") from None
