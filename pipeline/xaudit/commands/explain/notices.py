"""Prepares the notices of `xaudit explain --notice`, and warns whoever is about to send them.

A notice is a letter that tells a person the decision on them. If that is the adverse one, it gives
the main reasons, and changes that would reverse it. `report/pages/notice.py` renders the letter.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from xaudit.analysis.display import anonymity, masks
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.checks.catalog import FAIRNESS
from xaudit.checks.fairness.records import Fairness
from xaudit.core.errors import ConfigError
from xaudit.core.wording import listing
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.explainers.catalog import COUNTERFACTUALS, REASONS
from xaudit.explainers.counterfactuals import robust, search_arguments
from xaudit.explainers.counterfactuals.records import Counterfactual
from xaudit.explainers.reasons.records import Reasons
from xaudit.metrics.by_period import probability_of
from xaudit.metrics.by_row import decide
from xaudit.report.pages.findings import check_titles
from xaudit.report.pages.notice import BEFORE_SENDING, Letter, missing_settings
from xaudit.runs.folder import RunFolder
from xaudit.runs.signing import approval

_MOST_SUGGESTIONS = 2  # A letter offers at most this many ways to reverse the decision.
_MOST_LISTED_CLASSES = 4
_COMPARED_ROWS = 2000  # A person is compared with about so many training rows.


@dataclass(frozen=True)
class Sender:
    """Whoever is about to send notices from one model of a run."""

    run: RunFolder
    config: Config  # This is the run's config, with any overrides.
    model_name: str

    def cautions(self, letters: list[Letter]) -> list[str]:
        """Return every reason to think again before the letters go out, as sentences."""
        cautions = [*self._cautions_on_model(), *self._cautions_on_protected_traits(letters)]
        cautions += self._cautions_on_directions(letters)
        unexplained = [letter for letter in letters if letter.is_adverse and not letter.reasons]
        if unexplained:
            cautions.append(f"no reason could be given in {_files(unexplained)}.")
        sentences = [f"{BEFORE_SENDING} {caution}" for caution in cautions]
        if lacking := missing_settings(self.config, self.run.results.data.classes, letters):
            sentences.append(f"The letters are marked as drafts until you set {listing(lacking)}.")
        return sentences

    def approval_in_words(self) -> str:
        """Return a sentence on the model's sign-offs."""
        try:
            return approval.assess(self.run, self.model_name, datetime.now(UTC).date()).text
        except ConfigError as error:
            return f"The audit's sign-offs could not be checked. {error}"

    def _cautions_on_model(self) -> Iterator[str]:
        """Yield a caution if the model did not pass its audit, or has lost its approval."""
        name = self.model_name
        model = self.run.results.models[name]
        if model.verdict == "fail":
            # A finding counts if it bears on the verdict, unlike an advisory or a waived one.
            open_findings = [finding for finding in model.findings if finding.counts]
            failures = [finding for finding in open_findings if finding.status == "fail"]
            yield f"the model {name!r} failed its audit, on {listing(check_titles(failures))}."
        elif model.verdict == "incomplete":
            yield f"the audit of the model {name!r} is incomplete."
        try:
            standing = approval.assess(self.run, name, datetime.now(UTC).date())
        except ConfigError as error:
            yield f"the audit's sign-offs could not be checked. {error}"
            return
        # Not every team signs its audits, so the lack of any sign-off is no cause for a caution.
        if standing.state not in ("approved", "unsigned"):
            yield f"the model {name!r} is not approved. {standing.text}"

    def _cautions_on_protected_traits(self, letters: list[Letter]) -> Iterator[str]:
        """Yield a caution for each feature in the letters that bears on a protected trait."""
        for feature, relation in self._sensitive_features().items():
            if citing := [letter for letter in letters if feature in letter.reason_features]:
                yield f"{feature}, which {relation}, is given as a reason in {_files(citing)}."
            if asking := [letter for letter in letters if feature in letter.changed_features]:
                yield f"a change of {feature}, which {relation}, is suggested in {_files(asking)}."

    def _cautions_on_directions(self, letters: list[Letter]) -> Iterator[str]:
        """Yield a caution for each reason that contradicts its feature's declared direction."""
        setup = ModelSetup.resolve(self.config, self.run.results.data, self.model_name)
        # A direction is about the leading output, whose class may be the favourable one.
        leading_class = setup.data.outputs[setup.leading_output]
        is_adverse = (
            setup.adverse is not None and setup.data.classes[setup.adverse] == leading_class
        )
        for feature, direction in setup.directions.items():
            helpful = "higher" if (direction < 0) == is_adverse else "lower"
            if citing := [letter for letter in letters if letter.compared(feature) == helpful]:
                yield (
                    f"a {helpful} {feature} is given as a reason in {_files(citing)}, though by "
                    "its declared direction that should help the person."
                )

    def _sensitive_features(self) -> dict[str, str]:
        """Return each feature that bears on a protected trait, with words that say how.

        An override can protect more columns, and cannot take the protection from any.
        """
        config = self.config
        data = self.run.results.data
        traits = list(dict.fromkeys([*self.run.config.checks.protected, *config.checks.protected]))
        # A feature keeps the first relation that is found, so the closest ones come first.
        relations = dict.fromkeys(traits, "is a protected trait")
        for trait in traits:
            for name in sorted(masks.with_derived([trait], config, data)):
                relations.setdefault(name, f"is derived from the protected trait {trait}")
            formula_inputs = data.features[trait].made_of if trait in data.features else []
            date_parts = config.data.dates.get(trait, ())
            for name in (*formula_inputs, *date_parts):
                relations.setdefault(name, f"goes into the protected trait {trait}")

        fairness = self.run.results.models[self.model_name].find(Fairness)
        if fairness is None:
            return relations
        proxy_limit = FAIRNESS.limits_in(config).proxy
        for trait, column in fairness.columns.items():
            for name, strength in column.proxies.items():
                if strength > proxy_limit:
                    relations.setdefault(name, f"can stand in for the protected trait {trait}")
        return relations


