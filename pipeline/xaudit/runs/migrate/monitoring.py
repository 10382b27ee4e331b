"""Supplies what monitoring needs of an audit or of a monitoring run of format 1.

The functions that take a parsed JSON file and an `OldRun` are steps of the migration. They edit
that file's content in place, in memory. The last two functions answer questions that monitoring
has about an audit of either format.
"""

import numpy as np

from xaudit.analysis.schema.manifest import Manifest
from xaudit.core import seeds
from xaudit.core.errors import ConfigError
from xaudit.data.records import Feature
from xaudit.data.rows import Rows
from xaudit.runs.migrate.checks import target_spread
from xaudit.runs.migrate.old_run import OldRun, Tree

_ROWS_FILE = "models/rows.npz"
_MOST_CALENDAR_ROWS = 5000
_CHECKS_ON_LABELS = ("floors", "decay", "calibration")
_ONE_OFF_ROWS = 1.5  # A level that weighs no more than this many rows is taken to occur once.


def add_date_column(results: Tree, run: OldRun) -> None:
    """Name the date column of a split by time, and the calendar features, if the run does not.

    A calendar feature, such as the month, only tells the time. Such features can be found only if
    the run has stored its rows.
    """
    data = results["data"]
    if data["split_method"] != "time" or data.get("date_column"):
        return
    data["date_column"] = data["split_column"]
    if _ROWS_FILE not in run.files:
        return
    # This module loads pandas, which reading a run otherwise does without.
    from xaudit.data.summaries import calendar

    rows = Rows.from_arrays(run.arrays(_ROWS_FILE))
    seed = run.tree("config.json")["seed"]
    sample = rows.take(seeds.sample(len(rows), _MOST_CALENDAR_ROWS, seed, "calendar"))
    features = [Feature.model_validate(feature) for feature in data["features"].values()]
    # The dates are not stored. But in a split by time each date is a cluster, and the clusters are
    # numbered in order of time.
    time_feature = Feature(name="", kind="numeric")
    times = sample.clusters.astype(float)
    data["calendar"] = calendar.features(sample.X, features, time_feature, times)


def add_checks_on_labels(results: Tree, run: OldRun) -> None:
    """List each monitored period's checks that judged labels. Format 1 had only three such."""
    for monitoring in _monitoring_by_model(results):
        for period in monitoring["periods"]:
            tested = period.get("tested", [])
            period["tested_on_labels"] = [name for name in tested if name in _CHECKS_ON_LABELS]


def scale_biases(results: Tree, run: OldRun) -> None:
    """Restate a monitored regression's findings on bias in the target's standard deviations.

    Format 1 stated them in the target's own unit. Only the findings that later runs compare with
    are restated: the open ones, and those of the periods.
    """
    if results["data"]["classes"]:
        return
    for monitoring in _monitoring_by_model(results):
        audit_metrics = monitoring["audited"]
        # Among regressions, only those of counts and amounts have a Gini. Their bias is stated as a
        # ratio, which has no unit and so stays as it is.
        target_sd = None if "gini" in audit_metrics else target_spread(audit_metrics)
        if not target_sd:
            continue
        findings = [entry["announced"] for entry in monitoring["open"].values()]
        for period in monitoring["periods"]:
            findings += period["findings"]
        for finding in findings:
            if finding["id"] == "calibration.level":
                _divide_figures(finding, target_sd)


def add_one_off_shares(reference: Tree, run: OldRun) -> None:
    """Give each column of a model's reference the share of rows whose value occurs only once.

    A reference summarises the training rows of a run that does not store them. So the share is
    estimated from the weights of the column's values. With 1,000 rows, a value is taken to occur
    once if it has at most 0.15% of the weight.
    """
    for column in reference["columns"].values():
        weights = np.array(column["mass"], float)
        shares = weights / (weights.sum() or 1)
        occurs_once = shares <= _ONE_OFF_ROWS / reference["size"]
        column["one_off_share"] = float(shares[occurs_once].sum())


def _monitoring_by_model(results: Tree) -> list[Tree]:
    """Return each model's record of its monitoring. An audit has none."""
    return [model["watch"] for model in results["models"].values() if model.get("watch")]


def _divide_figures(finding: Tree, divisor: float) -> None:
    """Divide a finding's value, interval and limit, as far as it has them."""
    for key in ("value", "low", "high", "limit"):
        if finding[key] is not None:
            finding[key] /= divisor


def require_reference(manifest: Manifest, file: str) -> None:
    """Raise a ConfigError if an audit of format 1 lacks `file`, the summary of its training rows.

    The earliest audits did not write that summary, even if they stored no rows.
    """
    if manifest.format == 1 and file not in manifest.hashes:
        raise ConfigError(
            "This run has neither its rows nor a summary of them, since an older release made it "
            "with `store_rows: false`. Audit the model again, and monitor that run."
        )


def expects_plugins_in_monitoring(manifest: Manifest) -> bool:
    """Return whether monitoring should expect to find the plug-ins that an audit ran.

    In format 1 only audits ran plug-ins, so the user had no reason to keep them.
    """
    return manifest.format > 1
