"""Tries one recipe, which is a config with some remedies applied, and sums up how it fares.

A trial is a quick audit on each fold of the train and validation rows. The test set stays out.
Its main outcome is the burden: the number of findings per fold, in which a failure weighs more than
a warning. Only findings that count are included, which are those that bear on the verdict.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.remedy import TriedCandidate
from xaudit.analysis.schema.results import ModelResults
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.checks.fairness.groups import column_of
from xaudit.checks.fairness.records import Fairness
from xaudit.checks.remedies import RemedyCase
from xaudit.checks.screening.records import Screening
from xaudit.commands.remedy.folds import FOLDS, fold_workspaces
from xaudit.commands.remedy.recipes import Recipe, Tree
from xaudit.commands.run import concluding, opening, reading
from xaudit.commands.run.opening import Inputs
from xaudit.commands.run.plan import AuditPlan
from xaudit.core import seeds
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.errors import ConfigError, DataError
from xaudit.data.rows import TEST
from xaudit.data.summaries import association
from xaudit.data.workspace import Workspace
from xaudit.metrics import bootstrap
from xaudit.metrics.performance import resampled
from xaudit.metrics.scorer import Metric, Scorer

_RESAMPLES = 100  # This is fewer than an audit takes, since a search makes dozens of trials.
_MOST_ROWS_FOR_ASSOCIATION = 5000
# A failure weighs as much as three warnings. So does a leak, since it flatters every other check.
_FAILURE_WEIGHT = 3
# No finding that a remedy could cure depends on these sections of the config.
_SKIPPED_SECTIONS = (
    "deployment_model",
    "baseline",
    "email",
    "webhook",
    "report",
    "explain",
    "stress",
)


@dataclass(frozen=True)
class Trial:
    """How one recipe fared. If it could not be audited, only the first two fields are set."""

    recipe: Recipe
    record: TriedCandidate  # This is what remedy.json stores of the trial.
    findings: list[Finding] = field(default_factory=list)  # These count in most of the folds.
    case: RemedyCase | None = None  # This is what the checks need to propose further remedies.
    metric: Metric | None = None  # This is the metric by which models are selected.
    # This has the metric's mean over the folds, followed by that mean on each bootstrap resample.
    draws: np.ndarray = field(default_factory=lambda: np.empty(0))
    clusters: float = 0  # This is the effective number of independent rows behind the score.

    @property
    def succeeded(self) -> bool:
        """Return whether the recipe could be audited."""
        return self.case is not None

    @property
    def burden(self) -> float:
        """Return the weighted number of findings per fold, or NaN for a trial that failed."""
        return self.record.burden

    @property
    def merit(self) -> float:
        """Return the score, with its sign set so that higher is better."""
        if self.metric is None:
            return -np.inf
        return self.metric.gain * self.record.score


@dataclass(frozen=True)
class _FoldOutcome:
    """The audit of a recipe's model on one fold."""

    model: ModelResults
    screening: Screening | None  # This is the record of the fold's data-quality measurements.
    metric: Metric
    draws: np.ndarray  # This has the score, followed by the score on each bootstrap resample.
    clusters: float


