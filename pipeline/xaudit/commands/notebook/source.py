"""What an explainer asks of the source of its model and rows."""

from typing import Any, Protocol

import numpy as np
import pandas as pd

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core.config.fields import ConfigSection


class Source(Protocol):
    """A model with the rows that it is explained on, which are `subject.test`."""

    subject: ModelUnderAudit
    index: pd.Index  # the caller's label of each of those rows
    columns: dict[str, Any]  # the caller's label of each feature, by the feature's name
    has_outcomes: bool  # If false, the rows' targets only stand in for the unknown ones.

    def with_rows(self, rows: pd.DataFrame) -> ModelUnderAudit:
        """Return the same model and reference rows, with a test that begins with these rows."""

    def outcomes(self, y: pd.Series) -> np.ndarray:
        """Return the codes of the caller's targets, with NaN for a class that the model lacks."""

    def settings(self, method: str) -> ConfigSection | None:
        """Return the settings with which an audit ran the named explainer, if there was one."""
