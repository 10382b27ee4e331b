"""Tells which rows are the same row, so that a row that arrives twice counts once.

Within a period, a row is known by its id. Without one, it is known by its inputs and its day, and
by its id too if the audit's ids name customers and not rows. Different people may have the same
inputs, so equal rows of one run are then numbered: the third of them is the same row as the third
in another run.

What is kept is a *key*: a hash under a secret that only the audit's folder holds. So a monitoring
run alone does not let anyone confirm a guess at an id or at a row's values.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from xaudit.commands.monitor.reading.job import ScoringJob
from xaudit.commands.monitor.reading.period_rows import PeriodRows
from xaudit.commands.monitor.reading.row_values import RowValues
from xaudit.core import arrays
from xaudit.data.reading.cells import Cells
from xaudit.runs.row_keys import under_secret


def with_keys(
    job: ScoringJob, values: RowValues, inputs: np.ndarray, ids: Cells | None
) -> RowValues:
    """Return a batch's values with their keys, which equal rows without ids still share.

    `inputs` is a hash of each row's inputs. The clusters may be hashes of ids, and are disguised
    too.
    """
    contents = under_secret(inputs, job.secret)
    keys = arrays.hash_rows([values.days.astype(float)], start=contents)
    has_id = values.has_id
    if ids is not None:
        id_keys = under_secret(ids.hashes(), job.secret)
        has_id = ~ids.equal_to("") & job.data.has_unique_ids
        keys = np.where(has_id, id_keys, keys + id_keys)
        if not job.data.has_unique_ids:
            values = replace(values, ids=of_ids(job, ids) * ~ids.equal_to(""))
    clusters = None if values.clusters is None else under_secret(values.clusters, job.secret)
    # Hashing once more spreads the keys evenly, so that their order is a random one.
    keys = pd.util.hash_array(keys)
    return replace(values, keys=keys, contents=contents, has_id=has_id, clusters=clusters)


def of_ids(job: ScoringJob, ids: Cells) -> np.ndarray:
    """Return the hashes that `RowValues.id_hashes` has for the rows with these ids."""
    return pd.util.hash_array(under_secret(ids.hashes(), job.secret))


def ranks_of(values: RowValues) -> np.ndarray:
    """Return the ranks by which a batch's rows enter their period's sample."""
    return np.where(values.has_id, values.keys, _numbered(values.keys))


def _numbered(keys: np.ndarray) -> np.ndarray:
    """Return the keys made distinct, by how often each has occurred before."""
    if pd.Index(keys).is_unique:
        return keys
    occurrence = pd.Series(keys).groupby(keys, sort=False).cumcount().to_numpy()
    renumbered = pd.util.hash_array(keys + occurrence.astype(np.uint64))
    return np.where(occurrence == 0, keys, renumbered)


def each_row_once(rows: PeriodRows) -> PeriodRows:
    """Return one run's rows of a period in the order of their keys, with no key twice.

    Of several rows with one id, the one with the latest date counts, and then the last one read.
    """
    values = rows.values
    order = np.arange(len(rows))
    if not pd.Index(values.keys).is_unique:
        # Equal rows without ids are numbered in the order of their labels, and not of their lines.
        order = np.lexsort([np.where(values.has_id, 0, values.labels), values.days])
        keys = values.keys.copy()
        without_id = order[~values.has_id[order]]
        keys[without_id] = _numbered(keys[without_id])
        rows = replace(rows, values=replace(values, keys=keys))
    return latest_of_each(rows, order)


def latest_of_each(rows: PeriodRows, order: np.ndarray | None = None) -> PeriodRows:
    """Return the last row with each key, in the order of the keys.

    `order` has the rows' positions from the earliest, if they are not in that order already. A row
    without a label keeps that of the last earlier row with its key.
    """
    values = rows.values
    if order is None:
        order = np.arange(len(rows))
    order = order[np.argsort(values.keys[order], kind="stable")]
    keys = values.keys[order]
    is_last = np.append(keys[1:] != keys[:-1], True)
    latest = rows.take(order[is_last])
    latest = replace(latest, sample=latest.sample.cut_to_size())
    if is_last.all():
        return latest

    # For each place in `order`, this is the last place up to there that has a label.
    places = np.arange(len(order))
    last_labelled = np.maximum.accumulate(np.where(values.is_labelled[order], places, 0))
    source = np.where(keys[last_labelled] == keys, last_labelled, places)
    with_label = order[source[is_last]]
    exposure = None if values.exposure is None else values.exposure[with_label]
    outcomes = replace(latest.values, labels=values.labels[with_label], exposure=exposure)
    return replace(latest, values=outcomes)
