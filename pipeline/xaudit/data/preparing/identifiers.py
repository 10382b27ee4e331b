"""Tells a column that names its rows, such as an account number, from one that describes them.

Values that all differ do not make an id, since incomes all differ too. So the column's name is
weighed with them: the more it sounds like an id, the less evidence the values have to give.
"""

import re

import numpy as np

from xaudit.data.columns.typed import TypedColumn

# Such as id, row_number, CustomerID, or "Unnamed: 0", which pandas makes of a saved index.
_NAME_OF_AN_ID = re.compile(
    r"(?i:(^|[\W_])(id|uuid|key|index|idx|row ?(names?|number)?)$|^\(?unnamed)|[a-z](ID|Id)$"
)
_NUMBERED_ENTITY = (
    "acc(oun)?t?|client|cust(omer)?|member|loan|policy|contract|agreement|application|app|card|"
    "case|claim|order|invoice|ticket|patient|employee|user|phone|serial|ref(erence)?|konto|"
    "kunden?|vertrags?"
)
# Such as CLIENTNUM, acct_no, id_loan or just loan, but not num_accounts or account_age.
_NAME_OF_AN_ISSUED_NUMBER = re.compile(
    rf"(?i)(^|[\W_])(({_NUMBERED_ENTITY})[\W_]?(id|no|nr|nbr|num|number|nummer|#|ref|key)\.?$|"
    rf"(id|sk_id)[\W_]|(ssn|iban|msisdn|cif|pan)$)|^({_NUMBERED_ENTITY})$"
)
_NAME_OF_A_QUANTITY = re.compile(
    r"(?i)amo?u?nt|balance|price|income|revenue|sales|salary|value|cost|assets|debt|limit|total|"
    r"turnover|volume|exposure|principal|profit|budget|pay|fee|worth|cap|sum|cents|gdp|"
    r"population|bytes|size|count$|time|date|epoch|seconds|(^|[\W_])(ts|at|usd|eur)$|betrag|umsatz"
)
# Such as days_since_2011, trend or WeekNumber.
_NAME_OF_A_TIME = re.compile(
    r"(^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:(day|week|month|hour)s?|trend|time|period)(?![a-z])"
)
_FEWEST_ROWS = 20  # With fewer, only the name can show an id.
_SHORTEST_ISSUED_NUMBER = 10_000  # five digits
_SHORTEST_WITHOUT_A_NAME = 10_000_000  # eight digits, if the column's name gives no hint
_FEWEST_ACCOUNTS = 50
_MOST_ROWS_PER_ACCOUNT = 100


def sign_of_id(typed: TypedColumn) -> str | None:
    """Return the reason to take the column for an id, in words, or None if there is none."""
    feature = typed.feature
    values = typed.values[~np.isnan(typed.values)] if feature.missing else typed.values
    is_named_as_id = bool(_NAME_OF_AN_ID.search(feature.name))
    if len(values) < (1 if is_named_as_id else _FEWEST_ROWS):
        return None
    if feature.kind == "categorical":
        name_suggests_id = is_named_as_id or _NAME_OF_AN_ISSUED_NUMBER.search(feature.name)
        most_levels_per_row = 0.5 if name_suggests_id else 0.9
        if len(feature.levels) > most_levels_per_row * len(values):
            return "nearly every row has a different text, like an id"
    if feature.kind != "numeric" or not feature.integer or feature.unit:
        return None

    if _NAME_OF_A_TIME.search(feature.name) and not is_named_as_id:
        return None  # A counter of days is known when a decision is made, and names nothing.

    # A row counter runs from 0 or 1 to the number of rows.
    spans_the_rows = values.min() in (0, 1) and np.ptp(values) == len(values) - 1
    if spans_the_rows or is_named_as_id:
        least_distinct_per_row = 0.9 if is_named_as_id else 1
        if len(np.unique(values)) >= least_distinct_per_row * len(values):
            return "it is a row counter" if spans_the_rows else "it is an id"
    if _are_issued_numbers(feature.name, values):
        return "its long whole numbers identify the rows, like an account number"
    return None


def _are_issued_numbers(name: str, values: np.ndarray) -> bool:
    """Return whether whole numbers were issued, as account numbers are, and measure nothing.

    Amounts vary in their number of digits, or have a name such as balance. Issued numbers tend to
    have equally many digits.
    """
    if np.median(values[:1000]) < _SHORTEST_ISSUED_NUMBER or values.min() < 0:
        return False
    distinct = np.unique(values)
    nearly_all_differ = len(distinct) >= 0.99 * len(values)
    have_one_length = len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}")
    if re.fullmatch(f"(?i){_NUMBERED_ENTITY}", name):  # A column called loan may be its amount.
        return nearly_all_differ and have_one_length
    if _NAME_OF_AN_ISSUED_NUMBER.search(name) or name.lower().endswith(("_id", " id")):
        # In a table by month, each account has many rows.
        fewest_accounts = max(_FEWEST_ACCOUNTS, len(values) / _MOST_ROWS_PER_ACCOUNT)
        return nearly_all_differ or len(distinct) >= fewest_accounts
    if not nearly_all_differ or _NAME_OF_A_QUANTITY.search(name):
        return False
    are_nearly_consecutive = np.ptp(distinct) < 1.2 * len(distinct)
    are_long = have_one_length and distinct[0] >= _SHORTEST_WITHOUT_A_NAME
    return bool(are_nearly_consecutive or are_long)
