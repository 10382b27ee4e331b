"""From predictions to each row's decision and loss."""

import numpy as np

SMALLEST_PROBABILITY = 1e-12  # one confident miss must not make a log loss infinite


def decide(predictions: np.ndarray, threshold: float | None) -> np.ndarray:
    """From [..., output], the positive class from the threshold up, or else the most likely."""
    if predictions.shape[-1] == 1:
        return (predictions[..., 0] >= (0.5 if threshold is None else threshold)).astype(int)
    return predictions.argmax(axis=-1)


def indicators(y: np.ndarray, outputs: int) -> np.ndarray:
    """From [row] to [row, output]: the target in the form of a prediction."""
    return y[:, None] if outputs == 1 else np.eye(outputs)[y.astype(int)]


def row_losses(loss: str, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """`predictions` is [..., row, output]; the result is [..., row]."""
    outputs = predictions.shape[-1]
    if loss == "log_loss":
        if outputs == 1:
            of_truth = np.abs(predictions[..., 0] - (1 - y))
        else:
            of_truth = predictions[..., np.arange(len(y)), y.astype(int)]
        return -np.log(np.clip(of_truth, SMALLEST_PROBABILITY, 1))
    errors = predictions - indicators(y, outputs)
    return (np.abs(errors) if loss == "mae" else errors**2).sum(axis=-1)
