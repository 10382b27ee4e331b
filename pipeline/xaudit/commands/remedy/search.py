"""Searches greedily for the remedies that leave a model with the lowest burden of findings.

The burden is the number of findings per fold of a trial, in which a failure weighs more than a
warning. Each round tries every remedy for the current findings alone, and then the best remedy for
each finding all together. The trial with the lowest burden starts the next round.

A remedy is a "cure" for a finding if it makes that finding show in fewer folds.
"""

from dataclasses import replace
from typing import NamedTuple

from xaudit.analysis.schema.findings import Finding
from xaudit.checks.catalog import CHECKS
from xaudit.checks.remedies import BOOSTED, Remedy, RemedyCase
from xaudit.commands.remedy.folds import FOLDS
from xaudit.commands.remedy.trials import Trial, TrialRunner, input_features

_MOST_ROUNDS = 4
# Burdens that differ by one warning in one fold count as equal. The small addend covers rounding.
_BURDEN_NOISE = 1 / FOLDS + 1e-9
# A score counts as equal to the best if it falls short by at most this share of the best score.
_SCORE_NOISE = 0.001


class Challengers(NamedTuple):
    """The remedies that train a new model in the place of a loaded one, on the same features."""

    linear: Remedy
    boosted: Remedy


def find_best(runner: TrialRunner, original: Trial) -> Trial | None:
    """Return the trial to recommend, or None if none is clearly better than the model as it is."""
    assert original.case is not None
    is_loaded = not original.case.spec.is_trained
    finalists = [_descend(runner, original)]
    if is_loaded and finalists[0].findings:
        for challenger in challengers(original.case):
            start = runner.run(original.recipe.plus(challenger))
            finalists.append(_descend(runner, start))
    best = _without_needless_remedies(runner, _least_burdened(finalists), is_loaded)
    return best if _is_improvement(best, original) else None


def challengers(loaded: RemedyCase) -> Challengers:
    """Return the remedies that replace a loaded model."""
    used = input_features(loaded)
    unused = []
    if used:  # A column of scores has no known inputs, so its challengers get every feature.
        unused = [name for name in loaded.data.names if name not in used]
    return Challengers(
        Remedy("Train a linear challenger in its place", {"type": "linear", "drop": unused}),
        Remedy("Train a challenger of boosted trees in its place", BOOSTED | {"drop": unused}),
    )


def _descend(runner: TrialRunner, current: Trial, may_follow_cures: bool = True) -> Trial:
    """Add remedies round by round while the burden falls, and return the last trial.

    A cure for one finding may cause another, which may have a cure too. So if a round brings no
    improvement, and `may_follow_cures`, the search goes on from each cure, one level deep.
    """
    for _ in range(_MOST_ROUNDS):
        trials = []
        cures = []
        for finding in current.findings:
            remedies = _remedies_for(current, finding)
            trials_alone = [runner.run(current.recipe.plus(remedy)) for remedy in remedies]
            trials += trials_alone
            cures += _best_cures(current, finding, remedies, trials_alone)
        distinct_cures = {cure.text: cure for cure in cures}.values()
        trials.append(runner.run(current.recipe.plus(*distinct_cures)))
        best = _least_burdened(trials)

        if may_follow_cures and not _is_improvement(best, current):
            followed = []
            for cure in cures:
                cured = runner.run(current.recipe.plus(cure))
                followed.append(_descend(runner, cured, may_follow_cures=False))
            best = _least_burdened([best, *followed])
        if not _is_improvement(best, current):
            break
        current = best
    return current


def _remedies_for(trial: Trial, finding: Finding) -> list[Remedy]:
    """Return the remedies that a finding's check proposes, and that would change the config."""
    case = trial.case
    check = CHECKS.get(finding.check)
    if case is None or check is None:  # A plug-in's check proposes no remedies.
        return []
    case_for_check = replace(case, settings=case.settings.narrowed_to(check.settings))
    remedies = list(check.remedies(case_for_check, finding))
    if (
        not case.spec.is_trained
    ):  # A loaded model cannot be fitted again, but it can be recalibrated.
        remedies = [remedy for remedy in remedies if set(remedy.keys) == {"calibrate"}]
    return [remedy for remedy in remedies if trial.recipe.plus(remedy).key != trial.recipe.key]


def _best_cures(
    current: Trial, finding: Finding, remedies: list[Remedy], trials: list[Trial]
) -> list[Remedy]:
    """Return the least burdened of the remedies that make a finding show in fewer folds.

    `trials` has each remedy's trial. The result is empty if no remedy helps. It has more than one
    remedy only if those come to the same config, and so share their trial.
    """
    folds_before = current.record.findings[finding.id]
    curing = [
        trial
        for trial in trials
        if trial.succeeded and trial.record.findings.get(finding.id, 0) < folds_before
    ]
    if not curing:
        return []
    best = _least_burdened(curing)
    return [remedy for remedy, trial in zip(remedies, trials) if trial is best]


def _without_needless_remedies(runner: TrialRunner, best: Trial, is_loaded: bool) -> Trial:
    """Return the trial without each remedy whose removal harms neither burden nor score."""
    for remedy in reversed(best.recipe.remedies):
        if is_loaded and "type" in remedy.keys:  # The other remedies build on this challenger.
            continue
        without = runner.run(best.recipe.minus(remedy))
        # A trial that failed has a burden of NaN, so it never passes this comparison.
        if without.burden <= best.burden and without.merit >= best.merit:
            best = without
    return best


def _least_burdened(trials: list[Trial]) -> Trial:
    """Return the trial with the lowest burden. Near ties are decided by score, then by order."""
    audited = [trial for trial in trials if trial.succeeded]
    if not audited:
        return trials[0]
    lowest_burden = min(trial.burden for trial in audited)
    lightest = [trial for trial in audited if trial.burden <= lowest_burden + _BURDEN_NOISE]
    best_merit = max(trial.merit for trial in lightest)
    good_enough = best_merit - _SCORE_NOISE * abs(best_merit)
    return next((trial for trial in lightest if trial.merit >= good_enough), lightest[0])


def _is_improvement(trial: Trial, earlier: Trial) -> bool:
    """Return whether the earlier trial had findings, and this one's burden is clearly lower."""
    return bool(earlier.findings) and trial.burden < earlier.burden - _BURDEN_NOISE
