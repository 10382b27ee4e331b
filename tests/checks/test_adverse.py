"""Without `adverse`, no audit calls a decision good or bad."""

import numpy as np
import pandas as pd
import pytest

import xaudit
from tests.helpers import NO_EXPLAINER, compute

pytestmark = pytest.mark.slow


def selection_finding(share_of_women, share_of_men, positive="yes", **config):
    """Return the finding on a model that decides "yes" for these shares of the two groups."""
    position = np.arange(4000)
    is_woman = position % 2 == 0
    percentile_in_group = position // 2 % 100
    gets_yes = percentile_in_group < 100 * np.where(is_woman, share_of_women, share_of_men)
    score_of_yes = np.where(gets_yes, 0.9, 0.1)
    frame = pd.DataFrame(
        {
            "a": position % 7,
            "sex": np.where(is_woman, "f", "m"),
            "score": score_of_yes if positive == "yes" else 1 - score_of_yes,
            "y": np.where(gets_yes, "yes", "no"),
        }
    )
    results = compute(
        frame,
        NO_EXPLAINER,
        data={"drop": ["sex"], "positive": positive},
        models={"m": {"scores": "score"}},
        split={"test": 1},
        checks={"protected": ["sex"]},
        resamples=20,
        **config,
    )
    model = results.models["m"]
    assert (model.fairness.favourable is None) == ("adverse" not in config)
    return next(finding for finding in model.findings if finding.kind == "selection")


@pytest.mark.parametrize("positive", ["yes", "no"])
@pytest.mark.parametrize(
    ("women", "men", "status"), [(0.3, 0.3, "pass"), (0.2, 0.8, "fail"), (0.05, 0.15, "warn")]
)
def test_the_finding_does_not_depend_on_which_class_is_explained(positive, women, men, status):
    finding = selection_finding(women, men, positive=positive)
    assert finding.status == status
    if status == "warn":
        assert finding.value == pytest.approx(1 / 3)
        assert finding.summary.startswith("Where sex is f, ")
        assert "get the decision “y = yes”, against" in finding.summary
        assert "only if “y = yes” is the favourable decision" in finding.summary


@pytest.mark.parametrize(("adverse", "status"), [("yes", "pass"), ("no", "fail")])
def test_a_stated_class_settles_it(adverse, status):
    assert selection_finding(0.05, 0.15, adverse=adverse).status == status


def test_the_reasons_file_needs_it():
    with pytest.raises(xaudit.ConfigError, match="`adverse`: no or yes"):
        selection_finding(0.3, 0.3, explain={"reasons": {"csv": True}})
