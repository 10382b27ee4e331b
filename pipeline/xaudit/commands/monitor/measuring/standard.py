"""What every period of a monitoring run is held against: the audit's summary of development.

An audit of format 1 kept no such summary. As much of it as can be is then made from what that audit
did keep: its training rows or their distributions, and its test's predictions.
"""

import numpy as np

from xaudit.analysis.schema.periods import Lead
from xaudit.checks.context import Sample
from xaudit.checks.decay.development import AgainstDevelopment
from xaudit.checks.decay.lead import ScoreBands, lead_of
from xaudit.checks.development import Development, summarise_inputs_and_scores
from xaudit.checks.screening.over_time import ColumnOverTime, InputsOverTime, Slices
from xaudit.checks.weak_segment.records import FixedSegments
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.data.rows import Rows
from xaudit.metrics.change import chance_level
from xaudit.metrics.performance import Scored
from xaudit.models.model import Model


def development_of(audit: AuditedModel, model: Model | None) -> Development:
    """Return the summary of development. `model` is None if it cannot score further rows."""
    if audit.development:
        return audit.development
    rows = audit.training_rows
    if rows is None:
        summary = Development(inputs=_inputs_from_distributions(audit))
    else:
        has_scores = model is not None and not audit.has_memorised_its_rows
        predictions = model.predict(rows.X) if model and has_scores else np.empty((len(rows), 0))
        summary = summarise_inputs_and_scores(
            audit.data, Scored(rows, predictions), np.full(len(rows), has_scores), audit.setup.seed
        )
    return summary.model_copy(update=_outcomes_of_the_test(audit))


def as_reference(audit: AuditedModel, development: Development) -> Sample:
    """Return the records that the checks hold a period's against."""
    lead = development.lead
    # A test that is later than the training rows may have decayed already, and is then no standard.
    leads = audit.model.find(AgainstDevelopment)
    at_random = leads.development if leads and leads.is_held_out else None
    if lead and at_random and at_random.observed.low > lead.observed.high:
        lead = at_random
    sample = audit.external_test.with_records(FixedSegments(segments=development.segments))
    return sample.with_records(lead) if lead else sample


def _inputs_from_distributions(audit: AuditedModel) -> InputsOverTime:
    """Return the inputs as a single slice, from the distributions that stand in for their rows."""
    slices = Slices.of(None)
    columns = {}
    for feature in audit.data.columns:
        distribution = audit.reference.summary(feature.name).distribution
        # Each value is given as two rows, since one that occurs only once is taken to be private.
        values = np.repeat(np.append(distribution.values, np.nan), 2)
        weights = np.repeat(np.append(distribution.weights, distribution.missing), 2)
        weights = weights * audit.reference.size / weights.sum()
        in_slice = slices.of_rows(None, len(values))
        columns[feature.name] = ColumnOverTime.of(feature, values, weights, slices, in_slice)
    return InputsOverTime(slices=slices, columns=columns)


def _outcomes_of_the_test(audit: AuditedModel) -> dict[str, ScoreBands | Lead | None]:
    """Return the fields `bands` and `lead` of the summary, as far as the stored test gives them."""
    data = audit.data
    metric = audit.model.metrics.get(data.rules.headline[0])
    stored = audit.test_arrays
    predictions = stored["predictions"]
    if "y" in stored:
        weights = audit.test_weights * stored.get("exposure", 1)
        test = Scored(Rows.plain(predictions[:, :0], stored["y"], weights), predictions)
        bands = ScoreBands.of(test)
        return {"bands": bands, "lead": lead_of(data, test, metric, bands)}
    if metric is None:
        return {}
    observed = metric.transformed(lambda score: score - chance_level(data))
    return {"lead": Lead(metric=metric, observed=observed, expected=np.nan)}
