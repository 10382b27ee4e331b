"""Every explainer, in the report's order. A new one needs its file or folder, and a line here."""

# ruff: noqa: F401, I001
from xaudit.explainers.base import Explainer
from xaudit.explainers.shap import SHAP
from xaudit.explainers.permutation import PERMUTATION
from xaudit.explainers.effects import PDP, ALE, ICE
from xaudit.explainers.coefficients import COEFFICIENTS
from xaudit.explainers.tree import TREE
from xaudit.explainers.surrogate import SURROGATE
from xaudit.explainers.sensitivity import SENSITIVITY
from xaudit.explainers.cases import CASES
from xaudit.explainers.lime import LIME
from xaudit.explainers.counterfactuals import COUNTERFACTUALS
from xaudit.explainers.reasons import REASONS
from xaudit.explainers.tree_cases import TREE_CASES
from xaudit.explainers.exemplars import EXEMPLARS

EXPLAINERS = {entry.name: entry for entry in list(vars().values()) if isinstance(entry, Explainer)}
SWITCHES = {name: entry.settings for name, entry in EXPLAINERS.items() if entry.has_config_section}
