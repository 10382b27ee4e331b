"""remedy.json: all that was tried, and what is recommended."""

from xaudit.core.records import FORMAT, Estimate, Format, Number, Record


class TriedCandidate(Record):
    """A candidate, by cross-validation on the train and validation rows."""

    steps: list[str]  # none for the model as it was
    error: str | None = None
    findings: dict[str, int] = {}  # by id: in how many folds it counts
    burden: Number = float("nan")  # per fold: three for a failure or a leak, one for a warning
    score: Number = float("nan")
    behind: Estimate | None = None  # the best candidate without a leak; positive is worse
    lowest_ratio: float | None = None  # of favourable rates, over all protected columns
    eligible: bool = False  # as an alternative: it uses no protected column, and has no leak


class RemedySearch(Record):
    format: Format = FORMAT
    run: str  # its fingerprint
    model: str
    metric: str
    folds: int
    tried: list[TriedCandidate]  # the first is the model as it was
    recommended: int | None = None
    fairest: int | None = None  # of those within noise of the best, if fairer than the first
    notes: list[str] = []
    change: Estimate | None = None  # in `metric` on the external test: new minus old
