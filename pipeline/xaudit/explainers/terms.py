"""The terms of an explainable boosting machine, as the model itself states them.

Such a model's margin, which is its score before the link function, is an intercept plus one term
for each feature and for some pairs. A term is a table of scores. Nothing here is estimated.
"""

import itertools

import numpy as np

from xaudit.analysis import grids
from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.display.blocks import Block, Figure, Table, Text, long_table
from xaudit.analysis.display.chart import Axis, Chart, Guide, span
from xaudit.analysis.display.colours import BLUE
from xaudit.analysis.display.fact_sheet import FactSheet, fact_sheets
from xaudit.analysis.display.heat_map import HeatMap
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import Scale
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.performance import FAST_PATH
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Method
from xaudit.analysis.schema.results import Explanation
from xaudit.core.records import Array, Record, Value
from xaudit.core.wording import count, number, sentence
from xaudit.explainers.base import STRUCTURE, Explainer
from xaudit.models.libraries.catalog import library_of
from xaudit.models.scales import unit_of

# A term is stored at up to this many of each feature's values.
_POINTS_OF_A_NUMBER = 100
_POINTS_OF_LEVELS = 25
_POINTS_IN_A_PAIR = 10
_MOST_ROWS = 20_000  # The terms' sizes are measured on a sample of a larger test.
_TABLED_TERMS = 12
_DRAWN_FEATURES = 8
_DRAWN_PAIRS = 3

_SHEET = FactSheet(
    name="the model's own terms",
    relation="read from the model itself",
    compatibility="explainable boosting machines",
    form="one curve for each feature, and one table for each pair",
    caveats="Correlated features share their effect in an arbitrary way. A pair's term may hold "
    "part of the effect of either feature alone.",
)


class OwnTerm(Record):
    """One term, at some values of its features."""

    features: list[str]
    values: list[list[Value]]  # for each feature
    scores: Array  # [value of each feature..., output]
    mean_absolute: Array  # on the test rows, [output]


class OwnTerms(Explanation):
    """All terms of a model, with the largest first."""

    unit: str
    rows: int  # how many test rows the terms' sizes were measured on
    terms: list[OwnTerm]


def explain(subject: ModelUnderAudit) -> OwnTerms:
    """Return the terms of the audited model, which must be a boosting machine by itself."""
    model = subject.model
    assert model is not None
    exposed = model.exposed_estimator()
    assert exposed is not None
    library = library_of(type(exposed.estimator))

    def scores_of(X: np.ndarray) -> np.ndarray:
        scores = library.term_scores(exposed.estimator, exposed.prepare(X))
        return model.margins_in_class_order(scores)

    rows = subject.sampled_test(_MOST_ROWS, "terms")
    sizes = np.average(np.abs(scores_of(rows.X)), axis=0, weights=rows.weights)
    terms = []
    for position, inputs in enumerate(library.term_columns(exposed.estimator)):
        columns = [model.encoder.feature_of[column] for column in inputs]
        axes = [_grid(subject, column, is_in_pair=len(columns) > 1) for column in columns]
        points = np.array(list(itertools.product(*(axis.points for axis in axes))))
        X = np.tile(rows.X[0], (len(points), 1))
        X[:, columns] = points
        term = OwnTerm(
            features=[subject.data.names[column] for column in columns],
            values=[axis.values for axis in axes],
            scores=scores_of(X)[:, position].reshape(*(len(axis.points) for axis in axes), -1),
            mean_absolute=sizes[position],
        )
        terms.append(term)
    terms.sort(key=lambda term: -term.mean_absolute.mean())
    unit = unit_of(subject.predictor.link, subject.data)
    return OwnTerms(path="model's own library", unit=unit, rows=len(rows), terms=terms)


def _grid(subject: ModelUnderAudit, column: int, is_in_pair: bool) -> grids.Grid:
    feature = subject.data.columns[column]
    alone = _POINTS_OF_LEVELS if feature.has_levels else _POINTS_OF_A_NUMBER
    points = _POINTS_IN_A_PAIR if is_in_pair else alone
    return grids.build(feature, subject.test.distribution(column), points)


def _arguments(context: PlanningContext) -> tuple | None:
    """Return no further arguments, or None unless the model is a boosting machine."""
    fit = context.model.fit
    fast_path = context.model.fast_path
    is_boosting_machine = fit and fit.card.estimator.startswith("ExplainableBoosting")
    # The kernels have then confirmed that the terms add up to the model's predictions.
    return () if is_boosting_machine and fast_path and fast_path.path == "tree kernels" else None


def _blocks(page: Page) -> list[Block]:
    """Return a table of the terms, and figures of the largest."""
    record = page.find(OwnTerms)
    if record is None:
        return page.why_absent("terms")
    output = page.plotted_outputs[0]
    unit = page.scale_name(record.unit)
    if page.data.classes:
        unit += f" of {page.class_name(page.data.outputs[output])}"
    pair_count = sum(len(term.features) > 1 for term in record.terms)
    opening = (
        f"The model adds up {count(len(record.terms), 'term')}, of which {pair_count:,} depend on "
        f"two features together. These are the model's own scores, in {unit}."
    )
    rows = [
        [page.labels(term.features), number(term.mean_absolute[output])] for term in record.terms
    ]
    table = Table(["Term", "Mean absolute score"], rows, figures_from=1)
    blocks: list[Block] = [Text(opening), *long_table(table, _TABLED_TERMS, "terms")]

    shown = [term for term in record.terms if page.withheld.isdisjoint(term.features)]
    if singles := [term for term in shown if len(term.features) == 1][:_DRAWN_FEATURES]:
        y_axis = Axis(sentence(unit), span(0, *(term.scores[:, output] for term in singles)))
        charts = [_curve(page, term, output, y_axis) for term in singles]
        blocks.append(Figure(charts, "What each of the largest terms adds to the score."))
    for term in [term for term in shown if len(term.features) == 2][:_DRAWN_PAIRS]:
        heat = HeatMap.of(page, term.features, term.values, term.scores[..., output])
        caption = f"The term of {page.labels(term.features)} ranges {heat.range_in_words()}."
        blocks.append(Figure([heat.chart("The model's own term")], caption, [heat.key]))
    return [*blocks, fact_sheets(_SHEET)]


def _curve(page: Page, term: OwnTerm, output: int, y_axis: Axis) -> Chart:
    """Return the chart of a term that has one feature."""
    (name,) = term.features
    (values,) = term.values
    scale = Scale.of(page, name, values)
    marks = [Guide(0), *scale.curves(values, [term.scores[:, output]], BLUE)]
    label = page.label(name)
    return Chart(f"The model's own term for {label}", scale.axis, y_axis, marks, title=label)


TERMS = Explainer(
    name="terms",
    record=OwnTerms,
    compute=explain,
    arguments=_arguments,
    needs=(FAST_PATH,),
    settings=Method,  # Its only key is `enabled`.
    section=ReportSection(STRUCTURE.id, STRUCTURE.title, _blocks),
)
