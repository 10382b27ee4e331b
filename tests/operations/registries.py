"""A real MLflow registry on SQLite."""

import mlflow
import mlflow.sklearn
from sklearn.linear_model import LogisticRegression

from tests.commands.monitor.months import first_months

INPUTS = ["income", "age"]
_FUNCTION = """
import pathlib, mlflow, numpy

class Model(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input):
        slope = float(pathlib.Path(context.artifacts["slope"]).read_text())
        return 1 / (1 + numpy.exp(-slope * model_input["income"].to_numpy()))

mlflow.models.set_model(Model())
"""


class Registry:
    """The registry of one model, "pd", in a folder. Its address is set for one test."""

    def __init__(self, folder, monkeypatch):
        self._folder = folder
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/registry.db")
        monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        monkeypatch.chdir(folder)
        self._client = mlflow.MlflowClient()
        self._client.create_registered_model("pd")

    def register(self, name, strength=1.0):
        """Add a version, point the alias "champion" at it, and return its fitted model.

        A `name` that was used before registers the same files again.
        """
        rows = first_months(3, 500)
        model = LogisticRegression(C=strength).fit(rows[INPUTS], rows.y)
        path = self._folder / name
        if not path.exists():
            options = {"pip_requirements": [], "serialization_format": "cloudpickle"}
            mlflow.sklearn.save_model(model, path, **options)
        self.point_at(self._client.create_model_version("pd", str(path)).version)
        return model

    def register_function(self, name):
        """Add a version that is Python code, which reads a file of its own whenever it scores."""
        (self._folder / "slope.txt").write_text("-0.05")
        code = self._folder / "scoring.py"
        code.write_text(_FUNCTION)
        artifacts = {"slope": str(self._folder / "slope.txt")}
        path = self._folder / name
        mlflow.pyfunc.save_model(
            path, python_model=str(code), artifacts=artifacts, pip_requirements=[]
        )
        self.point_at(self._client.create_model_version("pd", str(path)).version)

    def point_at(self, version):
        """Move the alias "champion"."""
        self._client.set_registered_model_alias("pd", "champion", version)
