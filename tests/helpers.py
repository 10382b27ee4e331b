"""Small made-up tables, and short ways into each layer, for the tests of every package."""

import html
import json
import re
import subprocess
import sys
import tempfile
from datetime import date
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.commands.cli import app
from xaudit.commands.run import concluding, opening, reading, steps
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.data.preparing import dataset
from xaudit.data.records import DataSummary, Feature
from xaudit.data.rows import TEST, Rows
from xaudit.data.settings import Data, Split
from xaudit.models import fast_path, training
from xaudit.models.control import ControlRows
from xaudit.models.predictor import Predictor
from xaudit.models.production import loading
from xaudit.models.production.served import open_stored

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")
needs_newer_oracle = pytest.mark.skipif(
    metadata.version("scikit-learn").startswith("1.6."),
    reason="scikit-learn 1.6 lacks the reference",
)
XAUDIT = [sys.executable, "-m", "xaudit"]
EVERY_ROW = 10**12  # a budget that samples nothing
NO_EXPLAINER = ["coefficients"]  # for `only`: the cheapest one


def mixed(task="binary", rows=600, seed=0):
    """Return a table with a column of every kind, some missing values, and an additive target."""
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": generator.normal(50, 15, rows).round(1),
            "age": generator.integers(18, 80, rows),
            "region": generator.choice(["north", "south", "east", "west"], rows),
            "owner": generator.choice(["yes", "no"], rows),
            "joined": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(generator.integers(0, 900, rows), "D"),
        }
    )
    signal = (
        (50 - frame.income) / 12
        + (frame.age - 50) / 40
        + (frame.region == "south")
        - 0.7 * (frame.owner == "yes")
    )
    noisy = signal + generator.logistic(size=rows)
    frame["y"] = {
        "regression": (100 + 10 * signal + 5 * generator.normal(size=rows)).round(2),
        "binary": np.where(noisy > 0.5, "bad", "good"),
        "multiclass": np.select([noisy < -1, noisy < 1], ["low", "mid"], "top"),
    }[task]
    frame.loc[generator.random(rows) < 0.06, "income"] = np.nan
    frame.loc[generator.random(rows) < 0.04, "region"] = np.nan
    return frame


def saved(content, folder, name="data.csv"):
    """Write a data frame, a text or bytes to a file in `folder`, and return its path."""
    path = Path(folder, name)
    if isinstance(content, pd.DataFrame):
        content.to_csv(path, index=False)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load(content, split=None, target="y", **options):
    """Read a table as an audit does, and return its summary and its split rows."""
    with tempfile.TemporaryDirectory() as folder:
        path = content if isinstance(content, Path) else saved(content, folder)
        data = Data(path=path, target=target, **options)
        return dataset.load(data, Split(**split or {}), 0, True)


def rows_of(X, y=None, weights=None, units=None):
    """Return a matrix as rows of the external test. `units` gives each row's cluster."""
    count = len(X)
    return Rows(
        X=np.array(X, float),
        y=np.zeros(count) if y is None else np.asarray(y, float),
        weights=np.ones(count) if weights is None else np.asarray(weights, float),
        clusters=np.arange(count) if units is None else units,
        part=np.full(count, TEST),
        lines=np.arange(count) + 2,
        ids=np.full(count, ""),
        keys=np.arange(count, dtype=np.uint64),
        extras=np.empty((count, 0)),
        events=np.zeros(count, int),
    )


def schema_of(features, classes=()):
    """Return a summary of these features, or of that many numeric ones named x0, x1, and so on."""
    if isinstance(features, int):
        features = [
            Feature(name=f"x{number}", kind="numeric", decimals=3) for number in range(features)
        ]
    return DataSummary(
        task={0: "regression", 2: "binary"}.get(len(classes), "multiclass"),
        target="y",
        classes=list(classes),
        features={feature.name: feature for feature in features},
        rows=0, files=[], split_method="given", split_column=None, id_column=None,
        weight_column=None, parts={}, decisions=[], left_out=[], associations=[], extras={},
        id_like=[],
    )  # fmt: skip


def known(function, X, y=None, weights=None, schema=None, **options):
    """Return a model under audit that is a plain function of X, and so has no fast path."""
    schema = schema or schema_of(X.shape[1])
    rows = rows_of(X, y, weights)
    predictor = Predictor(schema, function)
    return ModelUnderAudit(schema, predictor, rows, predictor.predict(rows.X), rows, **options)


def fitted(schema, train, test, kind, params=None, **options):
    """Return a model under audit of the type `kind`, fitted on the `train` rows."""
    model = training.train(kind, params or {}, schema, train, 0).model
    predictions = model.predict(test.X)
    predictor, _ = fast_path.choose(model, test.X, predictions)
    threshold = 0.5 if schema.task == "binary" else None
    return ModelUnderAudit(
        schema, predictor, test, predictions, train, threshold, model=model, **options
    )


def trained(frame, kind, params=None, **options):
    """Return a model under audit of the type `kind`, after reading and splitting `frame`."""
    schema, rows = load(frame, **options)
    return fitted(schema, rows.of("train", "validation"), rows.of("test"), kind, params)


def general(subject):
    """Return a predictor that only calls the model, to hold a fast path against."""
    return Predictor(subject.data, subject.model.predict)


def compute(frame, only=(), today=date(2025, 1, 1), **config):
    """Return an audit's results, without drawing or writing anything."""
    with tempfile.TemporaryDirectory() as folder:
        path = frame if isinstance(frame, Path) else saved(frame, folder)
        source = Source.open(
            config | {"data": {"path": path, "target": "y"} | config.get("data", {})}
        )
        plan = steps.compute(opening.open_inputs(source, Engine(), only), Engine())
        return concluding.conclude(plan, None, today)


def supplied(file, spec, **data):
    """Return the model that the config entry `spec` loads, and every row of the data file."""
    config = {"data": {"path": file, "target": "y", **data}, "split": {"test": 1}}
    inputs = opening.open_inputs(Source.open(config | {"models": {"m": spec}}), Engine())
    space, _ = reading.read(inputs, Engine())
    fit, arrays = loading.load_for_audit(
        space, "m", inputs.supplied["m"], inputs.config.threshold_of("m")
    )
    content = arrays["model"].tobytes()
    control = ControlRows.from_arrays(arrays)
    return open_stored(space.data, fit.card, content, control), space.rows


def config_file(folder, frame, **config):
    """Write the data and a config, by default for one small LightGBM model. Return its path."""
    saved(frame, folder)
    tree = {"models": {"m": {"type": "lightgbm", "params": {"n_estimators": 15}}}, "resamples": 50}
    tree |= config | {"data": {"path": "data.csv", "target": "y"} | config.get("data", {})}
    return saved(json.dumps(tree, ensure_ascii=False), folder, "config.yaml")


def cli(*arguments):
    """Run a command in this process, and return its exit code and output."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def process(*arguments, **options):
    """Run a command in a process of its own, and return the finished process."""
    return subprocess.run(
        [*XAUDIT, *map(str, arguments)], capture_output=True, text=True, **options
    )


def text_in(page):
    """Return the words of an HTML page, or of a part of one, as a reader sees them."""
    body = page.rpartition("</style>")[2]
    without_inline_tags = re.sub(r"</?(span|code|strong|a)\b[^>]*>(?!<)|</span>", "", body)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", without_inline_tags)).split())


def read_json(path):
    """Return a JSON file's content, and fail the test if it holds NaN or Infinity."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    return json.loads(Path(path).read_bytes(), parse_constant=refuse)
