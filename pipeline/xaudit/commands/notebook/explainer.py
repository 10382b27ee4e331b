"""`xaudit.Explainer`: each of the audit's explainers as a method that returns a DataFrame."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from xaudit.analysis import sampling
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.config import Picking
from xaudit.commands.notebook import columns
from xaudit.commands.notebook.from_frame import FromFrame
from xaudit.commands.notebook.source import Source
from xaudit.commands.notebook.tables import Tables
from xaudit.core.config.fields import ConfigSection
from xaudit.core.errors import ConfigError, DataError, suggest
from xaudit.core.process import workers
from xaudit.data.columns.target import find_class
from xaudit.data.frames import to_frame
from xaudit.explainers.counterfactuals import search
from xaudit.explainers.counterfactuals.records import CounterfactualSettings
from xaudit.explainers.decomposition import compute as decomposition
from xaudit.explainers.effects import ale, ice, pdp
from xaudit.explainers.effects.records import AleSettings, EffectCurves, IceSettings, PdpSettings
from xaudit.explainers.lime import compute as lime
from xaudit.explainers.permutation import compute as permutation
from xaudit.explainers.regions import compute as regions
from xaudit.explainers.shap import rows as shap_rows
from xaudit.explainers.shap.records import ShapSettings
from xaudit.models.predictor import USUAL_BUDGET
from xaudit.models.scales import unit_of
from xaudit.models.tree_predictor import TreePredictor
from xaudit.models.trees import path_shap

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Settings = TypeVar("Settings", bound=ConfigSection)

_ALE_PREDICTIONS = 3  # A row is predicted at both ends of its bin, and with a missing value.
_PLOTS = (
    "partial_dependence",
    "ale",
    "ice",
    "regions",
    "shap",
    "permutation",
    "decomposition",
    "lime",
)


class Explainer:
    """Explains a fitted model or a function on some rows, by the same code as an audit.

    A method's further keywords are the keys of its section under `explain` in a config. A model
    with two classes is explained for the second.

    Args:
        model: A fitted model, the path of a model's file, or a function of a DataFrame.
        X: The rows, exactly as the model takes them. They are also what a row is compared with.
        classes: The labels of a function's classes, in the order of its outputs. Without them, a
            function that returns one number for each row is taken as a regression.
        threshold: The score from which the second of two classes is decided. By default the
            model's own.
        jobs: The number of threads. By default the number of cores, up to 8.
    """

    def __init__(
        self,
        model: Any,
        X: Any,
        *,
        classes: Sequence[Any] | None = None,
        threshold: float | None = None,
        jobs: int | None = None,
    ) -> None:
        self._source: Source = FromFrame(model, X, classes, threshold, workers(jobs))

    @classmethod
    def _of(cls, source: Source) -> Self:
        explainer = cls.__new__(cls)
        explainer._source = source
        return explainer

    def __repr__(self) -> str:
        subject = self._subject
        size = f"{len(subject.test):,} rows, {len(subject.data.names):,} features"
        return f"<xaudit.Explainer: {subject.data.task}, {size}, path {subject.predictor.path!r}>"

    def shap(self, rows: Any = None, **settings: Any) -> pd.DataFrame:
        """Return the SHAP values of every row of X, or of other `rows`.

        A row's values and `attrs["base_value"]` add up to its prediction in `attrs["unit"]`.
        `attrs["exact"]` is false if the values are estimates.
        """
        subject, index = self._on(rows)
        shap = shap_rows.first_rows(
            subject, len(index), self._settings("shap", ShapSettings, settings)
        )
        names = [subject.data.names[column] for column in shap.columns]
        table = self._tables.by_row(shap.values, names, index)
        table.attrs = {
            "base_value": self._tables.by_output(shap.base),
            "unit": shap.unit(subject.data),
            "exact": shap.standard_errors is None,
        }
        return table

    def interactions(self, rows: Any = None) -> pd.DataFrame:
        """Return a tree ensemble's SHAP interaction values, with a column for each two features."""
        subject, index = self._on(rows)
        predictor = subject.predictor
        if not isinstance(predictor, TreePredictor):
            raise ConfigError("Only trees have SHAP interactions. Use `decomposition` instead.")
        X = subject.test.X[: len(index)]
        values = path_shap.interactions(
            predictor.forest, X, list(range(X.shape[1])), predictor.threads
        )
        table = self._tables.by_row(values, subject.data.names, index)
        table.attrs = {
            "base_value": self._tables.by_output(path_shap.base_value(predictor.forest)),
            "unit": unit_of(predictor.link, subject.data),
        }
        return table

    def partial_dependence(self, feature: Hashable, **settings: Any) -> pd.DataFrame:
        """Return the mean `prediction` with a feature set to each `value`."""
        given = self._settings("pdp", PdpSettings, settings | {"pairs": 0})
        return self._effect(feature, pdp.explain, given, most_points=given.points + 1)

    def ale(self, feature: Hashable, **settings: Any) -> pd.DataFrame:
        """Return a feature's accumulated local effects, with the 95% band `low` to `high`."""
        given = self._settings("ale", AleSettings, settings)
        return self._effect(feature, ale.explain, given, most_points=_ALE_PREDICTIONS)

    def ice(
        self, feature: Hashable, rows: Sequence[Hashable] | None = None, **settings: Any
    ) -> pd.DataFrame:
        """Return the curves along a feature of the `rows` with these labels, by default of ten."""
        given = self._settings("ice", IceSettings, settings)
        if rows is not None:
            given = given.model_copy(update={"positions": list(map(self._position, rows))})
        record = ice.explain(self._subject, given, [self._column(feature)])
        name = str(feature)
        if name not in record.features:
            raise _constant(feature)
        curves = record.features[name]
        return self._tables.ice(name, curves.values, curves.curves, self._source.index[record.rows])

    def regions(self, feature: Hashable) -> pd.DataFrame:
        """Return a feature's curve in each `region`. Where one curve serves, that is "all rows"."""
        name = self._subject.data.names[self._column(feature)]
        found = regions.explain(self._subject, [name]).features.get(name)
        if found:
            table = self._tables.regions(name, found.regions)
        else:
            table = self.partial_dependence(feature)
            table.insert(0, "region", "all rows")
            table.insert(1, "rows", len(self._subject.test))
        table.attrs = {"explained": found.explained if found else 0.0}
        return table

    def permutation(self, y: Any = None, **settings: Any) -> pd.DataFrame:
        """Return each feature's rise in loss when it is shuffled, given the targets `y` of X."""
        subject = self._subject
        given = self._settings("permutation", permutation.PermutationSettings, settings)
        if not subject.data.probabilities:
            raise ConfigError("The model gives no probabilities, so it has no loss to measure.")
        if given.loss in (("mse", "mae", "deviance") if subject.data.classes else ("log_loss",)):
            raise ConfigError(f"The loss {given.loss} does not suit this model.")
        if y is not None:
            subject = replace(subject, test=replace(subject.test, y=self._outcomes(y)))
        elif not self._source.has_outcomes:
            raise ConfigError("Permutation importance needs the targets `y` of the rows.")
        record = permutation.explain(subject, given)
        table = self._tables.permutation(record)
        table.attrs = {"loss": record.loss, "original": record.original, "rows": record.rows}
        return table

    def decomposition(self) -> pd.DataFrame:
        """Return the `share` of the scores' variance that each feature and each pair makes."""
        record = decomposition.explain(self._subject)
        table = self._tables.decomposition(record)
        table.attrs = record.model_dump(include={"main", "pairs", "rest", "unit"})
        return table

    def lime(self, row: Any, **settings: Any) -> pd.DataFrame:
        """Return LIME's conditions for a row, which is a label of X's index or a row itself."""
        given = self._settings("lime", lime.LimeSettings, settings)
        record = lime.explain(self._picking(row), given)
        table = self._tables.lime(record)
        table.attrs = {"unit": record.unit}
        return table

    def counterfactuals(self, row: Any, **settings: Any) -> pd.DataFrame:
        """Return the cheapest changes with which a row gets the other decision, or reaches a goal.

        `row` is as for `lime`. If there is no change, the table is empty, and `attrs` says why.
        """
        subject = self._picking(row)
        given = self._settings("counterfactuals", CounterfactualSettings, settings)
        self._check_goal(given)
        record = search.explain(subject, given)
        table = Tables(subject.data, self._source.columns).counterfactuals(record)
        best = record.items[0]
        table.attrs = {"goal": best.goal, "status": best.status, "before": best.original_prediction}
        return table

    def plot(self, kind: str, *arguments: Any, **settings: Any) -> "Figure":
        """Return a matplotlib figure of what the method `kind` returns for these arguments.

        For "shap", the only argument is a feature. Without one, all features' importance is drawn.
        """
        from xaudit.commands.notebook import plots  # Only this method needs matplotlib.

        if kind not in _PLOTS:
            raise ConfigError(f"There is no plot {kind!r}. {suggest(kind, _PLOTS)}")
        if kind == "shap":
            return self._plot_shap(*arguments, **settings)
        table = getattr(self, kind)(*arguments, **settings)
        unit = table.attrs.get("unit")
        if kind == "permutation":
            sizes = table.assign(label=table.index, size=table["importance"])
            return plots.bars(sizes, f"Rise in {table.attrs['loss'].replace('_', ' ')}")
        if kind == "decomposition":
            labels = [" × ".join(map(str, features)) for features in table["features"]]
            sizes = table.assign(label=labels, size=table["share"])
            return plots.bars(sizes, f"Share of the variance in {unit}")
        if kind == "lime":
            caution = "" if table["reliable"].all() else ", from an unreliable fit"
            sizes = table.assign(label=table["condition"], size=table["weight"])
            return plots.bars(sizes, f"Weight in {unit}{caution}")
        feature = arguments[0] if arguments else settings["feature"]
        line_by = {"ice": "row", "regions": "region"}.get(kind)
        y_label = "Prediction" if kind == "ice" else "Mean prediction"
        return plots.curves(table, str(feature), y_label, line_by)

    def _plot_shap(self, feature: Hashable | None = None, **settings: Any) -> "Figure":
        from xaudit.commands.notebook import plots

        data = self._subject.data
        shap = self.shap(**settings)
        unit = shap.attrs["unit"]
        by_class = {name: shap[name] for name in data.outputs} if shap.columns.nlevels > 1 else {}
        panels = []
        for name, values in (by_class or {"": shap}).items():
            if feature is None:
                panel = values.abs().mean().rename_axis("label").reset_index(name="size")
            else:
                column = self._column(feature)
                own = to_frame([data.columns[column]], self._subject.test.X[:, [column]])
                panel = own.set_axis(["value"], axis=1).assign(shap=values[feature].to_numpy())
            panels.append(panel.assign(**{"class": name}))
        table = pd.concat(panels, ignore_index=True)
        if feature is None:
            return plots.bars(table, f"Mean absolute SHAP value, in {unit}")
        return plots.dots(table, str(feature), f"SHAP value, in {unit}")

    @property
    def _subject(self) -> ModelUnderAudit:
        return self._source.subject

    @property
    def _tables(self) -> Tables:
        return Tables(self._subject.data, self._source.columns)

    def _on(self, rows: Any) -> tuple[ModelUnderAudit, pd.Index]:
        """Return the model with a test that begins with these rows or X, and those rows' labels."""
        if rows is None:
            return self._subject, self._source.index
        frame = columns.as_frame(rows)
        return self._source.with_rows(frame), frame.index

    def _picking(self, row: Any) -> ModelUnderAudit:
        """Return the model with just one row picked: a new one, or X's with this label."""
        if not isinstance(row, pd.Series | pd.DataFrame):
            return replace(self._subject, picking=Picking.only([self._position(row)]))
        subject, index = self._on(row)
        if len(index) > 1:
            raise DataError(f"Give one row, and not {len(index):,}.")
        return replace(subject, picking=Picking.only([0]))

    def _position(self, label: Hashable) -> int:
        positions = self._source.index.get_indexer_for([label])
        if len(positions) > 1 or positions[0] < 0:
            how_many = "several rows" if len(positions) > 1 else "no row"
            raise DataError(f"The index has {how_many} with the label {label!r}.")
        return int(positions[0])

    def _column(self, feature: Hashable) -> int:
        data = self._subject.data
        free = {data.names[column]: column for column in data.free}
        if str(feature) not in free:
            raise ConfigError(f"There is no feature {feature!r}. {suggest(str(feature), free)}")
        return free[str(feature)]

    def _effect(
        self,
        feature: Hashable,
        explain: Callable[..., EffectCurves],
        settings: ConfigSection,
        most_points: int,
    ) -> pd.DataFrame:
        """Return a feature's curve by a method that predicts each row up to `most_points` times."""
        subject = self._subject
        column = self._column(feature)
        # A fast path gives all curves in the time of a few. So once a second feature is asked for,
        # all are computed and kept, unless that would take a sample of the rows.
        asked = subject.shared((explain, "asked for"), set[int])
        asked.add(column)
        predictions_per_row = most_points * len(subject.data.free)
        is_cheap = sampling.is_cheap(subject, len(subject.test), predictions_per_row, USUAL_BUDGET)
        curves = None
        if len(asked) > 1 and is_cheap and not subject.predictor.budgeted:
            key = (explain, settings.model_dump_json())
            curves = subject.shared(key, lambda: explain(subject, settings))
        if curves is None or curves.rows < len(subject.test):
            curves = explain(subject, settings, columns=[column])
        effect = curves.effects.get(str(feature))
        if effect is None:
            raise _constant(feature)
        table = self._tables.effect(str(feature), effect)
        table.attrs = {"rows": curves.rows, "sampling_error": effect.sampling_error}
        return table

    def _outcomes(self, y: Any) -> np.ndarray:
        """Return the codes of the targets of X."""
        index = self._source.index
        if np.ndim(y) != 1 or len(y) != len(index):
            raise DataError(f"`y` must have one target for each of the {len(index):,} rows.")
        if isinstance(y, pd.Series) and not y.index.equals(index) and y.index.isin(index).all():
            raise DataError(
                "`y` has the rows' labels in another order. Give `y.loc[X.index]` to match them by "
                "label, or `y.to_numpy()` to match them by position."
            )
        y = pd.Series(y)
        codes = self._source.outcomes(y)
        if not np.isfinite(codes).all():
            classes = self._subject.data.classes
            wanted = f"one of the classes {classes}" if classes else "a number"
            raise DataError(f"`y` has {y[~np.isfinite(codes)].iloc[0]!r}, which is not {wanted}.")
        return codes

    def _settings(self, method: str, kind: type[Settings], given: dict[str, Any]) -> Settings:
        """Return the audit's settings or else the defaults, with the given ones in their place."""
        for key in given:
            if key not in kind.model_fields or key == "enabled":
                options = kind.model_fields.keys() - {"enabled"}
                raise ConfigError(f"There is no setting {key!r}. {suggest(key, sorted(options))}")
        # A setting may be one of numpy's numbers or arrays, which a config never has.
        given = to_jsonable_python(given, fallback=_as_plain)
        try:
            checked = kind.model_validate(given, context={"columns": self._subject.data.names})
        except ValidationError as error:
            problem = error.errors()[0]
            raise ConfigError(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
        of_audit = self._source.settings(method)
        if not isinstance(of_audit, kind):
            return checked
        return of_audit.model_copy(update={key: getattr(checked, key) for key in given})

    def _check_goal(self, settings: CounterfactualSettings) -> None:
        data = self._subject.data
        goals = (settings.change, settings.percent, settings.range)
        if data.classes and any(goal is not None for goal in goals):
            raise ConfigError("`change`, `percent` and `range` are the goals of a regression.")
        if settings.to_class is not None:
            if data.task != "multiclass":
                raise ConfigError("`to_class` is for a model with more than two classes.")
            find_class(settings.to_class, data.classes, "to_class")


def _as_plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _constant(feature: Hashable) -> DataError:
    return DataError(f"{feature!r} has a single value in these rows, and so no curve.")
