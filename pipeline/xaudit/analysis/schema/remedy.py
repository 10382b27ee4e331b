"""remedy.json: the changes to a model that `xaudit remedy` tried, and which it recommends.

A candidate is the audited model with some steps applied, such as dropping a feature. Each is
cross-validated on the train and validation rows, and the checks are run in every fold.
"""

from xaudit.core.records import FORMAT, Estimate, Format, Number, Record


class TriedCandidate(Record):
    """How one candidate did in the cross-validation."""

    steps: list[str]  # Its changes in words. The model as it was has none.
    error: str | None = None  # Why it could not be fitted, if it could not.
    findings: dict[str, int] = {}  # In how many folds each finding counts, by the finding's id.
    # The mean penalty of its findings per fold: 3 for a failure or a leak, and 1 for a warning.
    burden: Number = float("nan")
    score: Number = float("nan")  # Its cross-validated value of `RemedySearch.metric`.
    # How far its score is behind that of the best candidate without a leak. Positive is worse.
    behind: Estimate | None = None
    # The lowest ratio between two groups' rates of favourable decisions, in any protected column.
    lowest_ratio: float | None = None
    # Whether it may serve as a fairer alternative: it uses no protected column, and has no leak.
    eligible: bool = False


class RemedySearch(Record):
    """The whole search for one model."""

    format: Format = FORMAT
    run: str  # The fingerprint of the audit whose findings were to be remedied.
    model: str
    metric: str
    folds: int
    tried: list[TriedCandidate]  # The first is the model as it was.
    recommended: int | None = None  # A position in `tried`, or None if none was clearly better.
    # The position of the fairest candidate that scores within noise of the best one, or None if
    # that candidate is no fairer than the model as it was.
    fairest: int | None = None
    notes: list[str] = []  # Cautions for the reader.
    # The recommended model's `metric` on the test set, minus the audited model's.
    change: Estimate | None = None
