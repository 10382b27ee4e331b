"""Audits a known model, and holds each claim of its report against the truth."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple

import joblib
import lightgbm
import numpy as np
import pandas as pd

from benchmarks.statements import models
from benchmarks.statements.models import KnownModel
from benchmarks.statements.truth import Truth, TruthOfFit
from xaudit.analysis.schema.results import Results
from xaudit.commands.run import concluding, opening, steps
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.explainers.decomposition.records import Decomposition
from xaudit.explainers.effects.claims import Claims, Course, Differs
from xaudit.explainers.effects.records import LocalEffects, PartialDependence
from xaudit.explainers.tree import clauses

# A fit is never quite its function, so what is said of it is held against each of the two.
FORMS = ("Function", "LightGBM, against itself", "LightGBM, against the function")
KINDS = ("driver", "shape", "turning point", "pair", "agreement")
LARGE_SHARE = 0.1
# These tolerances are shares of a true curve's range, but the first is of the predictions' spread.
_NEGLIGIBLE = 0.2
_WIGGLE = 0.2
_NEAR_EXTREME = 0.1
_SHARE_TOLERANCE = 0.05
_LEAST_SIZE = 0.005  # A term with a smaller share of the variance is as good as absent.
_FUNCTION = """\
import joblib, pathlib

score = joblib.load(pathlib.Path(__file__).with_name("known.joblib")).predict
"""


class Verdict(NamedTuple):
    """Whether one claim is true."""

    kind: str
    is_true: bool
    claim: str


@dataclass(frozen=True)
class Outcome:
    """How the report on one model in one form fares."""

    description: str
    form: str
    verdicts: list[Verdict]
    large_terms: dict[str, bool]  # whether page one names each term with a large share
    unused_named: list[str]  # the unused features that page one names


def judge(number: int, seed: int) -> list[Outcome]:
    """Return how the claims about the model with this number fare, in each of the `FORMS`."""
    model = models.draw(number, seed)
    objective = "cross_entropy" if model.is_binary else "regression"
    settings = {"objective": objective, "num_leaves": 12, "verbose": -1, "num_threads": 1}
    fit = lightgbm.train(
        settings, lightgbm.Dataset(model.training, model.predict(model.training)), 200
    )
    of_fit = _audit(model, fit)
    scorers = [
        _Scorer(model, Truth(model), _audit(model, None), tests_shares=True),
        _Scorer(model, TruthOfFit(model, fit), of_fit),
        _Scorer(model, Truth(model), of_fit),
    ]
    return [scorer.outcome(form) for scorer, form in zip(scorers, FORMS)]


def _audit(model: KnownModel, fit: lightgbm.Booster | None) -> Results:
    """Return the results of an audit of the fit, or without one, of the model as a function."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        noise = np.random.default_rng(0).logistic(size=len(model.test))
        outcomes = model.score(model.test) + noise
        model.test.assign(y=(outcomes > 0).astype(int) if model.is_binary else outcomes).to_parquet(
            folder / "test.parquet"
        )
        if fit is None:
            joblib.dump(model, folder / "known.joblib")
            (folder / "known.py").write_text(_FUNCTION)
            entry = {"function": f"{folder / 'known.py'}:score"}
        else:
            fit.save_model(folder / "fit.txt")
            entry = {"path": str(folder / "fit.txt")}
        types = dict.fromkeys(model.test.columns, "numeric")
        config = {
            "data": {"path": folder / "test.parquet", "target": "y", "types": types},
            "split": {"test": 1},
            "models": {"m": entry},
            "resamples": 50,
        }
        inputs = opening.open_inputs(Source.open(config), Engine(), ("pdp", "ale"))
        return concluding.conclude(steps.compute(inputs, Engine()), None, date.today())


