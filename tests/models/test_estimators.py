"""Which of a model's parameters are refused before it is trained."""

import pytest

from xaudit.models import estimators
from xaudit.models.settings import ModelSettings


@pytest.mark.parametrize(
    ("model_type", "params", "is_refused"),
    [
        ("lightgbm", {"objective": "poisson"}, True),
        ("hist_gradient_boosting", {"loss": "poisson"}, True),
        ("sklearn.linear_model.SGDClassifier", {"loss": "huber"}, False),
        ("sklearn.linear_model.SGDClassifier", {"loss": "squared_error"}, False),
    ],
)
def test_a_regressions_loss_is_refused_for_classes_unless_the_classifier_has_it(
    model_type, params, is_refused
):
    models = {"m": ModelSettings(type=model_type, params=params)}
    problems = list(estimators.problems(models, weighted=False, task="multiclass"))
    assert ["the target has classes" in message for _, message in problems] == [True] * is_refused
