"""Names the scale of a model's margin, which is its prediction before the link function.

SHAP values and coefficients add up on this scale, so the report states it as their unit.
"""

from xaudit.data.records import Schema
from xaudit.models.trees.links import Link, MonotoneLink


def unit_of(link: Link, schema: Schema) -> str:
    """Return the unit of the margin of a model with this link, such as "log-odds"."""
    match link:
        case MonotoneLink():
            return _unit_before_transformation(link, schema)
        case "identity":
            return schema.score_name if schema.classes else schema.target
        case "exp":
            return f"log of {schema.target}"
        case "sigmoid":
            return "log-odds"
        case "softmax":
            return "log-odds before softmax"
    return "raw score"


def _unit_before_transformation(link: MonotoneLink, schema: Schema) -> str:
    """Return the unit for a calibrated classifier, or a regression of a transformed target."""
    if not schema.classes:
        return f"transformed {schema.target}"
    if link.inner == "identity":
        return "uncalibrated score"
    return f"uncalibrated {unit_of(link.inner, schema)}"
