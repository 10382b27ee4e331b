"""Each row's decision and loss. A binary model has one output, the positive class's probability."""

import numpy as np

# These floors keep one confident miss from making a log loss or a deviance infinite.
SMALLEST_PROBABILITY = 1e-12
_SMALLEST_MEAN = 1e-12


def decide(predictions: np.ndarray, threshold: float | None) -> np.ndarray:
    """Return the code of the decided class for predictions [..., output].

    A binary model decides for the positive class from the threshold up. Any other decides for the
    most likely class.
    """
    if predictions.shape[-1] > 1:
        return predictions.argmax(axis=-1)
    if threshold is None:
        threshold = 0.5
    return (predictions[..., 0] >= threshold).astype(int)


def indicators(y: np.ndarray, outputs: int) -> np.ndarray:
    """Return the target [row] as [row, output], which is one-hot if there are several outputs."""
    return y[:, None] if outputs == 1 else np.eye(outputs)[y.astype(int)]


def row_losses(loss: str, y: np.ndarray, predictions: np.ndarray, power: float = 0) -> np.ndarray:
    """Return the losses [..., row] of predictions [..., row, output].

    `loss` is "log_loss", "mae" or "deviance", which has the Tweedie `power`. Any other name, such
    as "mse" or "brier", gives the squared error, as does a deviance of power 0.
    """
    outputs = predictions.shape[-1]
    if loss == "deviance" and power:
        return _tweedie_deviance(y, np.maximum(predictions[..., 0], _SMALLEST_MEAN), power)
    if loss == "log_loss":
        if outputs == 1:
            # This is the prediction where y is 1, and one minus it where y is 0.
            true_class_probability = np.abs(predictions[..., 0] - (1 - y))
        else:
            true_class_probability = predictions[..., np.arange(len(y)), y.astype(int)]
        return -np.log(np.clip(true_class_probability, SMALLEST_PROBABILITY, 1))
    errors = predictions - indicators(y, outputs)
    if loss == "mae":
        return np.abs(errors).sum(axis=-1)
    return (errors**2).sum(axis=-1)


def _tweedie_deviance(y: np.ndarray, mean: np.ndarray, power: float) -> np.ndarray:
    """Return each row's deviance. Power 1 is Poisson's, and power 2 is the gamma distribution's."""
    if power == 1:
        return 2 * (y * np.log(np.where(y > 0, y, 1) / mean) - y + mean)
    if power == 2:
        return 2 * (np.log(mean / y) + y / mean - 1)
    target_term = y ** (2 - power) / ((1 - power) * (2 - power))
    return 2 * (target_term + mean ** (1 - power) * (mean / (2 - power) - y / (1 - power)))
