"""Stops the audit where a guess about a supplied model is not supported by the labels.

A model's file may leave open how the model is to be used, such as the order of its columns or the
unit of a date. One set of answers is a reading of the model. The audit guesses the usual reading,
and compares its predictions with those of rival readings (see `evidence.py`).

The labels only ever raise a doubt. They never choose a reading, since the model may really be
wrong. Each message names the config key that settles the doubt, and a stated key is not questioned.
"""

import itertools
import json
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from xaudit.core.errors import ConfigError
from xaudit.data.records import DataSummary, Feature
from xaudit.data.rows import Rows
from xaudit.metrics.clusters import Clusters
from xaudit.models.model import INVERSE_LINKS
from xaudit.models.production import inputs
from xaudit.models.production.classes import are_certain
from xaudit.models.production.evidence import Evidence
from xaudit.models.production.served import ServedModel
from xaudit.models.production.servers import start_server
from xaudit.models.production.supplied import SuppliedModel
from xaudit.models.records import Input, TargetLink

_AGAINST_THE_LABELS = -1.645  # Standard errors: one side of a test at 5%.
_CLEARLY_BETTER = 3.0  # Standard errors.
_MOST_ORDERS = 200  # the most orders of the columns that are tried as rivals
_LOGARITHMS: dict[TargetLink, np.ufunc] = {"log": np.log, "log1p": np.log1p}
# A marker is a number that stands for a missing value. These are the usual ones.
_MARKERS = (0, -1, -9, -99, -999, -9999, -99999, -999999, 99, 999, 9999, 99999, 999999)


def check(supplied: SuppliedModel, model: ServedModel, rows: Rows, predictions: np.ndarray) -> None:
    """Raise a ConfigError for the first guess about the model that is in doubt."""
    evidence = Evidence(model.schema, rows, predictions, model.card.probabilities)
    if not model.schema.classes:
        _check_link(supplied, model, evidence)
        _check_rate(supplied, model, rows, predictions[:, 0])
    elif not are_certain(supplied, model.schema):
        _check_class_order(supplied, model, evidence)
    if model.card.can_predict:
        _check_column_order(supplied, model, evidence)
        _check_dates(supplied, model, evidence)
        _check_flags(supplied, model, evidence)
        _check_marker(supplied, model, evidence, rows)


def _check_link(supplied: SuppliedModel, model: ServedModel, evidence: Evidence) -> None:
    """Doubt a regression whose mean prediction is near the mean of the target's logarithm."""
    if supplied.spec.link or supplied.facts.link or model.card.link != "identity":
        return
    y = evidence.rows.y
    mean_prediction = evidence.predictions.mean()
    with np.errstate(all="ignore"):
        for link, logarithm in _LOGARITHMS.items():
            distance_to_logarithm = abs(mean_prediction - logarithm(y).mean())
            is_far_nearer_logarithm = distance_to_logarithm < abs(mean_prediction - y.mean()) / 4
            if not is_far_nearer_logarithm:
                continue
            lead = evidence.lead_of(INVERSE_LINKS[link](evidence.predictions))
            if lead.in_error > _CLEARLY_BETTER:
                raise ConfigError(
                    f"its predictions fit the logarithm of {model.schema.target} far better than "
                    f"{model.schema.target} itself. Say what it predicts: `link: log`, "
                    "`link: log1p` or `link: identity`."
                )


def _check_rate(
    supplied: SuppliedModel, model: ServedModel, rows: Rows, predictions: np.ndarray
) -> None:
    """Doubt that predictions are rates per unit of exposure, if they add up as totals."""
    data = model.schema
    if not data.exposure or supplied.spec.link or supplied.facts.offset == "exposure":
        return
    assert isinstance(data, DataSummary)
    exposure = rows.exposure(data)
    totals = rows.y * exposure  # With an exposure, `y` is a rate.
    # The weights include the exposure, which totals must not be weighted by.
    clusters = Clusters(rows.without_exposure(data))
    miss_as_rates = clusters.mean(predictions * exposure - totals)
    miss_as_totals = clusters.mean(predictions - totals)
    # To raise a doubt, the predictions as rates must miss the mean total significantly, by over a
    # tenth of that total, and by over three times as much as they do as totals.
    clear_miss = max(_CLEARLY_BETTER * miss_as_rates.error, 0.1 * clusters.mean(totals).value)
    if abs(miss_as_rates.value) > max(clear_miss, 3 * abs(miss_as_totals.value)):
        raise ConfigError(
            f"its predictions add up as totals of {data.target}, and not as rates per unit of "
            f"{data.exposure}. Divide them by that, or remove data.exposure to audit totals. If "
            "they are rates, write `link: identity`."
        )


