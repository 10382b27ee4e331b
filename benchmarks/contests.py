"""Times xaudit against its peers, one explainer at a time, and checks that their answers agree.

Each function in `ALL` takes a workload, and returns the contest for one explainer.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import PyALE
import shap
from sklearn import inspection
from woodelf import WoodelfExplainer

from benchmarks.timing import THREADS, timed, timed_within
from benchmarks.workloads import Workload
from xaudit.core.memo import Memo
from xaudit.explainers.effects import ale, pdp
from xaudit.explainers.effects.records import AleSettings, PdpSettings
from xaudit.explainers.permutation import compute as permutation
from xaudit.explainers.permutation.compute import PermutationSettings
from xaudit.explainers.shap import attribution
from xaudit.models.tree_predictor import TreePredictor
from xaudit.models.trees import path_shap

Answer = TypeVar("Answer")
TABLE_HEAD = ("Job", "xaudit (s)", "Peers (s)", "Faster by", "Largest relative gap")
# How far the answers may be apart, relative to our largest value.
EXACT = 1e-9
OTHER_SHUFFLES = 0.05
_OTHER_SUMMATION = 1e-6
_FLOAT32 = 1e-3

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
        gap = float(np.abs(np.asarray(ours) - theirs).max() / np.abs(ours).max())
        assert gap <= tolerance, f"{self.job}: the answers differ by {gap:.1e}"
        self.gap = max(self.gap or 0, gap)

    def row(self) -> list[str]:
        """Return the cells of the contest's line in a table with `TABLE_HEAD`."""
        peers = [
            f"{name} {self.marks.get(name, '')}{seconds:.1f}"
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
    """Return the contest with scikit-learn, which gets xaudit's grids."""
    subject = work.subject
    assert subject.model is not None
    contest, ours = open_contest(
        "Partial dependence and ICE", lambda: pdp.explain(subject, PdpSettings(pairs=0))
    )
    grids = {}
    for name, effect in ours.effects.items():
        position = subject.data.names.index(name)
        codes = [subject.data.columns[position].code(value) for value in effect.values]
        grids[position] = subject.model.encoder.column(position, np.array(codes))
    X = work.test.to_numpy()

    def their_curve(position: int) -> np.ndarray:
        grid = {position: grids[position]}
        result = inspection.partial_dependence(
            work.wrapped, X, [position], custom_values=grid, kind="both", method="brute"
        )
        return result["average"][0]

    their_curves = contest.time_peer("scikit-learn", lambda: list(map(their_curve, grids)))
    our_curves = [effect.mean[:, 0] for effect in ours.effects.values()]
    contest.compare(np.concatenate(our_curves), np.concatenate(their_curves), EXACT)
    return contest


def permutation_importance(work: Workload) -> Contest:
    """Return the contest with scikit-learn, on the same loss."""
    subject = work.subject
    contest, ours = open_contest(
        "Permutation, 10 repeats", lambda: permutation.explain(subject, PermutationSettings())
    )
    scoring = "neg_log_loss" if subject.data.classes else "neg_mean_squared_error"
    X = work.test.to_numpy()
    theirs = contest.time_peer(
        "scikit-learn",
        lambda: inspection.permutation_importance(
            work.wrapped, X, subject.test.y, scoring=scoring, n_repeats=10, random_state=0
        ),
    )
    contest.compare(list(ours.importances().values()), theirs.importances_mean, OTHER_SHUFFLES)
    return contest


def accumulated_local_effects(work: Workload) -> Contest:
    """Return the contest with PyALE. Curves are compared where both sides chose the same bins."""
    logging.getLogger("PyALE._ALE_generic").setLevel(logging.ERROR)
    contest, ours = open_contest("ALE", lambda: ale.explain(work.subject, AleSettings()))
    filled = work.test.fillna(-1)  # PyALE fails on missing values.

    def their_curve(name: str) -> Any:
        options = {"grid_size": 20, "include_CI": False, "plot": False}
        return PyALE.ale(filled, work.wrapped, [name], "continuous", **options)["eff"]

    their_curves = contest.time_peer("PyALE", lambda: list(map(their_curve, ours.effects)))
    if not filled.equals(work.test):
        return contest
    for effect, curve in zip(ours.effects.values(), their_curves):
        if list(curve.index) == effect.values and np.ptp(effect.mean) > 0:
            # The two centre their curves differently, so the steps are compared.
            contest.compare(np.diff(effect.mean[:, 0]), np.diff(curve), EXACT)
    return contest


def path_dependent_shap(work: Workload) -> Contest:
    """Return the contest with shap, woodelf, and LightGBM's own SHAP values."""
    subject = work.subject
    contest, result = open_contest(
        "Path-dependent SHAP", lambda: attribution.by_fast_path(subject, subject.test.X, None)
    )
    assert result is not None
    ours = result.values[..., 0]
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
        # A new memo keeps a repeated call from using what the last one worked out.
        subject = replace(work.subject, shared=Memo())
        return attribution.by_fast_path(subject, subject.test.X, subject.fitted)

    def by_woodelf() -> Any:
        explainer = WoodelfExplainer(work.estimator, work.rounded_like_estimator(work.background))
        return explainer.shap_values(work.rounded_like_estimator(work.test), verbose=False)

    contest, result = open_contest("Interventional SHAP", by_xaudit)
    _add_woodelf(contest, by_woodelf, result.values[..., 0])
    return contest


def shap_interactions(work: Workload) -> Contest:
    """Return the contest with shap and woodelf, for all pairs of features."""
    predictor = work.subject.predictor
    assert isinstance(predictor, TreePredictor)
    X = work.subject.test.X
    features = list(range(X.shape[1]))
    contest, result = open_contest(
        "SHAP interactions", lambda: path_shap.interactions(predictor.forest, X, features, THREADS)
    )
    ours = result[..., 0]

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


def _add_woodelf(contest: Contest, explain: Callable[[], Any], ours: np.ndarray) -> None:
    """Add woodelf, whose time is not proportional to the rows. If it is too slow, it is stopped."""
    contest.peer_seconds["woodelf"], theirs = timed_within(explain, _PEER_LIMIT_SECONDS)
    if theirs is None:
        contest.marks["woodelf"] = ">"
    else:
        contest.compare(ours, theirs, _FLOAT32)


ALL = (
    partial_dependence,
    permutation_importance,
    accumulated_local_effects,
    path_dependent_shap,
    interventional_shap,
    shap_interactions,
)
