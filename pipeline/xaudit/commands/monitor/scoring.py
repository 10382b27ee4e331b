"""Types and scores one batch of new rows, on any worker, and sums its inputs up by period."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from xaudit.checks.reference import SAMPLED_ROWS
from xaudit.core import arrays, seeds
from xaudit.core.errors import DataError, ModelChanged, in_one_line
from xaudit.core.memo import Memo
from xaudit.core.records import Record
from xaudit.core.store.cache import Arrays
from xaudit.data.columns import amounts
from xaudit.data.derived import Derivations
from xaudit.data.later.reader import LaterFileReader
from xaudit.data.reading import totals
from xaudit.data.reading.table import ArrowRows, TextTable
from xaudit.data.records import DataSummary, Feature
from xaudit.data.settings import Data, Every
from xaudit.data.summaries import periods
from xaudit.data.summaries.distribution import Distribution
from xaudit.metrics.by_row import decide
from xaudit.models.control import ControlRows
from xaudit.models.model import Model
from xaudit.models.predictor import Predictor
from xaudit.models.production.served import open_stored
from xaudit.models.records import ModelCard

KEPT_ROWS = 100_000  # the first so many keep their predictions in the run
_MANY_ROWS, _VERIFIED_ROWS = 50_000, 1000


@dataclass
class Job:
    """What every batch shares."""

    data: DataSummary
    options: Data
    card: ModelCard
    content: bytes
    control: ControlRows
    threshold: float | None
    protected: list[str]
    logged: list[str]  # the columns of the scores that production logged
    date: str | None
    every: Every
    seed: int
    shared: Memo = field(default_factory=Memo)

    def __reduce__(self) -> tuple:
        return Job, tuple(value for key, value in vars(replace(self)).items() if key != "shared")

    @cached_property
    def inputs(self) -> list[str]:
        """The features that the model takes, and those that they are made of."""
        taken = {spec.feature for spec in self.card.inputs}
        taken |= {part for name in taken for part in self.data.features[name].made_of}
        return [name for name in self.data.names if name in taken]

    @property
    def scores(self) -> list[str]:
        return self.card.served.scores if self.card.served else []

    def model(self, data: DataSummary) -> Model:
        """`data` may have more levels than the run's."""
        if data.features != self.data.features:
            return open_stored(data, self.card, self.content, self.control)
        return self.shared(
            "model", lambda: open_stored(data, self.card, self.content, self.control)
        )


class Batch(Record):
    """Its arrays are by row, but for `tallies`, `sample` and `keys`."""

    file: str
    changed: dict[str, Feature]  # the columns that have new levels or another unit
    absent: list[str]
    left_out: dict[str, list[int]]  # lines, by reason
    failure: str | None


