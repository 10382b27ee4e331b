"""A check, an explainer and a model library each take one new file and one line."""

import os
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import ROOT, config_file, mixed, process, read_json, saved

CHECK = """
from pydantic import Field
from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.checks.base import Check, found
from xaudit.core.records import Record
from xaudit.analysis.display.blocks import Text
from xaudit.analysis.schema.config import Limits

class ToyLimits(Limits):
    peak: float = Field(1, description="The highest prediction.")

class Peak(Record):
    value: float

def measure(subject):
    return Peak(value=subject.predictions.max())

def judge(c, limits):
    yield found("fail" if c.find(Peak).value > limits.peak else "pass", "The peak was judged.")

def blocks(page):
    return [Text(f"The peak is {page.find(Peak).value:.4f}.")]

TOY = Check(
    "toy", "Toy check", "Peaks hurt.", judge, ToyLimits, (Analysis("peak", Peak, measure),), "toy",
    section=ReportSection("toy", "Peaks", blocks),
)
"""
EXPLAINER = """
from pydantic import Field
from xaudit.explainers.base import Explainer, settings_only
from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.display.blocks import Text
from xaudit.analysis.schema.config import Method
from xaudit.analysis.schema.results import Explanation

class ToySettings(Method):
    times: int = Field(1, description="A factor.")

class Total(Explanation):
    total: float

def explain(subject, settings):
    return Total(total=settings.times * subject.predictor.predict(subject.test.X).sum())

def blocks(page):
    return [Text(f"In all {found.total:.2f}.")] if (found := page.find(Total)) else []

TOY = Explainer(
    "toy", Total, explain, settings_only, settings=ToySettings,
    section=ReportSection("totals", "Totals", blocks),
)
"""
LIBRARY = """
import numpy as np
from xaudit.models.libraries.base import Library

class Toy(Library):
    name, suffix = "toylib", "toy"
    types = {"toy": ("toylib.Plane", "toylib.Plane")}

    def fit(self, estimator, rows, categorical, watch):
        return np.linalg.lstsq(np.c_[rows.X, rows.weights], rows.y)[0], None

    def predict(self, fitted, design, classifies):
        return design @ fitted[:-1] + fitted[-1]

    def save(self, fitted):
        return fitted.tobytes()

    def load(self, content):
        return np.frombuffer(content)

TOY = Toy()
"""
PACKAGE = """
from sklearn.base import BaseEstimator, RegressorMixin
class Plane(RegressorMixin, BaseEstimator):
    pass
"""


def test_a_toy_of_each_kind_needs_nothing_else(tmp_path):
    package = shutil.copytree(ROOT / "pipeline/xaudit", tmp_path / "site/xaudit")
    shutil.copytree(ROOT / "templates", package / "templates")
    saved(PACKAGE, package.parent, "toylib.py")
    for home, text in (("checks", CHECK), ("explainers", EXPLAINER), ("models/libraries", LIBRARY)):
        saved(text, package / home, "toy.py")
        lines = (package / home / "catalog.py").read_text().splitlines()
        last = max(at for at, line in enumerate(lines) if line.startswith("from "))
        lines.insert(last + 1, f"from xaudit.{home.replace('/', '.')}.toy import TOY")
        saved("\n".join(lines), package / home, "catalog.py")

    def command(*arguments):
        done = process(
            *arguments, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(package.parent)}
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    config = config_file(
        tmp_path,
        mixed("regression"),
        models={"m": {"type": "toy"}, "linear": {"type": "linear"}},
        explain={"toy": {"times": 2}},
        checks={"limits": {"peak": 50}},
    )
    command("run", config, "--out", "run", "--only", "toy")
    model = read_json(tmp_path / "run/results.json")["models"]["m"]
    own, linear = (
        np.load(tmp_path / f"run/models/{n}.test.npz")["predictions"] for n in ("m", "linear")
    )
    assert_allclose(own, linear)
    assert model["explanations"]["toy"]["total"] == pytest.approx(2 * own.sum())
    assert model["peak"]["value"] == own.max() and (tmp_path / "run/models/m.toy").is_file()
    assert (model["verdict"], model["findings"][0]["check"]) == ("fail", "toy")
    page = (tmp_path / "run/m.html").read_text()
    for text in (
        "Toy check",
        "Peaks hurt.",
        f"peak is {own.max():.4f}",
        f"all {2 * own.sum():.2f}",
    ):
        assert text in page
    assert "A factor." in command("schema", "config") and '"Peak"' in command("schema", "results")
    command("render", ROOT / "tests/released/format-1/run", "--out", "older")
