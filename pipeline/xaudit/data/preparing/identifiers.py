"""Tells a column that names its rows, such as an account number, from one that describes them."""

import re

import numpy as np

from xaudit.data.columns.column_typer import Typed

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|key|index|idx|row ?(names?|number)?)$|^\(?unnamed)|[a-z](ID|Id)$"
)
_THING = (
    "acc(oun)?t?|client|cust(omer)?|member|loan|policy|contract|agreement|application|app|card|"
    "case|claim|order|invoice|ticket|patient|employee|user|phone|serial|ref(erence)?|konto|"
    "kunden?|vertrags?"
)
# Such as CLIENTNUM, acct_no or id_loan, but not num_accounts or account_age.
_NUMBER_NAME = re.compile(
    rf"(?i)(^|[\W_])(({_THING})[\W_]?(id|no|nr|nbr|num|number|nummer|#|ref|key)\.?$|"
    rf"(id|sk_id)[\W_]|(ssn|iban|msisdn|cif|pan)$)|^({_THING})$"
)
_QUANTITY_NAME = re.compile(
    r"(?i)amo?u?nt|balance|price|income|revenue|sales|salary|value|cost|assets|debt|limit|total|"
    r"turnover|volume|exposure|principal|profit|budget|pay|fee|worth|cap|sum|cents|gdp|"
    r"population|bytes|size|count$|time|date|epoch|seconds|(^|[\W_])(ts|at|usd|eur)$|betrag|umsatz"
)
_FEWEST_ROWS = 20
_FEWEST_DIGITS_IF_NAMED = 5
_FEWEST_DIGITS = 8


def sign_of_id(typed: Typed) -> str | None:
    """Return the reason to take the column for an id, or None if there is none."""
    feature = typed.feature
    values = typed.values[~np.isnan(typed.values)] if feature.missing else typed.values
    named = bool(_ID_NAME.search(feature.name))
    if len(values) < (1 if named else _FEWEST_ROWS):
        return None
    if feature.kind == "categorical":
        named = named or bool(_NUMBER_NAME.search(feature.name))
        if len(feature.levels) > (0.5 if named else 0.9) * len(values):
            return "nearly every row has a text of its own, like an id"
    if feature.kind != "numeric" or not feature.integer or feature.unit:
        return None
    counter = values.min() in (0, 1) and np.ptp(values) == len(values) - 1
    if (counter or named) and len(np.unique(values)) >= (0.9 if named else 1) * len(values):
        return "it is a row counter" if counter else "it is an id"
    if _is_account_number(feature.name, values):
        return "its long whole numbers name the rows, like an account number"
    return None


def _is_account_number(name: str, values: np.ndarray) -> bool:
    """Say whether whole numbers are issued ones. Being all different does not show that alone.

    An amount spans several lengths or is named as one, whereas issued numbers have one length.
    """
    if np.median(values[:1000]) < 10 ** (_FEWEST_DIGITS_IF_NAMED - 1) or values.min() < 0:
        return False
    distinct = np.unique(values)
    all_differ = len(distinct) >= 0.99 * len(values)
    one_length = len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}")
    if _NUMBER_NAME.search(name) or name.lower().endswith(("_id", " id")):
        if re.fullmatch(f"(?i){_THING}", name):  # A column called loan may be its amount.
            return all_differ and one_length
        # In a table by month, each account has many rows.
        return len(distinct) >= max(2.5 * _FEWEST_ROWS, len(values) / 100) or all_differ
    if not all_differ or _QUANTITY_NAME.search(name):
        return False
    consecutive = np.ptp(distinct) < 1.2 * len(distinct)
    return bool(consecutive or (one_length and distinct[0] >= 10 ** (_FEWEST_DIGITS - 1)))
