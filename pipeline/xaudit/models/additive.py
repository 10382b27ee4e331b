"""Predictors for additive models, whose margin is an intercept plus one term per feature.

The margin is the prediction before the link function, such as the log-odds. Linear models,
generalised additive models and scorecards are additive. For them, an edit of one feature changes
only that feature's term, so what-ifs and SHAP values have a closed form.

`ProbedTerms` finds the terms of a model whose structure is unknown. It takes one base row,
changes one feature at a time, and records how the margin moves.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from xaudit.core import arrays
from xaudit.data.records import Schema
from xaudit.models.predictor import Edit, Predictor, RowFunction
from xaudit.models.probing import ROWS_PER_CALL, Probes, single_changes
from xaudit.models.trees.flat import Unsupported
from xaudit.models.trees.links import Link, apply_link

_SCREENING_ROWS = 8  # For most models that are not additive, this many rows show it.
# A feature with more distinct values is probed at only about this many, if its term is a line.
_MAX_PROBED_VALUES = 4096
_STRAIGHT_LINE_TOLERANCE = 1e-11  # relative to the largest margin


class Additive(Predictor):
    """A Predictor whose margin is `intercept` plus each feature's `term`."""

    path = "closed form"
    budgeted = False
    has_own_scale = True
    precision = 1e-9
    straight = False  # whether every numeric feature's term is known to be a straight line
    intercept: np.ndarray  # [output]

    def term(self, feature: int, values: np.ndarray) -> np.ndarray:
        """Return what each of the feature's values [...] adds to the margin, as [..., output]."""
        raise NotImplementedError

    def margin(self, X: np.ndarray) -> np.ndarray:
        """Return the sum [row, output] of the intercept and all terms."""
        terms = (self.term(feature, values) for feature, values in enumerate(X.T))
        return self.intercept + sum(terms)

    def what_if(self, X: np.ndarray, edits: Iterable[Edit]) -> Iterator[np.ndarray]:
        """Yield the predictions [variant, row, output] for each edit, by swapping terms."""
        unedited_margin = self.margin(X)
        for edit in edits:
            margin = unedited_margin
            for feature, new_term in self._edited_terms(X, edit):
                margin = margin + (new_term - self.term(feature, X[:, feature]))
            yield apply_link(self.link, margin)

    def _edited_terms(self, X: np.ndarray, edit: Edit) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each feature that an edit changes, with its new term [variant, row, output]."""
        for position, feature in enumerate(edit.columns):
            # `edit.table` lists each new value once, so each term is computed once. `edit.index` is
            # [variant, row], and says which line of that table each variant of each row gets.
            distinct_terms = self.term(feature, edit.table[:, position])
            yield feature, distinct_terms[edit.index]
        if derived_features := self.derivations.affected_by(edit.columns):
            new_values = self.derivations.follow(X, edit.values())
            for feature in derived_features:
                yield feature, self.term(feature, new_values[feature])


class _TermTable(NamedTuple):
    """The term of one feature, at the values at which it was probed."""

    values: np.ndarray  # in rising order, with NaN last
    terms: np.ndarray  # [value, output]


class ProbedTerms(Additive):
    """An additive model whose terms are measured, by varying one feature of a base row.

    `predict` gives the model's predictions, and `model_margin` gives them before the `link`. The
    constructor raises Unsupported unless the terms add up to the model's margin on every probe.
    """

    def __init__(
        self,
        schema: Schema,
        predict: RowFunction,
        model_margin: RowFunction,
        link: Link,
        probes: Probes,
    ) -> None:
        super().__init__(schema, predict)
        self.link = link
        self._model_margin = model_margin

        # First comes a cheap screening on a few real rows, which rules out most other models.
        positions = np.linspace(0, len(probes.real_rows) - 1, _SCREENING_ROWS).astype(int)
        screening_rows = probes.real_rows[positions]
        screening_margins = self._ask_model(screening_rows)
        # A margin that is recovered from a probability is most precise near 0.
        base = np.abs(screening_margins).sum(axis=1).argmin()
        self._base_row = screening_rows[base]
        self.intercept = screening_margins[base]
        values_by_feature = dict(enumerate(screening_rows.T))
        screening_terms = self._measure_terms(values_by_feature)
        self._check_equal(self.intercept + sum(screening_terms), screening_margins)

        # Then every term is tabulated, and their sum is held against the model on all probes.
        self._tables: list[_TermTable] = []  # by feature
        self._interpolated_features: set[int] = set()
        self._tabulate_terms(probes)
        for rows in (probes.unusual_rows(), probes.real_rows):
            self._check_equal(self.margin(rows), self._ask_model(rows))

    def term(self, feature: int, values: np.ndarray) -> np.ndarray:
        """Return the feature's term [..., output]. The model is asked about any new value."""
        table = self._tables[feature]
        positions = np.minimum(np.searchsorted(table.values, values), len(table.values) - 1)
        terms = table.terms[positions]
        is_unknown = ~arrays.same(table.values[positions], values)
        if feature in self._interpolated_features:
            last = np.isfinite(table.values).sum() - 1  # the position of the largest number
            lowest = table.values[0]
            highest = table.values[last]
            is_in_range = (lowest <= values) & (values <= highest)
            fraction = (values[is_in_range, None] - lowest) / (highest - lowest)
            terms[is_in_range] = table.terms[0] + fraction * (table.terms[last] - table.terms[0])
            is_unknown &= ~is_in_range
        if is_unknown.any():
            new_values, inverse = np.unique(values[is_unknown], return_inverse=True)
            (new_terms,) = self._measure_terms({feature: new_values})
            terms[is_unknown] = new_terms[inverse]
        return terms

    def is_straight(self, feature: int) -> bool:
        """Return whether the feature's term is a straight line over the values in the data."""
        table = self._tables[feature]
        is_number = np.isfinite(table.values)
        values = table.values[is_number]
        terms = table.terms[is_number]
        if len(values) < 3:
            return True
        fraction = (values - values[0])[:, None] / np.ptp(values)
        line = terms[0] + fraction * (terms[-1] - terms[0])
        largest_margin = np.abs(terms + self.intercept).max()
        return bool(np.abs(terms - line).max() <= _STRAIGHT_LINE_TOLERANCE * largest_margin)

    def _tabulate_terms(self, probes: Probes) -> None:
        """Measure each feature's term at all of its values, or at a sample if it is a line."""
        samples = {
            feature: probes.sample_values(feature, _MAX_PROBED_VALUES)
            for feature in range(len(self._base_row))
        }
        for values, terms in zip(samples.values(), self._measure_terms(samples)):
            self._tables.append(_TermTable(values, terms))
        for feature, all_values in enumerate(probes.values):
            if len(all_values) == len(samples[feature]):  # The table has every value already.
                continue
            if self.is_straight(feature):
                self._interpolated_features.add(feature)
            else:
                (terms,) = self._measure_terms({feature: all_values})
                self._tables[feature] = _TermTable(all_values, terms)

    def _measure_terms(self, values_by_feature: dict[int, np.ndarray]) -> list[np.ndarray]:
        """Return for each feature how its values move the base row's margin, as [value, output]."""
        # The edited rows come in batches, each of which may cover several features.
        changes = [
            self._model_margin(batch) - self.intercept
            for _, batch in single_changes(self._base_row, values_by_feature)
        ]
        ends = np.cumsum([len(values) for values in values_by_feature.values()])
        return np.split(np.concatenate(changes), ends[:-1])

    def _ask_model(self, X: np.ndarray) -> np.ndarray:
        """Return the model's own margins [row, output]."""
        batches = arrays.blocks(len(X), ROWS_PER_CALL)
        return np.concatenate([self._model_margin(X[batch]) for batch in batches])

    def _check_equal(self, summed_margins: np.ndarray, model_margins: np.ndarray) -> None:
        """Raise Unsupported unless both margins give the same predictions."""
        actual = apply_link(self.link, summed_margins)
        expected = apply_link(self.link, model_margins)
        # A prediction near 0 is held to the precision of a typical one.
        magnitude = np.maximum(np.abs(expected), np.median(np.abs(expected)))
        if not (np.abs(actual - expected) <= self.precision * magnitude).all():
            raise Unsupported("it is not a sum of one term per column")


def probe_predictions(schema: Schema, predict: RowFunction, probes: Probes) -> ProbedTerms:
    """Return the terms of a model of which only the predictions are known.

    The predictions themselves are tried first. Then come the log-odds for a classifier, or the
    logarithm for a regression. Raises Unsupported if the model is additive on neither scale.
    """
    usual_link: Link = schema.rules.link if schema.classes else "exp"
    with np.errstate(all="ignore"):  # A prediction may have no logarithm.
        try:
            return ProbedTerms(schema, predict, predict, "identity", probes)
        except Unsupported:
            margin = partial(_recover_margin, predict, usual_link)
            return ProbedTerms(schema, predict, margin, usual_link, probes)


def _recover_margin(predict: RowFunction, link: Link, X: np.ndarray) -> np.ndarray:
    """Return margins [row, output] to which the link would give the model's predictions."""
    predictions = predict(X)
    if link == "identity":
        return predictions
    logarithms = np.log(predictions)
    if link == "softmax":
        return logarithms - logarithms.mean(axis=1, keepdims=True)
    if link == "sigmoid":
        return logarithms - np.log1p(-predictions)
    return logarithms