class _Scorer:
    """Scores the claims of one report."""

    def __init__(
        self, model: KnownModel, truth: Truth, results: Results, tests_shares: bool = False
    ) -> None:
        """Take whether the stated shares are to be tested too. A fit's own are not known."""
        self._model = model
        self._truth = truth
        self._tests_shares = tests_shares
        self._data = results.data
        self._results = results.models["m"]
        assert not self._results.failures, self._results.failures
        self._claims = Claims(results.data, self._results)
        decomposition = self._results.find(Decomposition)
        assert decomposition is not None
        self._decomposition = decomposition

    def outcome(self, form: str) -> Outcome:
        """Return the verdicts, and what page one names."""
        drivers = self._claims.drivers(self._data.names, [0])
        named = {frozenset(driver.features) for driver in drivers}
        named |= {frozenset(term.features) for term in self._decomposition.drawn_terms}
        named_features = set().union(*named)
        for driver in drivers:
            if isinstance(driver.effect, Differs):
                named_features.update(driver.effect.partners[:2])
        in_words = {frozenset(driver.features) for driver in drivers}
        large = [key for key, share in self._truth.shares.items() if share >= LARGE_SHARE]
        return Outcome(
            description=self._model.description,
            form=form,
            verdicts=list(self._verdicts()),
            large_terms={" with ".join(sorted(key)): key in in_words for key in large},
            unused_named=[name for name in sorted(named_features) if not self._truth.uses(name)],
        )

    def _verdicts(self) -> Iterator[Verdict]:
        truth = self._truth
        for driver in self._claims.drivers(self._data.names, [0]):
            key = frozenset(driver.features)
            share = truth.shares.get(key, 0)
            is_right = (
                not self._tests_shares or abs(share - (driver.share or 0)) <= _SHARE_TOLERANCE
            )
            is_large = truth.size_of(key) >= _LEAST_SIZE
            claim = f"{driver.features} makes {driver.share:.2f}, truly {share:.2f}"
            yield Verdict("driver", is_right and is_large, claim)
        for term in self._decomposition.leading_pairs:
            yield Verdict("pair", self._interact(*term.features), f"{term.features} interact")
        for name in self._data.names:
            effect = self._claims.effect(name, 0)
            sides = self._claims.by_side(name, 0)
            partners = effect.partners[:2] if isinstance(effect, Differs) else []
            if sides and sides[0].region:
                partners = sides[0].region.features
            for partner in partners:
                yield Verdict("pair", self._interact(name, partner), f"{name} depends on {partner}")
            for course in [effect, *sides] if isinstance(effect, Course) else sides:
                yield from self._on_course(course)
            if isinstance(effect, Course) and self._claims.curves_agree(name) is not None:
                yield self._on_agreement(name)

    def _interact(self, *pair: str) -> bool:
        return self._truth.size_of(frozenset(pair)) >= _LEAST_SIZE

    def _on_course(self, course: Course) -> Iterator[Verdict]:
        """Yield a verdict on each part of a course, and on each point at which it turns."""
        name = course.feature
        about = f"{name} by {course.method}" + (
            f" where {course.region.text}" if course.region else ""
        )
        if course.method == "ALE":
            curve = self._truth.local_effects(name, course.values)
        else:
            curve = self._truth.partial_dependence(name, course.values, self._rows_of(course))
        size = np.ptp(curve)
        if course.shape == "flat" or not size:
            is_negligible = size <= _NEGLIGIBLE * self._truth.spread
            yield Verdict(
                "shape", is_negligible and course.shape == "flat", f"{about} is {course.shape}"
            )
            return
        if course.shape == "linear":
            x = np.array(course.values, float)
            line = np.interp(x, x[[0, -1]], curve[[0, -1]])
            yield Verdict(
                "shape", np.abs(curve - line).max() <= _NEAR_EXTREME * size, f"{about} is linear"
            )
        for part in course.parts:
            along = curve[part.first : part.last + 1] * (-1 if part.kind == "falling" else 1)
            wiggle = (
                np.ptp(along)
                if part.kind == "flat"
                else (np.maximum.accumulate(along) - along).max()
            )
            is_true = wiggle <= _WIGGLE * size and (part.kind == "flat" or along[-1] > along[0])
            span = f"from {course.values[part.first]} to {course.values[part.last]}"
            yield Verdict("shape", is_true, f"{about} is {part.kind} {span}")
        moving = [part for part in course.parts if part.kind != "flat"]
        turns = [(part.last, part.kind == "rising") for part in moving[:-1]]
        if not course.parts:
            turns = [(int(course.heights.argmax()), True), (int(course.heights.argmin()), False)]
        for point, is_peak in turns:
            upright = curve if is_peak else -curve
            # A peak is true if the curve rises to about there, and does not go on rising.
            is_true = (
                upright[max(point - 3, 0) : point + 4].max() - upright[point]
                <= _NEAR_EXTREME * size
            )
            yield Verdict("turning point", is_true, f"{about} turns at {course.values[point]}")

    def _rows_of(self, course: Course) -> pd.DataFrame:
        rows = self._model.test
        for clause in course.region.clauses if course.region else []:
            feature = self._data.features[clause.feature]
            rows = rows[clauses.holds(clause, feature, rows[clause.feature].to_numpy())]
        return rows

    def _on_agreement(self, name: str) -> Verdict:
        """Return whether the true ALE and partial dependence agree, or do not, as is claimed."""
        ale = self._results.find(LocalEffects)
        pdp = self._results.find(PartialDependence)
        assert ale is not None and pdp is not None
        edges = ale.effects[name].values
        is_common = [edge in pdp.effects[name].values for edge in edges]
        local = self._truth.local_effects(name, edges)[is_common]
        average = self._truth.partial_dependence(name, edges, self._model.test)[is_common]
        gap = np.ptp(local - average) / (max(np.ptp(local), np.ptp(average)) or 1)
        agrees = self._claims.curves_agree(name)
        is_true = gap <= 2 * _WIGGLE if agrees else gap > _WIGGLE
        return Verdict("agreement", is_true, f"the curves of {name} agree: {agrees}, gap {gap:.2f}")
