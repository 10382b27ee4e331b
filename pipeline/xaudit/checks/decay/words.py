"""Words how a model's headline metric has changed from some earlier rows to later ones."""

from typing import NamedTuple

from xaudit.checks.words import as_gini, largest_fall
from xaudit.core.wording import apart, number, percent
from xaudit.data.records import Schema
from xaudit.metrics.catalog import metric_title

# A summary states the judged loss if that differs by more than this from what its figures imply.
_NOTABLE_DIFFERENCE = 0.01


class Score(NamedTuple):
    """The headline metric on some rows."""

    value: float
    where: str  # such as "in development"; empty if the sentence has said so already


def name_of_lead(data: Schema) -> str:
    """Return the name of the metric whose fall is judged. For a ROC AUC, that is the Gini."""
    return "Gini" if data.classes else metric_title(data.rules.headline[0])


def fall_in_words(share: float) -> str:
    """Return a clause on the share of the lead that is lost."""
    if share <= 0:
        return "nothing is lost"
    return "all of it is lost" if share >= 1 else f"the fall is {percent(share)}"


def change_in_words(
    data: Schema, earlier: Score, later: Score, share: float, allowed: float | None, limit: float
) -> str:
    """Return sentences such as "Gini fell from 0.84 to 0.70. The limit is a fall of one tenth.".

    `share` is the loss that is judged. `allowed` is the metric that the later rows allow, or None
    unless they are notably more alike than the earlier ones.
    """
    before = as_gini(data, earlier.value)
    after = as_gini(data, later.value)
    before_text, after_text = apart(before, after)
    start = f"{before_text} {earlier.where}"
    end = f"{after_text} {later.where}".rstrip()
    name = name_of_lead(data)
    if before_text == after_text:
        text = f"{name} is {end}, as it was {earlier.where}"
    elif after > before:
        text = f"{name} has not fallen: it was {start}, and is {end}"
    else:
        text = f"{name} fell from {start} to {end}"
    if data.classes:  # The report's tables and charts show the ROC AUC.
        text += f" (as ROC AUC, first {number(earlier.value)} and then {number(later.value)})"

    if after >= before and share <= 0:
        return f"{text}."
    judged = f"{fall_in_words(share)}, and the limit is {percent(limit)}"
    if allowed is not None:
        return (
            f"{text}. The later rows are more alike, so even an unchanged model would only reach "
            f"{'a Gini of ' if data.classes else ''}{number(as_gini(data, allowed))} on them. "
            f"Measured from there, {judged}."
        )
    implied_share = 1 - after / before if before > 0 else 0
    if data.rules.headline[0] == "r2" and abs(implied_share - share) > _NOTABLE_DIFFERENCE:
        return f"{text}. Leaving aside the error in the overall level, {judged}."
    if (implied_share > limit) != (share > limit):
        return f"{text}. Allowing for how alike the rows are, {judged}."
    return f"{text}. {largest_fall(limit, before)}"
