"""What the data alone gives away: leaks, repeated rows, drift, markers and unseen levels."""

import numpy as np
import pandas as pd

from xaudit import arrays, seeds
from xaudit.checks.screening import leaks
from xaudit.checks.screening.markers import marker
from xaudit.checks.screening.records import Repeats, Screening
from xaudit.checks.screening.stability import Drift
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.metrics.clusters import Clusters
from xaudit.records import Estimate


def screen(schema: DataSummary, fitted: Rows, test: Rows, seed: int) -> Screening:
    clusters, power = Clusters(test), leaks.Power(schema, fitted, test)
    drift = Drift(fitted, test, seed, len(schema.columns))
    powers, giveaways, shifts, constant, unseen, excess, markers = {}, {}, {}, [], {}, {}, {}
    # Adding 0.0 turns -0.0 into 0.0, so that the two hash alike.
    old_rows = arrays.hash_rows(column + 0.0 for column in fitted.X.T)
    new_rows = arrays.hash_rows(column + 0.0 for column in test.X.T)
    if not schema.classes:
        totals = np.concatenate([rows.y * rows.exposure(schema) for rows in (fitted, test)])
        markers[schema.target] = marker(totals.round(9) if schema.exposure else totals)
    for at, feature in enumerate(schema.columns):
        name, old, new, seen = feature.name, fitted.X[:, at], test.X[:, at], fitted.distribution(at)
        powers[name], shifts[name] = power(feature, at), drift(feature, old, new, seen)
        if schema.classes:
            giveaways[name] = leaks.giveaway(schema, at, (fitted, test))
        if feature.kind == "numeric" and feature.formula is None:
            markers[name] = marker(np.concatenate([old, new]))
        if arrays.same(old if "train" in schema.parts else np.r_[old, new], old[0]).all():
            constant.append(name)
        if feature.has_levels and (novel := ~np.isin(new, seen.values) & ~np.isnan(new)).any():
            share, usual = clusters.mean(novel).share(), _one_off_share(old, fitted)
            unseen[name] = share.value
            excess[name] = Estimate(**{end: value - usual for end, value in share})
    repeated = pd.Index(new_rows).isin(old_rows)
    shared_ids = set(np.intersect1d(test.ids, fitted.ids).tolist()) - {""}
    return Screening(
        power=powers,
        formula=leaks.formula(schema, fitted, test, seed),
        giveaways={name: found for name, found in giveaways.items() if found},
        repeated=clusters.mean(repeated).share(),
        repeated_rows=repeated.sum(),
        repeats=_repeats(old_rows, fitted, new_rows[repeated], test.y[repeated], seed),
        shared_ids=len(shared_ids) * bool(schema.id_column),
        drift=shifts,
        constant=constant,
        unseen=unseen,
        unseen_excess=excess,
        markers={name: found for name, found in markers.items() if found},
    )


def _one_off_share(values: np.ndarray, rows: Rows) -> float:
    """Of rows whose value occurs in no other unit: Good and Turing's chance of a new value."""
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    fellow = np.empty(codes.max() + 1, int)
    fellow[codes] = rows.unit_of
    shared = np.bincount(codes, fellow[codes] != rows.unit_of) > 0
    return float(np.average(~shared[codes], weights=rows.weights))


def _repeats(
    old_rows: np.ndarray, fitted: Rows, repeated: np.ndarray, y: np.ndarray, seed: int
) -> Repeats | None:
    if not len(repeated):
        return None
    copies = pd.Index(arrays.hash_rows([y + 0.0], start=repeated))
    targets = (fitted.y, seeds.generator(seed, "repeats").permutation(fitted.y))
    labelled_rows = (arrays.hash_rows([target + 0.0], start=old_rows) for target in targets)
    same, chance = (copies.isin(hashes).mean() for hashes in labelled_rows)
    return Repeats(usual=1 - _one_off_share(old_rows, fitted), same_target=same, by_chance=chance)