class TrialRunner:
    """Runs the trials of one search, and remembers them so that no config is tried twice."""

    def __init__(self, engine: Engine, rivals: dict[str, Tree], today: date) -> None:
        """Prepare a search. `rivals` are the config entries of the run's simpler models.

        The rivals are fitted in every trial, since the baseline check compares the model with them.
        """
        self._progress = engine.progress
        self._engine = replace(engine, progress=engine.progress.silent())
        self._rivals = rivals
        self._today = today
        self._trial_by_key: dict[str, Trial] = {}
        self._test_lines: np.ndarray | None = None  # The first trial's test set, by line.

    @property
    def trials(self) -> list[Trial]:
        """Return every trial so far, in the order in which they were made."""
        return list(self._trial_by_key.values())

    def run(self, recipe: Recipe) -> Trial:
        """Return the trial of a recipe, which records the error if it cannot be audited.

        The first recipe is the model as it is. If even that cannot be audited, the error is raised.
        """
        key = recipe.key
        if key in self._trial_by_key:
            return self._trial_by_key[key]
        self._progress.note(f"trying: {'; '.join(recipe.descriptions) or 'the model as it is'}")
        try:
            trial = self._audit_on_folds(recipe)
        except (ConfigError, DataError) as error:
            if not self._trial_by_key:
                raise
            # A message may start with a file and a key, which mean nothing for a trial's config.
            reason = str(error).splitlines()[0].rpartition(": ")[2]
            trial = Trial(recipe, TriedCandidate(steps=recipe.descriptions, error=reason))
        self._trial_by_key[key] = trial
        return trial

    def _audit_on_folds(self, recipe: Recipe) -> Trial:
        """Audit a recipe's model on each fold, and return the sum of those audits."""
        source = Source(self._quick_config(recipe), "remedy", Path.cwd())
        inputs = opening.open_inputs(source, self._engine)
        space, read_stage = reading.read(inputs, self._engine)
        self._pin_external_test(space)
        # A check needs permutation importance to judge a feature that looks like an id. Otherwise
        # no explainer is needed. An empty `only` would run them all, so the cheapest is named.
        inputs = replace(inputs, only=["permutation" if space.data.id_like else "coefficients"])
        outcomes = []
        for number, fold in enumerate(fold_workspaces(space)):
            plan = AuditPlan(inputs, fold, read_stage)
            outcomes.append(self._audit_fold(plan, recipe.model, number))

        models = [outcome.model for outcome in outcomes]
        findings = [finding for model in models for finding in model.findings if finding.counts]
        folds_by_id = Counter(finding.id for finding in findings)
        finding_by_id = {finding.id: finding for finding in findings}
        usual_findings = [
            finding for finding in finding_by_id.values() if folds_by_id[finding.id] > FOLDS / 2
        ]
        draws = np.nanmean([outcome.draws for outcome in outcomes], axis=0)
        case = self._remedy_case(recipe.model, inputs, space, outcomes[-1])
        protected = space.data.with_derived(inputs.config.checks.protected)
        uses_protected = not input_features(case).isdisjoint(protected)
        record = TriedCandidate(
            steps=recipe.descriptions,
            findings=folds_by_id,
            burden=sum(_weight(finding) for finding in findings) / FOLDS,
            score=draws[0],
            lowest_ratio=_lowest_selection_ratio(models, case.setup.protected),
            eligible=not uses_protected and not has_leak(usual_findings),
        )
        clusters = sum(outcome.clusters for outcome in outcomes)
        return Trial(recipe, record, usual_findings, case, outcomes[-1].metric, draws, clusters)

    def _quick_config(self, recipe: Recipe) -> Tree:
        """Return a recipe's config with the rivals added, and without what a trial can spare."""
        tree = recipe.tree
        dropped = tree["models"][recipe.model].get("drop", [])
        for name, entry in self._rivals.items():
            # For a fair comparison, a rival may not use a feature that the model must do without.
            tree["models"][name] = entry | {"drop": sorted({*entry.get("drop", []), *dropped})}
        for section in _SKIPPED_SECTIONS:
            tree.pop(section, None)
        return tree | {"resamples": _RESAMPLES}

    def _pin_external_test(self, space: Workspace) -> None:
        """Remember the first trial's test set, and raise a DataError if a later one adds rows.

        An added row would be one that the search has already trained or scored on.
        """
        test_lines = space.rows.lines[space.rows.part == TEST]
        if self._test_lines is None:
            self._test_lines = test_lines
        if not np.isin(test_lines, self._test_lines).all():
            raise DataError("It would change which rows are the test set.")

    def _audit_fold(self, plan: AuditPlan, name: str, fold_number: int) -> _FoldOutcome:
        """Run one fold's stages, and return the findings and the score of the model `name`."""
        # The rivals only need to be fitted, and are not analysed.
        skipped = {stage for rival in self._rivals for stage in plan.analysis_stages[rival]}
        stages = [stage for stage in plan.stages if stage not in skipped]
        self._engine.run(stages, plan.space, plan.runtime)
        results = concluding.results_without_models(plan)
        model = concluding.judge_model(plan, results, name, self._today)
        if model.failures:
            stage_name, error = next(iter(model.failures.items()))
            # `run` keeps only what follows a message's last colon, so this one must have none.
            raise DataError(f"The stage {stage_name} failed ({error.replace(': ', ', ')}).")
        audited = plan.audited[name]
        test = plan.space.part("test")
        scorer = Scorer(test.y, audited.fitted.predictions, audited.threshold)
        return _FoldOutcome(
            model=model,
            screening=model.find(Screening, results),
            metric=plan.metric,
            # The fold's number is the seed, so all trials share their resamples and can be paired.
            draws=resampled(plan.metric, scorer, test, _RESAMPLES, fold_number),
            clusters=bootstrap.effective_clusters(test, bool(plan.space.data.classes)),
        )

    def _remedy_case(
        self, name: str, inputs: Inputs, space: Workspace, outcome: _FoldOutcome
    ) -> RemedyCase:
        """Return what a check may know of the model `name` when it proposes remedies."""
        assert outcome.model.fit is not None
        card = outcome.model.fit.card
        used_features = {model_input.feature for model_input in card.inputs}
        markers = {}  # These are numbers such as -999 that seem to stand for a missing value.
        if outcome.screening:
            markers = {column: marker.value for column, marker in outcome.screening.markers.items()}
        return RemedyCase(
            ModelSetup.resolve(inputs.config, space.data, name),
            inputs.config.checks,
            space.data,
            inputs.config.models[name],
            card,
            markers,
            self._rivals,
            partial(_features_by_association, space, used_features),
        )