def check_possible(setup: ModelSetup, config: Config) -> None:
    """Raise a ConfigError unless the config says all that a notice has to say."""
    classes = setup.data.classes
    if not classes:
        raise ConfigError("--notice needs a decision: classes, and one of them as `adverse`.")
    if setup.adverse is None:
        choices = listing(
            (f"--set adverse={name}" for name in classes), "or", most=_MOST_LISTED_CLASSES
        )
        raise ConfigError(
            f"--notice has to know which class of {setup.data.target} goes against the "
            f"person, and `adverse` does not say. Add {choices}."
        )
    if not REASONS.is_on(config):
        raise ConfigError("--notice needs reasons. Add --set explain.reasons.enabled=true.")


def suggestions(
    subject: ModelUnderAudit, context: PlanningContext, config: Config
) -> dict[int, list[Counterfactual]]:
    """Return changes that would reverse the decision, for each row that gets the adverse one.

    A letter must not show a masked feature, or one that names people, so those are not changed.
    """
    data = context.data
    settings, adverse = search_arguments(context, COUNTERFACTUALS.settings_in(config))
    assert adverse is not None  # `check_possible` has made sure of that.
    never_shown = masks.hidden(config, data) | anonymity.identifying(config, data)
    immutable = [*settings.immutable, *(name for name in data.names if name in never_shown)]
    settings = settings.model_copy(update={"immutable": immutable})
    changes_by_row = robust.find_changes(subject, settings, adverse)
    return {row: changes[:_MOST_SUGGESTIONS] for row, changes in changes_by_row.items()}


def helpful_medians(
    subject: ModelUnderAudit, training: Rows, setup: ModelSetup, reasons: Reasons
) -> dict[int, dict[str, float]]:
    """Return, by row, the favoured people's median in each reason where having it would help.

    A letter that says "higher than for most people we approve" implies that less would be better.
    That need not be so: an income can be above their median, and still count against the person.
    """
    assert setup.adverse is not None
    medians = _medians_of_favoured(subject, training, setup)
    trials = [
        (case.row, reason.feature)
        for case in reasons.cases
        for reason in case.weighty
        if reason.feature in medians
    ]
    if not trials:
        return {}
    X = subject.test.X[[row for row, _ in trials]]
    before = probability_of(subject.predictor.predict(X), setup.adverse)
    for position, (_, name) in enumerate(trials):
        X[position, subject.data.names.index(name)] = medians[name]
    after = probability_of(subject.predictor.predict(X), setup.adverse)
    by_row: dict[int, dict[str, float]] = {}
    for (row, name), helps in zip(trials, after < before):
        if helps:
            by_row.setdefault(row, {})[name] = medians[name]
    return by_row


def _medians_of_favoured(
    subject: ModelUnderAudit, training: Rows, setup: ModelSetup
) -> dict[str, float]:
    """Return each number's median among the training rows that do not get the adverse decision."""
    step = max(len(training) // _COMPARED_ROWS, 1)
    X = training.X[::step]
    decisions = decide(subject.predictor.predict_exactly(X), subject.threshold)
    favoured = X[decisions != setup.adverse]
    medians = {}
    for feature, column in zip(subject.data.columns, favoured.T):
        known = column[~np.isnan(column)]
        if feature.kind == "numeric" and len(known) >= MIN_ROWS:
            medians[feature.name] = float(np.median(known))
    return medians


def _files(letters: list[Letter]) -> str:
    """Return the file names of all these letters, as a list within a sentence."""
    return listing((letter.file for letter in letters), most=len(letters))
