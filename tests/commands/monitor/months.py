"""A population whose truth is known, month by month, and short ways to monitor it."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import xaudit
from tests.helpers import NO_EXPLAINER, config_file
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.concluding import conclude
from xaudit.commands.monitor.history.earlier_runs import History
from xaudit.commands.monitor.steps import read_rows
from xaudit.core.engine.scheduler import Engine
from xaudit.runs.folder import RunFolder
from xaudit.runs.plugins.loading import Plugins
from xaudit.runs.plugins.reloading import reload

BOOSTED = {"m": {"type": "lightgbm", "params": {"n_estimators": 40, "num_leaves": 6}}}


def month(number, rows=2000, seed=0, times=1.0):
    """Return a month of loans, counted from January 2020. `times` multiplies everyone's risk."""
    generator = np.random.default_rng([seed, number])
    start = pd.Timestamp("2020-01-01") + pd.DateOffset(months=number)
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


def first_months(count, rows):
    """Return the first `count` months in one frame, each with so many rows."""
    return pd.concat([month(number, rows) for number in range(count)], ignore_index=True)


def for_task(task, frame):
    """Return a month's rows with the target of another task, an exposure and weights."""
    generator = np.random.default_rng(len(frame))
    rate = np.exp(frame.debt.fillna(10) / 15 - 1)
    years = generator.uniform(0.2, 1, len(frame))
    targets = {
        "binary": frame.y,
        "regression": 10 * rate + generator.normal(size=len(frame)),
        "counts": generator.poisson(rate * years),
        "multiclass": np.where(
            frame.age + generator.normal(0, 15, len(frame)) > 65, "old", frame.y
        ),
    }
    return frame.assign(y=targets[task], years=years, w=frame.age % 3 + 1)


def audited(folder, frame=None, data=None, **config):
    """Audit a frame, by default the year 2020, and return the run's folder.

    `data` adds to the config's section of that name, and `config` replaces its other keys.
    """
    if frame is None:
        frame = first_months(12, 1000)
    defaults = {
        "models": BOOSTED,
        "adverse": "bad",
        "threshold": 0.25,
        "resamples": 200,
        "checks": {"protected": ["sex"]},
        "data": {"date": "booked", "drop": ["sex"]} | (data or {}),
    }
    path = config_file(folder, frame, **defaults | config)
    return xaudit.run(path, out=folder / "audit", only=NO_EXPLAINER).folder


def opened(folder):
    """Return the model of the audit in this folder, ready to be monitored."""
    run = RunFolder(folder)
    return AuditedModel(run, run.results.decisive[0], run.config)


def gathered(audit, path):
    """Return the rows of a file as monitoring reads and scores them."""
    return read_rows(audit, path, Plugins(), (), Engine(jobs=1))


def examined(audit, frame, run_started="2025-01-01 00:00:00.000000"):
    """Return the model's results on a frame, without earlier runs, and without writing a run."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        frame.to_parquet(folder / "rows.parquet", index=False)
        plugins = reload(audit.config.plugins, audit.run.manifest.inputs)
        rows = read_rows(audit, folder / "rows.parquet", plugins.plugins, (), Engine())
        return conclude(audit, rows, plugins, History(folder), run_started, 1).results.models[
            audit.name
        ]


def watch(audit, frame, folder, **options):
    """Monitor a frame, and return the run. The runs that `folder` holds already are its history."""
    folder.mkdir(exist_ok=True)
    numbers = [int(path.name.removeprefix("run-")) for path in folder.glob("run-*")]
    out = folder / f"run-{max(numbers, default=-1) + 1:02}"
    return xaudit.monitor(audit.run.path, frame, out=out, **options)


def stored(run):
    """Return the monitored model's results, as the records that a run's folder holds."""
    (model,) = RunFolder(run.folder).results.models.values()
    return model


def counted(model):
    """Return the findings that count and that follow from no other, by id."""
    return {
        finding.id: finding for finding in model.findings if finding.counts and not finding.follows
    }
