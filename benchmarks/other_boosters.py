"""Times SHAP values against shapiq, and against XGBoost's and CatBoost's own for their models."""

import subprocess
from pathlib import Path

import catboost
import numpy as np

from benchmarks import workloads
from benchmarks.contests import EXACT, FLOAT32, TABLE_HEAD, Contest, open_contest
from benchmarks.timing import THREADS, print_table
from benchmarks.workloads import Workload

_NEWER_PYTHON = Path(__file__).parent.parent / ".venv/peers/newer/bin/python"


def main(hotel: Path, scratch: Path) -> None:
    """Print a line for a model of each library, with 200 trees on the hotel cancellations."""

    def fit(model_type: str) -> Workload:
        return workloads.fit(workloads.hotel_data(hotel), model_type, workloads.TREES, True)

    lightgbm = fit("lightgbm")
    lightgbm.estimator.save_model(scratch / "lightgbm.txt")
    xgboost = fit("xgboost")
    xgboost.estimator.save_model(scratch / "xgboost.json")
    contests = [
        _against_newer_peer("LightGBM", lightgbm, "shapiq", scratch),
        _against_newer_peer("XGBoost", xgboost, "xgboost", scratch),
        _against_catboost(fit("catboost")),
    ]
    print_table("SHAP values of other boosters", TABLE_HEAD, [entry.row() for entry in contests])


def _against_newer_peer(job: str, work: Workload, peer: str, scratch: Path) -> Contest:
    contest, ours = open_contest(job, lambda: work.explainer().shap())
    np.save(scratch / "rows.npy", work.test.to_numpy())
    script = Path(__file__).with_name("peer_explainers.py")
    subprocess.run([_NEWER_PYTHON, script, peer, scratch], check=True)
    theirs = np.load(scratch / f"{peer}.npz")
    contest.peer_seconds[peer] = float(theirs["seconds"])
    if len(theirs["values"]) < len(ours):
        contest.marks[peer] = "≈"
    contest.compare(ours[: len(theirs["values"])], theirs["values"], FLOAT32)
    return contest


def _against_catboost(work: Workload) -> Contest:
    contest, ours = open_contest("CatBoost", lambda: work.explainer().shap())
    theirs = contest.time_peer(
        "catboost",
        lambda: work.estimator.get_feature_importance(
            catboost.Pool(work.test.to_numpy()), type="ShapValues", thread_count=THREADS
        ),
    )
    contest.compare(ours, theirs[:, :-1], EXACT)
    return contest
