"""Regional effects: for whom a feature's effect differs.

Where the rows' ICE curves along a feature disagree, `compute.py` divides the rows into regions
within which they agree, by the splits that `splits.py` finds. The section on effects shows them.
"""

from xaudit.analysis.planning_context import PlanningContext
from xaudit.explainers.base import Explainer
from xaudit.explainers.decomposition import DECOMPOSITION
from xaudit.explainers.decomposition.records import Decomposition
from xaudit.explainers.regions import compute
from xaudit.explainers.regions.records import RegionalEffects

_MOST_FEATURES = 8
# A feature is examined if its interactions make this share of the scores' variance, and this share
# of all that it does.
_LEAST_SHARE_OF_MODEL = 0.02
_LEAST_SHARE_OF_FEATURE = 0.1


def features_to_examine(decomposition: Decomposition) -> list[str]:
    """Return the features whose effects differ notably between rows, the most interacting first."""
    interaction = decomposition.interaction
    names = []
    for name in sorted(interaction, key=lambda name: -interaction[name]):
        whole = interaction[name] + decomposition.single(name).size
        if interaction[name] >= max(_LEAST_SHARE_OF_MODEL, _LEAST_SHARE_OF_FEATURE * whole):
            names.append(name)
    return names[:_MOST_FEATURES]


def _arguments(context: PlanningContext) -> tuple | None:
    decomposition = context.model.find(Decomposition)
    return (features_to_examine(decomposition),) if decomposition else None


REGIONAL_EFFECTS = Explainer(
    name="regional_effects",
    record=RegionalEffects,
    compute=compute.explain,
    arguments=_arguments,
    needs=(DECOMPOSITION,),
    switch="pdp",
)
