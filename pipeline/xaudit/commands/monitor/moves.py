"""What moved a period's score: the changes in SHAP values, and the effects of undoing shifts."""

import numpy as np

from xaudit.analysis.schema.monitoring import FeatureMove
from xaudit.checks import reference
from xaudit.checks.drift import measure as drift
from xaudit.checks.drift.records import ShiftEffects
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.gathering import Gathered
from xaudit.core import seeds
from xaudit.core.records import Estimate
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.metrics.clusters import Z95
from xaudit.models.model import Model
from xaudit.models.predictor import Predictor


class MoveExplainer:
    """Explains each period of a run on a sample of its rows."""

    def __init__(self, audit: AuditedModel, model: Model, periods: list[Gathered]) -> None:
        self._audit = audit
        self._seed = audit.setup.seed
        samples = [period.sample for period in periods]
        training = None
        if audit.rows is not None:
            training = reference.sample_of(audit.data, audit.rows, self._seed)
            samples.append(training)
        self._predictor = _fastest_predictor(model, samples, self._seed)
        self._usual = audit.reference.contributions
        if training is not None:
            self._usual = reference.contributions(
                self._predictor, training, audit.reference, self._seed
            )

    @property
    def unit(self) -> str:
        """Return the unit of the SHAP values, or "" if there are none."""
        return self._usual.unit if self._usual else ""

    def moves(
        self, period: Gathered, inputs: list[str], shifted: list[str]
    ) -> dict[str, FeatureMove]:
        """Return each input's change in SHAP, and for the `shifted` ones their shift's effect."""
        if period.rows < MIN_ROWS:
            return {}
        sample = period.sample
        moves = self._changes_in_shap(sample, inputs)
        names = self._predictor.schema.names
        then_and_now = {
            names.index(name): (
                self._audit.reference.summary(name).distribution,
                period.seen[names.index(name)],
            )
            for name in shifted
        }
        most_rows = self._predictor.affordable_rows(
            len(sample), len(shifted), drift.PREDICTION_BUDGET
        )
        rows = sample.take(np.arange(most_rows))
        undone = drift.undo_shifts(self._predictor, rows, then_and_now, self._seed)
        for name, (effect, mean_moves) in undone.items():
            update = {"effect": effect, "prediction": float(mean_moves[self._audit.scorer.output])}
            moves[name] = moves.get(name, FeatureMove()).model_copy(update=update)
        return moves

    def _changes_in_shap(self, sample: Rows, inputs: list[str]) -> dict[str, FeatureMove]:
        """Return the change in each input's mean SHAP value, if the model has exact ones."""
        then = self._usual
        now = reference.contributions(self._predictor, sample, self._audit.reference, self._seed)
        if not (then and now) or (then.basis, then.unit) != (now.basis, now.unit):
            return {}
        output = self._audit.scorer.output
        moves = {}
        for name in inputs:
            at = (self._predictor.schema.names.index(name), output)
            change = now.means[at] - then.means[at]
            variance = then.spreads[at] ** 2 / then.size + now.spreads[at] ** 2 / now.size
            half_width = Z95 * np.sqrt(variance)
            estimate = Estimate(value=change, low=change - half_width, high=change + half_width)
            moves[name] = FeatureMove(
                contribution=estimate, spreads=(then.spreads[at], now.spreads[at])
            )
        return moves


def as_effects(moves: dict[str, FeatureMove]) -> ShiftEffects:
    """Return a period's moves as the checks read them."""
    clear_changes = {
        name: abs(move.contribution.value)
        for name, move in moves.items()
        if move.contribution and move.contribution.low * move.contribution.high > 0
    }
    return ShiftEffects(
        moves={name: move.effect for name, move in moves.items() if move.effect is not None},
        mean_moves={
            name: move.prediction for name, move in moves.items() if move.prediction is not None
        },
        score_movers=sorted(clear_changes, key=lambda name: -clear_changes[name]),
    )


def _fastest_predictor(model: Model, samples: list[Rows], seed: int) -> Predictor:
    """Return the fastest predictor that agrees with the model on some of these rows."""
    from xaudit.models.fast_path import choose  # It loads numba.

    X = np.vstack([sample.X for sample in samples])
    verified = X[seeds.sample(len(X), drift.MOST_PROBED_ROWS, seed, "probed")]
    return choose(model, verified, model.predict(verified), 1, X)[0]
