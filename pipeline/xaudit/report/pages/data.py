"""The report's section on the data: how it was split, and how each column was read.

The rows are split into parts: train, validation, the test set, and any without a label. If a
column decides the split, rows that share one of its values (a group or a date) stay together.
"""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Fold, Section, Table, Text, long_table
from xaudit.analysis.display.page import Page
from xaudit.core.wording import count, listing, number, percent
from xaudit.data.records import DataSummary, Part, show
from xaudit.data.rows import MIN_CLUSTERS

_PART_TITLES = {
    "train": "Train",
    "validation": "Validation",
    "test": "Test set",
    "unlabelled": "Unlabelled",
}
_MAX_LISTED_LINES = 2000
# The table of columns shows up to this many of each kind, and folds the rest.
_SHOWN_NON_FEATURES = 30
_SHOWN_FEATURES = 5


def section(page: Page) -> Section:
    """Return the section "Data and splits"."""
    blocks = [
        Text(_describe_split(page.data)),
        _table_of_parts(page),
        *_rows_left_out(page.data),
        *_table_of_columns(page),
    ]
    return Section("data", "Data and splits", blocks)


def _describe_split(data: DataSummary) -> str:
    """Return a paragraph on the rows, their split, and what that means for the intervals."""
    labelled_parts = data.parts.keys() - {"unlabelled"}
    treatment = f"split {_split_method(data)}" if len(labelled_parts) > 1 else "all tested"
    sentences = [
        f"{count(data.rows, 'row')} from {listing(data.files)}, with "
        f"{count(len(data.features), 'feature')}, were {treatment}."
    ]
    # A cluster, or unit, is all the rows that share one value of the split's column.
    test_clusters = data.parts["test"].units
    if data.split_column and test_clusters < MIN_CLUSTERS:
        sentences.append(
            f"The test set has only {count(test_clusters, 'value')} of {data.split_column}, "
            "so intervals resample rows, and leave out how such values differ."
        )
    elif data.split_column:
        sentences.append(f"Intervals resample whole values of {data.split_column}.")
    if data.weight_column:
        sentences.append(f"Fits, metrics and averages are weighted by {data.weight_column}.")
    if data.exposure:
        sentences.append(f"Predictions are rates, and each row counts by its {data.exposure}.")
    return " ".join(sentences)


def _split_method(data: DataSummary) -> str:
    """Return the words that follow "were split"."""
    match data.split_method:
        case "given":
            return "as given in separate files"
        case "group":
            return f"by {data.split_column}, so that no group is in two parts"
        case "time":
            return f"by {data.split_column}, with the latest rows as the test set"
    if data.split_column:
        return f"at random by {data.split_column}, so a row keeps its part when the file grows"
    if data.classes:
        return "at random, keeping the classes' shares"
    return "at random"


def _table_of_parts(page: Page) -> Table:
    """Return the table of each part's size and outcomes."""
    data = page.data
    head = ["Part", "Rows"]
    if data.split_column:
        head.append("Groups or dates")
    if data.classes:
        classes = [data.outputs[output] for output in page.plotted_outputs]
        head += [f"Share of {page.class_name(name)}" for name in classes]
    else:
        head.append(f"Mean {page.label(data.target)}")
    if data.split_method == "time":
        head += ["From", "To"]

    rows = []
    for name, part in data.parts.items():
        row = [_PART_TITLES[name], f"{part.rows:,}"]
        if data.split_column:
            row.append(f"{part.units:,}")
        row += _outcome_cells(page, part)
        if data.split_method == "time":
            row += ["" if end is None else show(end) for end in (part.first, part.last)]
        rows.append(row)
    return Table(head, rows, figures_from=1)


def _outcome_cells(page: Page, part: Part) -> list[str]:
    """Return a part's share of each plotted class, or its mean target, or blanks if unlabelled."""
    if part.class_rows:
        # The outputs are the last classes: in a binary task, only the positive one.
        rows_by_output = part.class_rows[-len(page.data.outputs) :]
        return [percent(rows_by_output[output] / part.rows) for output in page.plotted_outputs]
    if part.target_mean is not None:
        return [number(part.target_mean, 4)]
    return ["" for _ in page.plotted_outputs]


def _rows_left_out(data: DataSummary) -> Iterator[Block]:
    """Yield a caution for each reason why rows were left out, with their line numbers folded."""
    for left_out in data.left_out:
        rows = count(len(left_out.lines), "row")
        yield Text(
            f"{rows} of {left_out.file} had {left_out.reason}, and were left out.", "caution"
        )
        lines = ", ".join(map(str, left_out.lines[:_MAX_LISTED_LINES])) + "."
        if len(left_out.lines) > _MAX_LISTED_LINES:
            lines += " The rest are in results.json."
        yield Fold("Their line numbers", [Text(lines, "note")])


def _table_of_columns(page: Page) -> list[Block]:
    """Return the table of how each column was read.

    The target and the columns that were set aside come first, since a reader must check those.
    The features follow, the most important first.
    """
    data = page.data
    feature_ranks = {name: rank for rank, name in enumerate(page.ranked_features)}
    # A decision says how one column was read. A column that is no feature gets the rank -1.
    decisions = sorted(data.decisions, key=lambda decision: feature_ranks.get(decision.column, -1))
    rows = []
    for decision in decisions:
        column = decision.column
        label = page.config.report.labels.get(column, column)
        name = column if label == column else f"{label} ({column})"
        feature = data.features.get(column)
        missing_share = percent(feature.missing / data.rows) if feature and feature.missing else ""
        rows.append([name, decision.text, missing_share])
    table = Table(
        ("Column", "How it was read", "Missing"), rows, figures_from=2
    ).without_empty_columns()
    non_features = len(rows) - len(feature_ranks)
    return long_table(table, min(non_features, _SHOWN_NON_FEATURES) + _SHOWN_FEATURES, "columns")
