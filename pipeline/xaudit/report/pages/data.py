"""The data, how it was read, and how it was split."""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Fold, Section, Table, Text, long_table
from xaudit.analysis.display.page import Page
from xaudit.core.wording import count, listing, number, percent
from xaudit.data.records import Part, show
from xaudit.data.rows import MIN_CLUSTERS

_PART_NAMES = {
    "train": "Train",
    "validation": "Validation",
    "test": "External test",
    "unlabelled": "Unlabelled",
}
_LISTED_LINES = 2000


def section(page: Page) -> Section:
    return Section("data", "Data and splits", list(_blocks(page)))


def _blocks(page: Page) -> Iterator[Block]:
    data = page.data
    how = {
        "random": f"at random by {data.split_column}, so a row keeps its part when the file grows"
        if data.split_column
        else "at random" + ", keeping the classes' shares" * bool(data.classes),
        "group": f"by {data.split_column}, so that no group is in two parts",
        "time": f"by {data.split_column}, with the latest rows as the external test",
        "given": "as given in separate files",
    }[data.split_method]
    split = f"split {how}" if len(data.parts.keys() - {"unlabelled"}) > 1 else "all tested"
    text = (
        f"{count(data.rows, 'row')} from {listing(data.files)}, with "
        f"{count(len(data.features), 'feature')}, were {split}."
    )
    if data.split_column and (units := data.parts["test"].units) < MIN_CLUSTERS:
        text += (
            f" The external test has only {count(units, 'value')} of {data.split_column}, so "
            "intervals resample rows, and leave out how such values differ."
        )
    elif data.split_column:
        text += f" Intervals resample whole values of {data.split_column}."
    if data.weight_column:
        text += f" Fits, metrics and averages are weighted by {data.weight_column}."
    if data.exposure:
        text += f" Predictions are rates, and each row counts by its {data.exposure}."
    yield Text(text)
    head = ["Part", "Rows", *["Groups or dates"] * bool(data.split_column), *_outcome_heads(page)]
    head += ["From", "To"] * (data.split_method == "time")
    yield Table(head, [_part_row(page, name, part) for name, part in data.parts.items()], 1)
    for entry in data.left_out:
        yield Text(
            f"{count(len(entry.lines), 'row')} of {entry.file} had {entry.reason}, and were left "
            "out.",
            "caution",
        )
        more = " The rest are in results.json." * (len(entry.lines) > _LISTED_LINES)
        lines = f"{', '.join(map(str, entry.lines[:_LISTED_LINES]))}.{more}"
        yield Fold("Their line numbers", [Text(lines, "note")])
    place = {name: at for at, name in enumerate(page.ranked_features)}
    rows, labels = [], page.config.report.labels
    # The target and what was set aside come first: they are what a reader must check.
    for decision in sorted(data.decisions, key=lambda d: place.get(d.column, -1)):
        feature, label = (
            data.features.get(decision.column),
            labels.get(decision.column, decision.column),
        )
        name = label if label == decision.column else f"{label} ({decision.column})"
        gaps = percent(feature.missing / data.rows) if feature and feature.missing else ""
        rows.append([name, decision.text, gaps])
    table = Table(("Column", "How it was read", "Missing"), rows, 2)
    yield from long_table(table, min(len(rows) - len(place), 30) + 5, "columns")


def _outcome_heads(page: Page) -> list[str]:
    if not page.data.classes:
        return [f"Mean {page.label(page.data.target)}"]
    return [
        f"Share of {page.class_name(page.data.outputs[output])}" for output in page.plotted_outputs
    ]


def _part_row(page: Page, name: str, part: Part) -> list[str]:
    data, row = page.data, [_PART_NAMES[name], f"{part.rows:,}"]
    row += [f"{part.units:,}"] * bool(data.split_column)
    if part.class_rows:
        row += [
            percent(part.class_rows[output - len(data.outputs)] / part.rows)
            for output in page.plotted_outputs
        ]
    else:
        row += ["" if part.target_mean is None else number(part.target_mean, 4)] * len(
            page.plotted_outputs
        )
    return row + ["" if end is None else show(end) for end in (part.first, part.last)] * (
        data.split_method == "time"
    )
