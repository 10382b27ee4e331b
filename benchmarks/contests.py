"""Times xaudit against its peers, one explainer at a time, and checks that their answers agree.

Each function in `ALL` takes a workload, and returns the contest for one explainer. xaudit is called
through `Explainer`, and each side's time includes its set-up.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import PyALE
import shap
from sklearn import inspection
from woodelf import WoodelfExplainer
from woodelf.pdp import woodelf_fast_pdp

from benchmarks.timing import THREADS, timed, timed_within
from benchmarks.workloads import Workload

Answer = TypeVar("Answer")
TABLE_HEAD = ("Job", "xaudit (s)", "Peers (s)", "Faster by", "Largest relative gap")
# How far the answers may be apart, relative to our largest value.
EXACT = 1e-9
OTHER_SHUFFLES = 0.05
_OTHER_SUMMATION = 1e-6
FLOAT32 = 1e-3

_OUR_REPEATS = 3
_OUR_LONGEST_REPEATED_SECONDS = 10
_PEER_LIMIT_SECONDS = 120
_SLOW_PEER_SECONDS = 40
_PROBE_ROWS = 16


@dataclass
class Contest:
    """The times of one job, and the largest difference between our answer and a peer's."""

    job: str
    our_seconds: float
    peer_seconds: dict[str, float] = field(default_factory=dict)
    # "≈" marks a peer whose time was scaled up from some rows, and ">" one that was stopped.
    marks: dict[str, str] = field(default_factory=dict)
    gap: float | None = None

    def time_peer(self, name: str, function: Callable[[], Answer]) -> Answer:
        """Note the seconds of a peer's call, and return its answer."""
        self.peer_seconds[name], answer = timed(function)
        return answer

    def compare(self, ours: Any, theirs: Any, tolerance: float) -> None:
        """Note how far two answers are apart, relative to our largest value. Stop if too far."""
        ours = np.asarray(ours)
        gap = float(np.abs(ours - np.asarray(theirs)).max() / np.abs(ours).max())
        assert gap <= tolerance, f"{self.job}: the answers differ by {gap:.1e}"
        self.gap = max(self.gap or 0, gap)

    def row(self) -> list[str]:
        """Return the cells of the contest's line in a table with `TABLE_HEAD`."""
        peers = [
            f"{name} {self.marks.get(name, '')}{seconds:.2f}"
            for name, seconds in self.peer_seconds.items()
        ]
        fastest = min(self.peer_seconds, key=lambda name: self.peer_seconds[name])
        ratio = self.peer_seconds[fastest] / self.our_seconds
        return [
            self.job,
            f"{self.our_seconds:.2f}",
            ", ".join(peers),
            f"{self.marks.get(fastest, '')}{ratio:.1f}×",
            "n/a" if self.gap is None else f"{self.gap:.0e}",
        ]


def open_contest(job: str, function: Callable[[], Answer]) -> tuple[Contest, Answer]:
    """Time xaudit's side of a job, and return the new contest with xaudit's answer."""
    # The first call compiles the kernels or loads them, so it does not count.
    first_seconds, _ = timed(function)
    repeats = _OUR_REPEATS if first_seconds < _OUR_LONGEST_REPEATED_SECONDS else 1
    seconds, answer = timed(function, repeats)
    return Contest(job, seconds), answer


def partial_dependence(work: Workload) -> Contest:
    """Return the contest for all features' curves. The peers get xaudit's grids."""

    def by_xaudit() -> dict[str, pd.DataFrame]:
        explainer = work.explainer()
        return {name: explainer.partial_dependence(name) for name in work.varying_features}

    contest, ours = open_contest("Partial dependence", by_xaudit)
    grids = {name: curve["value"].to_numpy(float) for name, curve in ours.items()}
    X = work.test.to_numpy()

    def their_curve(name: str) -> np.ndarray:
        position = work.test.columns.get_loc(name)
        grid = {position: grids[name]}
        result = inspection.partial_dependence(
            work.wrapped, X, [position], custom_values=grid, method="brute"
        )
        return result["average"][0]

    their_curves = contest.time_peer("scikit-learn", lambda: list(map(their_curve, grids)))
    our_curves = [curve["prediction"] for curve in ours.values()]
    contest.compare(np.concatenate(our_curves), np.concatenate(their_curves), EXACT)

    # woodelf averages the margin, and not a probability, so its curves are not compared.
    longest = max(map(len, grids.values()))
    points = pd.DataFrame({name: np.resize(grids.get(name, 0), longest) for name in work.test})
    _add_woodelf(
        contest, lambda: woodelf_fast_pdp(work.estimator, points, work.test, verbose=False)
    )
    return contest


def permutation_importance(work: Workload) -> Contest:
    """Return the contest with scikit-learn, on the same loss."""
    y = work.subject.test.y
    contest, ours = open_contest("Permutation, 10 repeats", lambda: work.explainer().permutation(y))
    scoring = "neg_log_loss" if work.subject.data.classes else "neg_mean_squared_error"
    X = work.test.to_numpy()
    theirs = contest.time_peer(
        "scikit-learn",
        lambda: inspection.permutation_importance(
            work.wrapped, X, y, scoring=scoring, n_repeats=10, random_state=0
        ),
    )
    contest.compare(ours["importance"][work.test.columns], theirs.importances_mean, OTHER_SHUFFLES)
    return contest


