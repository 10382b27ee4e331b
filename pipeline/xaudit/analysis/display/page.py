"""What sections know: the stored results, and how the user wants things named and hidden."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xaudit.analysis.display import anonymity, masks
from xaudit.analysis.display.blocks import Block, Text, failure
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.manifest import Provenance
from xaudit.analysis.schema.masking import HIDDEN, RowRecord
from xaudit.analysis.schema.results import Explanation, Explanations, Found, ModelResults, Results
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.core import wording
from xaudit.data.records import DataSummary, Value, show

_PLOTTED_CLASSES = 8


@dataclass(frozen=True)
class Page:
    """One model's report, as its sections see it. `name` is the model's name."""

    results: Results
    origin: Provenance
    config: Config
    name: str
    signoffs: tuple[str, ...] = ()
    is_private: bool = False  # It is never mailed, so it may name people.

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

    def find(self, kind: type[Found]) -> Found | None:
        """Return the record of this class, or None if the run has none for this model."""
        return self.model.find(kind, self.results)

    def record(self, kind: type[Found]) -> Found:
        """Return the record of this class, which the caller knows to exist."""
        record = self.find(kind)
        assert record is not None
        return record

    @cached_property
    def ranked_features(self) -> list[str]:
        """Return the features from the most important, in the order that every section uses.

        It is that of the first ranking that the model has.
        """
        scores = next(iter(self.model.importance.values()), {})
        scores = scores | self.data.importance_by_input(scores)
        return sorted(self.data.names, key=lambda name: -scores.get(name, float("-inf")))

    @cached_property
    def plotted_outputs(self) -> list[int]:
        """Return the outputs that get figures: all, or the largest of very many classes."""
        row_counts = self.data.parts["test"].class_rows[-len(self.data.outputs) :] or [0]
        largest_first = sorted(range(len(row_counts)), key=lambda output: -row_counts[output])
        return sorted(largest_first[:_PLOTTED_CLASSES])

    def label(self, name: str) -> str:
        """Return what the user wants a column to be called."""
        labels = self.config.report.labels
        if name == self.data.target:
            return self.data.as_predicted(labels.get(name), labels.get(self.data.exposure or ""))
        return labels.get(name, name)

    def labels(self, names: Iterable[str], most: int = 8) -> str:
        """Return the labels of columns as "a, b and c"."""
        return wording.listing(map(self.label, names), most=most)

    def with_unit(self, name: str) -> str:
        """Return a column's label, with its unit in brackets if it has one."""
        feature = self.data.features.get(name)
        unit = self.config.report.units.get(name) or (feature.unit if feature else "")
        return f"{self.label(name)} ({unit})" if unit else self.label(name)

    def scale_name(self, unit: str) -> str:
        """Return a method's unit. Where a regression's names the target, it gets its label."""
        prefix = unit.removesuffix(self.data.target)
        if not self.data.classes and prefix in ("", "log of ", "transformed "):
            return prefix + self.label(self.data.target)
        return unit

    def relabel(self, name: str, condition: str) -> str:
        """Return a condition such as "age > 30" with the column's label in place of its name."""
        lead = "" if condition.startswith(name) else " "
        return condition.replace(lead + name, lead + self.label(name), 1)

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
        return f"{self.data.score_name} of {self.class_name(self.data.outputs[output])}"

    def prediction(self, value: float) -> str:
        """Return a prediction with enough digits to tell it from the threshold, and from 1."""
        digits = 3 if self.data.classes else 4
        misleading = {self.model.threshold, 1.0 if self.data.classes else None} - {value}
        while digits < 9 and float(f"{value:.{digits}g}") in misleading:
            digits += 1
        return wording.number(value, digits)

    def class_name(self, name: str) -> str:
        """Return what a class is called in a sentence."""
        return self.data.class_name(name, self.label(self.data.target))

    def most_moved(self, by_output: np.ndarray) -> list[int]:
        """Return the outputs that get figures, by falling range of the values [..., output]."""
        ranges = np.ptp(by_output.reshape(-1, by_output.shape[-1]), axis=0).round(12)
        return sorted(self.plotted_outputs, key=lambda output: -ranges[output])

    def quoted(self, name: str) -> str:
        """Return a class's name in quotes, where good or bad would read as our judgement."""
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

        `what` is its subject. `error` is the sampling error that is left, where the sample was
        enlarged as needed.
        """
        test_rows = self.data.parts["test"].rows
        if rows >= test_rows:
            which = f"all {test_rows:,}"
        elif error:
            which = f"a sample of at least {rows:,} of the {test_rows:,}"
        else:
            which = f"a sample of {rows:,} of the {test_rows:,}"
        text = f"{what} was computed on {which} external-test rows, by {path_name(record.path)}."
        if not error:
            return text
        moved = wording.number(error, 2)
        return f"{text} Using every row would move a value by at most {moved}, with 95% confidence."


def path_name(path: str) -> str:
    """Return how a path of computation is named after "computed by"."""
    if path == "general":
        return "the general path"
    if path == "closed form":
        return path
    return f"the {path.removeprefix('the ')}"