def score(job: Job, rows: TextTable | ArrowRows, skipped: int) -> tuple[Batch, Arrays]:
    data, options = job.data, job.options
    known = data.extras | data.features
    wanted = [n for n in dict.fromkeys([*job.inputs, *job.protected]) if not known[n].formula]
    roles = [data.target, options.weight, data.exposure, job.date, data.split_column, options.id]
    names = [*wanted, *job.scores, *job.logged, *filter(None, roles)]
    no_cases: dict[str, list[int]] = {}
    if isinstance(rows, TextTable):
        rows = totals.leave_out(rows, data.target)
        for left_out in rows.left_out:
            no_cases.setdefault(left_out.reason, []).extend(left_out.lines)
    given = LaterFileReader(rows, options, names, data.notations)
    if not any(map(given.has, job.scores or job.inputs)):
        raise DataError(f"{given.file} has no column {(job.scores or job.inputs)[0]!r}.")
    count = len(given.lines)
    X = np.full((count, len(data.names)), np.nan, order="F")
    columns, changed = {}, dict[str, Feature]()
    for name in filter(given.has, wanted):
        feature, columns[name] = given.read(known[name])
        changed |= {name: feature} if feature != known[name] else {}
        if name in data.features:
            X[:, data.names.index(name)] = columns[name]
    schema = data.with_features(
        {name: one for name, one in changed.items() if name in data.features}
    )
    X = Derivations(schema).refresh(X)
    columns |= {name: X[:, data.names.index(name)] for name in job.protected if known[name].formula}

    own = _roles(job, given) | {f"protected {n}": columns[n] for n in job.protected if n in columns}
    unusable = {
        f"a missing or zero weight in {options.weight}": ~(own.get("weights", np.ones(count)) > 0),
        f"no value for {job.date}": np.isnan(own.get("times", np.zeros(count))),
        "no score": np.isnan(own.get("predictions", np.zeros((count, 1)))).any(axis=1),
    }
    if not (keep := ~np.any(list(unusable.values()), axis=0)).all():
        X, own = np.asfortranarray(X[keep]), {name: values[keep] for name, values in own.items()}
    failure = None
    try:
        own["predictions"] = _predict(job, schema, X, own.get("predictions"))
    except ModelChanged:
        raise
    except Exception as error:  # the inputs may show why
        failure = in_one_line(error)
        own.pop("predictions", None)
    batch = Batch(
        file=given.file,
        changed=changed,
        absent=[name for name in names if not given.has(name)],
        left_out=no_cases
        | {why: given.lines[rows].tolist() for why, rows in unusable.items() if rows.any()},
        failure=failure,
    )
    own["hashes"] = _hashes(data, X, own.get("predictions") if job.scores else None)
    if options.id and given.has(options.id) and skipped < KEPT_ROWS:
        own["keys"] = given.identifiers(options.id).hashes()[keep]
    return batch, own | _summed(job, X, own, skipped)


def _roles(job: Job, given: LaterFileReader) -> Arrays:
    """Those that the rows have, of `y`, `weights`, `exposure`, `times`, `units` and scores."""
    data, found = job.data, {}
    for key, name in (("weights", job.options.weight), ("exposure", data.exposure)):
        if name and given.has(name):
            found[key] = given.numbers(name)
    if job.date and given.has(job.date):
        found["times"] = given.times(job.date)
    if data.split_method == "group" and given.has(str(data.split_column)):
        found["units"] = given.identifiers(str(data.split_column)).hashes()
    elif data.split_method == "time" and "times" in found:
        found["units"] = np.floor(found["times"])
    if job.scores:
        if lost := [name for name in job.scores if not given.has(name)]:
            raise DataError(f"{given.file} has no column {lost[0]!r}.")
        found["predictions"] = np.column_stack([given.numbers(n) for n in job.scores])
    if job.logged and all(map(given.has, job.logged)):
        found["logged"] = np.column_stack([given.numbers(name) for name in job.logged])
    elif job.logged:
        found["logged"] = np.full((len(given.lines), len(job.logged)), np.nan)
    if job.logged:
        found["lines"] = np.asarray(given.lines)
    if given.has(data.target) and (not data.exposure or "exposure" in found):
        found["y"] = _labels(data, given, found.get("exposure"))
    return found


def _labels(data: DataSummary, given: LaterFileReader, exposure: np.ndarray | None) -> np.ndarray:
    if data.classes:
        return given.classes(data.target, data.classes).astype(np.float32)
    y = given.numbers(data.target)
    if data.amounts:
        amounts.check(y, exposure, data.target, data.amounts, given.place, ~np.isnan(y))
    return y if exposure is None else y / exposure


