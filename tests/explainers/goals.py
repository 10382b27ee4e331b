"""The goal of a counterfactual, written independently of the search."""

import numpy as np


def reaches_goal(subject, settings, row, predictions):
    """Return whether each prediction reaches a row's goal, written again from its definition."""
    original = subject.predictions[row]
    if subject.data.task == "binary":
        # Three votes of five clear 0.5 by 0.1, yet 0.6 - 0.5 < 0.1 in floats. So no gap is taken.
        if original[0] >= 0.5:
            return predictions[:, 0] <= 0.5 - settings.margin
        return predictions[:, 0] >= 0.5 + settings.margin
    if subject.data.task == "multiclass":
        runner_up = np.argsort(-original, kind="stable")[1]
        best_rival = np.delete(predictions, runner_up, axis=1).max(axis=1)
        return predictions[:, runner_up] - best_rival >= settings.margin
    if settings.range:
        low, high = settings.range
        return (low <= predictions[:, 0]) & (predictions[:, 0] <= high)
    change = settings.change or abs(original[0]) * (settings.percent or 0) / 100
    if not change:
        training = subject.predictor.predict_exactly(subject.fitted.X)[:, 0]
        change = min(subject.fitted.y.std() / 2, training.std())
        change *= 1 if original[0] < training.mean() else -1
    return (predictions[:, 0] - original[0]) / change >= 1
