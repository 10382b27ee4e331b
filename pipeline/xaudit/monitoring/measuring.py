"""A period's figures, from its gathered rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from xaudit import arrays, seeds
from xaudit.checks.base import Context
from xaudit.checks.decay.measure import SCORE
from xaudit.checks.drift import measure as drift
from xaudit.checks.fairness.groups import groups_of
from xaudit.checks.fairness.records import Bands
from xaudit.checks.screening.records import Shift
from xaudit.checks.screening.stability import Side, between
from xaudit.config.fields import NO_SETTINGS
from xaudit.data import calendar
from xaudit.data.bins import MIN_ROWS
from xaudit.data.distribution import Distribution
from xaudit.data.records import Feature
from xaudit.data.rows import Rows
from xaudit.metrics.by_row import decide
from xaudit.metrics.clusters import Z95, Measured, critical_value, ratio_of_shares
from xaudit.models.predictor import Predictor
from xaudit.monitoring import logged_scores, reference
from xaudit.monitoring.audited import Audit
from xaudit.monitoring.gathering import Gathered, Gathering
from xaudit.monitoring.reference import Contributions
from xaudit.monitoring.scoring import Job
from xaudit.records import Estimate
from xaudit.schema.monitoring import GroupRate, Move, Watched

_TIME = Feature(name="", kind="date")
_NEARLY_ALL, _LIKE = 0.95, 0.1  # share of labels; gap in SDs between labelled rows and the rest
_CHARTED, _GROUPS = 2, 50
_TESTS = 10  # in a period, apart from those of drift and groups, which allow for their own number


@dataclass(frozen=True)
class Evidence:
    """A period's figures, and what else its checks need."""

    audit: Audit
    period: Watched
    shifts: dict[str, Shift]
    score: Shift | None
    unseen: dict[str, tuple[Estimate, list[str]]]  # the share of rows with new levels, and some
    lost: list[str]
    new_units: dict[str, str]
    calendar: set[str]
    stretch: float  # what widens an interval of its labelled rows, for the number of tests

    @property
    def limits(self) -> Any:
        return self.audit.config.checks.limits

    def named(self, *features: str) -> str:
        return Context(
            self.audit.run.results, self.audit.model, self.audit.setup, NO_SETTINGS
        ).named(features)


