"""How a sample's outcomes compare with its predictions in total."""

from xaudit.core.records import Estimate, Record
from xaudit.data.records import Schema
from xaudit.metrics.records import Performance


class Level(Record):
    """Observed over predicted, or for a regression's bias, its mean error in the target's SDs."""

    outcome: str  # a class, or the target of a regression
    estimate: Estimate
    is_complement: bool = False  # It is about all the classes but `outcome`.
    mean_error: Estimate | None = None  # Only a bias has it, in the target's own unit.

    @classmethod
    def of_bias(cls, target: str, mean_error: Estimate, target_sd: float) -> "Level":
        """Return a regression's bias."""
        in_sds = Estimate(**{end: error / target_sd for end, error in mean_error})
        return cls(outcome=target, estimate=in_sds, mean_error=mean_error)


class Levels(Record):
    levels: list[Level]

    def like(self, other: Level) -> Level | None:
        """Return the level that measures the same thing as another sample's."""
        for level in self.levels:
            same_outcome = (level.outcome, level.is_complement) == (
                other.outcome,
                other.is_complement,
            )
            if same_outcome and (level.mean_error is None) == (other.mean_error is None):
                return level
        return None


def levels_of(data: Schema, performance: Performance) -> Levels:
    """Return the levels of an external test. A class's level is that of its rarer side."""
    levels = []
    if residuals := performance.residuals:
        if not data.amounts and residuals.spread is not None:
            levels.append(Level.of_bias(data.target, residuals.mean, residuals.spread))
        if residuals.calibration and residuals.calibration.level:
            levels.append(Level(outcome=data.target, estimate=residuals.calibration.level))
    for output in performance.classes:
        if (curve := output.calibration) and curve.level:
            level = Level(outcome=output.name, estimate=curve.level, is_complement=not curve.rarer)
            levels.append(level)
    return Levels(levels=levels)
