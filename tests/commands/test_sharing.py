import xaudit
from tests.helpers import config_file, mixed
from xaudit.models.tree_predictor import TreePredictor


def test_the_training_rows_are_scored_once_whichever_rows_are_picked(tmp_path, monkeypatch):
    sizes, margin = [], TreePredictor.margin
    monkeypatch.setattr(
        TreePredictor, "margin", lambda self, X: sizes.append(len(X)) or margin(self, X)
    )
    explain = {"rows": {"positions": [7]}, "shap": {"value_function": "interventional"}}
    config = config_file(tmp_path, mixed(rows=7500), explain=explain)
    run = xaudit.run(config, out=tmp_path / "run", force=True)
    assert run.exit_code == 0
    assert sizes.count(6000) == 1  # more rows than any method samples
