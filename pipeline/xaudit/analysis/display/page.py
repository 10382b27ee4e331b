"""What the code of a report section is given: stored results, and how to word them.

A `Page` knows the labels and units that the user wants, and the columns that must stay hidden, so
every section should name columns and show values through it. An output is one column of the
predictions: a regression or a binary task has one, and a multiclass task has one for each class.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xaudit.analysis.display import anonymity, masks
from xaudit.analysis.display.blocks import Block, Text, failure
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.manifest import Provenance
from xaudit.analysis.schema.masking import HIDDEN, RowRecord
from xaudit.analysis.schema.results import Explanation, Explanations, ModelResults, RecordT, Results
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.core import wording
from xaudit.data.records import DataSummary, Value, show

_PLOTTED_CLASSES = 8  # Of more classes than this, only the largest get figures.
_MAX_PREDICTION_DIGITS = 9
_LEAST_IMPORTANCE = 0.03  # as a share of the leading feature's


@dataclass(frozen=True)
class Page:
    """One model's report, as its sections see it. Users' templates get it as `page`."""

    results: Results
    origin: Provenance  # When and from what the run was made.
    config: Config
    name: str  # The model's name.
    signoffs: tuple[str, ...] = ()  # A line for each sign-off, in a copy made after signing.
    is_private: bool = False  # A private page is never mailed, so it may name people.
    feature_order: tuple[str, ...] = ()  # If given, it takes the place of the model's own ranking.

    @cached_property
    def data(self) -> DataSummary:
        """Return the summary of the data, as this model sees it."""
        return self.results.data_for(self.model)

    @cached_property
    def setup(self) -> ModelSetup:
        """Return what the config settles for this page's model."""
        return ModelSetup.resolve(self.config, self.data, self.name)

    @property
    def model(self) -> ModelResults:
        """Return this model's results."""
        return self.results.models[self.name]

    @property
    def explanations(self) -> Explanations:
        """Return this model's explanations."""
        return self.model.explanations

    @property
    def title(self) -> str:
        """Return the report's title."""
        return self.config.report.title or self.results.name

    def find(self, kind: type[RecordT]) -> RecordT | None:
        """Return the record of this class, or None if the run has none for this model."""
        return self.model.find(kind, self.results)

    def find_as_judged(self, kind: type[RecordT], check: str) -> RecordT | None:
        """Return the record that a check's findings rest on: that of all rows, or the test's."""
        all_rows = self.model.all_rows
        if all_rows and any(
            item.on_all_rows for item in self.model.findings if item.check == check
        ):
            for record in all_rows.records():
                if type(record) is kind:
                    return record
        return self.find(kind)

    def further_rows_in_words(self) -> str:
        """Return what the checks have used besides a small test set, or "" if nothing."""
        all_rows = self.model.all_rows
        if all_rows is None or not any(finding.on_all_rows for finding in self.model.findings):
            return ""
        rows = f"the other {wording.count(all_rows.rows, 'row')}"
        how = "by cross-validation" if all_rows.folds else "without their labels"
        return f"The test set alone leaves some checks uncertain, so they also use {rows}, {how}."

    def record(self, kind: type[RecordT]) -> RecordT:
        """Return the record of this class, which the caller knows to exist."""
        record = self.find(kind)
        assert record is not None
        return record

    @cached_property
    def ranked_features(self) -> list[str]:
        """Return the features' names, the most important first, as every section orders them.

        The first explainer that ranked the features decides. An input of a derived feature gets
        the credit for that feature too.
        """
        if self.feature_order:
            return list(self.feature_order)
        scores = next(iter(self.model.importance.values()), {})
        scores = scores | self.data.importance_by_input(scores)
        return sorted(self.data.names, key=lambda name: -scores.get(name, float("-inf")))

    @cached_property
    def features_that_matter(self) -> list[str]:
        """Return the `ranked_features` without those that the model hardly uses, or not at all."""
        scores = self.data.importance_by_input(next(iter(self.model.importance.values()), {}))
        least = _LEAST_IMPORTANCE * max(scores.values(), default=0)
        return [name for name in self.ranked_features if scores.get(name, 0) > least]

    @cached_property
    def plotted_outputs(self) -> list[int]:
        """Return the outputs that get figures: all, or the largest of very many classes."""
        row_counts = self.data.parts["test"].class_rows
        if len(self.data.outputs) == 1 or not row_counts:
            return [0]
        largest_first = sorted(range(len(row_counts)), key=lambda output: -row_counts[output])
        return sorted(largest_first[:_PLOTTED_CLASSES])

    def label(self, name: str) -> str:
        """Return what the user wants a column to be called."""
        labels = self.config.report.labels
        if name == self.data.target:
            exposure_label = labels.get(self.data.exposure) if self.data.exposure else None
            return self.data.as_predicted(labels.get(name), exposure_label)
        return labels.get(name, name)

    def labels(self, names: Iterable[str], most: int = 8) -> str:
        """Return the labels of columns as "a, b and c".

        If there are more than `most`, the list ends in a count, such as "and 3 others".
        """
        return wording.listing(map(self.label, names), most=most)

    def with_unit(self, name: str) -> str:
        """Return a column's label, with its unit in brackets if it has one."""
        feature = self.data.features.get(name)
        unit = self.config.report.units.get(name)
        if not unit and feature:
            unit = feature.unit
        return f"{self.label(name)} ({unit})" if unit else self.label(name)

    def scale_name(self, unit: str) -> str:
        """Return the unit of an explainer's values, such as "log-odds", for the reader.

        In a regression the unit names the target, as in "log of price". That name is replaced
        by the target's label.
        """
        prefix = unit.removesuffix(self.data.target)
        if not self.data.classes and prefix in ("", "log of ", "transformed "):
            return prefix + self.label(self.data.target)
        return unit

    def relabel(self, name: str, condition: str) -> str:
        """Return a condition such as "age > 30" with the column's label in place of its name."""
        if condition.startswith(name):
            return self.label(name) + condition.removeprefix(name)
        # The name may also stand within the condition, as in "30 < age ≤ 40".
        return condition.replace(f" {name}", f" {self.label(name)}", 1)

    @cached_property
    def withheld(self) -> set[str]:
        """Return the features that name people, whose values this page shows nowhere."""
        if self.is_private and self.config.report.ids:
            return set()
        return anonymity.identifying(self.config, self.data)

    @cached_property
    def hidden(self) -> set[str]:
        """Return the columns whose values this page does not show for single rows."""
        return masks.hidden(self.config, self.data) | self.withheld

    def is_masked(self, name: str | None) -> bool:
        """Return whether this page hides the column's values in single rows."""
        return name in self.hidden

    def cell(self, name: str, value: Value) -> str:
        """Return one row's value in a column as text, unless that is hidden."""
        if self.is_masked(name):
            return HIDDEN
        feature = self.data.features.get(name)
        is_derived = feature is not None and feature.formula is not None and not feature.integer
        is_rate = name == self.data.target and bool(self.data.exposure)
        if (is_derived or is_rate) and isinstance(value, float):
            value = float(f"{value:.6g}")  # A computed value has more digits than anyone wrote.
        return show(value)

    def row_name(self, row: RowRecord) -> str:
        """Return the row's id on a private page, and its line on one that may be mailed."""
        return row.id if self.is_private else row.place

    def quantity(self, output: int = 0) -> str:
        """Return what a prediction is, such as "probability of bad" or "predicted price"."""
        if not self.data.classes:
            return f"predicted {self.with_unit(self.data.target)}"
        if self.data.is_negated:  # A page has such scores with their own sign.
            return "score"
        return f"{self.data.score_name} of {self.class_name(self.data.outputs[output])}"

    def decision_rule(self) -> str:
        """Return the threshold in words, such as "“bad” from a probability of 0.3"."""
        threshold = self.model.threshold
        assert self.model.fit is not None and threshold is not None
        card = self.model.fit.card
        positive = self.quoted(self.data.classes[1])
        if self.data.is_negated:
            return f"{positive} below a score of {threshold:.6g}"
        rule = f"{positive} from a {self.data.score_name} of {threshold:.4g}"
        if (points := card.points_at(threshold)) is None:
            return rule
        side = "below" if card.class_order == [1, 0] else "from"
        return (
            f"{positive} {side} {points:g} points, which is from a probability of {threshold:.3g}"
        )

    def prediction(self, value: float) -> str:
        """Return a prediction with enough digits to tell it from the threshold, and from 1."""
        digits = 3 if self.data.classes else 4
        # Rounding must not turn another value into one of these, as it turns 0.4999 into 0.5.
        misleading = {self.model.threshold}
        if self.data.classes:
            misleading.add(1.0)
        misleading.discard(value)
        while digits < _MAX_PREDICTION_DIGITS and float(f"{value:.{digits}g}") in misleading:
            digits += 1
        return wording.number(value, digits)

    def class_name(self, name: str) -> str:
        """Return what a class is called in a sentence."""
        return self.data.class_name(name, self.label(self.data.target))

    def most_moved(self, by_output: np.ndarray) -> list[int]:
        """Return the plotted outputs, led by the one whose values [..., output] vary most."""
        # Outputs whose ranges differ only by floating-point error keep their order.
        ranges = np.ptp(by_output.reshape(-1, by_output.shape[-1]), axis=0).round(12)
        return sorted(self.plotted_outputs, key=lambda output: -ranges[output])

    def quoted(self, name: str) -> str:
        """Return a class's name in quotes, lest one such as "bad" read as the report's verdict."""
        return f"“{self.class_name(name)}”"

    def why_absent(self, stage: str) -> list[Block]:
        """Return a paragraph on why a stage has nothing to show, or none if there is no reason."""
        if stage in self.model.failures:
            return [failure(f"The stage {stage} failed: {self.model.failures[stage]}")]
        if reason := self.model.impossible.get(stage):
            return [Text(f"The stage {stage} cannot be computed: {reason}.", "note")]
        if stage in self.model.left_out:
            return [Text(f"The stage {stage} was switched off for this run.", "note")]
        return []

    def basis(
        self, record: Explanation, rows: int, what: str = "It", error: float | None = None
    ) -> str:
        """Return a sentence on how many rows a result rests on, and how it was computed.

        The sentence opens with `what`. If the result's sample was enlarged until the result was
        precise, `error` is the largest sampling error that remains.
        """
        test_rows = self.data.parts["test"].rows
        if rows >= test_rows:
            row_count = f"all {test_rows:,}"
        elif error:
            row_count = f"a sample of at least {rows:,} of the {test_rows:,}"
        else:
            row_count = f"a sample of {rows:,} of the {test_rows:,}"
        path = path_name(record.path)
        text = f"{what} was computed on {row_count} test rows, by {path}."
        if not error:
            return text
        moved = wording.number(error, 2)
        return f"{text} Using every row would move a value by at most {moved}, with 95% confidence."


def path_name(path: str) -> str:
    """Return the words that follow "computed by" for an `Explanation.path`."""
    if path == "general":
        return "calling the model itself"
    if path == "closed form":
        return "an exact formula"
    if path == "tree kernels":
        return "xaudit's fast method for trees"
    return f"the {path.removeprefix('the ')}"