@dataclass(frozen=True)
class Measuring:
    audit: Audit
    job: Job
    rows: Gathering
    seen: str
    threads: int

    def periods(self) -> list[Evidence]:
        starts = sorted(self.rows.periods)
        _ = self._usual, self.calendar, self.audit.scores  # made once, before the threads start
        return list(arrays.in_threads(self._period, starts, self.threads))

    def metrics(self) -> dict[str, Estimate]:
        """On all the rows."""
        whole = Gathered(sum(one.rows for one in self.rows.periods.values()))
        for one in self.rows.periods.values():
            for name in ("y", "predictions", "weights", "exposure", "units"):
                whole.parts.setdefault(name, []).extend(one.parts.pop(name, []))
        found = _labelled(whole)
        return self.audit.judge.metrics(*found) if found else {}

    @cached_property
    def calendar(self) -> set[str]:
        """The features that only tell the time. An older run does not list them."""
        data, known = self.audit.data, self.audit.rows
        timed = {*data.calendar, *(one.name for one in data.columns if one.kind == "date")}
        timed |= set(self.audit.config.data.dates.get(self.job.date or "", ()))
        if data.split_method == "time" and not data.date_column and known is not None:
            own = known.take(seeds.sample(len(known), 5000, self.job.seed, "calendar"))
            order = Feature(name="", kind="numeric")
            timed.update(calendar.features(own.X, data.columns, order, own.units.astype(float)))
        return data.resting_on(list(timed))

    @cached_property
    def _predictor(self) -> Predictor | None:
        if self.rows.failure or not self.job.card.can_predict:
            return None
        from xaudit.models.fast_path import choose

        model = self.job.model(self.rows.data)
        samples = [one.sample.X for one in self.rows.periods.values()]
        X = np.vstack([*samples, *([] if self._trained is None else [self._trained.X])])
        some = X[seeds.sample(len(X), drift.ROWS, self.job.seed, "probed")]
        return choose(model, some, model.predict(some), 1, X)[0]

    @cached_property
    def _trained(self) -> Rows | None:
        rows = self.audit.rows
        return None if rows is None else reference.sample_of(self.audit.data, rows, self.job.seed)

    @cached_property
    def _usual(self) -> Contributions | None:
        stored = self.audit.reference
        if self._predictor is None or self._trained is None:
            return stored.contributions
        return reference.contributions(self._predictor, self._trained, stored, self.job.seed)

    def _period(self, start: float) -> Evidence:
        own = self.rows.periods[start]
        audit, rows, predictions = self.audit, self.rows, own.column("predictions")
        size = reference.size_of(audit.data, own.weights, own.column("units"))
        shifts, score = self._shifts(own, predictions, size)
        unseen = dict(self._unseen(own, size)) if shifts else {}
        figures, units = self._figures(own, predictions)
        limits: Any = audit.config.checks.limits
        moved = {name for name in shifts if limits.exceeded_by(shifts[name])} | unseen.keys()
        leading = sorted(moved - self.calendar, key=lambda name: (-shifts[name].psi, name))
        first, last = map(_TIME.value, own.span) if rows.dated else (self.seen, self.seen)
        is_unstated = audit.setup.adverse is None and audit.data.rules.has_threshold
        period = Watched(
            **figures,
            start=_TIME.value(start) if rows.dated else self.seen,
            every=self.job.every if rows.dated else None,
            rows=own.rows,
            score_drift=score and score.estimate,
            input_drift={n: one.psi for n, one in shifts.items() if n not in self.calendar},
            seen=self.seen,
            first=first,
            last=last,
            digest=f"{own.digest:016x}",
            moves=self._moves(own, leading),
            unit=self._usual.unit if self._usual else "",
            shares={
                name: shifts[name].shares for name in leading[:_CHARTED] if shifts[name].shares
            },
            groups=dict(self._groups(own, predictions, audit.setup.adverse_or_positive)),
            groups_other_way=dict(self._groups(own, predictions, 0)) if is_unstated else {},
            parity=logged_scores.measure(audit, rows, own),
        )
        lost = [name for name in self.job.inputs if name in rows.absent]
        named = ((name, rows.known[name].unit) for name in self.job.inputs)
        new_units = {name: unit for name, unit in named if unit != audit.data.features[name].unit}
        stretch = critical_value(units, _TESTS * len(rows.periods)) / critical_value(units)
        return Evidence(
            audit, period, shifts, score, unseen, lost, new_units, self.calendar, stretch
        )

    def _shifts(
        self, own: Gathered, predictions: np.ndarray | None, size: float
    ) -> tuple[dict[str, Shift], Shift | None]:
        """Of the inputs, and of the score."""
        if own.rows < MIN_ROWS:
            return {}, None
        audit, features = self.audit, [self.rows.known[name] for name in self.audit.data.names]
        index = partial(
            between, seed=self.job.seed, tests=max(len(own.seen), 1) * len(self.rows.periods)
        )
        shifts = {
            (feature := features[at]).name: index(
                feature, audit.reference.side(feature.name), Side(seen, size)
            )
            for at, seen in own.seen.items()
        }
        if predictions is None:
            return shifts, None
        # An older run kept no weights for its test.
        weights = own.weights if "weights" in audit.tested else np.ones(own.rows)
        now = (Side(Distribution.of(one, weights), size) for one in predictions.T)
        return shifts, max(map(partial(index, SCORE), audit.scores, now), key=lambda one: one.psi)

    def _unseen(
        self, own: Gathered, size: float
    ) -> Iterator[tuple[str, tuple[Estimate, list[str]]]]:
        for at, seen in own.seen.items():
            feature = self.rows.known[self.audit.data.names[at]]
            if feature.has_levels and feature.name not in self.calendar:
                novel = ~np.isin(seen.values, self.audit.reference.side(feature.name).seen.values)
                share = _share(seen.mass[novel].sum() / (seen.mass.sum() + seen.missing), size)
                codes = seen.values[novel][np.argsort(-seen.mass[novel], kind="stable")[:3]]
                if len(codes):
                    yield feature.name, (share.share(), [f"“{feature.value(c)}”" for c in codes])

    def _figures(self, own: Gathered, predictions: np.ndarray | None) -> tuple[dict[str, Any], int]:
        """Those of the scores and labels, and the number of units that have a label."""
        judge, known, units = self.audit.judge, ~np.isnan(np.concatenate(own.parts["y"])), 0
        figures = {"labelled": known.sum(), "metrics": {}, "predicted": np.nan, "fair_labels": True}
        if predictions is None:
            return figures, units
        if labelled := _labelled(own):
            figures |= {"metrics": judge.metrics(*labelled), **judge.calibration(*labelled)}
            units = labelled[0].unit_of.max() + 1
        del labelled
        every = Rows.plain(predictions[:, :0], known, own.weights, own.column("units"))
        return figures | {
            "predicted": np.average(predictions[:, judge.output], weights=every.weights),
            "flagged": judge.flagged(every, predictions),
            "fair_labels": _alike(predictions[:, judge.output], known),
        }, units

    def _moves(self, own: Gathered, moved: list[str]) -> dict[str, Move]:
        predictor, then, rows, seed = self._predictor, self._usual, own.sample, self.job.seed
        if predictor is None or own.rows < MIN_ROWS:
            return {}
        names, output, moves = predictor.schema.names, self.audit.judge.output, {}
        now = reference.contributions(predictor, rows, self.audit.reference, seed)
        if then and now and (then.basis, then.unit) == (now.basis, now.unit):
            changes = (now.means - then.means)[:, output]
            arms = Z95 * np.sqrt(sum(one.spreads[:, output] ** 2 / one.size for one in (then, now)))
            for at in map(names.index, self.job.inputs):
                change, arm = changes[at], arms[at]
                moves[names[at]] = Move(
                    contribution=Estimate(value=change, low=change - arm, high=change + arm),
                    spreads=(then.spreads[at, output], now.spreads[at, output]),
                )
        parts = {
            names.index(name): (self.audit.reference.side(name).seen, own.seen[names.index(name)])
            for name in moved
        }
        most = predictor.affordable_rows(len(rows), len(parts), drift.BUDGET)
        for name, (effect, mean) in drift.undoing(
            predictor, rows.take(np.arange(most)), parts, seed
        ).items():
            update = {"effect": effect, "prediction": float(mean[output])}
            moves[name] = moves.get(name, Move()).model_copy(update=update)
        return moves

    def _groups(
        self, own: Gathered, predictions: np.ndarray | None, adverse: int | None
    ) -> Iterator[tuple[str, list[GroupRate]]]:
        """Yield each protected column with its groups' rates of any decision but `adverse`."""
        if predictions is None or adverse is None:
            return
        favoured, weights = decide(predictions, self.job.threshold) != adverse, own.weights
        for name in self.job.protected:
            if (column := own.column(f"protected {name}")) is None:
                continue
            bands, usual = (
                self.audit.config.checks.narrowed_to(Bands).bands.get(name),
                self.audit.reference.side(name).seen,
            )
            groups, member = groups_of(self.rows.known[name], column, weights, bands, usual)
            rows, mass, squares, kind = (
                np.bincount(member, w) for w in (None, weights, weights**2, weights * favoured)
            )
            largest = np.sort(np.argsort(-rows, kind="stable")[:_GROUPS])
            rates = {
                at: _share(kind[at] / mass[at], mass[at] ** 2 / squares[at], at, len(rows))
                for at in largest
                if rows[at] >= MIN_ROWS
            }
            best = max(rates.values(), key=lambda rate: rate.value, default=None)
            pairs = (
                len(self.job.protected)
                * len(self.rows.periods)
                * len(rates)
                * (len(rates) - 1)
                // 2
            )
            yield (
                name,
                [
                    GroupRate(
                        name=groups[at],
                        rows=rows[at],
                        favourable=rate.value,
                        ratio=ratio_of_shares(rate, best, pairs)
                        if best and best.value and rate is not best
                        else None,
                    )
                    for at, rate in rates.items()
                ],
            )


