"""One record per explainer. The last axis of an array is the output (class) unless noted."""

from typing import Literal

from xaudit.results.base import Array, Estimate, Number, Record, Value
from xaudit.results.trees import Clause, TreeDescription

MOST_REASONS = 4
Shape = Literal["flat", "linear", "rising", "falling", "complex", "by level"]
Status = Literal["proven_minimal", "proven_impossible", "best_found", "none_found"]


class Explanation(Record):
    path: str = "general"  # which code made the numbers: general, tree kernels or closed form

    def importances(self) -> dict[str, float]:
        """Global importance by feature, for the methods that rank features."""
        return {}


class Effect(Record):
    """A curve over one feature. A missing value, if any, is the last point."""

    values: list[Value]
    mean: Array
    mass: Array  # share of the rows at each point
    importance: float
    shapes: list[Shape]
    levels_left_out: int = 0
    observed: Array | None = None  # for levels: the mean actual outcome of the rows that have each
    low: Array | None = None
    high: Array | None = None
    bin_rows: list[int] = []


class Effects(Explanation):
    effects: dict[str, Effect]
    skipped: dict[str, str]
    rows: int
    average: Array

    def importances(self) -> dict[str, float]:
        curves = {name: effect.importance for name, effect in self.effects.items()}
        return curves | dict.fromkeys(self.skipped, 0.0)


class Surface(Record):
    features: tuple[str, str]
    values: tuple[list[Value], list[Value]]
    mean: Array
    strength: float


class PartialDependence(Effects):
    surfaces: list[Surface]
    surface_rows: int
    pairs_screened: int


class Shuffled(Record):
    features: list[str]
    difference: Estimate
    ratio: Estimate
    repeats: Array


class Permutation(Explanation):
    loss: str
    original: float
    rows: int
    single: dict[str, Shuffled]
    groups: list[Shuffled]

    def importances(self) -> dict[str, float]:
        return {name: result.difference.value for name, result in self.single.items()}


class IceCurves(Record):
    values: list[Value]
    curves: Array  # [row, point, output]
    own: list[Value]
    spread: Array  # standard deviation between centred curves
    interaction_share: Array


class Ice(Explanation):
    rows: list[int]
    predictions: Array
    spread_rows: int
    features: dict[str, IceCurves]


class Case(Record):
    """A row that the local methods explain. `row` counts external-test rows from 0."""

    row: int
    id: str
    reasons: list[str]
    values: dict[str, Value]
    prediction: Array
    decision: str | None
    actual: Value
    output: int  # the class that the row's figures show


class Cases(Explanation):
    cases: list[Case]


class ShapPoints(Record):
    """Sampled rows, sorted by value so that features cannot be joined back into rows."""

    values: list[Value]
    shap: Array


class ShapCase(Record):
    row: int
    contributions: Array  # [feature, output]
    standard_errors: Array | None
    total: Array


class PairStrength(Record):
    features: tuple[str, str]
    strength: float


class Shap(Explanation):
    value_function: Literal["path_dependent", "interventional"]
    exact: bool
    unit: str
    base: Array
    base_prediction: Array
    base_meaning: str
    features: list[str]
    rows: int
    mean_absolute: Array  # [feature, output]
    standard_error: float | None
    additivity_error: float
    points: dict[str, ShapPoints]
    interactions: list[PairStrength]
    interaction_rows: int
    cases: list[ShapCase]

    def importances(self) -> dict[str, float]:
        return dict(zip(self.features, self.mean_absolute.mean(axis=1).tolist()))


class Condition(Record):
    feature: str
    text: str
    weight: float


class LimeCase(Record):
    row: int
    output: int
    conditions: list[Condition]
    intercept: float
    local_prediction: float
    r2: Number
    stability: Number
    reliable: bool


class Lime(Explanation):
    samples: int
    seeds: int
    min_r2: float
    cases: list[LimeCase]


class Counterfactual(Record):
    row: int
    goal: str
    status: Status
    original: dict[str, Value]
    original_prediction: float
    changes: dict[str, Value]
    recomputed: dict[str, Value]
    prediction: float | None
    output: int
    cost: float | None
    lower_bound: float | None
    without: list[str]  # features held fixed so that this alternative differs from earlier ones
    distance_to_data: float | None
    rounded: dict[str, Value] | None = None  # the same change in rounder values, also re-scored
    rounded_prediction: float | None = None


class WhatIf(Record):
    row: int
    feature: str
    output: int
    values: list[Value]
    predictions: Array
    goal: list[float]


class Counterfactuals(Explanation):
    items: list[Counterfactual]
    what_ifs: list[WhatIf]
    usual_distance: float
    immutable: list[str]
    change_cost: float


class Term(Record):
    feature: str
    text: str
    coefficient: Array
    standardised: Array
    odds_ratio: Array | None


class Coefficients(Explanation):
    intercept: Array
    terms: list[Term]


class SurrogateFit(Record):
    kind: Literal["linear", "logistic", "tree"]
    r2: Number
    agreement: float | None
    majority_share: float | None
    score: Number
    usable: bool
    reason: str
    importance: dict[str, float]
    coefficients: Coefficients | None = None
    tree: TreeDescription | None = None


class Surrogates(Explanation):
    metric: str
    model_score: Number
    trained_on: str
    training_rows: int
    judged_rows: int
    min_fidelity: float
    fits: list[SurrogateFit]


class OwnTree(Explanation):
    tree: TreeDescription


class Exemplar(Record):
    id: str
    values: dict[str, Value]
    actual: Value
    prediction: float
    distance: float


class TreeWhatIf(Record):
    feature: str
    value: Value
    outcome: str


class TreeCase(Record):
    row: int
    leaf: int
    outcome: str
    steps: list[Clause]
    exemplars: list[Exemplar]
    what_ifs: list[TreeWhatIf]
    counterfactuals: dict[int, Counterfactual]  # by the leaf that each was read from


class TreeCases(Explanation):
    surrogate: bool
    cases: list[TreeCase]


class ExemplarCase(Record):
    row: int
    sides: dict[str, list[Exemplar]]


class Exemplars(Explanation):
    searched: int
    cases: list[ExemplarCase]


class Reason(Record):
    feature: str
    value: Value
    contribution: float
    standard_error: float | None


class ReasonCase(Record):
    row: int
    id: str
    prediction: float
    reasons: list[Reason]


class Reasons(Explanation):
    adverse: str
    reference: str
    unit: str
    cases: list[ReasonCase]
    every_row: list[ReasonCase] | None


class MethodPair(Record):
    methods: tuple[str, str]
    rank_correlation: Number
    top_overlap: float


class Dispute(Record):
    feature: str
    ranks: dict[str, float]
    cause: str


class Agreement(Record):
    top: int
    ranks: dict[str, dict[str, float]]
    pairs: list[MethodPair]
    disputes: list[Dispute]
    curve_gaps: dict[str, float]  # features whose ALE and partial dependence disagree
