"""Settings under `explain:`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from xaudit.config.fields import AnyCase, Column, Label, Many, Section, Share

Position = Annotated[int, Field(ge=0)]
Points = Annotated[int, Field(ge=2, le=200)]
Budget = Annotated[int, Field(ge=1000)]
_BUDGET = "Most rows passed to a model without a fast path. Rows are sampled to fit."


class Rows(Section):
    positions: Many[Position] = Field(
        [3], max_length=100, description="External-test rows in file order, counted from 0."
    )
    ids: Many[Label] = Field([], max_length=100, description="Values of `data.id`.")
    worst_errors: int = Field(1, ge=0, le=100, description="Rows with the largest error.")
    nearest_threshold: int = Field(1, ge=0, le=100, description="The closest decisions.")
    most_typical: int = Field(1, ge=0, le=100, description="Rows nearest the data's centre.")


class Method(Section):
    enabled: bool = Field(True, description="Run this method.")


class Pdp(Method):
    points: Points = Field(20, description="Most grid points or levels per feature.")
    grid: dict[Column, Annotated[list[Label], Field(min_length=2, max_length=200)]] = Field(
        {}, description="Grid values per feature, in place of quantiles."
    )
    pairs: int = Field(3, ge=0, le=50, description="Two-way plots, for the strongest pairs.")
    budget: Budget = Field(4_000_000, description=_BUDGET)


class Ale(Method):
    bins: Points = Field(20, description="Most quantile bins or levels per feature.")
    edges: dict[Column, Annotated[list[Label], Field(min_length=2, max_length=200)]] = Field(
        {}, description="Bin edges per feature; the data's minimum and maximum are added."
    )
    resamples: int = Field(200, ge=20, le=10_000, description="Bootstrap draws for the band.")
    budget: Budget = Field(4_000_000, description=_BUDGET)


class Permutation(Method):
    repeats: int = Field(10, ge=2, le=200, description="Shuffles per feature.")
    loss: Annotated[Literal["auto", "log_loss", "brier", "mse", "mae"], AnyCase] = Field(
        "auto", description="`auto` is `log_loss` for classes and `mse` for regression."
    )
    group_above: Share = Field(0.7, description="Association from which features form a group.")
    budget: Budget = Field(4_000_000, description=_BUDGET)


class Surrogate(Method):
    min_fidelity: Share = Field(0.7, description="R² below which a surrogate is unusable.")
    leaves: int = Field(8, ge=2, le=64, description="Leaves of the pruned surrogate tree.")
    tree: Annotated[Literal["probabilistic", "crisp"], AnyCase] = Field(
        "probabilistic", description="Whether the tree copies probabilities or decided classes."
    )


class Shap(Method):
    value_function: Annotated[Literal["auto", "path_dependent", "interventional"], AnyCase] = Field(
        "auto", description="`auto` is path-dependent for trees, else interventional."
    )
    background: int = Field(
        64, ge=2, le=10_000, description="Background rows for a model without a fast path."
    )
    interaction_rows: int = Field(1000, ge=0, description="Rows sampled for interactions.")
    budget: Budget = Field(2_000_000, description=_BUDGET)


class Ice(Method):
    positions: Many[Position] = Field(
        list(range(10)), min_length=1, max_length=200, description="Rows that get a curve."
    )
    points: Points = Field(20, description="Most grid points or levels per feature.")


class Lime(Method):
    samples: int = Field(5000, ge=100, le=1_000_000, description="Neighbours per row.")
    features: int = Field(8, ge=1, le=50, description="Conditions in an explanation.")
    seeds: int = Field(3, ge=2, le=50, description="Repeats that measure stability.")
    min_r2: Share = Field(0.7, description="Local R² below which a fit is unreliable.")


class Counterfactuals(Method):
    immutable: Many[Column] = Field([], description="Features that may not change.")
    bounds: dict[Column, tuple[Label, Label]] = Field(
        {}, description="`[lowest, highest]` new value; by default the training range."
    )
    direction: dict[Column, Annotated[Literal["increase", "decrease"], AnyCase]] = Field(
        {}, description="The only way in which a feature may move."
    )
    margin: float = Field(
        0.02, ge=0, lt=0.5, description="Probability by which a change must clear the threshold."
    )
    to_class: Label | None = Field(
        None, description="Multiclass goal; by default each row's second most likely class."
    )
    change: float | None = Field(None, description="Regression goal: move by this amount.")
    percent: float | None = Field(
        None, description="Regression goal: move by this percentage. The default goal is 10."
    )
    range: tuple[float, float] | None = Field(None, description="Regression goal: land in here.")
    change_cost: float = Field(0.1, ge=0, description="Charge per changed feature.")
    alternatives: int = Field(3, ge=1, le=10, description="Most counterfactuals per row.")
    budget: Budget = Field(50_000, description="Most predictions in one heuristic search.")
    steps: int = Field(
        100_000, ge=0, description="Most search nodes in one proof, for trees and linear models."
    )

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if sum(goal is not None for goal in (self.change, self.percent, self.range)) > 1:
            raise ValueError("set only one of change, percent and range.")
        if 0 in (self.change, self.percent):
            raise ValueError("a goal of no change needs no counterfactual.")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("range must be [lowest, highest].")
        return self


class Tree(Method):
    leaves: int = Field(16, ge=2, le=32, description="Most leaves in the diagram.")
    refits: int = Field(20, ge=2, le=1000, description="Bootstrap refits that measure instability.")


class Exemplars(Method):
    count: int = Field(2, ge=1, le=10, description="Training rows on each side of the decision.")


class Reasons(Method):
    reference: Annotated[Literal["all", "near_threshold"], AnyCase] = Field(
        "all", description="All training rows, or the tenth of them just past the threshold."
    )
    background: int = Field(
        64, ge=2, le=10_000, description="Reference rows for a model without a fast path."
    )
    csv: bool = Field(False, description="Write the reasons of every adverse external-test row.")


class Explain(Section):
    rows: Rows = Rows()
    pdp: Pdp = Pdp()
    ale: Ale = Ale()
    permutation: Permutation = Permutation()
    surrogate: Surrogate = Surrogate()
    shap: Shap = Shap()
    ice: Ice = Ice()
    lime: Lime = Lime()
    counterfactuals: Counterfactuals = Counterfactuals()
    coefficients: Method = Method()
    tree: Tree = Tree()
    exemplars: Exemplars = Exemplars()
    reasons: Reasons = Reasons()
