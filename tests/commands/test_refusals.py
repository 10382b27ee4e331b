"""Each bad setting or value gets a message that names it."""

import pytest

from tests.explainers.insurance import options, policies
from tests.helpers import cli, config_file, mixed

P, RATES = policies(rows=300), {"data": options()}


def third(column, value):
    return P.assign(**{column: P[column].mask(P.index == 2, value)})


def model(kind="lightgbm", **keys):
    return {"models": {"m": {"type": kind, **keys}}}


REFUSED = {
    "zero exposure": (
        third("years", 0),
        RATES,
        "line 4, column 'years': an exposure must be above",
    ),
    "negative exposure": (third("years", -1), RATES, "above zero, and this is -1"),
    "negative count": (
        third("y", -2),
        RATES,
        "line 4, column 'y': a count or amount cannot be neg",
    ),
    "gamma with zeros": (P, {"data": options("gamma")}, "tweedie allows zeros"),
    "unknown exposure": (P, {"data": {"exposure": "yeras"}}, "years"),
    "exposure as weight": (
        P,
        {"data": options() | {"weight": "years"}},
        "weights the rows already",
    ),
    "counts as classes": (P, {"data": options() | {"task": "multiclass"}}, "are a regression"),
    "grades of amounts": (P, RATES | {"grades": [0.1]}, "does not suit"),
    "calibrated amounts": (P, RATES | model(calibrate="sigmoid"), "does not suit"),
    "grades out of order": (mixed(), {"grades": [0.2, 0.1]}, "0.1 comes after 0.2"),
    "grades in percent": (mixed(), {"grades": [5, 10]}, "probabilities such as 0.05"),
    "unknown column": (mixed(), {"stress": {"s": {"incom": "-20%"}}}, "income"),
    "the target": (mixed(), {"stress": {"s": {"y": "bad"}}}, "stress.s"),
    "unknown level": (mixed(), {"stress": {"s": {"region": "mid"}}}, "stress.s.region"),
    "no direction": (mixed(), {"stress": {"s": {"income": "20%"}}}, "say which way"),
    "costs and rate": (mixed(), {"threshold": {}}, "either `costs` or `rate`"),
    "one cost": (mixed(), {"threshold": {"costs": {"false_positive": 1}}}, "false_negative"),
    "a misspelt rule": (mixed(), {"threshold": {"rat": 0.1}}, "rate"),
    "a rate in percent": (mixed(), model(threshold={"rate": 20}), "models.m.threshold.rate"),
    "cost without costs": (mixed(), {"selection": {"metric": "cost"}}, "needs the costs"),
    "a monotone line": (mixed(), model("linear", monotone={"age": "increasing"}), "no such constr"),
    "monotone levels": (mixed(), model(monotone={"region": "increasing"}), "region"),
    "dropping a stranger": (mixed(), model(drop=["agee"]), "age"),
    "dropping all": (mixed(), model(drop=list(mixed().columns[:-1])), "leaves no feature"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_it_is_refused(case, tmp_path):
    frame, config, message = REFUSED[case]
    result = cli("validate", config_file(tmp_path, frame, **config))
    assert result.exit_code == 2 and message in " ".join(result.stderr.split())
