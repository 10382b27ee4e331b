"""A Pipeline from scikit-learn 1.3 and pandas 1.5, in a real second environment."""

import subprocess
from importlib import metadata

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import xaudit
from tests.helpers import ROOT, cli, config_file, mixed, saved
from xaudit import ConfigError

PYTHON = ROOT / ".venv/older/bin/python"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PYTHON.exists(), reason="`make .venv/older` builds it"),
]
FIT = """
import sys, joblib, numpy, pandas, sklearn
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
assert (sklearn.__version__[:4], pandas.__version__[:4]) == ("1.3.", "1.5.")
X = pandas.read_csv("data.csv")
y = X.pop("y")
steps = (OneHotEncoder(sparse_output=False), ["region", "owner"]), (SimpleImputer(), [0, 1])
model = make_pipeline(make_column_transformer(*steps), GradientBoostingClassifier(n_estimators=9))
joblib.dump(model.fit(X, y), "model.joblib")
numpy.save("own.npy", model.predict_proba(X)[:, 0])
"""


def test_it_runs_in_its_own_interpreter_or_is_refused_with_both_versions(tmp_path):
    model, small = {"path": "model.joblib"}, {"shap": {"budget": 20_000}}
    settings = {"split": {"test": 1}, "explain": small, "models": {"m": model}}
    config = config_file(tmp_path, mixed(), **settings)
    subprocess.run([PYTHON, "-c", FIT], cwd=tmp_path, check=True)
    here = metadata.version("scikit-learn")
    with pytest.raises(ConfigError, match=rf"scikit-learn 1\.3\.\d, and this is {here}.*`python`"):
        xaudit.run(config, out=tmp_path / "refused")
    model["python"] = str(PYTHON)
    run = xaudit.run(config_file(tmp_path, mixed(), **settings), out=tmp_path / "run")
    assert run.exit_code == 0 and run.results["models"]["m"]["importance"]["shap"]["income"] > 0.05
    assert_array_equal(
        np.load(run.folder / "models/m.test.npz")["predictions"][:, 0],
        np.load(tmp_path / "own.npy"),
    )
    rows = saved(mixed()[:1], tmp_path, "new.csv")
    assert cli("explain", run.folder, "--rows", rows, "--out", tmp_path / "why").exit_code == 0
