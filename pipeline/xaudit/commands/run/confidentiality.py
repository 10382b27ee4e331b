"""Makes sure that an audit can keep the promises of `report.mask` and `report.ids: false`.

Those settings promise that no file of the run ties a hidden value or an id to a row. The run stores
its config and its models, so neither may hold such values.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from xaudit.analysis.display import anonymity, masks
from xaudit.analysis.schema.config import MOST_PICKED, Config
from xaudit.commands.run.opening import Inputs
from xaudit.core.config.source import Problem
from xaudit.data.records import DataSummary
from xaudit.data.workspace import Workspace


def without_hidden_ids(inputs: Inputs, space: Workspace) -> Inputs:
    """Return the inputs with a config that names no hidden id, since the run will store it.

    The rows that `explain.rows.ids` picks are picked by their positions instead. This raises a
    ConfigError if the results or the saved model would have to hold what must be hidden.
    """
    config = inputs.config
    if problems := list(_problems(config, space.data)):
        raise inputs.source.error(problems)
    picking = config.explain.rows
    if not (picking.ids and masks.mask_of(config, space.data).hides_ids):
        return inputs
    test = space.part("test")
    # A default position may lie beyond the last row of a small test. That is tolerated in a
    # default, but would be refused in the list that is stated below.
    positions = [position for position in picking.positions if position < len(test)]
    positions_of_ids = np.flatnonzero(np.isin(test.ids, picking.ids)).tolist()
    positions = list(dict.fromkeys([*positions, *positions_of_ids]))
    if len(positions) > MOST_PICKED:
        advice = f"with hidden ids, these and `positions` may pick {MOST_PICKED} rows together."
        raise inputs.source.error([(("explain", "rows", "ids"), advice)])
    picking = picking.model_copy(update={"ids": [], "positions": positions})
    explain = config.explain.model_copy(update={"rows": picking})
    return replace(inputs, config=config.model_copy(update={"explain": explain}))


def _problems(config: Config, data: DataSummary) -> Iterator[Problem]:
    """Yield a problem for each hidden column that names people and that the run must keep."""
    if data.id_column in data.extras and masks.mask_of(config, data).hides_ids:
        advice = (
            f"the id {data.id_column!r} also orders or groups the rows, so the results would hold "
            "its values. Take another column for that, such as a date."
        )
        yield ("report", "mask" if config.report.ids else "ids"), advice
    for name in sorted(anonymity.identifying(config, data)):
        must_be_hidden = name in config.report.mask or not config.report.ids
        is_derived = bool(data.features[name].formula)  # Its source column is the one to name.
        if is_derived or not must_be_hidden:
            continue
        advice = (
            f"the feature {name!r} names people or is free text, and a model that takes it keeps "
            "its values in the run. List it under data.drop, or leave it unhidden here: the "
            "reports never show its values."
        )
        yield ("report", "mask" if name in config.report.mask else "ids"), advice