def _check_class_order(supplied: SuppliedModel, model: ServedModel, evidence: Evidence) -> None:
    """Doubt the assumed order of the model's classes, if another order fits the labels better."""
    from scipy.optimize import linear_sum_assignment

    classes = model.schema.classes
    # `as_read` has the class that each of the model's outputs is taken for, and `as_fits` the class
    # that each fits best.
    as_read = [classes[position] for position in np.argsort(model.card.class_order or [0, 1])]
    if len(classes) == 2:
        if evidence.skill >= _AGAINST_THE_LABELS:
            return
        doubt = f"its high scores go with {as_read[0]}, and it does not say what they stand for"
        as_fits = as_read[::-1]
    else:
        _, best_outputs = linear_sum_assignment(evidence.correlations(), maximize=True)
        lead = evidence.lead_of(evidence.predictions[:, best_outputs])
        if lead.in_ranking < _CLEARLY_BETTER:
            return
        doubt = "its scores fit the classes better in another order, and it does not name them"
        class_of_output = np.argsort(best_outputs)
        as_fits = [classes[class_of_output[classes.index(name)]] for name in as_read]
    advice = (
        f"Write `classes: [{', '.join(as_fits)}]` if that is the order of its classes, or "
        f"of its low and high scores. Write `classes: [{', '.join(as_read)}]` if the "
        "model really performs that badly."
    )
    if _has_guessed_columns(supplied, model):
        advice += " It has no column names either, so list its inputs in order under `columns`."
    raise ConfigError(f"{doubt}. {advice}")


def _has_guessed_columns(supplied: SuppliedModel, model: ServedModel) -> bool:
    return supplied.takes_file_order and len(model.card.inputs) > 1


def _check_column_order(supplied: SuppliedModel, model: ServedModel, evidence: Evidence) -> None:
    """Doubt that a model without column names takes its columns in the data file's order."""
    if not _has_guessed_columns(supplied, model):
        return
    given = model.card.inputs
    advice = "List its inputs under `columns`, in the order in which it was fitted on them."
    orders = list(
        itertools.islice(_other_orders([column.feature for column in given]), _MOST_ORDERS)
    )
    for order in orders:
        reordered = [given[position] for position in order]
        rival = _predictions_with(model, reordered, evidence.rows.X)
        if rival is None:
            continue
        lead = evidence.lead_of(rival)
        if lead.is_ahead(len(orders)):
            names = json.dumps([column.feature for column in reordered], ensure_ascii=False)
            raise ConfigError(
                f"it has no column names, and fits the labels better in the order {names} than "
                f"in the file's order. {advice}"
            )
        # A model that is truly reversed goes against the labels most strongly in its own order of
        # columns. So if the rival goes against them even more, the file's order is suspect.
        is_rival_more_reversed = evidence.skill < 0 and lead.is_behind(len(orders))
        # If the order matters, only a clear link with the labels can confirm the file's order.
        is_unconfirmed = lead.changes_predictions and not evidence.shows_skill(len(orders))
        if is_rival_more_reversed or is_unconfirmed:
            raise ConfigError(
                "it has no column names, and in the file's order its predictions are not "
                f"clearly related to the labels. {advice}"
            )


def _other_orders(names: list[str]) -> Iterator[tuple[int, ...]]:
    """Yield other orders of the columns, each once and the likeliest mistakes first."""
    usual = list(range(len(names)))
    whole_orders = [
        sorted(usual, key=names.__getitem__),
        usual[::-1],
        usual[1:] + usual[:1],
        usual[-1:] + usual[:-1],
    ]

    def swaps() -> Iterator[list[int]]:
        for distance in range(1, len(names)):
            for first in range(len(names) - distance):
                order = usual.copy()
                order[first] = first + distance
                order[first + distance] = first
                yield order

    tried = {tuple(usual)}
    for order in map(tuple, itertools.chain(whole_orders, swaps())):
        if order not in tried:
            tried.add(order)
            yield order


def _check_dates(supplied: SuppliedModel, model: ServedModel, evidence: Evidence) -> None:
    """Accept days since 1970 only if every other usual number for a date is ruled out."""
    X = evidence.rows.X
    for position, column in enumerate(model.card.inputs):
        feature = model.schema.features[column.feature]
        if not inputs.is_guessed_date(supplied, feature, column):
            continue
        # The same rows with their dates in reverse order show whether the model responds to dates.
        other_dates = X.copy()
        in_matrix = model.schema.names.index(feature.name)
        other_dates[:, in_matrix] = X[::-1, in_matrix]
        days_matter = (model.predict(other_dates) != evidence.predictions).any()
        for number in inputs.DATE_NUMBERS:
            given = _replaced(model, position, inputs.as_date_number(column, number))
            rival = _predictions_with(model, given, X)
            if rival is None or not evidence.lead_of(rival).is_plausible:
                continue
            # Trees do not respond to numbers that all lie beyond those that they were fitted on. So
            # a model that responds to days, and not to this unit, was not fitted on this unit.
            if days_matter and np.all(rival == _predictions_with(model, given, other_dates)):
                continue
            raise ConfigError(
                f"it takes the date {feature.name!r} as a number, and does not say in "
                f"which unit. Write `dates: {{{feature.name}: days}}` for days since "
                f"1970, or else name one of {', '.join(list(inputs.DATE_NUMBERS)[1:])}."
            )


