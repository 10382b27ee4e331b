"""Names the scale on which a model's margin is a sum."""

from xaudit.data.records import Schema
from xaudit.models.trees.links import Link, MonotoneLink


def unit_of(link: Link, schema: Schema) -> str:
    match link:
        case MonotoneLink() if schema.classes:
            inner = "score" if link.inner == "identity" else unit_of(link.inner, schema)
            return f"uncalibrated {inner}"
        case MonotoneLink():
            return f"transformed {schema.target}"
        case "identity":
            return schema.score_name if schema.classes else schema.target
        case "exp":
            return f"log of {schema.target}"
    return {"sigmoid": "log-odds", "softmax": "log-odds before softmax"}.get(link, "raw score")
