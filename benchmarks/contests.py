"""One job at a time: our seconds, each peer's seconds, and how far the answers are apart."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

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

_OUR_REPEATS = 3
_PEER_LIMIT = 120
_SLOW_PEER_SECONDS = 40


@dataclass
class Contest:
    job: str
    ours: float
    peers: dict[str, float] = field(default_factory=dict)
    marks: dict[str, str] = field(default_factory=dict)
    gap: float | None = None

    def compare(self, ours: Any, theirs: Any, tolerance: float) -> None:
        """The gap is relative to our largest value."""
        gap = float(np.abs(np.asarray(ours) - theirs).max() / np.abs(ours).max())
        assert gap <= tolerance, f"{self.job}: the answers differ by {gap:.1e}"
        self.gap = max(self.gap or 0, gap)

    def row(self) -> list[str]:
        peers = ", ".join(
            f"{name} {self.marks.get(name, '')}{s:.1f}" for name, s in self.peers.items()
        )
        fastest = min(self.peers, key=self.peers.__getitem__)
        ratio = f"{self.marks.get(fastest, '')}{self.peers[fastest] / self.ours:.1f}×"
        return [
            self.job,
            f"{self.ours:.2f}",
            peers,
            ratio,
            "n/a" if self.gap is None else f"{self.gap:.0e}",
        ]


def our_side(job: str, function: Callable[[], Any]) -> tuple[Contest, Any]:
    first, result = timed(function)  # compiles, or loads what is compiled
    seconds, result = timed(function, _OUR_REPEATS if first < 10 else 1)
    return Contest(job, seconds), result


def partial_dependence(work: Workload) -> Contest:
    subject, X = work.subject, work.test.to_numpy()
    contest, found = our_side(
        "Partial dependence and ICE", lambda: pdp.explain(subject, PdpSettings(pairs=0))
    )
    assert subject.model is not None
    grids = {}
    for name, effect in found.effects.items():
        at = subject.data.names.index(name)
        grids[at] = subject.model.encoder.column(
            at, np.array([subject.data.columns[at].code(v) for v in effect.values])
        )
    contest.peers["scikit-learn"], theirs = timed(
        lambda: [
            inspection.partial_dependence(
                work.wrapped, X, [at], custom_values={at: grid}, kind="both", method="brute"
            )["average"][0]
            for at, grid in grids.items()
        ]
    )
    contest.compare(
        np.concatenate([e.mean[:, 0] for e in found.effects.values()]), np.concatenate(theirs), 1e-9
    )
    return contest


def permutation_importance(work: Workload) -> Contest:
    subject = work.subject
    contest, found = our_side(
        "Permutation, 10 repeats", lambda: permutation.explain(subject, PermutationSettings())
    )
    scoring = "neg_log_loss" if subject.data.classes else "neg_mean_squared_error"
    contest.peers["scikit-learn"], theirs = timed(
        lambda: inspection.permutation_importance(
            work.wrapped,
            work.test.to_numpy(),
            subject.test.y,
            scoring=scoring,
            n_repeats=10,
            random_state=0,
        )
    )
    contest.compare(
        list(found.importances().values()), theirs.importances_mean, 0.05
    )  # other shuffles
    return contest


def local_effects(work: Workload) -> Contest:
    logging.getLogger("PyALE._ALE_generic").setLevel(logging.ERROR)
    contest, found = our_side("ALE", lambda: ale.explain(work.subject, AleSettings()))
    filled = work.test.fillna(-1)  # PyALE fails on missing values
    contest.peers["PyALE"], theirs = timed(
        lambda: {
            name: PyALE.ale(
                filled,
                work.wrapped,
                [name],
                "continuous",
                grid_size=20,
                include_CI=False,
                plot=False,
            )["eff"]
            for name in found.effects
        }
    )
    for name, curve in theirs.items():
        effect = found.effects[name]
        if filled.equals(work.test) and list(curve.index) == effect.values and np.ptp(effect.mean):
            contest.compare(np.diff(effect.mean[:, 0]), np.diff(curve), 1e-9)
    return contest


def _by_rows(
    contest: Contest, name: str, function: Callable[[Any], Any], X: Any, ours: np.ndarray
) -> None:
    """A peer whose time is proportional to the rows is timed on a part if it is very slow."""
    probe, _ = timed(lambda: function(X[:16]))
    rows = int(np.clip(16 * _SLOW_PEER_SECONDS / probe, 16, len(X)))
    rows = len(X) if rows > len(X) / 2 else max(rows // 4, 16)
    seconds, theirs = timed(lambda: function(X[:rows]))
    contest.peers[name] = seconds * len(X) / rows
    contest.marks[name] = "≈" * (rows < len(X))
    contest.compare(ours[:rows], theirs, 1e-6)


def _woodelf(contest: Contest, function: Callable[[], Any], ours: np.ndarray) -> None:
    contest.peers["woodelf"], theirs = timed_within(function, _PEER_LIMIT)
    if theirs is None:
        contest.marks["woodelf"] = ">"
    else:
        contest.compare(ours, theirs, 1e-3)  # it works in float32


def path_dependent(work: Workload) -> Contest:
    subject, X = work.subject, work.test.to_numpy()
    contest, found = our_side(
        "Path-dependent SHAP", lambda: attribution.by_fast_path(subject, subject.test.X, None)
    )
    ours, explainer = found.values[..., 0], shap.TreeExplainer(work.estimator)
    _by_rows(
        contest, "shap", lambda rows: explainer.shap_values(rows, check_additivity=False), X, ours
    )
    if not hasattr(work.estimator, "estimators_"):
        _by_rows(
            contest,
            "pred_contrib",
            lambda rows: work.estimator.predict(rows, pred_contrib=True, num_threads=THREADS)[
                :, :-1
            ],
            X,
            ours,
        )
    _woodelf(
        contest,
        lambda: WoodelfExplainer(work.estimator).shap_values(
            work.as_seen(work.test), verbose=False
        ),
        ours,
    )
    return contest


def interventional(work: Workload) -> Contest:
    subject = work.subject
    contest, found = our_side(  # a repeat must find nothing remembered
        "Interventional SHAP",
        lambda: attribution.by_fast_path(
            replace(subject, shared=Memo()), subject.test.X, subject.fitted
        ),
    )
    _woodelf(
        contest,
        lambda: WoodelfExplainer(work.estimator, work.as_seen(work.background)).shap_values(
            work.as_seen(work.test), verbose=False
        ),
        found.values[..., 0],
    )
    return contest


def interactions(work: Workload) -> Contest:
    predictor, X = work.subject.predictor, work.subject.test.X
    assert isinstance(predictor, TreePredictor)
    contest, found = our_side(
        "SHAP interactions",
        lambda: path_shap.interactions(predictor.forest, X, list(range(X.shape[1])), THREADS),
    )
    _by_rows(
        contest,
        "shap",
        shap.TreeExplainer(work.estimator).shap_interaction_values,
        work.test.to_numpy(),
        found[..., 0],
    )
    _woodelf(
        contest,
        lambda: WoodelfExplainer(work.estimator).shap_interaction_values(
            work.as_seen(work.test), verbose=False
        ),
        found[..., 0],
    )
    return contest


ALL = (
    partial_dependence,
    permutation_importance,
    local_effects,
    path_dependent,
    interventional,
    interactions,
)
