"""What the data alone gives away: leaks, repeated rows, drift, markers and unseen levels."""

from typing import TypeVar

import numpy as np
import pandas as pd

from xaudit.checks.screening import leaks
from xaudit.checks.screening.markers import find_marker
from xaudit.checks.screening.records import Marker, Repeats, Screening, UnseenLevels
from xaudit.checks.screening.stability import RowShifts
from xaudit.checks.screening.unseen import one_off_share, unseen_levels
from xaudit.core import arrays, seeds
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.metrics.clusters import Clusters

Entry = TypeVar("Entry")


def screen(schema: DataSummary, fitted: Rows, test: Rows, seed: int) -> Screening:
    """Return every measurement of the external test against the earlier rows, `fitted`."""
    clusters = Clusters(test)
    power_of = leaks.Power(schema, fitted, test)
    shift_of = RowShifts(fitted, test, seed, len(schema.columns))
    powers = {}
    shifts = {}
    giveaways = {}
    unseen = {}
    constant = []
    for position, feature in enumerate(schema.columns):
        name = feature.name
        earlier = fitted.X[:, position]
        later = test.X[:, position]
        powers[name] = power_of(feature, position)
        shifts[name] = shift_of.of_input(feature, earlier, later, fitted.distribution(position))
        if schema.classes:
            giveaways[name] = leaks.giveaway(schema, position, (fitted, test))
        if feature.has_levels:
            unseen[name] = _unseen(schema, position, fitted, test, clusters)
        training = earlier if "train" in schema.parts else np.concatenate([earlier, later])
        if arrays.same(training, earlier[0]).all():
            constant.append(name)

    earlier_hashes = _hashes(fitted)
    later_hashes = _hashes(test)
    is_repeated = pd.Index(later_hashes).isin(earlier_hashes)
    shared_ids = set(np.intersect1d(test.ids, fitted.ids).tolist()) - {""}
    return Screening(
        power=powers,
        formula=leaks.formula(schema, fitted, test, seed),
        giveaways=_without_none(giveaways),
        repeated=clusters.mean(is_repeated).share(),
        repeated_rows=is_repeated.sum(),
        repeats=_repeats(
            earlier_hashes, fitted, later_hashes[is_repeated], test.y[is_repeated], seed
        ),
        shared_ids=len(shared_ids) if schema.id_column else 0,
        drift=shifts,
        constant=constant,
        unseen=_without_none(unseen),
        markers=_markers(schema, fitted, test),
    )


def _without_none(by_name: dict[str, Entry | None]) -> dict[str, Entry]:
    """Return the entries that hold something."""
    return {name: entry for name, entry in by_name.items() if entry is not None}


def _unseen(
    schema: DataSummary, position: int, fitted: Rows, test: Rows, clusters: Clusters
) -> UnseenLevels | None:
    """Return one feature's levels that only the external test has, if there are any."""
    return unseen_levels(
        schema.columns[position],
        earlier=fitted.distribution(position),
        later=test.distribution(position),
        expected=lambda: one_off_share(fitted.X[:, position], fitted),
        share_of=lambda codes: clusters.mean(np.isin(test.X[:, position], codes)).share(),
    )


def _markers(schema: DataSummary, fitted: Rows, test: Rows) -> dict[str, Marker]:
    """Return the numbers that stand for "missing" in a regression's target and in the features."""
    markers = {}
    if not schema.classes:
        totals = np.concatenate([rows.y * rows.exposure(schema) for rows in (fitted, test)])
        markers[schema.target] = find_marker(totals.round(9) if schema.exposure else totals)
    for position, feature in enumerate(schema.columns):
        if feature.kind == "numeric" and feature.formula is None:
            column = np.concatenate([fitted.X[:, position], test.X[:, position]])
            markers[feature.name] = find_marker(column)
    return _without_none(markers)


def _hashes(rows: Rows) -> np.ndarray:
    """Return a hash of each row's features. Adding 0.0 makes -0.0 hash like 0.0."""
    return arrays.hash_rows(column + 0.0 for column in rows.X.T)


def _repeats(
    earlier_hashes: np.ndarray, fitted: Rows, repeated: np.ndarray, y: np.ndarray, seed: int
) -> Repeats | None:
    """Return how often the repeated test rows, given by their hashes, repeat the target too."""
    if not len(repeated):
        return None
    with_targets = pd.Index(arrays.hash_rows([y + 0.0], start=repeated))

    def share_with_a_twin(earlier_y: np.ndarray) -> float:
        twins = arrays.hash_rows([earlier_y + 0.0], start=earlier_hashes)
        return float(with_targets.isin(twins).mean())

    return Repeats(
        usual=1 - one_off_share(earlier_hashes, fitted),
        same_target=share_with_a_twin(fitted.y),
        by_chance=share_with_a_twin(seeds.generator(seed, "repeats").permutation(fitted.y)),
    )
