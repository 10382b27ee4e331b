"""The explainers, and when each applies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from xaudit.config.schema import Config
from xaudit.data.target import find_class
from xaudit.results.base import Record
from xaudit.results.data import DataSummary
from xaudit.results.run import Explanations, ModelResults


@dataclass(frozen=True)
class Situation:
    config: Config
    data: DataSummary
    model: ModelResults

    @property
    def adverse(self) -> int | None:
        if self.config.adverse is not None:
            return find_class(self.config.adverse, self.data.classes, "adverse")
        return 1 if self.data.task == "binary" else None


@dataclass(frozen=True)
class Method:
    name: str
    module: str
    local: bool = False  # it explains the picked rows
    late: bool = False  # it runs in the last wave, and so may depend on the other stages' results
    switch: str | None = None  # the section of `explain:` that enables it, if not its own
    # The arguments after the subject, or None where the method does not apply.
    arguments: Callable[[Situation], tuple | None] | None = None

    @property
    def record(self) -> type[Record]:
        return get_args(Explanations.model_fields[self.name].annotation)[0]

    def settings(self, config: Config) -> Any:
        return getattr(config.explain, self.switch or self.name, None)

    def arguments_for(self, situation: Situation) -> tuple | None:
        return self.arguments(situation) if self.arguments else (self.settings(situation.config),)


def _coefficients(s: Situation) -> tuple | None:
    linear = s.model.fast_path and s.model.fast_path.path == "closed form"
    return (s.config.explain.coefficients,) if linear else None


def _tree(s: Situation) -> tuple | None:
    return (s.config.explain.tree,) if s.model.fast_path and s.model.fast_path.single_tree else None


def _tree_cases(s: Situation) -> tuple | None:
    explain, copies = s.config.explain, s.model.explanations.surrogate
    if _tree(s):
        return (explain.counterfactuals,)
    if copies and any(fit.kind == "tree" and fit.usable for fit in copies.fits):
        return explain.counterfactuals, explain.surrogate
    return None


def _reasons(s: Situation) -> tuple | None:
    return None if s.adverse is None else (s.config.explain.reasons, s.adverse)


# Each wave ends with a slow method that uses every thread, so that workers finish together.
METHODS = (
    Method("counterfactuals", "counterfactual.search", local=True),
    Method("surrogate", "surrogate"),
    Method("permutation", "permutation"),
    Method("pdp", "pdp"),
    Method("lime", "lime", local=True),
    Method("ale", "ale"),
    Method("ice", "ice"),
    Method("exemplars", "exemplars", local=True),
    Method("cases", "cases", local=True, arguments=lambda situation: ()),
    Method("reasons", "reasons", local=True, arguments=_reasons),
    Method("coefficients", "coefficients", late=True, arguments=_coefficients),
    Method("tree", "tree.describe", late=True, arguments=_tree),
    Method("tree_cases", "tree.local", local=True, late=True, switch="tree", arguments=_tree_cases),
    Method("shap", "shap", local=True, late=True),
)
SWITCHES = sorted({method.switch or method.name for method in METHODS} - {"cases"})
