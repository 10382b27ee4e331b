"""Partial dependence, ALE and ICE: curves over one feature, which share grids and figures."""

from xaudit.analysis.declaration import Situation
from xaudit.explainers.base import Explainer, own
from xaudit.explainers.effects import ale, ice, pdp, section
from xaudit.explainers.effects.records import (
    AleSettings,
    Ice,
    IceSettings,
    LocalEffects,
    PartialDependence,
    PdpSettings,
)


def _ice_arguments(s: Situation) -> tuple:
    every_row = {"positions": list(range(s.new_rows))} if s.new_rows else {}
    return (s.settings(IceSettings).model_copy(update=every_row),)


PDP = Explainer(
    "pdp",
    PartialDependence,
    pdp.explain,
    own(PdpSettings),
    settings=PdpSettings,
    problems=lambda s: s.misused(s.settings(PdpSettings).grid, "explain", "pdp", "grid"),
    shown=(("effects", "How each feature moves the prediction"), section.blocks),
)
ALE = Explainer(
    "ale",
    LocalEffects,
    ale.explain,
    own(AleSettings),
    settings=AleSettings,
    problems=lambda s: s.misused(
        s.settings(AleSettings).edges, "explain", "ale", "edges", ordered=True
    ),
)
ICE = Explainer(
    "ice",
    Ice,
    ice.explain,
    _ice_arguments,
    local=True,
    settings=IceSettings,
    problems=lambda s: s.unknown_rows(s.settings(IceSettings), "explain", "ice"),
)
