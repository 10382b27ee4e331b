"""The two analyses that every model gets, whichever explainers and checks are switched on.

`PERFORMANCE` measures the metrics on the test set. `FAST_PATH` records how predictions are
computed for the explainers: by the model itself, or by a faster form that was verified against it.
"""

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.metrics.performance import measure
from xaudit.metrics.records import Performance
from xaudit.metrics.thresholds import Costs
from xaudit.models.model import Model
from xaudit.models.records import FastPath


def _measure_performance(
    subject: ModelUnderAudit, resamples: int, costs: Costs | None
) -> Performance:
    """Return the model's metrics, with intervals from `resamples` bootstrap draws."""
    test, training = subject.scored
    return measure(subject.data, test, training, subject.threshold, resamples, subject.seed, costs)


def _describe_fast_path(subject: ModelUnderAudit) -> FastPath:
    """Return which predictor the model got and why, and whether it is a single tree."""
    single_tree = subject.model is not None and _is_plain_tree(subject.model)
    return FastPath(path=subject.predictor.path, note=subject.path_note, single_tree=single_tree)


def _is_plain_tree(model: Model) -> bool:
    """Return whether a model is one tree on the encoded features, with no step after it."""
    card = model.card
    if card.calibrator or card.recalibrator or card.link != "identity":
        return False
    return bool(model.library.is_single_tree(model.estimator)) and not model.takes_frames


PERFORMANCE = Analysis(
    name="performance",
    record=Performance,
    compute=_measure_performance,
    arguments=lambda context: (context.setup.resamples, context.setup.costs),
    on_all_rows="labelled",
)
FAST_PATH = Analysis(name="fast_path", record=FastPath, compute=_describe_fast_path)
