"""Measures how far a model's lead on a later or a given test falls short of that in development.

A random test is itself a sample of development, and has nothing to fall short of.
"""

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.periods import Lead
from xaudit.checks.decay.lead import ScoreBands, lead_of
from xaudit.checks.holdouts import has_every_outcome
from xaudit.core import seeds
from xaudit.core.records import Record
from xaudit.data.records import DataSummary
from xaudit.metrics.by_period import PeriodScorer
from xaudit.metrics.catalog import METRICS
from xaudit.metrics.performance import Scored
from xaudit.models.refits import MOST_REFITTED_ROWS, Recipe

_HELD_OUT_SHARE = 0.25


class AgainstDevelopment(Record):
    """The model's lead in development and on the test set. Either is None if unknown."""

    development: Lead | None
    test: Lead | None
    # If false, development's lead is that on the rows that the model has learnt from.
    is_held_out: bool


def measure(subject: ModelUnderAudit, recipe: Recipe | None) -> AgainstDevelopment:
    """Return the two leads. `recipe` is None for a loaded model, which cannot be refitted."""
    data = subject.data
    test, training = subject.scored
    earlier: Scored | None
    if recipe is None:
        sampled = seeds.sample(len(training.rows), MOST_REFITTED_ROWS, subject.seed, "decay")
        earlier = training.take(sampled)
    elif subject.further and data.split_method != "time":
        earlier = subject.further
    else:
        earlier = _refit_on_random_split(subject, recipe)
    # A model has small errors on rows that it has learnt, so those cannot show what errors to
    # expect.
    bands = ScoreBands.of(earlier if earlier and recipe else test)
    return AgainstDevelopment(
        development=measure_lead(data, earlier, bands, subject.seed) if earlier else None,
        test=measure_lead(data, test, bands, subject.seed),
        is_held_out=recipe is not None,
    )


def measure_lead(
    data: DataSummary, scored: Scored, bands: ScoreBands | None, seed: int
) -> Lead | None:
    """Return the lead on some labelled rows, or None if they are too few."""
    metric = METRICS[data.rules.headline[0]]
    scorer = PeriodScorer(data, threshold=None, costs=None, output=0, seed=seed)
    estimates = scorer.metrics(scored.rows, scored.predictions, only=[metric])
    return lead_of(data, scored, estimates.get(metric.name), bands)


def _refit_on_random_split(subject: ModelUnderAudit, recipe: Recipe) -> Scored | None:
    """Return random clusters of the training rows, as predicted by a refit on the others."""
    rows = subject.fitted
    rows = rows.take(seeds.sample(len(rows), MOST_REFITTED_ROWS, subject.seed, "decay"))
    generator = seeds.generator(subject.seed, "decay")
    is_chosen = generator.random(rows.cluster_codes.max() + 1) < _HELD_OUT_SHARE
    is_held_out: np.ndarray = is_chosen[rows.cluster_codes]
    fitting = rows.take(~is_held_out)
    scoring = rows.take(is_held_out)
    if not (has_every_outcome(subject.data, fitting) and has_every_outcome(subject.data, scoring)):
        return None
    return Scored(scoring, recipe.predict(subject.data, fitting, scoring, subject.seed))
