"""The arrays that a run stores about each model's test set, in models/MODEL.test.npz.

A later run uses them to compare its models with these on the same rows, and monitoring uses them
as the reference for new scores. `runs/pairing.py` reads them.
"""

import numpy as np

from xaudit.analysis.display import masks
from xaudit.commands.run.plan import AuditPlan
from xaudit.metrics.by_row import decide
from xaudit.runs import row_keys


def arrays_by_model(plan: AuditPlan) -> dict[str, dict[str, np.ndarray]]:
    """Return the arrays to store for each fitted model, by the model's name and then their own.

    `predictions` has the shape (n_rows, n_outputs), and every other array (n_rows,).
    """
    row_arrays = _row_arrays(plan)
    arrays = {}
    for name, audited in plan.audited.items():
        predictions = audited.fitted.predictions
        decisions = decide(predictions, audited.threshold)
        if not plan.space.data.classes:  # A regression decides nothing.
            decisions = np.zeros_like(decisions)
        arrays[name] = row_arrays | {"predictions": predictions, "decisions": decisions}
    return arrays


def _row_arrays(plan: AuditPlan) -> dict[str, np.ndarray]:
    """Return the arrays that are the same for every model, without those that are private."""
    data = plan.space.data
    test = plan.space.part("test")
    mask = masks.mask_of(plan.config, data)
    arrays = {"keys": row_keys.disguised(test.keys) if mask else test.keys}

    # `test.weights` is the sample weight times the exposure, and the two are stored apart.
    # Monitoring needs the sample weights alone, even from a run that keeps no outcomes.
    exposure = test.exposure(data)
    if data.weight_column and data.weight_column not in mask.columns:
        arrays["weights"] = test.without_exposure(data).weights

    # The outcomes are stored only if none of the columns that they would reveal is masked.
    columns_in_outcomes = {data.target, data.weight_column, data.exposure}
    if data.split_column != data.id_column:  # Clusters by id are mere numbers, and reveal no id.
        columns_in_outcomes.add(data.split_column)
    if plan.config.store_rows and mask.columns.isdisjoint(columns_in_outcomes):
        arrays["y"] = test.y
        arrays["units"] = test.clusters
        if data.exposure:
            arrays["exposure"] = exposure
    return arrays
