"""How the scores that production logged compare with the audited model's."""

from xaudit.analysis.schema.masking import RowRecord
from xaudit.core.records import Record


class Mismatch(RowRecord):
    logged: float
    ours: float


class Suspect(Record):
    """A feature's bin in which the scores differ more often than elsewhere."""

    feature: str
    text: str
    share: float  # of the rows there that differ
    elsewhere: float


class Parity(Record):
    rows: int  # that have a logged score
    differing: int
    decimals: int  # to which the scores were logged
    coarse: bool  # They have so few decimals that the comparison says little.
    worst: list[Mismatch]
    suspects: list[Suspect]
    # Whether production logs the class that is not explained. None if that was never settled.
    logs_other_class: bool | None = None
