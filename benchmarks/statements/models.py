"""Draws models of known structure, on real and on synthetic features.

A model's *score* is a sum of terms. A term is a shape of one feature, or the product of the shapes
of two. For a binary task the score is the log-odds.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.verdicts.cases import LARGE_TABLES

TRAINING_ROWS = 2500
TEST_ROWS = 1500
_SHAPES = ("flat", "linear", "saturating", "U-shaped", "stepped")
_FEWEST_REAL_VALUES = 15
_FEWEST_FEATURES = 4
_MOST_FEATURES = 8
_CORRELATION = 0.8
_SCORE_DEVIATION = 1.5


class Shape(NamedTuple):
    """A function of one feature, with a mean of 0 and a standard deviation of 1."""

    feature: str
    kind: str
    point: float  # the knee, the vertex or the step
    ends: tuple[float, float]  # It stays level beyond these, so that outliers do not decide all.
    mean: float = 0
    deviation: float = 1

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        values = np.clip(frame[self.feature].to_numpy(float), *self.ends)
        if self.kind == "saturating":
            values = np.minimum(values, self.point)
        elif self.kind == "U-shaped":
            values = (values - self.point) ** 2
        elif self.kind == "stepped":
            values = (values > self.point).astype(float)
        return (values - self.mean) / self.deviation


class Term(NamedTuple):
    """A weight times the product of one or two shapes."""

    weight: float
    shapes: tuple[Shape, ...]

    @property
    def features(self) -> frozenset[str]:
        """Return the features that the term is of."""
        return frozenset(shape.feature for shape in self.shapes)


@dataclass(frozen=True)
class KnownModel:
    """A model with its rows."""

    description: str
    terms: list[Term]
    is_binary: bool
    training: pd.DataFrame
    test: pd.DataFrame

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the sum of the terms for each row."""
        values = (
            term.weight * math.prod(shape(frame) for shape in term.shapes) for term in self.terms
        )
        return np.sum(list(values), axis=0)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        """Return each row's prediction, which for a binary task is a probability."""
        return expit(self.score(frame)) if self.is_binary else self.score(frame)


def draw(number: int, seed: int) -> KnownModel:
    """Return the model with this number. Every other one is on real features."""
    generator = np.random.default_rng([seed, number])
    source, frame = _real_features(generator) if number % 2 else _synthetic_features(generator)
    names = generator.permutation(frame.columns).tolist()[:-1]  # The last one is never used.
    kinds = ["linear", *generator.choice(_SHAPES, len(names) - 1)]
    terms = [
        Term(_weight(generator), (_shape(frame, name, kind, generator),))
        for name, kind in zip(names, generator.permutation(kinds))
        if kind != "flat"
    ]
    # An interaction is pure if its features have no terms of their own, and otherwise mixed.
    for _ in range(generator.integers(3)):
        first, second = generator.choice(names, 2, replace=False).tolist()
        shapes = (
            _shape(frame, first, "linear", generator),
            _shape(frame, second, generator.choice(["linear", "stepped"]), generator),
        )
        if generator.random() < 0.5:
            terms = [
                term
                for term in terms
                if term.features.isdisjoint([first, second]) or len(term.shapes) > 1
            ]
        terms.append(Term(1.5 * _weight(generator), shapes))
    factor = _SCORE_DEVIATION / KnownModel("", terms, False, frame, frame).score(frame).std()
    is_binary = bool(generator.random() < 0.4)
    return KnownModel(
        description=f"model {number}, {'binary' if is_binary else 'regression'}, on {source}",
        terms=[term._replace(weight=term.weight * factor) for term in terms],
        is_binary=is_binary,
        training=frame[:TRAINING_ROWS],
        test=frame[TRAINING_ROWS:].reset_index(drop=True),
    )


def _weight(generator: np.random.Generator) -> float:
    return float(generator.choice([-1, 1]) * generator.uniform(0.3, 1))


def _shape(frame: pd.DataFrame, name: str, kind: str, generator: np.random.Generator) -> Shape:
    low, point, high = frame[name].quantile([0.005, generator.uniform(0.3, 0.7), 0.995])
    shape = Shape(name, str(kind), point, (low, high))
    values = shape(frame)
    return shape._replace(mean=values.mean(), deviation=values.std())


def _synthetic_features(generator: np.random.Generator) -> tuple[str, pd.DataFrame]:
    """Return uniform, normal and skewed features. In half of the tables, two are correlated."""
    count = generator.integers(_FEWEST_FEATURES, _MOST_FEATURES + 1)
    normal = generator.normal(size=(count, TRAINING_ROWS + TEST_ROWS))
    is_correlated = generator.random() < 0.5
    if is_correlated:
        normal[1] = _CORRELATION * normal[0] + math.sqrt(1 - _CORRELATION**2) * normal[1]
    forms = [
        lambda values: values,
        lambda values: pd.Series(values).rank(pct=True),
        lambda values: np.exp(values / 2),
    ]
    columns = {f"x{at}": forms[generator.integers(3)](values) for at, values in enumerate(normal)}
    source = "correlated features" if is_correlated else "independent features"
    return source, pd.DataFrame(columns).round(3)


def _real_features(generator: np.random.Generator) -> tuple[str, pd.DataFrame]:
    """Return the varied numbers of a real table that has enough of them."""
    while True:
        table = LARGE_TABLES[generator.integers(len(LARGE_TABLES))]
        numbers = table.frame.select_dtypes("number").drop(columns=[table.group], errors="ignore")
        is_varied = [
            values.nunique() >= _FEWEST_REAL_VALUES
            and values.value_counts(normalize=True).max() < 0.3
            and values.notna().all()
            for _, values in numbers.items()
        ]
        if sum(is_varied) >= _FEWEST_FEATURES:
            names = generator.permutation(numbers.columns[is_varied])[:_MOST_FEATURES]
            rows = numbers[names].sample(TRAINING_ROWS + TEST_ROWS, random_state=generator)
            frame = rows.reset_index(drop=True).astype(float)
            return table.name, frame.set_axis([f"x{at}" for at in range(len(names))], axis=1)