def _predict(job: Job, schema: DataSummary, X: np.ndarray, scores: np.ndarray | None) -> np.ndarray:
    model = job.model(job.data)
    if scores is not None:
        return model.to_predictions(scores)
    novel = np.zeros(len(X), bool)
    for at, feature in enumerate(job.data.columns):
        if len(schema.columns[at].levels) > len(feature.levels):
            novel |= X[:, at] >= len(feature.levels)
        elif schema.columns[at].raw != feature.raw:  # Its numbers are written with more digits.
            novel[:] = True
    if not novel.any():
        return _of_known_levels(job, model, X)
    if novel.all():
        return job.model(schema).predict(X)
    predictions = np.empty((len(X), len(schema.outputs)))
    predictions[novel] = job.model(schema).predict(X[novel])
    predictions[~novel] = _of_known_levels(job, model, X[~novel])
    return predictions


def _of_known_levels(job: Job, model: Model, X: np.ndarray) -> np.ndarray:
    """By a kernel where that pays, and agrees with the model on some of these very rows."""
    if len(X) < _MANY_ROWS or model.takes_frames:
        return model.predict(X)
    some = seeds.sample(len(X), _VERIFIED_ROWS, job.seed, "verified")
    expected = model.predict(X[some])
    fast = job.shared("fast", lambda: _kernel(model, X[some], expected))
    if fast is None or not np.allclose((found := fast.predict(X))[some], expected, 1e-9, 1e-12):
        return model.predict(X)
    if job.threshold is not None:
        close = decide(found - 1e-9, job.threshold) != decide(found + 1e-9, job.threshold)
        found[close] = model.predict(X[close])
    return found


def _kernel(model: Model, X: np.ndarray, predictions: np.ndarray) -> Predictor | None:
    """None for votes: their ties count in ranking, and a sum in another order would part them."""
    from xaudit.models.fast_path import choose
    from xaudit.models.tree_predictor import TreePredictor

    fast, _ = choose(model, X, predictions)
    votes = model.schema.classes and fast.link == "identity"
    return fast if isinstance(fast, TreePredictor) and not votes else None


def _hashes(data: DataSummary, X: np.ndarray, scores: np.ndarray | None) -> np.ndarray:
    """Of each row's inputs. New levels are numbered batch by batch, so they count as one."""
    hashes = np.zeros(len(X), np.uint64)
    columns = [np.fmin(x, len(f.levels)) if f.has_levels else x for f, x in zip(data.columns, X.T)]
    for column in [*columns, *(() if scores is None else scores.T)]:
        bits = np.where(np.isnan(column), np.inf, column).view(np.uint64)
        hashes = (hashes ^ bits ^ hashes >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15)
    return pd.util.hash_array(hashes)


def _summed(job: Job, X: np.ndarray, own: Arrays, skipped: int) -> Arrays:
    """A line of `tallies` is start, column, value and weight.

    One of `sample` is start, a random rank, weight and the row of X.
    """
    starts = periods.starts(own["times"], job.every) if "times" in own else np.zeros(len(X))
    weights = own.get("weights", np.ones(len(X)))
    ranks = pd.util.hash_array(np.arange(len(X)) + skipped + job.seed) / 2.0**64
    tallies, sample = [np.empty((0, 4))], [np.empty((0, 3 + X.shape[1]))]
    for start, at in pd.Series(starts).groupby(starts).indices.items():
        inside, masses = arrays.take_rows(X, at), weights[at]
        for column in map(job.data.names.index, job.inputs):
            if job.data.columns[column].has_levels:
                seen = Distribution.of_levels(inside[:, column], masses)
            else:
                seen = Distribution.of(inside[:, column], masses).thinned()
            values, mass = np.append(seen.values, np.nan), np.append(seen.weights, seen.missing)
            tallies.append(np.column_stack(np.broadcast_arrays(start, column, values, mass)))
        first = at[np.argsort(ranks[at])[:SAMPLED_ROWS]]
        sample.append(np.c_[starts[first], ranks[first], weights[first], X[first]])
    summed = {"starts": starts, "tallies": np.vstack(tallies), "sample": np.vstack(sample)}
    if job.logged:  # The ranks tie the sampled rows to their logged scores.
        summed["ranks"] = ranks
    return summed
