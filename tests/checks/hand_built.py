"""Runs a check's judge on records that are built by hand, without any rows or model."""

from dataclasses import replace
from datetime import date

from tests.helpers import schema_of
from xaudit.analysis.schema.config import Checks
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.results import ModelResults
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.checks import finalising
from xaudit.checks.context import CheckContext, Sample
from xaudit.checks.decisions import Decisions
from xaudit.checks.policy import AUDIT_POLICY, PERIOD_POLICY
from xaudit.checks.screening.records import Screening
from xaudit.core.records import Estimate
from xaudit.data.records import Feature, Part
from xaudit.data.settings import Periods
from xaudit.models.records import Fit, Input, ModelCard

FEATURES = ("income", "debt", "region", "month")
ROWS = 1000
TODAY = date(2025, 1, 1)


def estimate(value, half_width=0.01):
    """Return an estimate with a symmetric interval."""
    return Estimate(value=value, low=value - half_width, high=value + half_width)


def screening(**fields):
    """Return the screening of data without any fault, but for these fields."""
    faultless = {
        "drift": {},
        "unseen": {},
        "power": {name: estimate(0.2) for name in FEATURES},
        "formula": [],
        "repeated": estimate(0, 0),
        "repeated_rows": 0,
        "shared_ids": 0,
        "constant": [],
    }
    return Screening(**faultless | fields)


def audit_context(*records, metrics=None, data=None, model=None, **setup):
    """Return the context of an audit that has measured these records.

    The model takes `FEATURES`, and predicts "good" or "bad". `data` and `model` change fields of
    the data's summary and the model's results, and further keywords change the model's setup.
    """
    features = [Feature(name=name, kind="numeric") for name in FEATURES]
    part = Part(rows=ROWS, units=ROWS, class_rows=[700, 300])
    usual_data = {"rows": 2 * ROWS, "parts": {"train": part, "test": part}, "calendar": ["month"]}
    summary = schema_of(features, ["good", "bad"]).model_copy(update=usual_data | (data or {}))

    inputs = [Input(feature=name, role="value") for name in FEATURES]
    card = ModelCard(library="sklearn", estimator="LogisticRegression", inputs=inputs)
    fit = Fit(card=card, parts=["train"], rows=ROWS, warnings=[])
    usual_model = {"type": "linear", "file": "m", "fit": fit, "threshold": 0.5}
    usual_setup = {
        "name": "m",
        "data": summary,
        "threshold": None,
        "costs": None,
        "adverse_label": "bad",
        "protected": [],
        "directions": {},
        "logged": [],
        "labels": {},
        "periods": Periods(),
        "resamples": 200,
        "seed": 0,
        "trains_every_model": True,
    }
    return CheckContext(
        data=summary,
        model=ModelResults(**usual_model | (model or {})),
        sample=Sample(rows=ROWS, clusters=ROWS, metrics=metrics or {}, records=records),
        setup=ModelSetup(**usual_setup | setup),
        settings=None,
        policy=AUDIT_POLICY,
    )


def period_context(*records, audited=(), **options):
    """Return the context of a monitored period, whose audit has measured the `audited` records."""
    context = audit_context(*records, **options)
    reference = Sample(rows=ROWS, clusters=ROWS, metrics={}, records=audited)
    return replace(context, policy=PERIOD_POLICY, reference=reference)


def decisions(today=TODAY, counts=(), waivers=(), responses=()):
    """Return the decisions about the model "m" that these entries of the config's `checks` make."""
    settings = Checks.model_construct(counts=counts, waivers=waivers, responses=responses)
    return Decisions.about("m", settings, today)


def finalised(check, context, settings=None):
    """Return a check's listed and unsettled findings, under its default limits."""
    context = replace(context, settings=settings or check.settings())
    judgement = finalising.stated_by(check, check.judge(context, check.limits()))
    return finalising.finalise([judgement], context, decisions())


def listed(check, context, settings=None):
    """Return a check's findings that get a line in the report, by their ids."""
    return {finding.id: finding for finding in finalised(check, context, settings).listed}


def standings(findings):
    """Return what a page shows for each of some findings by id: its status, or "advisory"."""
    return {name: finding.standing for name, finding in findings.items()}


def stated(status="warn", **fields):
    """Return a finding as a judge would state it."""
    return Finding(status=status, summary="Something holds.", **fields)
