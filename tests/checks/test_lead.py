"""A model's lead over chance, held against development's."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from tests.checks.worlds import audit, clean, counted
from tests.helpers import rows_of, schema_of
from xaudit.checks.decay.development import measure_lead
from xaudit.checks.decay.lead import ScoreBands, loss_of
from xaudit.metrics.performance import Scored

BINARY = schema_of(1, classes=["no", "yes"])
REGRESSION = schema_of(1)


def scored(y, predictions, weights=None):
    return Scored(rows_of(np.zeros((len(y), 1)), y, weights), predictions[:, None])


@pytest.mark.parametrize("seed", range(3))
def test_the_expected_auc_is_a_count_over_all_pairs(seed):
    generator = np.random.default_rng(seed)
    risks = generator.beta(2, 4, 300).round(1)  # The rounding makes ties.
    weights = generator.uniform(0.5, 2, 300)
    lead = measure_lead(BINARY, scored(generator.random(300) < risks, risks, weights), None, 0)
    pair_weights = np.outer(weights * risks, weights * (1 - risks))
    well_ordered = (np.sign(risks[:, None] - risks) + 1) / 2
    assert lead.expected + 0.5 == pytest.approx(np.average(well_ordered, weights=pair_weights))


def test_the_share_that_is_lost_is_that_of_the_gini():
    generator = np.random.default_rng(0)
    signal = generator.normal(size=20_000)
    outcomes = [generator.random(20_000) < expit(slope * signal) for slope in (2, 1)]
    then, now = (measure_lead(BINARY, scored(y, expit(2 * signal)), None, 0) for y in outcomes)
    gini_then, gini_now = (2 * roc_auc_score(y, signal) - 1 for y in outcomes)
    assert loss_of(now, then).share.value == pytest.approx(1 - gini_now / gini_then)


def test_rows_that_are_more_alike_lower_the_r2_without_any_loss():
    generator = np.random.default_rng(0)
    year, july = (generator.normal(0, spread, 20_000) for spread in (2, 1))
    development, later = (
        scored(mean + generator.normal(size=20_000), mean) for mean in (year, july)
    )
    bands = ScoreBands.of(development)
    then, now = (measure_lead(REGRESSION, sample, bands, 0) for sample in (development, later))
    # With errors of variance 1, R² is the predictions' variance over that variance plus 1.
    assert (then.expected, now.expected) == pytest.approx((4 / 5, 1 / 2), abs=0.01)
    assert now.metric.value == pytest.approx(1 / 2, abs=0.02)
    assert loss_of(now, then).share.value == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize(("shuffled_share", "is_raised"), [(0, False), (0.3, True)])
def test_an_audit_holds_a_given_test_against_development(shuffled_share, is_raised):
    test = clean(seed=9, rows=6000)
    shuffled = test.sample(frac=shuffled_share, random_state=0).index
    test.loc[shuffled, "y"] = np.random.default_rng(0).permutation(list(test.y[shuffled]))
    assert ("decay" in counted(audit(clean(rows=8000), test))) == is_raised
