"""`xaudit explain --notice`: a letter for each person, and what its sender must know first."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from xaudit.analysis.display import anonymity, masks
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.checks.catalog import FAIRNESS
from xaudit.checks.fairness.records import Fairness
from xaudit.core.errors import ConfigError
from xaudit.core.wording import listing
from xaudit.explainers.catalog import COUNTERFACTUALS, REASONS
from xaudit.explainers.counterfactuals import robust
from xaudit.explainers.counterfactuals.records import Counterfactual
from xaudit.report.pages.notice import Letter
from xaudit.runs.folder import RunFolder
from xaudit.runs.signing import approval

_OFFERED_CHANGES = 2


@dataclass(frozen=True)
class Sender:
    """Whoever is about to send notices from one model of a run."""

    run: RunFolder
    config: Config  # It is the run's, as `--set` left it.
    model_name: str

    def cautions(self, letters: list[Letter]) -> list[str]:
        """Return every reason to think again before the letters go out, as sentences."""
        cautions = [*self._on_the_model(), *self._on_protected_traits(letters)]
        silent = [letter for letter in letters if letter.is_adverse and not letter.reasons]
        if silent:
            cautions.append(f"no reason could be given in {_files(silent)}.")
        return [f"Before you send: {caution}" for caution in cautions]

    def _on_the_model(self) -> Iterator[str]:
        name = self.model_name
        model = self.run.results.models[self.model_name]
        if model.verdict == "fail":
            failures = [f.id for f in model.findings if f.counts and f.status == "fail"]
            yield f"the model {name!r} failed its audit, on {listing(failures)}."
        elif model.verdict == "incomplete":
            yield f"the audit of the model {name!r} is incomplete."
        try:
            standing = approval.assess(self.run, name, datetime.now(UTC).date())
        except ConfigError as error:
            yield f"the audit's sign-offs could not be checked. {error}"
            return
        if standing.state not in ("approved", "unsigned"):
            yield f"the model {name!r} is not approved. {standing.text}"

    def _on_protected_traits(self, letters: list[Letter]) -> Iterator[str]:
        for feature, relation in self._sensitive_features().items():
            if citing := [letter for letter in letters if feature in letter.reason_features]:
                yield f"{feature}, which {relation}, is given as a reason in {_files(citing)}."
            if asking := [letter for letter in letters if feature in letter.changed_features]:
                yield f"a change of {feature}, which {relation}, is suggested in {_files(asking)}."

    def _sensitive_features(self) -> dict[str, str]:
        """Return by feature how it bears on a protected column. `--set` cannot unprotect one."""
        config = self.config
        data = self.run.results.data
        protected = list(
            dict.fromkeys([*self.run.config.checks.protected, *config.checks.protected])
        )
        fairness = self.run.results.models[self.model_name].find(Fairness)
        proxy_limit = FAIRNESS.limits_in(config).proxy
        relations = dict.fromkeys(protected, "is a protected trait")
        for trait in protected:
            for name in sorted(masks.with_derived([trait], config, data)):
                relations.setdefault(name, f"is derived from the protected trait {trait}")
            inputs = data.features[trait].made_of if trait in data.features else []
            for name in (*inputs, *config.data.dates.get(trait, ())):
                relations.setdefault(name, f"goes into the protected trait {trait}")
        for trait, column in fairness.columns.items() if fairness else ():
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
        choices = listing((f"--set adverse={name}" for name in classes), "or", most=4)
        raise ConfigError(
            f"--notice has to know which class of {setup.data.target} goes against the "
            f"person, and `adverse` does not say. Add {choices}."
        )
    if not REASONS.is_on(config):
        raise ConfigError("--notice needs reasons. Add --set explain.reasons.enabled=true.")


def suggestions(
    subject: ModelUnderAudit, situation: PlanningContext, config: Config
) -> dict[int, list[Counterfactual]]:
    """Return the changes to offer, by row that gets the adverse decision."""
    data = situation.data
    settings, adverse = COUNTERFACTUALS.arguments_for(situation, config) or ()
    unspoken = masks.hidden(config, data) | anonymity.identifying(config, data)
    held = [*settings.immutable, *(name for name in data.names if name in unspoken)]
    by_row = robust.find_changes(subject, settings.model_copy(update={"immutable": held}), adverse)
    return {row: options[:_OFFERED_CHANGES] for row, options in by_row.items()}


def _files(letters: list[Letter]) -> str:
    return listing((letter.file for letter in letters), most=len(letters))
