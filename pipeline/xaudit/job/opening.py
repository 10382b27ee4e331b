"""Opens a config and finds all its problems before any model is fitted."""

from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec

import numpy as np
from pydantic import ValidationError

from xaudit.config import schema
from xaudit.config.schema import Config
from xaudit.config.source import Problem, Source
from xaudit.config.validate import validate
from xaudit.config.yaml_tree import Location
from xaudit.data import derived
from xaudit.data.cells import parse_value
from xaudit.data.rows import TEST, Rows
from xaudit.data.target import find_class
from xaudit.errors import ConfigError, XauditError, suggest
from xaudit.evaluate.metrics import METRICS
from xaudit.job.header import Header
from xaudit.results.data import DataSummary, Feature, Task


def open_config(source: Source, header: Header | None = None) -> Config:
    """Reads the data's header only."""
    columns = (header or Header(source)).columns()
    config, problems = validate(source, columns)
    problems += _formula_problems(source, columns)
    if config and not find_spec("weasyprint"):
        wanted = {
            ("report", "pdf"): config.report.pdf,
            ("email", "attach"): config.email and config.email.attach == "pdf",
        }
        problems += [(at, "install xaudit with its pdf extra.") for at in wanted if wanted[at]]
    if config is None or problems:
        raise source.error([*problems, *model_problems(_well_formed_models(source), None, False)])
    return config


def _formula_problems(source: Source, columns: list[str] | None) -> Iterator[Problem]:
    for name, formula in source.section("data", "derived").items():
        try:
            if columns and isinstance(formula, str):
                derived.parse(formula, columns)
        except ConfigError as error:
            yield ("data", "derived", name), str(error)


def _well_formed_models(source: Source) -> dict[str, schema.Model]:
    models = {}
    for name, spec in source.section("models").items():
        with suppress(ValidationError):
            models[name] = schema.Model.model_validate(spec)
    return models


def model_problems(
    models: dict[str, schema.Model], task: Task | None, weighted: bool
) -> Iterator[Problem]:
    for name, spec in models.items():
        if spec.type:
            from xaudit.models import catalog  # slow to import, and a cached run never needs it

            yield from catalog.problems(name, spec, task, weighted)


def data_problems(config: Config, data: DataSummary, rows: Rows) -> Iterator[Problem]:
    """Settings that do not fit the typed, split data."""
    yield from _task_problems(config, data)
    yield from _feature_problems(config, data)
    tested, explain = data.parts["test"].rows, config.explain
    for key, section in (("rows", explain.rows), ("ice", explain.ice)):
        chosen = section.positions != type(section)().positions
        if chosen and max(section.positions, default=0) >= tested:
            yield (
                ("explain", key, "positions"),
                f"the external test has the rows 0 to {tested - 1}.",
            )
    for wanted in explain.rows.ids:
        if not np.any((rows.ids == wanted) & (rows.part == TEST)):
            yield ("explain", "rows", "ids"), f"no external-test row has the id {wanted!r}."
    for at, waiver in enumerate(config.checks.waivers):
        if waiver.model is not None and waiver.model not in config.models:
            yield (
                ("checks", "waivers", at, "model"),
                f"no such model. {suggest(waiver.model, config.models)}",
            )


def _task_problems(config: Config, data: DataSummary) -> Iterator[Problem]:
    task, goal = data.task, config.explain.counterfactuals
    fitting: dict[Location, bool] = {
        ("selection", "metric"): config.selection.metric in ("auto", *METRICS[task]),
        ("threshold",): config.threshold == 0.5 or task == "binary",
        ("adverse",): config.adverse is None or task != "regression",
        ("explain", "permutation", "loss"): task != "regression"
        or config.explain.permutation.loss not in ("log_loss", "brier"),
        ("explain", "counterfactuals", "to_class"): goal.to_class is None or task == "multiclass",
        **{
            ("explain", "counterfactuals", key): getattr(goal, key) is None or task == "regression"
            for key in ("change", "percent", "range")
        },
    }
    yield from ((at, f"this does not suit a {task} target.") for at in fitting if not fitting[at])
    for at, label in (
        (("adverse",), config.adverse),
        (("explain", "counterfactuals", "to_class"), goal.to_class),
    ):
        if label is not None and data.classes:
            try:
                find_class(label, data.classes, "")
            except XauditError as error:
                yield at, str(error).removeprefix(": ")
    if task != "binary" and config.adverse is None and config.explain.reasons.csv:
        yield (
            ("explain", "reasons", "csv"),
            "reasons need two classes, or a class named under `adverse`.",
        )
    if task == "multiclass" and config.adverse is None and config.checks.monotone:
        yield ("checks", "monotone"), "name the class whose probability is meant under `adverse`."
    for name, spec in config.models.items():
        if spec.path and isinstance(config.threshold, str):
            yield (
                ("threshold",),
                f"give a number: the loaded model {name!r} is audited as it is, not tuned.",
            )


def _feature_problems(config: Config, data: DataSummary) -> Iterator[Problem]:
    explain, moves, checks = config.explain, config.explain.counterfactuals, config.checks
    notes = {decision.column: decision.text for decision in data.decisions}
    free = {data.names[at]: data.columns[at] for at in data.free}
    # Where, the values to parse by feature, the features allowed, and whether they need an order.
    uses: list[tuple[Location, dict, dict[str, Feature], bool]] = [
        (("explain", "pdp", "grid"), explain.pdp.grid, free, False),
        (("explain", "ale", "edges"), explain.ale.edges, free, True),
        (
            ("explain", "counterfactuals", "immutable"),
            dict.fromkeys(moves.immutable, ()),
            free | data.extras,
            False,
        ),
        (("explain", "counterfactuals", "bounds"), moves.bounds, free, True),
        (
            ("explain", "counterfactuals", "direction"),
            dict.fromkeys(moves.direction, ()),
            free,
            True,
        ),
        (
            ("checks", "protected"),
            dict.fromkeys(checks.protected, ()),
            data.features | data.extras,
            False,
        ),
        (("checks", "bands"), checks.bands, data.features | data.extras, True),
        (("checks", "monotone"), dict.fromkeys(checks.monotone, ()), free, True),
    ]
    for at, entries, allowed, ordered in uses:
        for name, texts in entries.items():
            if name not in allowed:
                if (
                    at[-1] != "immutable" or name in data.features
                ):  # what is no feature cannot change
                    yield (*at, name), f"{name!r} cannot be used here. {notes.get(name, '')}"
            elif ordered and allowed[name].kind == "categorical":
                yield (*at, name), f"the levels of {name!r} have no order."
            else:
                try:
                    values = [parse_value(allowed[name], text) for text in texts]
                except ConfigError as error:
                    yield (*at, name), str(error)
                else:
                    if at[-1] == "bounds" and values[0] > values[1]:
                        yield (*at, name), "expected [lowest, highest]."
    for name in checks.bands.keys() - checks.protected:
        yield ("checks", "bands", name), f"{name!r} is not listed under checks.protected."