def _check_flags(supplied: SuppliedModel, model: ServedModel, evidence: Evidence) -> None:
    """Doubt that a flag, which is a pair of words such as no and yes, is coded as 0 and 1."""
    flags = [
        (position, column)
        for position, column in enumerate(model.card.inputs)
        if inputs.is_guessed_flag(supplied, model.schema.features[column.feature], column)
    ]
    for position, column in flags:
        turned = column.model_copy(update={"raw": (column.raw or {}) | {"values": [1, 0]}})
        rival = _predictions_with(model, _replaced(model, position, turned), evidence.rows.X)
        if rival is None:
            continue
        # Nearly every model codes yes as 1. Counting each rival ten times demands clearer evidence.
        lead = evidence.lead_of(rival)
        if lead.is_ahead(10 * len(flags)):
            no, yes = model.schema.features[column.feature].levels
            raise ConfigError(
                f"it takes {column.feature!r} as a number, and fits the labels better with 1 for "
                f"{no} than with 1 for {yes}. List the levels behind its codes 0 and 1, such as "
                f"`levels: {{{column.feature}: [{yes}, {no}]}}`."
            )


def _check_marker(
    supplied: SuppliedModel, model: ServedModel, evidence: Evidence, rows: Rows
) -> None:
    """Doubt that an XGBoost model has no marker for missing values, which its file cannot say."""
    if not supplied.facts.forgets_marker or supplied.spec.missing is not None:
        return
    numbers = {}
    for column in model.card.inputs:
        codes = rows.X[:, model.schema.names.index(column.feature)]
        numbers[column.feature] = _distinct_numbers(model.schema.features[column.feature], codes)
    for marker in _MARKERS:
        holders = [name for name, values in numbers.items() if marker in values]
        if not holders:
            continue
        serving = supplied.serving.model_copy(update={"missing": float(marker)})
        rival = ServedModel(model.schema, model.card, start_server(serving, supplied.content))
        lead = evidence.lead_of(rival.predict(evidence.rows.X))
        suspects = [name for name in holders if _looks_like_marker(marker, numbers[name])]
        # A number that looks like a marker raises a doubt unless the labels rule that out. Any
        # other number needs very clear evidence, so each rival is counted a hundred times.
        if (suspects and lead.is_plausible) or lead.is_ahead(100 * len(_MARKERS)):
            raise ConfigError(
                f"{(suspects or holders)[0]!r} holds {marker}, and its file does not say whether "
                f"it was fitted with missing={marker}. Write `missing: {marker}` if it was, and "
                "`missing: nan` if it takes that as a number."
            )


def _distinct_numbers(feature: Feature, codes: np.ndarray) -> np.ndarray:
    """Return the numbers that the file has in a column, in order."""
    raw = feature.raw
    if feature.has_levels:
        values = list(raw.values or []) if raw else []
    else:
        values = np.unique(codes[~np.isnan(codes)]).tolist()
    if raw and np.isnan(codes).any():
        values.append(raw.missing)
    return np.unique([value for value in values if isinstance(value, int | float)])


def _looks_like_marker(marker: int, values: np.ndarray) -> bool:
    """Return whether the marker lies far outside the other values, or is the only negative one.

    Being the only negative one counts among ten or more other values. 0 is too common to count.
    """
    others = values[values != marker]
    if marker == 0 or not len(others) or others.min() < marker < others.max():
        return False
    distance = np.abs(others - marker).min()
    lies_apart = distance > max(np.ptp(others) / 2, 5)
    return bool(lies_apart or (marker < 0 <= others.min() and len(others) >= 10))


def _replaced(model: ServedModel, position: int, column: Input) -> list[Input]:
    """Return the model's inputs, with `column` in place of the one at this position."""
    given = list(model.card.inputs)
    given[position] = column
    return given


def _predictions_with(model: ServedModel, given: list[Input], X: np.ndarray) -> np.ndarray | None:
    """Return the predictions if the model is handed these inputs, or None if it refuses them."""
    rival = ServedModel(model.schema, model.card.model_copy(update={"inputs": given}), model.server)
    with suppress(Exception):  # The model's own code may raise anything.
        return rival.predict(X)
    return None
