"""Where the model does worse than it could. Some rows pick a segment, and others confirm it."""

import numpy as np
from scipy.special import logit

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.checks.weak_segment.records import Segment, Segments, Weakness
from xaudit.checks.weak_segment.search import Pick, Search, Signals
from xaudit.core import arrays, seeds
from xaudit.core.records import Estimate
from xaudit.data.preparing.split import halves
from xaudit.data.records import Schema
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.metrics.by_row import indicators, row_losses
from xaudit.metrics.clusters import Clusters, Measured
from xaudit.metrics.performance import Scored
from xaudit.models.fits import Fitted

_PICKING_ROWS = 6000
_TESTS = 60  # a dozen picks, each held to a fifth of the usual rate of false alarms
_LEAST_SPREAD = 0.2  # of the target's; beside tiny residuals, a harmless bias would look large
_OUTPUTS, _SCORE_BINS, _KEPT = 5, 20, 5


def measure(subject: ModelUnderAudit, rivals: list[tuple[str, Fitted]]) -> Segments:
    (test, fitted), data = subject.scored, subject.data
    search, judge = Search(data, test.rows), _Judge(subject, dict(rivals))
    half, outputs = halves(test.rows, subject.seed), judge.outputs
    rounds = [(test.rows.take(own), judge.signals.take(own), ~own) for own in (half, ~half)]
    if fitted.rows is not test.rows:
        rounds.append((fitted.rows, _residuals(data, fitted, outputs), np.ones(len(half), bool)))
    found: dict[tuple, Segment] = {}
    for rows, signals, confirming in rounds if judge.whole.value > 0 else []:
        some = seeds.sample(len(rows), _PICKING_ROWS, subject.seed, "segments")
        for pick in search.picks(rows.take(some), signals.take(some), len(outputs)):
            if (segment := judge(pick, confirming)) and (
                pick.conditions not in found or _rank(segment) > _rank(found[pick.conditions])
            ):
                found[pick.conditions] = segment
    return Segments(
        metric=judge.metric,
        error=judge.whole.value,
        searched=search.size,
        worst=sorted(found.values(), key=_rank, reverse=True)[:_KEPT],
    )


def _rank(segment: Segment) -> tuple[bool, bool, float]:
    assert segment.weakness is not None
    return segment.weakness.confirmed, segment.weakness.likely, segment.weakness.size.low


def _residuals(data: Schema, scored: Scored, outputs: list[int]) -> Signals:
    """Without what a wrong level or slope accounts for, which is the calibration's to report."""
    rows, values, variances = scored.rows, [], []
    truth, root = indicators(rows.y, len(data.outputs)), np.sqrt(rows.weights)
    for output in outputs:
        y, p = truth[:, output], scored.predictions[:, output]
        if not data.probabilities:  # a score stands for the share that is observed around it
            _, member = arrays.quantile_bands(p, rows.weights, _SCORE_BINS)
            p = (np.bincount(member, rows.weights * y) / np.bincount(member, rows.weights))[member]
        trends = [np.ones(len(p)), (p - p.mean()) / (p.std() or 1)]
        if data.classes:
            p = np.clip(p, 1e-6, 1 - 1e-6)
            trends += [p * (1 - p), p * (1 - p) * logit(p)]
        design = np.column_stack(trends)
        left = y - p - design @ np.linalg.lstsq(design * root[:, None], (y - p) * root)[0]
        values.append(left)
        if data.amounts:
            variances.append((left**2 + _dispersed(data, rows, p) / rows.weights) / 2)
            continue
        variances.append((left**2 + (p * (1 - p) if data.classes else np.mean(left**2))) / 2)
    return Signals(np.column_stack(values), np.column_stack(variances))


def _dispersed(data: Schema, rows: Rows, predicted: np.ndarray) -> np.ndarray:
    """Each row's variance at a weight of 1, by the distribution and Pearson's dispersion."""
    unit = np.maximum(predicted, 1e-12) ** data.power
    return unit * np.sum(rows.weights * (rows.y - predicted) ** 2) / unit.sum()


