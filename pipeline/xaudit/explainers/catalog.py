"""The list of all explainers. To add one, write its file or folder and import it here.

The imports are the list: every `Explainer` among this module's names is collected below. Their
order is the order of the report, so the linter must neither sort nor remove them.
"""

# ruff: noqa: F401, I001
from xaudit.explainers.base import Explainer
from xaudit.explainers.shap import SHAP
from xaudit.explainers.permutation import PERMUTATION
from xaudit.explainers.decomposition import DECOMPOSITION
from xaudit.explainers.effects import PDP, ALE, ICE, STABILITY
from xaudit.explainers.regions import REGIONAL_EFFECTS
from xaudit.explainers.coefficients import COEFFICIENTS
from xaudit.explainers.terms import TERMS
from xaudit.explainers.tree import TREE
from xaudit.explainers.surrogate import SURROGATE
from xaudit.explainers.sensitivity import SENSITIVITY
from xaudit.explainers.cases import CASES
from xaudit.explainers.lime import LIME
from xaudit.explainers.counterfactuals import COUNTERFACTUALS
from xaudit.explainers.reasons import REASONS
from xaudit.explainers.tree_cases import TREE_CASES
from xaudit.explainers.exemplars import EXEMPLARS

_IMPORTED = list(globals().values())

EXPLAINERS = {entry.name: entry for entry in _IMPORTED if isinstance(entry, Explainer)}

# The settings class of each explainer that can be switched off under `explain` in the config.
SWITCHES = {name: entry.settings for name, entry in EXPLAINERS.items() if entry.has_config_section}
