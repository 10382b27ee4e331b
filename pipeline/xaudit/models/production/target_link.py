"""Finds which function of the target a supplied regression predicts: itself, or a logarithm."""

import re

from xaudit.core.errors import ConfigError
from xaudit.data.records import DataSummary
from xaudit.models.production.facts import Facts
from xaudit.models.production.supplied import SuppliedModel
from xaudit.models.records import TargetLink


def target_link(supplied: SuppliedModel, data: DataSummary, notes: list[str]) -> TargetLink:
    """Return the link that the config or else the model's file states, and note a logarithm."""
    if data.classes:
        return "identity"
    link = supplied.spec.link or supplied.facts.link or _link_of_formula(supplied.facts, data)
    if link != "identity":
        logarithm_of = data.target if link == "log" else f"1 + {data.target}"
        notes.append(f"It predicts the logarithm of {logarithm_of}, which the audit undoes.")
    return link


def _link_of_formula(facts: Facts, data: DataSummary) -> TargetLink:
    """Return the function of the target that stands on the left of a formula, as in log(y) ~ x."""
    outcome = facts.outcome or ""
    target = re.escape(data.target)
    # A formula names the target as it is, or quotes it as Q("target").
    column = rf"""(?:{target}|Q\(["']{target}["']\))"""
    compact = re.sub(r"\s*\+\s*", "+", outcome)
    function = r"(?:np\.|numpy\.)?log"
    if re.fullmatch(rf"{function}\({column}\)", compact):
        return "log"
    if re.fullmatch(rf"{function}(?:1p\({column}\)|\({column}\+1\)|\(1\+{column}\))", compact):
        return "log1p"
    # Any other function of the target cannot be undone, except a division by the exposure.
    is_expression = "(" in outcome and re.search(rf"(?<!\w){target}(?!\w)", outcome)
    is_rate = data.exposure and re.fullmatch(rf"I\({column} / \w+\)", outcome)
    is_target_itself = re.fullmatch(column, outcome)  # Q("target") has brackets too.
    if is_expression and not is_rate and not is_target_itself:
        raise ConfigError(
            f"it predicts {outcome}, and not {data.target}. Undo that in a `function`, or write "
            "`link: identity` if the target is on that scale already."
        )
    return "identity"
