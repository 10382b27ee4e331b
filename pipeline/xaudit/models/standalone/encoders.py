"""Reads which levels a scikit-learn model's encoders know, by the column that they are given."""

from __future__ import annotations

from typing import Any

from .wrappers import package


def known_levels(step: Any, columns: list) -> dict[str, list]:
    """Return the text levels by column, for the encoders that get these columns unchanged."""
    if package(step) != "sklearn":
        return {}
    if hasattr(step, "steps"):
        for _, inner in step.steps:
            if type(inner).__name__ != "SimpleImputer":  # An imputer leaves the levels as they are.
                return known_levels(inner, columns)
    elif hasattr(step, "transformers_"):
        levels: dict[str, list] = {}
        for name, inner, _ in step.transformers_:
            positions = step._transformer_to_input_indices.get(name, [])
            levels.update(known_levels(inner, [columns[position] for position in positions]))
        return levels
    elif getattr(step, "is_categorical_", None) is not None:  # A histogram booster.
        return known_levels(getattr(step, "_preprocessor", None), columns)
    elif len(getattr(step, "categories_", [])) == len(columns):
        return {
            column: [level for level in categories.tolist() if isinstance(level, str)]
            for column, categories in zip(columns, step.categories_)
        }
    return {}
