"""The two analyses that every model gets."""

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.metrics.performance import measure
from xaudit.metrics.records import Performance
from xaudit.metrics.thresholds import Costs
from xaudit.models.records import FastPath


def _performance(subject: ModelUnderAudit, resamples: int, costs: Costs | None) -> Performance:
    return measure(subject.data, *subject.scored, subject.threshold, resamples, subject.seed, costs)


def _fast_path(subject: ModelUnderAudit) -> FastPath:
    model = subject.model
    single = model and model.library.is_single_tree(model.estimator) and not model.takes_frames
    if model and (
        model.card.calibrator or model.card.recalibrator or model.card.link != "identity"
    ):
        single = False  # Its leaves are not its predictions.
    return FastPath(path=subject.predictor.path, note=subject.path_note, single_tree=bool(single))


PERFORMANCE = Analysis(
    "performance", Performance, _performance, lambda s: (s.setup.resamples, s.setup.costs)
)
FAST_PATH = Analysis("fast_path", FastPath, _fast_path)
