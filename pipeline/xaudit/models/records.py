"""The stored records of a model: its inputs, its card, its selection and its fit.

A feature is a column of the user's data. An input is a column as the estimator receives it, and
one feature may give several inputs, as a one-hot encoding does. A field that is declared with
`if_set` is left out of the stored JSON while it has its default.
"""

from typing import Any, Literal, Self, get_args

from xaudit.core.records import Estimate, Number, Record
from xaudit.data.records import if_set
from xaudit.metrics.records import ByMetric
from xaudit.metrics.thresholds import Threshold, ThresholdSource
from xaudit.models.scaling import Scaling

# The kinds of model, from the simplest to the most complex. A "tree" is a single tree.
Form = Literal["linear", "tree", "other"]
# The function of the target y that a regression predicts: y, log(y) or log(1 + y).
TargetLink = Literal["identity", "log", "log1p"]
_JUST_BELOW = 1e-4  # in points; more than any rounding error, and less than any step of a score


class Input(Record):
    """One column as the estimator receives it, and how it is made from a feature."""

    feature: str
    role: Literal[
        "value",  # the feature's number, as (number - center) / scale
        "code",  # the position of the row's level in `levels`, or NaN for any other level
        "level",  # 1 if the row's level is among `levels`, and otherwise 0
        "missing",  # 1 if the feature is missing, and otherwise 0
    ]
    levels: list[str | None] = []  # None stands for a missing value.
    # For the role "code": the value to give for each of the `levels`, in place of its position.
    given_as: list[bool | int | float | str] | None = None
    name: str | None = None  # the column's name, if the estimator takes a data frame
    dtype: Literal["plain", "category", "date", "date text"] = "plain"  # its type in that frame
    fill: float | None = None  # the number that replaces a missing value, if any does
    center: float = 0.0
    scale: float = 1.0
    # For a served model: the fields of `data.records.Raw` in which this input differs from the
    # feature as the file has it.
    raw: dict[str, Any] | None = if_set()


class Served(Record):
    """How to open and read a served model: one that is given the data file's own values.

    Other models are given the numbers that an `Encoder` makes.
    """

    kind: str  # the file format, which is also the suffix of the model's copy in a run
    path: str | None = None  # the original's location, if the model may read files beside it
    function: str | None = None  # the name of the scoring function in a Python file
    python: str | None = None  # the interpreter to run it in, or None for this process
    missing: float | None = None  # the number that an XGBoost model takes as a missing value
    scores: list[str] = []  # the columns of scores that stand in for a model, if there is none
    coded: bool = False  # whether it decides 0, 1, ..., whose meaning the config gives
    labels: list[str] = if_set([])  # the labels that it decides, in its order, if it names them
    output: str | None = if_set()  # the name or position of the output that is the score
    # The boosting rounds that predict, in an XGBoost model that stopped early.
    rounds: Literal["best", "all"] = if_set("best")
    scaling: Scaling | None = if_set()  # of a scorecard, which then gives probabilities
    # The version in an MLflow registry, such as "models:/pd/3". Its file is a zip of its folder.
    registered: str | None = if_set()


class Calibrator(Record):
    """The curve that corrects the probability of one class."""

    floor: float  # A probability is kept at least this far from 0 and 1.
    # A sigmoid calibrator is this straight line on the log-odds.
    slope: float = 1
    intercept: float = 0
    # An isotonic calibrator joins these points, as (probabilities, corrected ones), by lines.
    knots: tuple[list[float], list[float]] | None = None
    # Calibrating a loaded model must change none of its decisions. For two classes, this is the
    # threshold before calibration. For more, `keeps_top_class` is set instead.
    threshold: float | None = if_set()
    keeps_top_class: bool = if_set(False)


