"""A real MLflow registry on SQLite."""

import mlflow
import mlflow.sklearn
from sklearn.linear_model import LogisticRegression

from tests.commands.monitor.months import first_months

INPUTS = ["income", "age"]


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

    def point_at(self, version):
        """Move the alias "champion"."""
        self._client.set_registered_model_alias("pd", "champion", version)
