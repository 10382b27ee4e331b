"""Computes permutation importance on the test set.

Shuffling a feature's column breaks its link with the target, and the rise in loss shows how much
the model relies on it. Strongly associated features can stand in for each other, so each group of
them is also shuffled as one, and each such feature is also shuffled among alike rows only. A
*column set* is what is shuffled together: one feature or one group.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from xaudit.analysis import sampling
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.config import Budget, Method
from xaudit.analysis.schema.results import Ranked
from xaudit.core import seeds
from xaudit.core.config.fields import AnyCase, Share
from xaudit.core.records import Array, Estimate, Record
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.explainers.permutation import alike_rows
from xaudit.metrics import bootstrap
from xaudit.metrics.by_row import row_losses
from xaudit.models.predictor import Edit

_RESAMPLES = 200  # the bootstrap draws behind the intervals
# The sampling error that may remain, as a share of the larger of the loss and its largest rise.
_TOLERANCE = 0.05

_LossName = Annotated[Literal["auto", "log_loss", "brier", "mse", "mae", "deviance"], AnyCase]


class PermutationSettings(Method):
    """The config's section `explain.permutation`."""

    repeats: int = Field(10, ge=2, le=200, description="How often each feature is shuffled.")
    loss: _LossName = Field(
        "auto",
        description="`auto` is `log_loss` for classes, `deviance` with `data.distribution`, and "
        "otherwise `mse`.",
    )
    group_above: Share = Field(
        0.7, description="Features that are associated this strongly are also shuffled as one."
    )
    budget: Budget = 4_000_000


class Shuffled(Record):
    """What shuffling one feature, or one group of features, does to the loss."""

    features: list[str]
    difference: Estimate  # the loss after shuffling minus the original loss
    ratio: Estimate  # the loss after shuffling over the original loss
    repeats: Array  # the difference in each of the shuffles


class Permutation(Ranked):
    """The permutation importance of every feature, and of each group of associated features."""

    title = "permutation"
    loss: str  # its name, such as "log_loss"
    original: float  # the loss without shuffling
    rows: int  # how many test rows were used
    single: dict[str, Shuffled]  # by feature
    groups: list[Shuffled]
    # For each feature that goes together with others: what it adds, given those.
    given_others: dict[str, Shuffled] = {}

    def importances(self) -> dict[str, float]:
        """Return each feature's mean rise in loss."""
        return {name: result.difference.value for name, result in self.single.items()}


class _Shuffler:
    """Measures the losses of batches of test rows, and keeps the totals of all batches so far."""

    def __init__(
        self,
        subject: ModelUnderAudit,
        column_sets: list[list[int]],
        donors: list[np.ndarray],
        loss: str,
    ) -> None:
        """Take for each column set the rows [repeat, row] that its values are to come from."""
        self._subject = subject
        self._column_sets = column_sets
        self._donors = donors
        self._loss = loss
        # The rises in loss times the rows' weights, summed over the rows: [column set, repeat].
        self.total_rises = np.zeros((len(column_sets), len(donors[0])))

    def measure(self, positions: np.ndarray | slice) -> np.ndarray:
        """Return the losses of these test rows, and add their rises to `total_rises`.

        The result has a line for each row. It holds the row's mean rise in loss for each column
        set, and last the row's original loss. Shuffled values come from the whole test.
        """
        test = self._subject.test
        predictor = self._subject.predictor
        power = self._subject.data.power
        X = test.X[positions]
        y = test.y[positions]
        # Both losses must come from the same code. A `budgeted` predictor calls the model itself,
        # so the stored predictions serve. Any other differs from the model in the last digits.
        unshuffled = (
            self._subject.predictions[positions] if predictor.budgeted else predictor.predict(X)
        )
        original_losses = row_losses(self._loss, y, unshuffled, power)

        edits = (
            Edit(columns, test.X[:, columns], donors[:, positions])
            for columns, donors in zip(self._column_sets, self._donors)
        )
        losses = np.empty((len(self._column_sets) + 1, len(X)))
        losses[-1] = original_losses
        for index, shuffled in enumerate(predictor.what_if(X, edits)):
            rises = row_losses(self._loss, y, shuffled, power) - original_losses  # [repeat, row]
            losses[index] = rises.mean(axis=0)
            self.total_rises[index] += rises @ test.weights[positions]
        return losses.T


