"""Times the kernels through a Pipeline, against scikit-learn's tools on that same Pipeline."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn import inspection

from benchmarks import saved_models
from benchmarks.contests import EXACT, OTHER_SHUFFLES, TABLE_HEAD, Contest, open_contest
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
    """Print the table for partial dependence and permutation importance."""
    config = saved_models.configs(hotel, scratch)["pipeline"]
    engine = Engine(jobs=THREADS)
    inputs = opening.open_inputs(Source.open(config), engine)
    plan = AuditPlan(inputs, *reading.read(inputs, engine))
    engine.run(plan.fitting_stages, plan.space, plan.runtime)
    # Opening the model is when xaudit probes the Pipeline, to find the trees behind the encoder.
    probing_seconds, subject = timed(lambda: subject_of(plan.space, plan.audited["m"], None))

    pipeline = joblib.load(config["models"]["m"]["path"])
    test = pd.read_csv(config["data"]["test"])
    y = test.pop(config["data"]["target"])
    # scikit-learn refuses the partial dependence of a column of integers.
    test = test.astype(dict.fromkeys(test.select_dtypes("number"), float))
    finished = [
        _partial_dependence(subject, pipeline, test),
        _permutation_importance(subject, pipeline, test, y),
    ]
    print_table(
        f"LightGBM in a Pipeline, {len(test):,} test rows. Probing takes {probing_seconds:.1f} s",
        TABLE_HEAD,
        [contest.row() for contest in finished],
    )


def _partial_dependence(subject: ModelUnderAudit, pipeline: object, test: pd.DataFrame) -> Contest:
    contest, ours = open_contest(
        "Partial dependence", lambda: pdp.explain(subject, PdpSettings(pairs=0))
    )

    def their_curve(name: str) -> np.ndarray:
        values = [np.nan if value is None else value for value in ours.effects[name].values]
        grid = np.array(values, float if test[name].dtype == float else object)
        result = inspection.partial_dependence(
            pipeline, test, [name], custom_values={name: grid}, method="brute"
        )
        return result["average"][0]

    their_curves = contest.time_peer("scikit-learn", lambda: list(map(their_curve, ours.effects)))
    our_curves = [effect.mean[:, 0] for effect in ours.effects.values()]
    contest.compare(np.concatenate(our_curves), np.concatenate(their_curves), EXACT)
    return contest


def _permutation_importance(
    subject: ModelUnderAudit, pipeline: object, test: pd.DataFrame, y: pd.Series
) -> Contest:
    contest, ours = open_contest(
        "Permutation, 10 repeats", lambda: permutation.explain(subject, PermutationSettings())
    )
    theirs = contest.time_peer(
        "scikit-learn",
        lambda: inspection.permutation_importance(
            pipeline, test, y, scoring="neg_log_loss", n_repeats=10, random_state=0
        ),
    )
    our_importances = [ours.importances()[name] for name in test]
    contest.compare(our_importances, theirs.importances_mean, OTHER_SHUFFLES)
    return contest
