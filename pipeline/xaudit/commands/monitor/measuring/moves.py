"""Explains what has moved the model's score between the training rows and a period.

There are two explanations, both from a sample of the period's rows:

- The change in each input's mean SHAP value. These changes add up to that of the mean score. They
  are given only for models with exact SHAP values.
- The effect of each input that has drifted. Its shift is undone, by giving it the distribution that
  it had in training, and the rows are scored again.
"""

import numpy as np

from xaudit.analysis.schema.monitoring import FeatureMove
from xaudit.checks import reference
from xaudit.checks.drift import measure as drift
from xaudit.checks.drift.records import ShiftEffects, main_movers
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.reading.period_rows import PeriodRows
from xaudit.core import seeds
from xaudit.core.records import Estimate
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.metrics.clusters import Z95
from xaudit.models.model import Model
from xaudit.models.predictor import Predictor


class MoveExplainer:
    """Explains each period of one monitoring run."""

    def __init__(
        self, audit: AuditedModel, model: Model, periods: list[PeriodRows], inputs: list[str]
    ) -> None:
        self._audit = audit
        self._inputs = inputs
        self._seed = audit.setup.seed
        samples = [period.explained_rows.X for period in periods]
        if audit.training_rows is None:
            self._predictor = _fastest_predictor(model, np.vstack(samples), self._seed)
            self._training_shap = audit.reference.contributions
        else:
            training = reference.sample_training_rows(audit.data, audit.training_rows, self._seed)
            all_rows = np.vstack([*samples, training.X])
            self._predictor = _fastest_predictor(model, all_rows, self._seed)
            self._training_shap = self._summarise_shap(training)

    @property
    def unit(self) -> str:
        """Return the unit of the SHAP values, or "" if the model has no exact ones."""
        return self._training_shap.unit if self._training_shap else ""

    def explain(self, period: PeriodRows, drifted: list[str]) -> dict[str, FeatureMove]:
        """Return how each input has moved the score. Only `drifted` inputs get an effect."""
        if len(period.sample.X) < MIN_ROWS:
            return {}
        moves = self._changes_in_shap(period)
        sample = period.explained_rows
        # The sample is in random order, so its first rows are a random sample too.
        most_rows = self._predictor.affordable_rows(
            len(sample), len(drifted), drift.PREDICTION_BUDGET
        )
        distributions = {}
        for name, in_period in period.distributions(self._audit.data, drifted).items():
            in_training = self._audit.reference.summary(name).distribution
            position = self._audit.data.names.index(name)
            distributions[position] = (in_training, in_period)
        rows = sample.take(np.arange(most_rows))
        threshold = self._audit.model.threshold
        undone = drift.undo_shifts(self._predictor, rows, distributions, self._seed, threshold)
        output = self._audit.scorer.output
        for name, shift in undone.items():
            update = {
                "effect": shift.effect,
                "prediction": float(shift.mean_move[output]),
                "row_move": float(shift.row_move[output]),
                "changed_decisions": shift.changed_decisions,
            }
            moves[name] = moves.get(name, FeatureMove()).model_copy(update=update)
        return moves

    def _summarise_shap(self, rows: Rows) -> reference.ShapSummary | None:
        """Return a summary of these rows' SHAP values, or None if the model has no exact ones."""
        return reference.summarise_shap(self._predictor, rows, self._audit.reference, self._seed)

    def _changes_in_shap(self, period: PeriodRows) -> dict[str, FeatureMove]:
        """Return the change in each input's mean SHAP value, or nothing if that cannot be known."""
        training = self._training_shap
        current = self._summarise_shap(period.explained_rows)
        if training is None or current is None:
            return {}
        # A summary's `basis` is the method that computed its SHAP values. The audit may have used
        # another method than the one that suits the new rows, and the two cannot be compared.
        if (training.basis, training.unit) != (current.basis, current.unit):
            return {}
        moves = {}
        for name in self._inputs:
            cell = (self._audit.data.names.index(name), self._audit.scorer.output)
            change = current.means[cell] - training.means[cell]
            training_sd = training.spreads[cell]
            current_sd = current.spreads[cell]
            variance = training_sd**2 / training.size + current_sd**2 / current.size
            half_width = Z95 * np.sqrt(variance)
            estimate = Estimate(value=change, low=change - half_width, high=change + half_width)
            moves[name] = FeatureMove(contribution=estimate, spreads=(training_sd, current_sd))
        return moves


def as_shift_effects(moves: dict[str, FeatureMove]) -> ShiftEffects:
    """Return a period's moves in the form in which the checks read them."""
    effects = {}
    mean_moves = {}
    row_moves = {}
    changed_decisions = {}
    clear_changes = {}
    for name, move in moves.items():
        if move.effect is not None:
            effects[name] = move.effect
        if move.prediction is not None:
            mean_moves[name] = move.prediction
        if move.row_move is not None:
            row_moves[name] = move.row_move
        if move.changed_decisions is not None:
            changed_decisions[name] = move.changed_decisions
        change = move.contribution
        if change and (change.low > 0 or change.high < 0):
            clear_changes[name] = abs(change.value)
    return ShiftEffects(
        moves=effects,
        mean_moves=mean_moves,
        row_moves=row_moves,
        changed_decisions=changed_decisions,
        score_movers=main_movers(clear_changes),
    )


def _fastest_predictor(model: Model, X: np.ndarray, seed: int) -> Predictor:
    """Return the fastest predictor for these rows that a sample of them has verified."""
    from xaudit.models.fast_path import choose  # It loads numba.

    X_verified = X[seeds.sample(len(X), drift.MOST_PROBED_ROWS, seed, "probed")]
    predictor, _ = choose(model, X_verified, model.predict(X_verified), threads=1, every_row=X)
    return predictor
