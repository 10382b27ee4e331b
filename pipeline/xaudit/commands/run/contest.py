"""Which trained model is the champion, and which candidates are within noise of the best."""

import numpy as np

from xaudit.commands.run.fitting import Fitting
from xaudit.core.records import Estimate
from xaudit.metrics import bootstrap
from xaudit.models.records import Selection


class Contest:
    """By held-out score. A loaded model may have seen those rows, so it cannot compete."""

    def __init__(self, fittings: dict[str, Fitting], prefer: str) -> None:
        self._fittings, self._prefer = fittings, prefer
        chosen = ((name, one.selection) for name, one in fittings.items() if one.audited)
        self._entries = {name: selection for name, selection in chosen if selection}
        self._ranked = sorted(
            self._entries, key=lambda n: -self._entries[n].gain * self._entries[n].winner.score
        )

    @property
    def champion(self) -> str | None:
        if not self._ranked:
            return next((name for name, one in self._fittings.items() if one.audited), None)
        if self._prefer == "best":
            return self._ranked[0]
        close = [name for name in self._ranked if (s := self.shown(name)) and s.winner.within_noise]
        return min(close or self._ranked[:1], key=self._complexity)

    def shown(self, name: str) -> Selection | None:
        """With each candidate held against the best of all models."""
        selection = self._fittings[name].selection
        if not selection or not self._ranked:
            return selection
        candidates = [
            one.model_copy(update={"behind": self._behind(arrays, selection.gain)})
            for one, arrays in zip(selection.candidates, self._fittings[name].draws)
        ]
        return selection.model_copy(update={"candidates": candidates})

    def _behind(self, own: dict[str, np.ndarray], gain: int) -> Estimate:
        leader = self._ranked[0]
        best = self._fittings[leader].draws[self._entries[leader].best]
        gaps = gain * (best["draws"] - own["draws"])
        return bootstrap.estimate(gaps[0], gaps[1:], own["units"].item())

    def _complexity(self, name: str) -> int:
        audited = self._fittings[name].audited
        assert audited is not None
        return audited.fitted.fit.card.complexity
