"""Opens LightGBM's, XGBoost's and CatBoost's own models. `OpenedModel` documents the methods."""

from __future__ import annotations

from typing import Any

import numpy as np

from .booster_facts import (
    booster_facts,
    catboost_regression,
    xgboost_best_rounds,
    xgboost_is_linear,
    xgboost_objective,
)
from .opened import OpenedModel, as_list


class LightGBMBooster(OpenedModel):
    """A `lightgbm.Booster`, from its text file or a pickle."""

    def describe(self) -> dict[str, Any]:
        return booster_facts(self.model)

    def scores(self, rows: Any) -> Any:
        return self.model.predict(rows, num_threads=1)


class XGBoostBooster(OpenedModel):
    """An `xgboost.Booster`, from its JSON file or a pickle."""

    def describe(self) -> dict[str, Any]:
        """Return its facts, and set it up to give probabilities from the rounds that count."""
        booster = self.model
        objective = xgboost_objective(booster)
        if objective == "multi:softmax":  # The same trees then give probabilities.
            booster.set_param({"objective": "multi:softprob"})
        self.is_linear = xgboost_is_linear(booster)
        if self.serving["rounds"] == "all" or self.is_linear:
            booster.set_attr(best_iteration=None)
        self.rounds = xgboost_best_rounds(booster)  # 0 stands for all of them.
        facts = {**booster_facts(booster), "forgets_marker": True, "has_rounds": True}
        if objective == "binary:logitraw":
            facts["score_kind"] = "margins"
        if 0 < self.rounds < booster.num_boosted_rounds():
            facts["notes"] = [f"It is audited up to its best round, {self.rounds}."]
            # The scikit-learn classes stop at the best round, and mark the files that they save.
            facts["rounds_in_doubt"] = booster.attr("scikit_learn") is None
        return facts

    def scores(self, rows: Any) -> Any:
        import xgboost

        marker = np.nan if self.serving["missing"] is None else self.serving["missing"]
        if self.is_linear:  # It cannot predict in place.
            return self.model.predict(xgboost.DMatrix(rows, missing=marker, nthread=1))
        return self.model.inplace_predict(rows, iteration_range=(0, self.rounds), missing=marker)


class CatBoostModel(OpenedModel):
    """Any CatBoost model, whichever of its classes holds it."""

    def describe(self) -> dict[str, Any]:
        classes = as_list(self.model.classes_) or None
        metadata = dict(self.model.get_metadata())
        threshold = float(metadata.get("binclass_probability_threshold", 0.5))
        return {
            "classes": classes,
            "estimator_type": "classifier" if classes else "",
            "carries_threshold": threshold != 0.5,
            "threshold": threshold,
            **booster_facts(self.model),
        }

    def scores(self, rows: Any) -> Any:
        if self.facts["classes"]:
            return self.model.predict(rows, prediction_type="Probability", thread_count=1)
        if type(self.model).__name__ == "CatBoostRanker":  # It has one kind of prediction.
            return self.model.predict(rows, thread_count=1)
        return catboost_regression(self.model, rows)

    def decisions(self, rows: Any) -> Any:
        return self.model.predict(rows, prediction_type="Class") if self.facts["classes"] else None
