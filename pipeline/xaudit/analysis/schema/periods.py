"""The stored figures of one period of time, such as a month.

An audit cuts its test set into periods if the rows have dates. Monitoring does the same with
new rows, and adds to this record in `analysis.schema.monitoring`.
"""

from xaudit.core.records import Estimate, Number, Record, Value
from xaudit.data.records import if_set
from xaudit.data.settings import Every
from xaudit.metrics.backtesting import Light


class Lead(Record):
    """How far a model is ahead of chance on one sample. See `checks/decay/lead.py`."""

    metric: Estimate  # the headline metric
    # The metric less its value by chance. For R² the mean error is first taken out, since the
    # calibration check judges that.
    observed: Estimate
    expected: Number  # the lead if outcomes followed the scores as they did in development


class Precedent(Record):
    """How a column of a sample compares with development's own periods."""

    index: Estimate  # the stability index against the season's most similar period, less its noise
    usual: float  # the largest such index of one of development's periods
    every: Every  # the length of those periods
    is_season_known: bool  # If false, development lacks the season, and all its periods were tried.


class GradeOutcome(Record):
    """How the labelled rows of one grade turned out. The rates are weighted, and NaN if empty."""

    rows: int
    events: int  # the rows of the positive class
    predicted: Number  # the mean score
    observed: Number  # the rate of events
    p_value: Number  # of Jeffreys' test; NaN if the scores are not probabilities
    light: Light | None


class RankingTest(Record):
    """The test of whether a period's ROC AUC is lower than development's."""

    development: float
    auc: float
    standard_error: float  # DeLong's, for the period's rows
    statistic: float  # the fall in the ROC AUC, over that standard error
    p_value: float
    p_value_of_both: float  # This allows for the sampling error of development's ROC AUC too.


class Migration(Record):
    """How the ids that an earlier period had too have moved between the grades."""

    since: Value  # the start of that period
    counts: list[list[int]]  # [grade then, grade now]
    upper_bandwidth: Number
    lower_bandwidth: Number


class Period(Record):
    """A model's figures on the rows of one period.

    Where a model has an output for each of several classes, `predicted`, `flagged` and
    `score_drift` are about its leading output: the adverse class's, or else the last.
    """

    start: Value  # the first day, or the lowest value where the time is a mere number
    every: Every | None = None  # the period's length; None unless the rows have dates
    rows: int
    labelled: int  # the number of rows whose outcome is known
    metrics: dict[str, Estimate]  # by name; empty where too few rows have a label
    predicted: Number  # the mean prediction
    # The observed total over the predicted one, by class or under the target's name. Of two
    # classes, only the rarer has an entry.
    levels: dict[str, Estimate] = {}
    bias: Estimate | None = if_set()  # the mean of actual minus predicted, in a regression
    flagged: Estimate | None = None  # the share of rows that are decided for the output's class
    score_drift: Estimate | None = None  # the population stability index of the scores
    input_drift: dict[str, Number] = {}  # the population stability index, by input
    # The backtest, which only a target with two classes has.
    grades: list[GradeOutcome] = []
    portfolio: GradeOutcome | None = if_set()  # all the grades together
    concentration: float | None = if_set()  # of all rows in the grades, from 0 to 1
    ranking: RankingTest | None = if_set()
    migration: Migration | None = if_set()