class ModelCard(Record):
    """All that it takes, beside the estimator's own file, to predict again."""

    library: str  # a key of `libraries.catalog.LIBRARIES`
    estimator: str  # the name of the estimator's class
    inputs: list[Input]
    # For each of the target's classes, its position among the estimator's. None means the same.
    class_order: list[int] | None = None
    served: Served | None = if_set()
    # A trained model's threshold belongs to its selection. So a card has one only for a loaded
    # model, and inside a saved model file.
    threshold: float | None = if_set()
    threshold_source: ThresholdSource | None = if_set()
    probabilities: bool = if_set(True)  # False for scores on another scale, such as points
    form: Form = "other"
    # The calibrators that were trained with the model, in the estimator's order of classes.
    calibrator: list[Calibrator] | None = if_set()
    # The calibrators that the audit added to a loaded model, in the target's order of classes.
    recalibrator: list[Calibrator] | None = if_set()
    link: TargetLink = if_set("identity")
    registered: str | None = if_set()  # the version in an MLflow registry, such as "models:/pd/3"

    @property
    def description(self) -> str:
        """Return the estimator's name, with the registry's version if it came from one."""
        return f"{self.estimator}, {self.registered}" if self.registered else self.estimator

    @property
    def can_predict(self) -> bool:
        """Return whether there is a model to score new rows with, and not just stored scores."""
        return not (self.served and self.served.scores)

    @property
    def is_scorecard(self) -> bool:
        """Return whether the model is a file of bins and points."""
        return self.served is not None and self.served.kind == "csv"

    @property
    def scaling(self) -> Scaling | None:
        """Return the scaling by which a scorecard's points become its predictions, if any does."""
        return self.served.scaling if self.served else None

    @property
    def is_negated(self) -> bool:
        """Return whether the predictions are the model's own scores with the opposite sign.

        That is so if they are no probabilities, and high ones speak for the other class. A margin,
        which comes with the names of its classes, is simply that of the explained class.
        """
        has_own_scale = not self.probabilities and not (self.served and self.served.labels)
        return has_own_scale and self.class_order == [1, 0]

    def cut_at(self, points: float) -> float:
        """Return the prediction that divides a scaled scorecard's rows with `points` from lower."""
        assert self.scaling is not None
        of_good = float(self.scaling.probability_of_good(points - _JUST_BELOW))
        return 1 - of_good if self.class_order == [1, 0] else of_good

    def points_at(self, prediction: float) -> float | None:
        """Return the points behind a prediction, or None unless a scaling alone leads to it."""
        if self.scaling is None or self.recalibrator:
            return None
        of_good = 1 - prediction if self.class_order == [1, 0] else prediction
        return round(float(self.scaling.points_at(of_good)), 2)

    @property
    def complexity(self) -> int:
        """Return 0 for a linear model, 1 for a single tree, and 2 for anything else."""
        return get_args(Form).index(self.form)

    @property
    def resolved_threshold(self) -> Threshold | None:
        """Return the threshold together with its source, or None if the card has none."""
        return _threshold(self.threshold, self.threshold_source)

    def with_threshold(self, threshold: Threshold | None) -> Self:
        """Return a copy of the card with this threshold, or with none."""
        value, source = threshold or (None, None)
        return self.model_copy(update={"threshold": value, "threshold_source": source})


def _threshold(value: float | None, source: ThresholdSource | None) -> Threshold | None:
    if value is None or source is None:
        return None
    return Threshold(value, source)


class Candidate(Record):
    """One combination of a model's parameters, with its score on held-out rows."""

    params: dict[str, Any]
    score: Number  # the mean of the `fold_scores`
    fold_scores: list[Number]
    rounds: int | None  # the mean number of boosting rounds, if it stopped early
    threshold: float | None  # None unless the target has two classes
    threshold_source: ThresholdSource | None = if_set()
    # How far its score is behind that of the best candidate of all models, on the same rows.
    behind: Estimate | None = None

    @property
    def resolved_threshold(self) -> Threshold | None:
        """Return the threshold together with its source, or None unless there are two classes."""
        return _threshold(self.threshold, self.threshold_source)

    @property
    def within_noise(self) -> bool:
        """Return whether it is not significantly worse than the best candidate of all models."""
        return self.behind is not None and self.behind.low <= 0


class Selection(ByMetric):
    """A model's candidates, scored by one metric."""

    method: str  # "validation" or "cross_validation"
    candidates: list[Candidate]
    best: int  # the position of the best candidate

    @property
    def winner(self) -> Candidate:
        """Return the best of this model's candidates."""
        return self.candidates[self.best]


class Retraining(Record):
    """The external-test scores of a model before and after the validation rows were added."""

    train_only: Number
    retrained: Number
    difference: Estimate  # retrained minus train-only
    reverted: bool  # whether the train-only fit is audited, since retraining was clearly worse


class Fit(Record):
    """A trained or loaded model, and the rows that it was fitted on."""

    card: ModelCard
    # The parts of the split, such as "train". It is empty if a loaded model's rows are unknown.
    parts: list[str]
    rows: int
    warnings: list[str]  # notes on the model, for the report


class FastPath(Record):
    """How the explainers evaluate a model."""

    path: str  # the `Predictor.path`, such as "tree kernels" or "general"
    note: str  # a sentence for the report on why that path was taken
    single_tree: bool  # whether the model is one decision tree, which the report can draw


class FurtherRows(Record):
    """How many rows besides the test set have a prediction that the checks can use."""

    rows: int
    # The number of refits that predicted them. It is 0 for a loaded model, which predicts them
    # itself. It may have learnt their outcomes, so they then serve only tests without labels.
    folds: int
