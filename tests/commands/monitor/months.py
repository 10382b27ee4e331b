"""A population whose truth is known, month by month, and short ways to monitor it."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import xaudit
from tests.helpers import NO_EXPLAINER, config_file
from xaudit.commands.monitor import concluding, reading
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.measuring import PeriodMeasurer
from xaudit.core.engine.scheduler import Engine
from xaudit.runs.folder import RunFolder
from xaudit.runs.plugins.reloading import reload

BOOSTED = {"m": {"type": "lightgbm", "params": {"n_estimators": 40, "num_leaves": 6}}}


def month(at, rows=2000, seed=0, times=1.0):
    """From January 2020. `times` multiplies everyone's risk."""
    generator = np.random.default_rng([seed, at])
    start = pd.Timestamp("2020-01-01") + pd.DateOffset(months=at)
    frame = pd.DataFrame(
        {
            "booked": start + pd.to_timedelta(generator.integers(28, size=rows), "D"),
            "income": generator.lognormal(3.5, 0.5, rows).round(1),
            "debt": generator.gamma(2, 5, rows).round(1),
            "age": generator.integers(18, 80, rows),
            "region": generator.choice(["north", "south", "east"], rows, p=[0.5, 0.3, 0.2]),
            "sex": generator.choice(list("fm"), rows),
        }
    )
    signal = 1.5 * (3.5 - np.log(frame.income)) + frame.debt / 12 + 0.6 * (frame.region == "east")
    frame["y"] = np.where(generator.random(rows) < times * expit(signal - 2.9), "bad", "good")
    frame.loc[generator.random(rows) < 0.05, "debt"] = np.nan
    return frame


def audited(folder, frame=None, data=None, **config):
    frame = pd.concat([month(at, 1000) for at in range(12)]) if frame is None else frame
    usual = {"models": BOOSTED, "adverse": "bad", "threshold": 0.25, "resamples": 200}
    usual |= {
        "checks": {"protected": ["sex"]},
        "data": {"date": "booked", "drop": ["sex"]} | (data or {}),
    }
    path = config_file(folder, frame, **usual | config)
    return xaudit.run(path, out=folder / "audit", only=NO_EXPLAINER).folder


def opened(folder):
    run = RunFolder(folder)
    return AuditedModel(run, run.results.decisive[0], run.config)


def examined(audit, frame, seen="2025-01-01 00:00:00.000000"):
    """The model's results, without earlier runs, and without drawing or writing anything."""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_parquet(path := Path(folder, "rows.parquet"), index=False)
        plugins = reload(audit.config.plugins, audit.run.manifest.inputs)
        job = reading.job_for(audit, (), plugins.plugins)
        rows = reading.gather(job, path, Engine())
        measurer = PeriodMeasurer(audit, job, rows, seen, 1, plugins.plugins.metrics)
        return concluding.conclude(measurer, plugins, Path(folder), "").models[audit.name]


def counted(model):
    return {one.id: one for one in model.findings if one.counts and not one.follows}
