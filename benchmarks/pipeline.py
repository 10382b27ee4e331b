"""The kernels through a Pipeline, against scikit-learn's tools on that same Pipeline."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn import inspection

from benchmarks import owners
from benchmarks.contests import Contest, our_side
from benchmarks.timing import THREADS, print_table, timed
from xaudit.analysis.model_under_audit import ModelUnderAudit, subject_of
from xaudit.commands.run import opening, reading
from xaudit.commands.run.plan import AuditPlan
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.explainers.effects import pdp
from xaudit.explainers.effects.records import PdpSettings
from xaudit.explainers.permutation import compute as permutation
from xaudit.explainers.permutation.compute import PermutationSettings


def main(hotel: Path, scratch: Path) -> None:
    config, engine = owners.configs(hotel, scratch)["pipeline"], Engine(jobs=THREADS)
    inputs = opening.open_inputs(Source.open(config), engine)
    plan = AuditPlan(inputs, *reading.read(inputs, engine))
    engine.run(plan.fitting_stages, plan.space, plan.runtime)
    probing, subject = timed(lambda: subject_of(plan.space, plan.audited["m"], None))
    model, test = joblib.load(config["models"]["m"]["path"]), pd.read_csv(config["data"]["test"])
    y = test.pop(config["data"]["target"])
    # scikit-learn refuses the partial dependence of a column of integers.
    test = test.astype(dict.fromkeys(test.select_dtypes("number"), float))
    print_table(
        f"LightGBM in a Pipeline, {len(test):,} test rows. Probing it takes {probing:.1f} s",
        ("Job", "xaudit (s)", "Peers (s)", "Faster by", "Largest relative gap"),
        [_curves(subject, model, test).row(), _shuffles(subject, model, test, y).row()],
    )


def _curves(subject: ModelUnderAudit, model: object, test: pd.DataFrame) -> Contest:
    contest, found = our_side(
        "Partial dependence", lambda: pdp.explain(subject, PdpSettings(pairs=0))
    )

    def curve(name: str) -> np.ndarray:
        values = [np.nan if value is None else value for value in found.effects[name].values]
        grid = np.array(values, float if test[name].dtype == float else object)
        return inspection.partial_dependence(
            model, test, [name], custom_values={name: grid}, method="brute"
        )["average"][0]

    contest.peers["scikit-learn"], theirs = timed(lambda: list(map(curve, found.effects)))
    own = [effect.mean[:, 0] for effect in found.effects.values()]
    contest.compare(np.concatenate(own), np.concatenate(theirs), 1e-9)
    return contest


def _shuffles(subject: ModelUnderAudit, model: object, test: pd.DataFrame, y: pd.Series) -> Contest:
    contest, found = our_side(
        "Permutation, 10 repeats", lambda: permutation.explain(subject, PermutationSettings())
    )
    contest.peers["scikit-learn"], theirs = timed(
        lambda: inspection.permutation_importance(
            model, test, y, scoring="neg_log_loss", n_repeats=10, random_state=0
        )
    )
    own = [found.importances()[name] for name in test]
    contest.compare(own, theirs.importances_mean, 0.05)  # other shuffles
    return contest
