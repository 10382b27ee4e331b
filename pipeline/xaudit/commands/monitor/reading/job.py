"""The scoring job: all that a worker needs to read and score any batch of a monitoring run."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from datetime import date
from functools import cached_property, partial

from xaudit.checks.weak_segment import named
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.core.config.yaml_tree import Location
from xaudit.core.errors import ConfigError
from xaudit.core.memo import Memo
from xaudit.core.store import hashing
from xaudit.data.later.options import options_for
from xaudit.data.records import DataSummary, Feature
from xaudit.data.settings import Data, Every
from xaudit.models.control import ControlRows
from xaudit.models.model import Model
from xaudit.models.production.served import open_stored
from xaudit.models.records import ModelCard
from xaudit.runs import saved_model


@dataclass
class ScoringJob:
    """What every batch shares. On a cluster, it is pickled and sent to the workers once."""

    data: DataSummary  # the audit's description of its data
    options: Data  # how the new files are read
    card: ModelCard
    model_file: bytes
    control: ControlRows  # rows whose audited predictions the model must repeat when it is opened
    threshold: float | None
    kept_columns: list[str]  # the columns that are kept for every row, and not only summarised
    logged_columns: list[str]  # the columns with the scores that production logged
    date_column: str | None
    every: Every  # the length of a period
    seed: int
    secret: str  # under which the rows' keys are hashed
    today: date  # A date that lies years after it is a placeholder.
    # The memo holds the opened model and its faster predictor, so that a process makes each once.
    memo: Memo = field(default_factory=Memo, init=False)

    def __reduce__(self) -> tuple:
        """Return what pickle needs to rebuild the job, which leaves out the memo and its locks."""
        arguments = tuple(getattr(self, entry.name) for entry in fields(self) if entry.init)
        return ScoringJob, arguments

    @cached_property
    def inputs(self) -> list[str]:
        """Return the features that the model takes, and those that they are derived from."""
        names = _with_their_sources([spec.feature for spec in self.card.inputs], self.data)
        return [name for name in self.data.names if name in names]

    @property
    def score_columns(self) -> list[str]:
        """Return the columns of scores, if the audit was of those and not of a model."""
        return self.card.served.scores if self.card.served else []

    def open_model(self, data: DataSummary) -> Model:
        """Return the audited model for rows that `data` describes, which may have new levels."""
        open_it = partial(open_stored, data, self.card, self.model_file, self.control)
        if data.features != self.data.features:
            return open_it()
        return self.memo("model", open_it)


def job_for(
    audit: AuditedModel, overridden: Collection[Location], keeps_every_column: bool
) -> ScoringJob:
    """Return the job that monitors an audited model.

    `overridden` has the config's keys that the user has set for this run. `keeps_every_column` is
    for runs in which a check needs the whole rows.
    """
    protected = audit.setup.protected
    for name in protected:
        if name not in audit.reference.columns:
            raise ConfigError(f"checks.protected: the audit did not treat {name!r} as protected.")
    for entry in audit.named_segments:
        if problem := named.problem_with(entry, audit.columns):
            raise ConfigError(f"checks.segments: {problem} The audit must have read the column.")
    segment_columns = [
        name for name in named.columns_of(audit.named_segments) if name in audit.columns
    ]
    overridden_keys = [str(location[-1]) for location in overridden]
    kept_columns = [*audit.columns] if keeps_every_column else [*protected, *segment_columns]
    return ScoringJob(
        data=audit.data,
        options=options_for(audit.config.data, _columns_the_model_needs(audit), overridden_keys),
        card=audit.card,
        model_file=saved_model.read_model_file(audit.run, audit.name),
        control=saved_model.control_rows(audit.run, audit.name),
        threshold=audit.model.threshold,
        kept_columns=list(dict.fromkeys(kept_columns)),
        logged_columns=audit.setup.logged,
        date_column=audit.date_column,
        every=audit.config.periods.every or "month",
        seed=audit.config.seed,
        # No monitoring run holds this hash, and nobody can work it out without the audit's rows.
        secret=hashing.of_bytes(audit.test_arrays["predictions"].tobytes()),
        today=date.today(),
    )


def _columns_the_model_needs(audit: AuditedModel) -> list[Feature]:
    """Return the columns that a file must supply for scoring. A derived one is not among them."""
    score_columns = audit.card.served.scores if audit.card.served else []
    needed = []
    for name in [*score_columns, *(spec.feature for spec in audit.card.inputs)]:
        sources = audit.columns[name].made_of or [name]
        needed += [audit.columns[source] for source in sources]
    return needed


def _with_their_sources(names: list[str], data: DataSummary) -> set[str]:
    """Return these features together with those that they are derived from."""
    return set(names).union(*(data.features[name].made_of for name in names))