class _Judge:
    """Measures a pick on the external test."""

    def __init__(self, subject: ModelUnderAudit, rivals: dict[str, Fitted]) -> None:
        data, test = subject.data, subject.test
        self._subject, self._clusters, self._rivals = subject, Clusters(test), list(rivals)
        self.metric = data.rules.segment_error if data.probabilities else "error_rate"
        self._losses = 1.0 * (subject.decisions != test.y)
        if data.probabilities:
            self._losses = row_losses(self.metric, test.y, subject.predictions, data.power)
        self.whole = self._clusters.mean(self._losses)
        self._truth = indicators(test.y, len(data.outputs))
        self.outputs = sorted(
            np.argsort(-self._truth.sum(axis=0), kind="stable")[:_OUTPUTS].tolist()
        )
        own = _residuals(data, subject.scored[0], self.outputs)
        self._squared = row_losses("mse", test.y, subject.predictions)
        leads = [
            self._squared - row_losses("mse", test.y, one.predictions) for one in rivals.values()
        ]
        # A rival that wins everywhere is the baseline's to report.
        leads = [
            lead - self._squared * max(np.average(lead, weights=test.weights), 0)
            / (np.average(self._squared, weights=test.weights) or 1)
            for lead in leads
        ]  # fmt: skip
        spreads = [(lead**2 + np.mean(lead**2)) / 2 for lead in leads]
        self.signals = Signals(
            np.column_stack([own.values, *leads]), np.column_stack([own.variances, *spreads])
        )

    def __call__(self, pick: Pick, confirming: np.ndarray) -> Segment | None:
        subject, mean = self._subject, self._clusters.mean
        inside, biased = pick.holds(subject.test), pick.signal < len(self.outputs)
        if inside.sum() < MIN_ROWS or (inside & confirming).sum() < MIN_ROWS / 3:
            return None
        values = pick.sign * self.signals.values[:, pick.signal]
        output = self.outputs[pick.signal if biased else 0]
        predicted = subject.predictions[:, output]
        if not subject.data.probabilities:
            predicted = self._truth[:, output] - pick.sign * values
        check, size = (self._mean(values, own, biased) for own in (inside & confirming, inside))
        if biased and subject.data.amounts:
            size /= mean(predicted, inside)
        elif biased:
            target = arrays.weighted_sd(self._truth[:, output], subject.test.weights)
            spread = max(np.sqrt(mean(values**2).value), _LEAST_SPREAD * float(target))
            size /= Measured(spread, np.zeros(self._clusters.count), size.clusters)
        else:
            size /= mean(self._squared, inside)
        if not np.isfinite(size.value):
            return None
        error, first, *second = mean(self._losses, inside), *pick.conditions
        names = subject.data.names
        weakness = Weakness(
            size=size.estimate(),
            confirmed=check.estimate(_TESTS).low > 0,
            likely=check.estimate().low > 0,
            output=output,
            predicted=mean(predicted, inside).value,
            observed=mean(self._truth[:, output], inside).value,
            rival=None if biased else self._rivals[pick.signal - len(self.outputs)],
        )
        ratio = (error / self.whole).estimate()
        return Segment(
            feature=names[first.at],
            text=first.text,
            also=next(((names[one.at], one.text) for one in second), None),
            rows=inside.sum(),
            error=error.value,
            ratio=Estimate(value=ratio.value, low=max(ratio.low, 0), high=ratio.high),
            weakness=weakness,
        )

    def _mean(self, values: np.ndarray, within: np.ndarray, biased: bool) -> Measured:
        """Rows without one event look certain, so the error is at least what was predicted."""
        seen, data = self._clusters.mean(values, within), self._subject.data
        if not (biased and (data.amounts or data.classes and data.probabilities) and seen.error):
            return seen
        test, p = self._subject.test, self._subject.predictions
        variances = (
            _dispersed(data, test, p[:, 0]) / test.weights
            if data.amounts
            else (p * (1 - p)).mean(axis=1)
        )
        weights = self._clusters.weights[within]
        least = np.sqrt(weights**2 @ variances[within]) / weights.sum()
        return Measured(seen.value, seen.influence * max(least / seen.error, 1), seen.clusters)
