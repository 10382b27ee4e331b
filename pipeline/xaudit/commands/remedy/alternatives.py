"""Looks for a less discriminatory alternative: a model that is about as accurate, and fairer.

Fairness is measured by the lowest selection ratio. That is the rate of favourable decisions in the
worst-off group of a protected column, over the rate in its best-off group, so 1 is the fairest.
"""

from xaudit.analysis.schema.remedy import TriedCandidate
from xaudit.checks.remedies import regularisations, without
from xaudit.commands.remedy.search import challengers
from xaudit.commands.remedy.trials import Trial, TrialRunner, has_leak, input_features
from xaudit.metrics import bootstrap

_MOST_PROXIES = 4  # Up to this many proxies of the protected columns are dropped, one at a time.
_LEAST_GAIN_IN_RATIO = 0.01  # An alternative must raise the selection ratio by more than this.


def try_alternatives(runner: TrialRunner, trial: Trial) -> None:
    """Make trials of fairer variants of a trial's model, which the runner then holds.

    First the protected features are dropped. From there, each variant also drops a proxy, which is
    a feature associated with a protected column, or drops the first two proxies, or regularises
    the model. If a step cannot be audited, its trial has no `case`, and nothing more is tried.
    """
    assert trial.case is not None
    protected = trial.case.setup.protected
    if (
        not trial.case.spec.is_trained
    ):  # A loaded model cannot drop a feature, so a challenger stands in.
        trial = runner.run(trial.recipe.plus(challengers(trial.case).boosted))
    if trial.case is None:
        return
    protected_inputs = [name for name in protected if name in input_features(trial.case)]
    if protected_inputs:
        trial = runner.run(trial.recipe.plus(without(protected_inputs)))
    if trial.case is None:
        return

    # Take every protected column's strongest proxy, then every column's second, and so on.
    rankings = [trial.case.associated(column) for column in protected]
    interleaved = [name for same_rank in zip(*rankings) for name in same_rank]
    proxies = list(dict.fromkeys(interleaved))[:_MOST_PROXIES]
    remedies = [without([proxy]) for proxy in proxies]
    remedies.append(without(proxies[:2]))
    remedies += regularisations(trial.case)
    for remedy in remedies:
        runner.run(trial.recipe.plus(remedy))


def compare_with_best(trials: list[Trial]) -> list[TriedCandidate]:
    """Return each trial's record, with how far its score is behind the best.

    A leak flatters a score, so the best is taken from the trials without a leak. If every trial
    has one, the first trial stands in for the best. That trial is of the model as it was.
    """
    without_leak = [trial for trial in trials if trial.succeeded and not has_leak(trial.findings)]
    best = max(without_leak, key=lambda trial: trial.merit, default=trials[0])
    records = []
    for trial in trials:
        behind = None
        if trial.metric:
            # The first draw is the score itself, and the others are from shared resamples.
            differences = trial.metric.gain * (best.draws - trial.draws)
            behind = bootstrap.estimate(differences[0], differences[1:], trial.clusters)
        records.append(trial.record.model_copy(update={"behind": behind}))
    return records


def fairest_position(candidates: list[TriedCandidate]) -> int | None:
    """Return the position of the fairest alternative among the candidates, or else None.

    An alternative uses no protected column, has no leak, scores within noise of the best, and is
    fairer than the first candidate, which is the model as it was.
    """
    ratio_to_beat = (candidates[0].lowest_ratio or 0) + _LEAST_GAIN_IN_RATIO
    fairest = None
    for position, candidate in enumerate(candidates):
        is_within_noise = candidate.behind is not None and candidate.behind.low <= 0
        ratio = candidate.lowest_ratio or 0
        # An eligible candidate is one that uses no protected column and has no leak.
        if candidate.eligible and is_within_noise and ratio > ratio_to_beat:
            fairest = position
            ratio_to_beat = ratio
    return fairest
