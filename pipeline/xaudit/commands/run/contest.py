"""Picks the champion: the trained model that an audit recommends.

Each trained model enters with its winner, which is its best set of parameters. The winners are
ranked by their score on held-out rows, never on the test set. A loaded model may have been
fitted on those held-out rows, so it does not compete.

All candidates were scored on the same bootstrap resamples. Their differences are therefore paired,
and a candidate is "within noise" if the interval of its difference from the best includes zero.
"""

import numpy as np

from xaudit.commands.run.fitting import Fitting
from xaudit.core.records import Estimate
from xaudit.metrics import bootstrap
from xaudit.models.records import Selection


class Contest:
    """The ranking of an audit's trained models, once all their fitting stages have ended."""

    def __init__(self, fittings: dict[str, Fitting], prefer: str) -> None:
        """Rank the models. Unless `prefer` is "best", the simplest within noise is the champion."""
        self._fittings = fittings
        self._prefer = prefer
        self._selections: dict[str, Selection] = {}
        for name, fitting in fittings.items():
            if fitting.audited and fitting.selection:
                self._selections[name] = fitting.selection
        self._ranking = sorted(self._selections, key=self._merit, reverse=True)

    @property
    def champion(self) -> str | None:
        """Return the champion's name, or None if no model could be fitted or loaded.

        If no model was trained, the first loaded one stands in.
        """
        if not self._ranking:
            return next((name for name, fitting in self._fittings.items() if fitting.audited), None)
        best = self._ranking[0]
        if self._prefer == "best":
            return best
        within_noise = [name for name in self._ranking if self._is_within_noise(name)]
        return min(within_noise, key=self._complexity, default=best)

    def selection_of(self, name: str) -> Selection | None:
        """Return a model's candidates, each with how far it is behind the best of all models.

        This is None for a loaded model, and for one of which no candidate could be scored.
        """
        fitting = self._fittings[name]
        selection = fitting.selection
        if not selection or not self._ranking:
            return selection
        candidates = [
            candidate.model_copy(update={"behind": self._behind_best(arrays, selection.gain)})
            for candidate, arrays in zip(selection.candidates, fitting.draws)
        ]
        return selection.model_copy(update={"candidates": candidates})

    def _behind_best(self, arrays: dict[str, np.ndarray], gain: int) -> Estimate:
        """Return by how much a candidate scores worse than the best, given its stage's arrays.

        `arrays["draws"]` has the candidate's score, followed by its score on each resample.
        `arrays["units"]` is the effective number of clusters among the scored rows. `gain` is 1 if
        a higher score is better, and -1 if a lower one is.
        """
        leader = self._ranking[0]
        best_arrays = self._fittings[leader].draws[self._selections[leader].best]
        differences = gain * (best_arrays["draws"] - arrays["draws"])
        return bootstrap.estimate(differences[0], differences[1:], arrays["units"].item())

    def _merit(self, name: str) -> float:
        """Return the score of a model's winner, with its sign set so that higher is better."""
        selection = self._selections[name]
        return selection.gain * selection.winner.score

    def _is_within_noise(self, name: str) -> bool:
        selection = self.selection_of(name)
        return selection is not None and bool(selection.winner.within_noise)

    def _complexity(self, name: str) -> int:
        audited = self._fittings[name].audited
        assert audited is not None
        return audited.fitted.fit.card.complexity
