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
from xaudit.checks.description import Description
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
_DESCRIPTION = Description(
    tests="This check compares the groups of each column under `checks.protected`, whether that "
    "column is a feature or is dropped. It judges every group of at least 30 rows. Only the "
    "rates of decisions are monitored. Monitoring thus does not test a regression's fairness.",
    example="A model approves 60% of the applicants under 25, and 90% of those over 61. The ratio "
    "is 0.67, which is under four fifths.",
    rules=(
        "It **fails** if a group's rate of favourable decisions is clearly under "
        "{selection_ratio:g} of the best group's (`selection_ratio`), and warns if only its "
        "estimate is. Any decision but `adverse` is favourable.",
        "An applicant may be declined if single, and approved if married. It **fails** if "
        "changing the protected column alone flips a decision, or moves a regression's "
        "prediction by 1% of the predictions' standard deviation. The limit `flips` is the "
        "share of rows for which that may happen. The 50 largest groups are tried.",
        "It **warns** if a group's error rate exceeds that of the other rows by {error_gap:g} "
        "(`error_gap`). For a regression, that is the group's mean absolute error as a multiple "
        "of that of all rows. For counts and amounts, it is the group's predicted rate less its "
        "actual one, over the mean prediction of all rows. A regression's mean predictions by "
        "group are shown, and not judged.",
        "A title such as Mr or Ms gives away sex. It **warns** if a feature has an "
        "[association](#correlation) of {proxy:g} with the column, and so can stand in for it "
        "(`proxy`).",
        "It **warns** if a classifier has no `adverse`. With two classes, xaudit then tries each "
        "decision as the favourable one, and fails the model only if both tries fail. The warning "
        "is advisory unless a disparity depends on which decision is adverse.",
        "It **advises**, on page one, if the model takes an input that is named like race, "
        "sex, age, marital status, religion, disability or nationality, and is not listed. "
        "All the tests above are made on that input, and none counts. `xaudit init` proposes "
        "these columns.",
    ),
    fix="Drop protected inputs and their proxies, and [search](remedies.md) for a model with "
    "less disparity.",
    details=(
        "[Fair lending](validation.md#fair-lending) adds two advisory kinds of finding. "
        "`intersection` is a disparity that only two columns together show. `proxies` says "
        "that the other inputs together reveal the group of a disparity, with a ROC AUC over "
        "`joint_proxy`.",
    ),
)
FAIRNESS = Check(
    name="fairness",
    title="Fairness",
    description=_DESCRIPTION,
    why="The model may treat people differently because of a protected trait.",
    judge=judge.judge,
    limits=FairnessLimits,
    measurements=(_MEASUREMENT,),
    evidence="fairness",
    charted=section.CHARTED_KINDS,
    advice={
        "selection": "Ask for a model with less disparity, without protected inputs or their "
        "proxies. A separate threshold for each group is no cure. `xaudit "
        "remedy` searches for such a model.",
        "flips": "Ask for a model that does not use {features}. In the config, list that "
        "column under `data.drop`. Fairness by {features} is then still tested.",
        "errors": "Ask whether this group's data has more missing values, and whether "
        "training has enough of its rows.",
        "proxy": "Ask why the business needs the input that stands in for the protected "
        "column, and record the answer. Otherwise have it removed with "
        "`data.drop`.",
        "proxies": "Ask for a model with less disparity, since removing any one input will "
        "not be enough. `xaudit remedy` searches for such a model.",
        "intersection": "Review this group's decisions as you would those of any protected group.",
        "adverse": "Decide which decision is the unfavourable one, and name its class "
        "under `adverse`.",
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
