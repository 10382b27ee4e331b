"""Migrates models/MODEL.test.npz, the arrays that a run keeps about its external test."""

from xaudit.runs.migrate.old_run import OldRun, Tree


def store_weights_once(arrays: Tree, run: OldRun) -> None:
    """Replace format 1's array `mass` with `exposure`.

    `mass` was each row's sample weight times its exposure, and `weights` held the sample weights a
    second time. Format 2 stores the two factors apart.
    """
    if "mass" in arrays:
        arrays["exposure"] = arrays.pop("mass") / arrays.get("weights", 1.0)
