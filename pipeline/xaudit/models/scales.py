"""Names the scale on which a model's margin is a sum."""

from xaudit.data.records import Schema
from xaudit.models.trees.links import Link, Rising


def unit_of(link: Link, schema: Schema) -> str:
    match link:
        case Rising() if schema.classes:
            inner = "score" if link.inner == "identity" else unit_of(link.inner, schema)
            return f"uncalibrated {inner}"
        case Rising():
            return f"transformed {schema.target}"
        case "identity":
            return schema.score_name if schema.classes else schema.target
        case "exp":
            return f"log of {schema.target}"
    return {"sigmoid": "log-odds", "softmax": "log-odds before softmax"}.get(link, "raw score")
