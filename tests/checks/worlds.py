"""A table whose truth is known, and short ways to audit it through the whole pipeline."""

import tempfile

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.helpers import NO_EXPLAINER, compute, saved

LINEAR = {"m": {"type": "linear"}}
UNPRUNED_TREE = {"m": {"type": "tree"}}  # It learns its training rows by heart.
DECLARED = {"protected": ["sex"], "monotone": {"a": "increasing"}}


def clean(seed=0, rows=4000):
    """Return a table without any fault, whose target `y` is logistic in `a`, `b` and `c`.

    The columns `shop` and `sex` have no bearing on it.
    """
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(generator.normal(size=(rows, 3)).round(3), columns=list("abc"))
    frame["shop"] = generator.choice(list("pqr"), rows)
    frame["sex"] = generator.choice(list("fm"), rows)
    risk = expit(frame.a - frame.b / 2 + frame.c / 4 - 0.5)
    frame["y"] = (generator.random(rows) < risk).astype(int)
    return frame


F = clean()  # the frame in which most tests plant their fault
LATER = clean(seed=9, rows=2000)  # further rows of the same population, for an external test
NOISE = np.random.default_rng(1).normal(size=len(F))


def results(frame, test=None, only=NO_EXPLAINER, data=None, **config):
    """Return the results of an audit of `frame`, by default with one linear model called "m".

    `test` is a frame to use as the external test. `data` and `config` are further settings.
    """
    usual = {"models": LINEAR, "checks": DECLARED, "resamples": 200}
    if frame.y.nunique() == 2:
        usual["adverse"] = "1"
    data = {"drop": ["sex"]} | (data or {})
    with tempfile.TemporaryDirectory() as folder:
        if test is not None:
            data["test"] = saved(test, folder)
        return compute(frame, only, data=data, **usual | config)


def audit(*arguments, **config):
    """Return the results of the model "m". The arguments are those of `results`."""
    return results(*arguments, **config).models["m"]


def raised(model, check):
    """Return the kind, status and features of each of a check's warnings and failures."""
    return [
        (finding.kind, finding.status, finding.features)
        for finding in model.findings
        if finding.check == check and finding.raised
    ]


def counted(model):
    """Return the status of each finding that counts towards the verdict, by its id."""
    return {finding.id: finding.status for finding in model.findings if finding.counts}


def finding(model, finding_id):
    """Return the model's finding with this id."""
    return next(candidate for candidate in model.findings if candidate.id == finding_id)
