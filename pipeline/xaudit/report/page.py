"""What sections know: the stored results, and how the user wants things named and hidden."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xaudit import wording
from xaudit.data.records import DataSummary, Value, show
from xaudit.report import anonymity, masks
from xaudit.report.blocks import Block, Text
from xaudit.schema.config import Config
from xaudit.schema.manifest import Provenance
from xaudit.schema.masking import HIDDEN, RowRecord
from xaudit.schema.results import Explanation, Explanations, Found, ModelResults, Results
from xaudit.schema.setup import ModelSetup

_PLOTTED_CLASSES = 8


@dataclass(frozen=True)
class Page:
    results: Results
    origin: Provenance
    config: Config
    name: str
    signoffs: tuple[str, ...] = ()
    is_private: bool = False  # It is never mailed, so it may name people.

    @cached_property
    def data(self) -> DataSummary:
        return self.results.data_for(self.model)

    @cached_property
    def setup(self) -> ModelSetup:
        """Return what the config settles for this page's model."""
        return ModelSetup.resolve(self.config, self.data, self.name)

    @property
    def model(self) -> ModelResults:
        return self.results.models[self.name]

    @property
    def methods(self) -> Explanations:
        return self.model.explanations

    @property
    def title(self) -> str:
        return self.config.report.title or self.results.name

    def find(self, kind: type[Found]) -> Found | None:
        return self.model.find(kind, self.results)

    def record(self, kind: type[Found]) -> Found:
        """Where it is known to be there."""
        found = self.find(kind)
        assert found is not None
        return found

    @cached_property
    def order(self) -> list[str]:
        """The one order of features, used everywhere: by the first ranking there is."""
        scores = next(iter(self.model.importance.values()), {})
        scores = scores | self.data.credited(scores)
        return sorted(self.data.names, key=lambda name: -scores.get(name, float("-inf")))

    @cached_property
    def outputs(self) -> list[int]:
        """The outputs that get figures: all, unless there are very many classes."""
        rows = self.data.parts["test"].class_rows[-len(self.data.outputs) :] or [0]
        return sorted(sorted(range(len(rows)), key=lambda at: -rows[at])[:_PLOTTED_CLASSES])

    def label(self, name: str) -> str:
        labels = self.config.report.labels
        if name == self.data.target:
            return self.data.as_predicted(labels.get(name), labels.get(self.data.exposure or ""))
        return labels.get(name, name)

    def labels(self, names: Iterable[str], most: int = 8) -> str:
        return wording.listing(map(self.label, names), most=most)

    def with_unit(self, name: str) -> str:
        feature = self.data.features.get(name)
        unit = self.config.report.units.get(name) or (feature.unit if feature else "")
        return f"{self.label(name)} ({unit})" if unit else self.label(name)

    def scale_name(self, unit: str) -> str:
        """A method's unit, which for a regression is named after the target."""
        target = self.data.target
        named = not self.data.classes and unit.removesuffix(target) in (
            "",
            "log of ",
            "transformed ",
        )
        return unit.removesuffix(target) + self.label(target) if named else unit

    def relabel(self, name: str, condition: str) -> str:
        """A condition that a method worded with the column's own name."""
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

    def masked(self, name: str | None) -> bool:
        return name in self.hidden

    def cell(self, name: str, value: Value) -> str:
        """One row's value."""
        if self.masked(name):
            return HIDDEN
        feature = self.data.features.get(name)
        computed = feature is not None and feature.formula is not None and not feature.integer
        computed |= name == self.data.target and bool(self.data.exposure)
        return show(float(f"{value:.6g}") if computed and isinstance(value, float) else value)

    def row_name(self, row: RowRecord) -> str:
        """Return the row's id on a private page, and its line on one that may be mailed."""
        return row.id if self.is_private else row.place

    def quantity(self, output: int = 0) -> str:
        """What a prediction is."""
        if not self.data.classes:
            return f"predicted {self.with_unit(self.data.target)}"
        return f"{self.data.score_name} of {self.class_name(self.data.outputs[output])}"

    def prediction(self, value: float) -> str:
        """With enough digits to show on which side of the threshold, or of 1, it lies."""
        threshold, digits = self.model.threshold, 3 if self.data.classes else 4
        marks = {threshold, 1.0 if self.data.classes else None} - {value}
        while digits < 9 and float(f"{value:.{digits}g}") in marks:
            digits += 1
        return wording.number(value, digits)

    def class_name(self, name: str) -> str:
        return self.data.class_name(name, self.label(self.data.target))

    def most_moved(self, by_output: np.ndarray) -> list[int]:
        """The outputs that get figures, from the one that varies most along the other axes."""
        reach = np.ptp(by_output.reshape(-1, by_output.shape[-1]), axis=0).round(12)
        return sorted(self.outputs, key=lambda output: -reach[output])

    def quoted(self, name: str) -> str:
        """For sentences in which a class such as good or bad would read as a judgement."""
        return f"“{self.class_name(name)}”"

    def absent(self, stage: str) -> list[Block]:
        """Why a stage has nothing to show."""
        if stage in self.model.failures:
            return [Text(f"The stage {stage} failed: {self.model.failures[stage]}", "caution")]
        if reason := self.model.impossible.get(stage):
            return [Text(f"The stage {stage} cannot be computed: {reason}.", "note")]
        if stage in self.model.left_out:
            return [Text(f"The stage {stage} was switched off for this run.", "note")]
        return []

    def basis(
        self, record: Explanation, rows: int, what: str = "It", error: float | None = None
    ) -> str:
        """`error` is what a sample that grew as needed still leaves."""
        tested, sample = self.data.parts["test"].rows, "a sample of" + " at least" * bool(error)
        which = f"all {tested:,}" if rows >= tested else f"{sample} {rows:,} of the {tested:,}"
        text = f"{what} was computed on {which} external-test rows, by {path_name(record.path)}."
        if not error:
            return text
        moved = wording.number(error, 2)
        return f"{text} Using every row would move a value by at most {moved}, with 95% confidence."


def path_name(path: str) -> str:
    return {"general": "the general path", "closed form": "closed form"}.get(
        path, f"the {path.removeprefix('the ')}"
    )
