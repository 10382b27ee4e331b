"""The stored comparison of the scores that production logged with the audited model's.

If they agree, there is *parity*: the audit is of the model that really runs.
"""

from xaudit.analysis.schema.masking import RowRecord
from xaudit.core.records import Record


class Mismatch(RowRecord):
    """A row whose logged score differs from the audited model's."""

    logged: float
    ours: float  # the audited model's score


class Suspect(Record):
    """A range or level of one feature in which the scores differ more often than elsewhere."""

    feature: str
    text: str  # the range or level in words, such as "over 40" or "missing"
    share: float  # the share of the rows there whose scores differ
    elsewhere: float  # the same share among all other rows


class Parity(Record):
    """How the logged scores of some rows compare with the audited model's."""

    rows: int  # the number of rows that have a logged score
    differing: int  # the number of those that differ by more than rounding explains
    decimals: int  # the usual number of decimals of the logged scores
    coarse: bool  # If true, they have so few decimals that other models would match them too.
    worst: list[Mismatch]  # the rows that differ most
    suspects: list[Suspect]
    # Of two classes, production may log the score of the class that the audit does not explain.
    # This says whether production does so, and is None if there was no logged score to tell by.
    logs_other_class: bool | None = None