def _share(value: float, size: float, at: int = 0, among: int = 1) -> Measured:
    """Of independent rows. Shares at different places are of different rows."""
    value, influence = min(value, 1), np.zeros(among)
    influence[at] = np.sqrt(value * (1 - value) / size)
    return Measured(value, influence, size)


def _labelled(own: Gathered) -> tuple[Rows, np.ndarray] | None:
    """The rows that have a label, and their predictions."""
    y, predictions, units, exposure = map(own.column, ("y", "predictions", "units", "exposure"))
    if y is None or predictions is None or np.isnan(y).all():
        return None
    known = ~np.isnan(y) if np.isnan(y).any() else slice(None)
    weights = (own.weights if exposure is None else own.weights * exposure)[known]
    units, predictions = None if units is None else units[known], predictions[known]
    return Rows.plain(predictions[:, :0], y[known], weights, units), predictions


def _alike(scores: np.ndarray, known: np.ndarray) -> bool:
    """Bad outcomes tend to be known first, and then the labelled rows have the higher scores."""
    if not 0 < known.mean() < _NEARLY_ALL:
        return True
    gap = abs(scores[known].mean() - scores[~known].mean()) / (scores.std() or 1)
    return bool(gap <= max(_LIKE, 2.5 * np.sqrt(1 / known.sum() + 1 / (~known).sum())))
