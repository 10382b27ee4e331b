"""Supplies what monitoring needs of an audit or a monitoring run of format 1."""

import numpy as np

from xaudit.analysis.schema.manifest import Manifest
from xaudit.core import seeds
from xaudit.core.errors import ConfigError
from xaudit.data.records import Feature
from xaudit.data.rows import Rows
from xaudit.runs.migrate.checks import target_spread
from xaudit.runs.migrate.old_run import OldRun, Tree

_ROWS = "models/rows.npz"
_MOST_CALENDAR_ROWS = 5000
_CHECKS_OF_OUTCOMES = ("floors", "decay", "calibration")
_ONE_OFF_ROWS = 1.5  # A level that weighs no more than so many rows is taken to occur once.


def add_date_column(results: Tree, run: OldRun) -> None:
    """Name the date of a split by time, and the features that follow it, if the run does not."""
    data = results["data"]
    if data["split_method"] != "time" or data.get("date_column"):
        return
    data["date_column"] = data["split_column"]
    if _ROWS not in run.files:
        return
    from xaudit.data.summaries import (
        calendar,  # It loads pandas, which reading a run otherwise does not.
    )

    rows = Rows.from_arrays(run.arrays(_ROWS))
    seed = run.tree("config.json")["seed"]
    rows = rows.take(seeds.sample(len(rows), _MOST_CALENDAR_ROWS, seed, "calendar"))
    features = [Feature.model_validate(feature) for feature in data["features"].values()]
    order = Feature(name="", kind="numeric")
    data["calendar"] = calendar.features(rows.X, features, order, rows.clusters.astype(float))


def add_checks_on_labels(results: Tree, run: OldRun) -> None:
    """List each period's checks that judged labels, which were always the same three."""
    for model in results["models"].values():
        for period in (model.get("watch") or {}).get("periods", []):
            tested = period.get("tested", [])
            period["tested_on_labels"] = [name for name in tested if name in _CHECKS_OF_OUTCOMES]


def scale_biases(results: Tree, run: OldRun) -> None:
    """Restate a monitored regression's bias in the target's standard deviations, as audits do.

    Only the findings that later runs compare with are restated.
    """
    data = results["data"]
    for model in results["models"].values():
        watch = model.get("watch")
        is_plain_regression = watch and not data["classes"] and "gini" not in watch["audited"]
        spread = target_spread(watch["audited"]) if is_plain_regression else None
        if not spread:
            continue
        findings = [entry["announced"] for entry in watch["open"].values()]
        findings += [finding for period in watch["periods"] for finding in period["findings"]]
        for finding in findings:
            for key in ("value", "low", "high", "limit"):
                if finding["id"] == "calibration.level" and finding[key] is not None:
                    finding[key] /= spread


def add_one_off_shares(reference: Tree, run: OldRun) -> None:
    """Estimate from each column's weights how often its values occur only once."""
    for column in reference["columns"].values():
        shares = np.array(column["mass"], float)
        shares /= shares.sum() or 1
        column["one_off_share"] = float(shares[shares <= _ONE_OFF_ROWS / reference["size"]].sum())


def require_reference(manifest: Manifest, file: str) -> None:
    """Raise a ConfigError for one of the earliest audits, if it kept nothing of its rows."""
    if manifest.format == 1 and file not in manifest.hashes:
        raise ConfigError(
            "This run has neither its rows nor a summary of them, as an older one with "
            "`store_rows: false` does not. Audit the model again, and monitor that run."
        )


def expects_plugins_in_monitoring(manifest: Manifest) -> bool:
    """Return whether an audit's plug-ins had to be kept. In format 1, only audits ran them."""
    return manifest.format > 1
