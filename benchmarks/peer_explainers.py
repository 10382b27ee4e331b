"""Times the peers that need a newer Python: `python peer_explainers.py PEER FOLDER`.

The folder holds rows.npy and the models. The peer's SHAP values and seconds go to PEER.npz there.
"""

import sys
import time
from pathlib import Path

import numpy as np

_THREADS = 2
_SHAPIQ_ROWS = 2000  # It explains row by row, so its time is scaled up from these.


def by_xgboost(folder: Path, X: np.ndarray) -> np.ndarray:
    """Return the SHAP values [row, feature] that XGBoost itself gives its model."""
    import xgboost

    booster = xgboost.Booster({"nthread": _THREADS}, model_file=folder / "xgboost.json")
    return booster.predict(xgboost.DMatrix(X), pred_contribs=True)[:, :-1]


def by_shapiq(folder: Path, X: np.ndarray) -> np.ndarray:
    """Return shapiq's SHAP values [row, feature] for the LightGBM model, on the first rows."""
    import lightgbm
    import shapiq

    explainer = shapiq.TreeExplainer(lightgbm.Booster(model_file=folder / "lightgbm.txt"))
    return np.array([explainer.explain(x).get_n_order_values(1) for x in X[:_SHAPIQ_ROWS]])


def main(peer: str, folder: Path) -> None:
    """Run a peer twice, the first time only to load it, and save what the second run gave."""
    explain = {"xgboost": by_xgboost, "shapiq": by_shapiq}[peer]
    X = np.load(folder / "rows.npy")
    explain(folder, X[:2])
    started = time.perf_counter()
    values = explain(folder, X)
    seconds = (time.perf_counter() - started) * len(X) / len(values)
    np.savez(folder / f"{peer}.npz", values=values, seconds=seconds)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
