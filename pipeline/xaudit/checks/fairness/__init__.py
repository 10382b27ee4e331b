"""The fairness check: whether the model treats the groups of a protected column differently.

The config lists the protected columns, such as sex or age, under `checks.protected`. They need not
be features. For each, the check compares the groups' rates of the favourable decision and their
errors. It also looks for *flips*, which are decisions that change with the protected value alone,
and for *proxies*, which are inputs that can stand in for the column.

An input that is named like a protected trait is tested even if it is not listed, as advisory.
"""

from collections.abc import Iterator

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import Check, InPeriods
from xaudit.checks.fairness import judge, measure, section
from xaudit.checks.fairness.records import Fairness, FairnessLimits, FairnessSettings
from xaudit.checks.fairness.traits import named_like_traits
from xaudit.checks.remedies import Remedy, RemedyCase, without
from xaudit.core.config.source import Problem

_MOST_PROXIES_TRIED = 3  # Each remedy costs a fit.


def _arguments(planning: PlanningContext[FairnessSettings]) -> tuple | None:
    """Return the arguments of `measure.measure`, or None if there is no column to compare by."""
    setup = planning.setup
    assert planning.model.fit is not None
    inputs = dict.fromkeys(spec.feature for spec in planning.model.fit.card.inputs)
    # A derived feature is left out, since the column that it is made of is tested.
    plain_inputs = [name for name in inputs if not setup.data.features[name].formula]
    columns = list(dict.fromkeys([*setup.protected, *named_like_traits(plain_inputs)]))
    if not columns:
        return None
    settings = planning.settings
    return columns, settings.bands, setup.adverse, setup.protected, settings.controls


def _problems(planning: PlanningContext[FairnessSettings]) -> Iterator[Problem]:
    """Yield a problem with the config for each protected column or band that cannot be used."""
    protected = planning.setup.protected
    bands = planning.settings.bands
    yield from planning.feature_problems(protected, "checks", "protected", settable=False)
    yield from planning.feature_problems(bands, "checks", "bands", ordered=True, settable=False)
    controls = planning.settings.controls
    yield from planning.feature_problems(controls, "checks", "controls", settable=False)
    if controls and not protected:
        yield ("checks", "controls"), "this needs columns under checks.protected."
    elif controls and planning.setup.adverse_or_positive is None:
        yield ("checks", "controls"), "this needs decisions, and one class as `adverse`."
    for name in planning.data.with_derived(protected).intersection(controls):
        yield ("checks", "controls", name), f"{name!r} is protected, so it is no legitimate factor."
    for name in bands:
        if name not in protected:
            yield ("checks", "bands", name), f"{name!r} is not listed under checks.protected."


def _remedies(case: RemedyCase, finding: Finding) -> Iterator[Remedy]:
    """Yield remedies that drop the protected inputs, or the inputs that stand in for them.

    A threshold for each group is never proposed, since it would itself treat groups differently.
    """
    inputs = {model_input.feature for model_input in case.card.inputs}
    protected_inputs = [name for name in case.setup.protected if name in inputs]
    if protected_inputs:
        yield without(protected_inputs)
    # A finding's first feature is its protected column, and any others are that column's proxies.
    if finding.kind == "proxy":
        yield without([*protected_inputs, *finding.features[1:]])
    elif finding.kind in ("selection", "errors") and not protected_inputs:
        for name in case.associated(finding.features[0])[:_MOST_PROXIES_TRIED]:
            yield without([name])


_MEASUREMENT = Analysis(
    name="fairness",
    record=Fairness,
    compute=measure.measure,
    arguments=_arguments,
    settings=FairnessSettings,
    settings_at=("checks",),
    on_all_rows="unlabelled",
)
FAIRNESS = Check(
    name="fairness",
    title="Fairness",
    why="People may be treated differently for a protected trait.",
    judge=judge.judge,
    limits=FairnessLimits,
    measurements=(_MEASUREMENT,),
    evidence="fairness",
    charted=("selection", "errors"),
    advice={
        "selection": "Drop protected inputs and their proxies, and search for a model with less "
        "disparity. Never set a threshold per group.",
        "flips": "List the column under data.drop, and refit. It is then still checked.",
        "errors": "Check this group's data for gaps, and whether training has enough of its rows.",
        "proxy": "Refit without that feature, or record why the business needs it.",
        "proxies": "Search for a model with less disparity, since no one input can be dropped.",
        "intersection": "Review this group's decisions as you would those of a whole column.",
        "adverse": "Name the unfavourable class under `adverse`.",
    },
    in_periods=InPeriods(
        needs_labels=False,
        needs_rows=False,
        is_optional=True,
        known_failure_is_advisory=True,
        audit_only_limits=("error_gap", "flips", "proxy", "joint_proxy"),
        audit_only_settings=("controls",),
    ),
    on_all_rows=Fairness,
    tests_only_listed="features",
    section=ReportSection("fairness", "Fairness", section.blocks),
    remedies=_remedies,
    settings=FairnessSettings,
    problems=_problems,
    columns=lambda checks: [*checks.protected, *checks.narrowed_to(FairnessSettings).controls],
)