def input_features(case: RemedyCase) -> set[str]:
    """Return the names of the features that the model takes."""
    return {model_input.feature for model_input in case.card.inputs}


def has_leak(findings: list[Finding]) -> bool:
    """Return whether any of the findings says that a feature gives the target away."""
    return any(finding.check == "leakage" for finding in findings)


def _weight(finding: Finding) -> int:
    """Return what a finding adds to the burden."""
    if finding.status == "fail" or has_leak([finding]):
        return _FAILURE_WEIGHT
    return 1


def _features_by_association(space: Workspace, features: set[str], column_name: str) -> list[str]:
    """Return the features by their association with a column, strongest first, and without it."""
    data = space.data
    pool = space.part(*space.training_parts)
    rows = pool.take(seeds.sample(len(pool), _MOST_ROWS_FOR_ASSOCIATION, space.seed, "association"))
    column_feature, values = column_of(data, rows, column_name)
    # The column may be no feature, so it is appended, and the matrix's last row is about it.
    matrix = association.matrix(np.column_stack([rows.X, values]), [*data.columns, column_feature])
    strength = dict(zip(data.names, matrix[-1]))
    others = [name for name in data.names if name in features and name != column_name]
    return sorted(others, key=lambda name: -strength[name])


def _lowest_selection_ratio(fold_models: list[ModelResults], protected: list[str]) -> float | None:
    """Return the lowest selection ratio of any protected column, or None if there is none.

    A column's selection ratio is its groups' lowest rate of favourable decisions over their
    highest. Each group's rate is pooled over the folds.
    """
    # For each protected column and each of its groups, this has a rate and a row count per fold.
    measured: dict[str, dict[str, list[tuple[float, int]]]] = defaultdict(lambda: defaultdict(list))
    for model in fold_models:
        fairness = model.find(Fairness)
        if fairness is None or not fairness.favourable:
            continue
        for name, column in fairness.columns.items():
            for group in column.groups:
                # An input that is only named like a protected trait is measured too, unasked.
                if group.judged and name in protected:
                    measured[name][group.name].append((group.outcome, group.rows))
    ratios = []
    for groups in measured.values():
        pooled_rates = []
        for fold_measurements in groups.values():
            rates, row_counts = zip(*fold_measurements)
            pooled_rates.append(np.average(rates, weights=row_counts))
        if len(pooled_rates) > 1 and max(pooled_rates) > 0:
            ratios.append(float(min(pooled_rates) / max(pooled_rates)))
    return min(ratios, default=None)
