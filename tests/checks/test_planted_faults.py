"""Audits through the whole pipeline: clean data passes each check, and a planted fault is found."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from tests.checks.worlds import DECLARED, NOISE, UNPRUNED_TREE, F, audit, raised
from xaudit.checks.catalog import CHECKS

pytestmark = pytest.mark.slow

# These need logged scores, dates and a monitoring run.
CHECKS_THAT_DO_NOT_APPLY = {"soundness", "validator", "parity", "decay", "approval"}
BY_TIME = {"split": {"method": "time", "column": "t"}}
IS_LATEST_FIFTH = F.index > 3200


@pytest.fixture(scope="module")
def sound_model():
    checks = DECLARED | {"floors": {"roc_auc": 0.7}}
    return audit(F, only=["surrogate", "pdp", "shap", "ale", "permutation"], checks=checks)


@pytest.mark.parametrize("check", sorted(CHECKS.keys() - CHECKS_THAT_DO_NOT_APPLY))
def test_clean_data_passes(sound_model, check):
    statuses = {finding.status for finding in sound_model.findings if finding.check == check}
    assert statuses == {"pass"}
    assert sound_model.verdict == "pass"


class Fault(NamedTuple):
    """A table with a fault, the finding that it must raise, and any settings that it needs."""

    frame: pd.DataFrame
    test: str  # `check` or `check.kind`
    status: str
    features: list[str] = []
    config: dict = {}


FAULTS = {
    "a feature that leaks": Fault(
        F.assign(leak=F.y + NOISE / 99), "leakage.feature", "fail", ["leak"]
    ),
    "a sum that leaks": Fault(F.assign(y=F.a + F.b), "leakage.formula", "fail", ["a", "b"]),
    "implausibly perfect": Fault(F.assign(y=F.a + F.b > 0), "leakage.perfect", "warn"),
    "a counter that matters": Fault(
        F.iloc[np.argsort(F.y + NOISE).to_numpy()].assign(n=range(len(F))),
        "leakage.id",
        "fail",
        ["n"],
        config={"data": {"types": {"n": "numeric"}}, "only": ["permutation"]},
    ),
    "repeated rows": Fault(pd.concat([F, F[:1000]]), "overlap.rows", "warn"),
    "shared ids": Fault(
        F.assign(key=F.index % 900),
        "overlap.ids",
        "fail",
        config={"data": {"id": "key"}, "split": {"method": "group", "column": "c"}},
    ),
    "memorising": Fault(F, "overfit", "warn", config={"models": UNPRUNED_TREE}),
    "nothing to learn": Fault(F.assign(y=NOISE > 0), "baseline.naive", "fail"),
    "no better than linear": Fault(
        F,
        "baseline.simpler",
        "warn",
        config={"models": {"m": {"type": "lightgbm"}, "simple": {"type": "linear"}}},
    ),
    "overconfident": Fault(F, "calibration", "warn", config={"models": UNPRUNED_TREE}),
    "a drifting feature": Fault(
        F.assign(c=F.c + 2 * IS_LATEST_FIFTH, t=F.index), "drift", "warn", ["c"], BY_TIME
    ),
    "a shop that changed": Fault(
        F.assign(y=F.a + NOISE + 2 * ((F.shop == "q") & IS_LATEST_FIFTH), t=F.index),
        "weak_segment",
        "warn",
        ["shop"],
        BY_TIME,
    ),
    "unequal selection": Fault(
        F.assign(sex=np.where(F.a + NOISE > 0, "f", "m")), "fairness.selection", "fail", ["sex"]
    ),
    "unequal errors": Fault(
        F.assign(y=F.y.mask(F.sex == "f", (F.b > 0.3).astype(int))),
        "fairness.errors",
        "warn",
        ["sex"],
    ),
    "flips": Fault(
        F.assign(y=F.y.mask((F.sex == "f") & (NOISE > 0), 1)),
        "fairness.flips",
        "fail",
        ["sex"],
        config={"data": {"drop": []}},
    ),
    "a proxy": Fault(F.assign(title=F.sex + "."), "fairness.proxy", "warn", ["sex", "title"]),
    "the wrong direction": Fault(F.assign(a=-F.a), "monotone", "fail", ["a"]),
    "twins": Fault(F.assign(twin=F.a + NOISE / 9), "correlation", "warn", ["a", "twin"]),
    "no faithful surrogate": Fault(
        F,
        "explanation.surrogate",
        "warn",
        config={
            "models": {"m": {"type": "sklearn.neighbors.KNeighborsClassifier"}},
            "only": ["surrogate"],
        },
    ),
    "missing values": Fault(F.assign(c=F.c.mask(NOISE > 0)), "data_quality.missing", "warn", ["c"]),
    "a constant": Fault(F.assign(k=5), "data_quality.constant", "warn", ["k"]),
    "a rare class": Fault(F.assign(y=F.a > 2.3), "data_quality.rare_class", "warn"),
    "rows left out": Fault(F.assign(y=F.y.mask(NOISE > 1)), "data_quality.left_out", "warn"),
    "unseen levels": Fault(
        F.assign(shop=F.shop.mask(F.index > 3600, "new"), t=F.index),
        "data_quality.unseen",
        "warn",
        ["shop"],
        BY_TIME,
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_found(name):
    fault = FAULTS[name]
    check, _, kind = fault.test.partition(".")
    model = audit(fault.frame, **fault.config)
    assert (kind, fault.status, fault.features) in raised(model, check)


def test_a_small_group_is_too_little_data_and_not_a_pass():
    model = audit(F.assign(sex=F.sex.mask(NOISE > 2.6, "x")))
    (small,) = (finding for finding in model.findings if finding.id == "fairness.small:sex")
    assert small.status == "too_little_data"
    assert "sex is x (" in small.summary


def test_a_limit_can_be_moved():
    half_missing = F.assign(c=F.c.mask(NOISE > 0))
    model = audit(half_missing, checks={"limits": {"missing": 0.6}})
    assert raised(model, "data_quality") == []


def test_the_findings_of_the_credit_demo(credit):
    model = credit.results["models"]["boosted"]
    findings = {
        (finding["check"], finding["kind"], finding["status"], *finding["features"][:1])
        for finding in model["findings"]
    }
    assert model["metrics"]["roc_auc"]["value"] > 0.8
    assert model["verdict"] == "fail"
    assert findings >= {
        ("overfit", "", "warn"),
        ("calibration", "", "warn"),
        ("fairness", "flips", "fail", "Marital"),
        ("fairness", "selection", "warn", "Age"),
        ("fairness", "small", "too_little_data", "Marital"),
        ("monotone", "", "fail", "Income"),
        ("explanation", "surrogate", "warn"),
    }
    page_one = credit.reports["boosted"].read_text().split("<nav")[0]
    assert "Changing Marital alone flips" in page_one
    assert "a rise in Income can raise" in page_one
    assert "likely cause of 1 more finding, on calibration" in page_one