def explain(subject: ModelUnderAudit, settings: PermutationSettings) -> Permutation:
    """Return the rise in loss for each feature and each group, with 95% intervals."""
    data = subject.data
    loss = data.rules.shuffle_loss if settings.loss == "auto" else settings.loss
    single_columns = [[column] for column in data.free]
    column_sets = single_columns + correlated_groups(data, settings.group_above)
    # Every column set gets the same shuffles, so that all are compared on equal terms.
    plain_shuffles = shuffles(len(subject.test), settings.repeats, subject.seed)
    donors = [plain_shuffles] * len(column_sets)
    plain_count = len(column_sets)
    for column, partners in alike_rows.partners_by_column(subject).items():
        column_sets.append([column])
        donors.append(alike_rows.shuffles_among_alike(subject, column, partners, plain_shuffles))

    shuffler = _Shuffler(subject, column_sets, donors, loss)
    rows, losses = _measure_enough_rows(subject, shuffler, settings.budget)
    original_loss = np.average(losses[:, -1], weights=rows.weights)
    rises_by_set = shuffler.total_rises / rows.weights.sum()

    generator = seeds.generator(subject.seed, "permutation interval")
    resampled = bootstrap.means(losses, rows, _RESAMPLES, generator)
    clusters = bootstrap.effective_clusters(rows)
    results = []
    for index, columns in enumerate(column_sets):
        rise = rises_by_set[index].mean()
        resampled_rises = resampled[:, index]
        # A perfect model has a loss of 0, which leaves the ratio undefined.
        with np.errstate(divide="ignore", invalid="ignore"):
            resampled_ratios = 1 + resampled_rises / resampled[:, -1]
            result = Shuffled(
                features=[data.names[column] for column in columns],
                difference=bootstrap.estimate(rise, resampled_rises, clusters),
                ratio=bootstrap.estimate(1 + rise / original_loss, resampled_ratios, clusters),
                repeats=rises_by_set[index],
            )
        results.append(result)

    return Permutation(
        path=subject.predictor.path,
        loss=loss,
        original=original_loss,
        rows=len(rows),
        single={result.features[0]: result for result in results[: len(single_columns)]},
        groups=results[len(single_columns) : plain_count],
        given_others={result.features[0]: result for result in results[plain_count:]},
    )


def _measure_enough_rows(
    subject: ModelUnderAudit, shuffler: _Shuffler, budget: int
) -> tuple[Rows, np.ndarray]:
    """Return the rows that were used, and their losses as `_Shuffler.measure` gives them.

    Every test row is used if that is cheap. Otherwise rows are added until the error is small.
    """
    test = subject.test
    predictions_per_row = shuffler.total_rises.size
    if sampling.is_cheap(subject, len(test), predictions_per_row, budget):
        return test, shuffler.measure(slice(None))
    max_rows = subject.predictor.affordable_rows(len(test), predictions_per_row, budget)
    sample = sampling.until_precise(
        subject, max_rows, shuffler.measure, lambda means: _TOLERANCE * means.max()
    )
    return test.take(sample.positions), sample.values


def shuffles(row_count: int, repeats: int, seed: int) -> np.ndarray:
    """Return a permutation of the rows for each repeat, as [repeat, row]."""
    generators = [seeds.generator(seed, "shuffle", repeat) for repeat in range(repeats)]
    return np.array([generator.permutation(row_count) for generator in generators])


def correlated_groups(data: DataSummary, min_strength: float) -> list[list[int]]:
    """Return the groups of columns that chains of strong associations link.

    A group has at least two columns. Derived features are left out, since they cannot be shuffled.
    """
    # This import is slow, and commands that only read a stored run never need it.
    from scipy.sparse import coo_array, csgraph

    column_by_name = {data.names[column]: column for column in data.free}
    links = []
    for association in data.associations:
        can_be_shuffled = all(name in column_by_name for name in association.features)
        if can_be_shuffled and association.strength >= min_strength:
            links.append([column_by_name[name] for name in association.features])
    if not links:
        return []

    column_count = len(data.names)
    graph = coo_array(
        (np.ones(len(links)), np.transpose(links)), shape=(column_count, column_count)
    )
    _, component_of_column = csgraph.connected_components(graph, directed=False)
    linked_components = np.flatnonzero(np.bincount(component_of_column) > 1)
    return [
        np.flatnonzero(component_of_column == component).tolist() for component in linked_components
    ]
