"""Closed forms for models whose margin is a sum of one term per feature."""

from collections.abc import Iterable, Iterator

import numpy as np

from xaudit.core import arrays
from xaudit.data.records import Schema
from xaudit.models.predictor import Edit, Predictor
from xaudit.models.probing import Ask, Probes
from xaudit.models.trees.flat import Unsupported
from xaudit.models.trees.links import Link, apply_link

_FIRST_ROWS = 8
_MOST_TABLED = 4096  # a feature with more values is not tabled, if it is a straight line
_BATCH = 8192


class Additive(Predictor):
    path = "closed form"
    budgeted = False
    precision = 1e-9
    straight = False  # whether each number's term is known to be a straight line
    intercept: np.ndarray

    def term(self, feature: int, values: np.ndarray) -> np.ndarray:
        """The feature's part of the margin, with an output axis added."""
        raise NotImplementedError

    def margin(self, X: np.ndarray) -> np.ndarray:
        return self.intercept + sum(self.term(at, column) for at, column in enumerate(X.T))

    def what_if(self, X: np.ndarray, edits: Iterable[Edit]) -> Iterator[np.ndarray]:
        margin = self.margin(X)
        for edit in edits:
            edited = margin
            for at, column in enumerate(edit.columns):
                new = self.term(column, edit.table[:, at])[edit.index]
                edited = edited + (new - self.term(column, X[:, column]))
            if derived := self.derivations.affected_by(edit.columns):
                values = self.derivations.follow(X, edit.values())
                for column in derived:
                    new = self.term(column, values[column])
                    edited = edited + (new - self.term(column, X[:, column]))
            yield apply_link(self.link, edited)


class ProbedTerms(Additive):
    """A term is what a value does to the margin of one row. Unknown values go to the model."""

    def __init__(
        self, schema: Schema, predict: Ask, margin: Ask, link: Link, probes: Probes
    ) -> None:
        super().__init__(schema, predict)
        self.link, self._ask = link, margin
        first = probes.real[np.linspace(0, len(probes.real) - 1, _FIRST_ROWS).astype(int)]
        margins = self._asked(first)
        middle = np.abs(margins).sum(axis=1).argmin()  # where a probability has most digits
        self._base, self.intercept = first[middle], margins[middle]
        # Most models are no such sum, and these few rows show it.
        self._hold(self.intercept + sum(self._terms(dict(enumerate(first.T)))), margins)

        values = {at: probes.some_values(at, _MOST_TABLED) for at in range(first.shape[1])}
        self._tables = list(zip(values.values(), self._terms(values)))
        self._lines: set[int] = set()
        for at, every in enumerate(probes.values):
            if len(every) > len(values[at]) and self.is_straight(at):
                self._lines.add(at)
            elif len(every) > len(values[at]):
                self._tables[at] = every, self._terms({at: every})[0]
        for rows in (probes.odd_rows(), probes.real):
            self._hold(self.margin(rows), self._asked(rows))

    def term(self, feature: int, values: np.ndarray) -> np.ndarray:
        known, terms = self._tables[feature]
        place = np.minimum(np.searchsorted(known, values), len(known) - 1)
        result, missed = terms[place], ~arrays.same(known[place], values)
        if feature in self._lines:
            last = np.isfinite(known).sum() - 1
            inside = (known[0] <= values) & (values <= known[last])
            share = (values[inside, None] - known[0]) / (known[last] - known[0])
            result[inside] = terms[0] + share * (terms[last] - terms[0])
            missed &= ~inside
        if missed.any():
            new, which = np.unique(values[missed], return_inverse=True)
            result[missed] = self._terms({feature: new})[0][which]
        return result

    def is_straight(self, feature: int) -> bool:
        """Over the values that the data has."""
        known, terms = self._tables[feature]
        known, terms = known[np.isfinite(known)], terms[np.isfinite(known)]
        if len(known) < 3:
            return True
        chord = terms[0] + (known - known[0])[:, None] / np.ptp(known) * (terms[-1] - terms[0])
        return bool(np.abs(terms - chord).max() <= 1e-11 * np.abs(terms + self.intercept).max())

    def _terms(self, values: dict[int, np.ndarray]) -> list[np.ndarray]:
        sizes = [len(own) for own in values.values()]
        feature, flat = np.repeat(list(values), sizes), np.concatenate(list(values.values()))
        parts = []
        for batch in arrays.blocks(len(flat), _BATCH):
            rows = np.tile(self._base, (batch.stop - batch.start, 1))
            rows[np.arange(len(rows)), feature[batch]] = flat[batch]
            parts.append(self._ask(rows) - self.intercept)
        return np.split(np.concatenate(parts), np.cumsum(sizes)[:-1])

    def _asked(self, X: np.ndarray) -> np.ndarray:
        return np.concatenate([self._ask(X[rows]) for rows in arrays.blocks(len(X), _BATCH)])

    def _hold(self, found: np.ndarray, expected: np.ndarray) -> None:
        found, expected = apply_link(self.link, found), apply_link(self.link, expected)
        size = np.maximum(np.abs(expected), np.median(np.abs(expected)))
        if not (np.abs(found - expected) <= self.precision * size).all():
            raise Unsupported("its columns act together")


def probed(schema: Schema, predict: Ask, probes: Probes) -> ProbedTerms:
    """From its predictions alone, on whichever usual scale they are a sum."""

    def margin_for(link: Link) -> Ask:
        def margin(X: np.ndarray) -> np.ndarray:
            predictions = predict(X)
            if link == "identity":
                return predictions
            logs = np.log(predictions)
            if link == "softmax":
                return logs - logs.mean(axis=1, keepdims=True)
            return logs - np.log1p(-predictions) if link == "sigmoid" else logs

        return margin

    other: Link = schema.rules.link if schema.classes else "exp"
    with np.errstate(all="ignore"):
        try:
            return ProbedTerms(schema, predict, predict, "identity", probes)
        except Unsupported:
            return ProbedTerms(schema, predict, margin_for(other), other, probes)
