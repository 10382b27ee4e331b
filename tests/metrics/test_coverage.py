"""How often the 95% intervals hold the truth. `pytest -s` prints the counts."""

import numpy as np
import pytest
from scipy.special import expit

from tests.helpers import rows_of, schema_of
from xaudit.metrics.catalog import METRICS
from xaudit.metrics.clusters import Clusters, ratio_of_shares
from xaudit.metrics.performance import Scored, measure, paired_difference
from xaudit.metrics.scorer import Scorer

pytestmark = pytest.mark.slow

RUNS = 1000
# Rows, units, and the spread of the log weights.
DESIGNS = {
    "plain": (600, 600, 0),
    "weights": (600, 600, 0.7),
    "40 groups": (1000, 40, 0),
    "8 dates": (1000, 8, 0),
    "4 dates": (1000, 4, 0),
}


def sample(generator, classifies, rows, units, spread):
    """Rows of a unit share an effect that the models do not know."""
    unit = generator.integers(units, size=rows) if units < rows else np.arange(rows)
    x, other = generator.normal(size=(2, rows))
    signal = 1.2 * x - 0.5 + 0.4 * generator.normal(size=units)[unit]
    y = 1.0 * (generator.random(rows) < expit(signal))
    if not classifies:
        y = 10 + signal + (generator.gamma(4, size=rows) - 4) / 2
    link = expit if classifies else lambda margin: 10 + margin
    made = rows_of(x[:, None], y, np.exp(spread * generator.normal(size=rows)), unit)
    return made, *(link(margin - 0.5)[:, None] for margin in (x, x + other / 2)), x + 3 * other > 0


def intervals(generator, classifies, design, resamples):
    rows, own, rival, group = sample(generator, classifies, *design)
    threshold, seed = 0.5 if classifies else None, int(generator.integers(2**30))
    schema, scored = schema_of(1, "ab" * classifies), Scored(rows, own)
    found = measure(schema, scored, scored, threshold, resamples, seed)
    names = ("roc_auc", "log_loss", "accuracy", "f1") if classifies else ("r2", "rmse", "mae")
    calibration = (found.classes[0] if classifies else found.residuals).calibration
    scorers = (Scorer(rows.y, one, threshold) for one in (own, rival))
    every = {name: found.metrics[name] for name in names} | {
        "slope": calibration.slope,
        "level": calibration.level,
        "difference": paired_difference(METRICS[names[0]], *scorers, rows, resamples, seed),
    }
    if classifies:
        rates = (Clusters(rows).mean(own[:, 0] < 0.5, side) for side in (group, ~group))
        every["selection ratio"] = ratio_of_shares(*rates)
    return every


@pytest.mark.parametrize("classifies", [True, False], ids=["binary", "regression"])
@pytest.mark.parametrize("design", DESIGNS)
def test_they_cover_92_to_98_times_in_100(design, classifies):
    generator = np.random.default_rng(0)
    truth = intervals(generator, classifies, (1_000_000, 1_000_000, 0), 2)
    runs = [intervals(generator, classifies, DESIGNS[design], 150) for _ in range(RUNS)]
    covered = {
        name: sum(run[name].low <= true.value <= run[name].high for run in runs) * 100 / RUNS
        for name, true in truth.items()
    }
    print(design, covered)
    assert all(92 <= share <= 98 for share in covered.values()), covered
