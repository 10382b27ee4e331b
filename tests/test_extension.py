"""A check, an explainer and a model library each take one new file and one line.

The tests add a toy of each kind to a copy of the package, and run that copy's command line.
"""

import os
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import ROOT, config_file, mixed, process, read_json, saved

pytestmark = pytest.mark.slow

CHECK = """
from pydantic import Field

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.display.blocks import Text
from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import Check
from xaudit.core.records import Record

class ToyLimits(Limits):
    peak: float = Field(1, description="The highest prediction.")

class Peak(Record):
    value: float

def measure(subject):
    return Peak(value=subject.predictions.max())

def judge(context, limits):
    peak = context.find(Peak).value
    status = "fail" if peak > limits.peak else "pass"
    yield Finding(status=status, summary="The peak was judged.", value=peak, limit=limits.peak)

def blocks(page):
    return [Text(f"The peak is {page.find(Peak).value:.4f}.")]

TOY = Check(
    name="toy",
    title="Toy check",
    why="Peaks hurt.",
    judge=judge,
    limits=ToyLimits,
    measurements=(Analysis("peak", Peak, measure),),
    evidence="toy",
    section=ReportSection("toy", "Peaks", blocks),
)
"""
EXPLAINER = """
from pydantic import Field

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.display.blocks import Text
from xaudit.analysis.schema.config import Method
from xaudit.analysis.schema.results import Explanation
from xaudit.explainers.base import Explainer, settings_only

class ToySettings(Method):
    times: int = Field(1, description="A factor.")

class Total(Explanation):
    total: float

def explain(subject, settings):
    return Total(total=settings.times * subject.predictor.predict(subject.test.X).sum())

def blocks(page):
    if record := page.find(Total):
        yield Text(f"In all {record.total:.2f}.")

TOY = Explainer(
    "toy",
    Total,
    explain,
    settings_only,
    settings=ToySettings,
    section=ReportSection("totals", "Totals", blocks),
)
"""
LIBRARY = """
import numpy as np

from xaudit.models.libraries.base import Library

class Toy(Library):
    name = "toylib"
    suffix = "toy"
    types = {"toy": ("toylib.Plane", "toylib.Plane")}

    def fit(self, estimator, rows, categorical, early_stopping):
        # The weights are all 1, so they serve as the intercept's column.
        return np.linalg.lstsq(np.c_[rows.X, rows.weights], rows.y)[0], None

    def predict(self, fitted, design, classifies):
        return design @ fitted[:-1] + fitted[-1]

    def save(self, fitted):
        return " ".join(map(str, fitted)).encode()

    def load(self, content):
        return np.array(content.splitlines()[0].split(), float)  # A later line holds the stamp.

TOY = Toy()
"""
THIRD_PARTY_PACKAGE = """
from sklearn.base import BaseEstimator, RegressorMixin

class Plane(RegressorMixin, BaseEstimator):
    pass
"""


def add_toy(package, subpackage, source):
    """Add the file toy.py to a subpackage, and one import of it to that subpackage's catalog."""
    folder = package.joinpath(*subpackage.split("."))
    saved(source, folder, "toy.py")
    lines = (folder / "catalog.py").read_text().splitlines()
    last_import = max(number for number, line in enumerate(lines) if line.startswith("from "))
    lines.insert(last_import + 1, f"from xaudit.{subpackage}.toy import TOY")
    saved("\n".join(lines), folder, "catalog.py")


def command(folder, *arguments):
    """Run a command of the extended package in `folder`, and return what it printed."""
    environment = os.environ | {"PYTHONPATH": str(folder / "site")}
    finished = process(*arguments, cwd=folder, env=environment)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def stored_predictions(folder, model):
    """Return a model's predictions for the audit's external test."""
    return np.load(folder / f"run/models/{model}.test.npz")["predictions"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Return a folder with the extended package in `site`, and an audit by it in `run`."""
    folder = tmp_path_factory.mktemp("extension")
    package = shutil.copytree(ROOT / "pipeline/xaudit", folder / "site/xaudit")
    shutil.copytree(ROOT / "templates", package / "templates")
    saved(THIRD_PARTY_PACKAGE, package.parent, "toylib.py")
    add_toy(package, "checks", CHECK)
    add_toy(package, "explainers", EXPLAINER)
    add_toy(package, "models.libraries", LIBRARY)
    config = config_file(
        folder,
        mixed("regression"),
        models={"m": {"type": "toy"}, "linear": {"type": "linear"}},
        explain={"toy": {"times": 2}},
        checks={"limits": {"peak": 50}},
    )
    command(folder, "run", config, "--out", "run", "--only", "toy")
    return folder


@pytest.fixture(scope="module")
def audited_model(folder):
    return read_json(folder / "run/results.json")["models"]["m"]


def test_the_library_fits_and_saves_a_model(folder):
    assert_allclose(stored_predictions(folder, "m"), stored_predictions(folder, "linear"))
    assert (folder / "run/models/m.toy").is_file()


def test_the_explainer_has_settings_a_record_and_a_section(folder, audited_model):
    total = 2 * stored_predictions(folder, "m").sum()
    assert audited_model["explanations"]["toy"]["total"] == pytest.approx(total)
    assert f"In all {total:.2f}" in (folder / "run/m.html").read_text()
    assert "A factor." in command(folder, "schema", "config")


def test_the_check_judges_an_audit(folder, audited_model):
    peak = stored_predictions(folder, "m").max()
    assert audited_model["peak"]["value"] == peak
    assert audited_model["findings"][0]["id"] == "toy"
    assert audited_model["verdict"] == "fail"
    page = (folder / "run/m.html").read_text()
    for text in ("Toy check", "Peaks hurt.", f"The peak is {peak:.4f}"):
        assert text in page
    assert '"Peak"' in command(folder, "schema", "results")


def test_the_check_judges_each_monitored_period(folder):
    rows = mixed("regression", seed=1)
    is_february = rows.index >= 300
    rows["day"] = np.where(is_february, "2024-02-15", "2024-01-15")
    rows.loc[is_february, "income"] = -1000  # This raises the predictions by several hundred.
    settings = ["--set", "data.date=day", "--set", "checks.limits.peak=300"]
    data = saved(rows, folder, "later.csv")
    command(folder, "monitor", "run", "--model", "m", "--data", data, "--out", "later", *settings)

    model = read_json(folder / "later/results.json")["models"]["m"]
    january, february = model["watch"]["periods"]
    assert "toy" in january["tested"]
    assert "toy" not in [finding["id"] for finding in january["findings"]]
    (finding,) = (finding for finding in model["findings"] if finding["id"] == "toy")
    assert (finding["status"], finding["limit"], finding["period"]) == ("fail", 300, "2024-02")
    assert finding["summary"] == "In 2024-02, the peak was judged."
    assert "toy" in [finding["id"] for finding in february["findings"]]
    assert "Toy check" in (folder / "later/m.html").read_text()


def test_a_run_from_before_the_extension_still_renders(folder):
    command(folder, "render", ROOT / "tests/released/format-1/run", "--out", "older")
    assert list((folder / "older").glob("*.html"))