def accumulated_local_effects(work: Workload) -> Contest:
    """Return the contest with PyALE. Curves are compared where both sides chose the same bins."""
    logging.getLogger("PyALE._ALE_generic").setLevel(logging.ERROR)

    def by_xaudit() -> list[pd.DataFrame]:
        explainer = work.explainer()
        return [explainer.ale(name) for name in work.varying_features]

    def their_curve(name: str) -> Any:
        options = {"grid_size": 20, "include_CI": False, "plot": False}
        return PyALE.ale(work.test, work.wrapped, [name], "continuous", **options)["eff"]

    contest, ours = open_contest("ALE", by_xaudit)
    theirs = contest.time_peer("PyALE", lambda: list(map(their_curve, work.varying_features)))
    for our_curve, curve in zip(ours, theirs):
        heights = our_curve["prediction"].to_numpy()
        if list(curve.index) == list(our_curve["value"]) and np.ptp(heights) > 0:
            # The two centre their curves differently, so the steps are compared.
            contest.compare(np.diff(heights), np.diff(curve), EXACT)
    return contest


def shap_of_few_rows(work: Workload, count: int) -> Contest:
    """Return the contest with the package shap, for the first `count` rows."""
    rows = work.test[:count]
    job = f"SHAP of {count} {'row' if count == 1 else 'rows'}"
    contest, ours = open_contest(job, lambda: work.explainer(rows).shap())
    contest.peer_seconds["shap"], theirs = timed(
        lambda: shap.TreeExplainer(work.estimator).shap_values(rows.to_numpy()), _OUR_REPEATS
    )
    contest.compare(ours, theirs, _OTHER_SUMMATION)
    return contest


def path_dependent_shap(work: Workload) -> Contest:
    """Return the contest with shap, woodelf, and LightGBM's own SHAP values."""
    contest, table = open_contest("Path-dependent SHAP", lambda: work.explainer().shap())
    ours = table.to_numpy()
    X = work.test.to_numpy()
    explainer = shap.TreeExplainer(work.estimator)

    def by_shap(rows: np.ndarray) -> np.ndarray:
        return explainer.shap_values(rows, check_additivity=False)

    def by_lightgbm(rows: np.ndarray) -> np.ndarray:
        with_base_value = work.estimator.predict(rows, pred_contrib=True, num_threads=THREADS)
        return with_base_value[:, :-1]

    def by_woodelf() -> Any:
        rows = work.rounded_like_estimator(work.test)
        return WoodelfExplainer(work.estimator).shap_values(rows, verbose=False)

    _add_row_wise_peer(contest, "shap", by_shap, X, ours)
    is_forest = hasattr(work.estimator, "estimators_")
    if not is_forest:
        _add_row_wise_peer(contest, "pred_contrib", by_lightgbm, X, ours)
    _add_woodelf(contest, by_woodelf, ours)
    return contest


def interventional_shap(work: Workload) -> Contest:
    """Return the contest with woodelf, with all the fitted rows as the background."""

    def by_xaudit() -> Any:
        return work.explainer(work.background).shap(work.test, value_function="interventional")

    def by_woodelf() -> Any:
        explainer = WoodelfExplainer(work.estimator, work.rounded_like_estimator(work.background))
        return explainer.shap_values(work.rounded_like_estimator(work.test), verbose=False)

    contest, result = open_contest("Interventional SHAP", by_xaudit)
    _add_woodelf(contest, by_woodelf, result.to_numpy())
    return contest


def shap_interactions(work: Workload) -> Contest:
    """Return the contest with shap and woodelf, for all pairs of features."""
    contest, table = open_contest("SHAP interactions", lambda: work.explainer().interactions())
    row_count, feature_count = work.test.shape
    ours = table.to_numpy().reshape(row_count, feature_count, feature_count)

    def by_woodelf() -> Any:
        rows = work.rounded_like_estimator(work.test)
        return WoodelfExplainer(work.estimator).shap_interaction_values(rows, verbose=False)

    by_shap = shap.TreeExplainer(work.estimator).shap_interaction_values
    _add_row_wise_peer(contest, "shap", by_shap, work.test.to_numpy(), ours)
    _add_woodelf(contest, by_woodelf, ours)
    return contest


def _add_row_wise_peer(
    contest: Contest,
    name: str,
    explain: Callable[[np.ndarray], Any],
    X: np.ndarray,
    ours: np.ndarray,
) -> None:
    """Add a peer whose time is proportional to the rows. A slow one is timed on a part of them."""
    probe_seconds, _ = timed(lambda: explain(X[:_PROBE_ROWS]))
    affordable_rows = int(_PROBE_ROWS * _SLOW_PEER_SECONDS / probe_seconds)
    rows = len(X)
    if affordable_rows <= len(X) / 2:
        rows = max(affordable_rows // 4, _PROBE_ROWS)
        contest.marks[name] = "≈"
    seconds, theirs = timed(lambda: explain(X[:rows]))
    contest.peer_seconds[name] = seconds * len(X) / rows
    contest.compare(ours[:rows], theirs, _OTHER_SUMMATION)


def _add_woodelf(
    contest: Contest, explain: Callable[[], Any], ours: np.ndarray | None = None
) -> None:
    """Add woodelf, whose time is not proportional to the rows. If it is too slow, it is stopped."""
    contest.peer_seconds["woodelf"], theirs = timed_within(explain, _PEER_LIMIT_SECONDS)
    if theirs is None:
        contest.marks["woodelf"] = ">"
    elif ours is not None:
        contest.compare(ours, theirs, FLOAT32)


ALL = (
    partial_dependence,
    permutation_importance,
    accumulated_local_effects,
    path_dependent_shap,
    interventional_shap,
    shap_interactions,
    partial(shap_of_few_rows, count=1),
    partial(shap_of_few_rows, count=100),
)
