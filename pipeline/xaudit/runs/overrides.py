"""Applies `--set KEY=VALUE` to the config of a finished run.

A command on a finished run, such as `monitor` or `explain`, uses only some of the config's keys.
An override must never be ignored in silence. So each command lists the keys that it honours, and
the values of those are checked against the run's columns, classes and metrics.
"""

from collections.abc import Collection, Iterator
from typing import Any

from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.checks.catalog import CHECKS, FLOORS
from xaudit.core.config.source import Source
from xaudit.core.config.yaml_tree import Location
from xaudit.metrics.catalog import REPORTED
from xaudit.runs.declarations import setting_problems
from xaudit.runs.folder import RunFolder
from xaudit.runs.validation import validate_stored

# These keys say how a data file is written, which for new rows may differ from the audit's file.
FILE_KEYS = [
    "data.id",
    "data.missing",
    "data.verbatim",
    "data.dates",
    "data.decimal",
    "data.day_first",
    "data.encoding",
    "data.separator",
    "data.sheet",
    "data.first_year",
]
# These keys say how a page names things, and what it hides.
PAGE_KEYS = ["report.title", "report.labels", "report.units", "report.mask", "report.ids"]
# These keys affect none of a model's results. A command that computes a run again removes them,
# since the files that they name may be gone.
PUBLISHING_KEYS = ["baseline", "email", "webhook", "report.logo", "report.templates", "report.pdf"]


def refuse_ignored(source: Source, honoured: Collection[str | Location], why: str) -> None:
    """Raise a ConfigError that names every overridden key which a command does not honour.

    A key in `honoured` is dotted text or a tuple of its parts, and covers all the keys below it.
    `why` is the message for each key that is refused.
    """
    prefixes = [tuple(key.split(".")) if isinstance(key, str) else key for key in honoured]
    problems = []
    for overridden in source.overridden:
        for key in _leaf_keys(overridden, source.value(overridden)):
            is_honoured = any(key[: len(prefix)] == prefix for prefix in prefixes)
            if not is_honoured:
                problems.append((key, why))
    if problems:
        raise source.error(problems)


def _leaf_keys(key: Location, value: Any) -> Iterator[Location]:
    """Yield the innermost keys that an override sets: `a={b: 1, c: 2}` sets a.b and a.c."""
    if isinstance(value, dict) and value:
        for name, inner_value in value.items():
            yield from _leaf_keys((*key, name), inner_value)
    else:
        yield key


def config_with_overrides(run: RunFolder, model: str, source: Source) -> Config:
    """Return the run's config with its overrides, which are checked as an audit would check them.

    `source` comes from `run.source`, and `model` names the model that the command is about.
    Without these checks, a misspelt column, class or metric would match nothing and go unnoticed.
    """
    # Overrides may themselves bring in columns, such as `data.date`. A first pass that takes every
    # name on trust finds those, and a second pass checks all the other names against them.
    unchecked = validate_stored(source)
    if not source.overridden:
        return unchecked
    config = validate_stored(
        source,
        columns=_known_columns(run, unchecked, model),
        check=_known_checks(run, model),
        reported=[*REPORTED, *FLOORS.settings_in(run.config).floors],
    )
    data = run.results.data_for(run.results.models[model])
    problems = setting_problems(config, ModelSetup.resolve(config, data, model))
    # The run's own settings were accepted by its audit, so only the overrides are blamed.
    problems_of_overrides = [(key, text) for key, text in problems if source.is_overridden(key)]
    if problems_of_overrides:
        raise source.error(problems_of_overrides)
    return config


def _known_columns(run: RunFolder, config: Config, model: str) -> list[str]:
    """Return the audit's columns, and those that the config expects only of the new rows."""
    data = run.results.data
    columns = [data.target, *data.features, *data.extras]
    columns += [decision.column for decision in data.decisions]
    columns += [name for name in (config.data.date, config.data.id, config.data.weight) if name]
    columns += config.models[model].logged  # These hold the scores that production logged.
    for date_parts in config.data.dates.values():
        columns += date_parts
    return list(dict.fromkeys(columns))


def _known_checks(run: RunFolder, model: str) -> list[str]:
    """Return the names of the built-in checks, and of any others that the run mentions.

    Plug-ins are not loaded here, so their checks are known only from the findings and the config.
    """
    return [
        *CHECKS,
        *(finding.check for finding in run.results.models[model].findings),
        *(waiver.check for waiver in run.config.checks.waivers),
        *run.config.checks.counts,
    ]
