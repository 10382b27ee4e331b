"""`--set` on a finished run: which keys a command can honour, and whether their values fit."""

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

# How a later file is written may differ from the audit's.
FILE_KEYS = [
    f"data.{key}"
    for key in (
        "id", "missing", "verbatim", "dates", "decimal", "day_first", "encoding", "separator",
        "sheet", "first_year",
    )
]  # fmt: skip
PAGE_KEYS = [f"report.{key}" for key in ("title", "labels", "units", "mask", "ids")]
# These decide no number, and the files that they name need not exist any more.
PUBLISHING_KEYS = ["baseline", "email", "report.logo", "report.templates", "report.pdf"]


def refuse_ignored(source: Source, honoured: Collection[str | Location], why: str) -> None:
    """Raise a ConfigError that names every overridden key outside `honoured`.

    A key in `honoured` covers all the keys below it. `why` is the sentence for the others.
    """
    allowed = [tuple(key.split(".")) if isinstance(key, str) else key for key in honoured]
    ignored = [
        key
        for overridden in source.overridden
        for key in _keys_under(overridden, source.value(overridden))
        if not any(key[: len(prefix)] == prefix for prefix in allowed)
    ]
    if ignored:
        raise source.error((key, why) for key in ignored)


def _keys_under(at: Location, value: Any) -> Iterator[Location]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _keys_under((*at, key), inner)
    else:
        yield at


def config_with_overrides(run: RunFolder, model: str, source: Source) -> Config:
    """Return the run's config with its overrides, which are checked as an audit would check them.

    Without that, a misspelt column, class or metric would match nothing, and go unnoticed.
    """
    config = validate_stored(source)
    if not source.overridden:
        return config
    audited = run.results.models[model]
    config = validate_stored(
        source,
        columns=_known_columns(run, config, model),
        check=[*CHECKS, *(finding.check for finding in audited.findings)]
        + [waiver.check for waiver in run.config.checks.waivers]
        + run.config.checks.counts,
        reported=[*REPORTED, *FLOORS.settings_in(run.config).floors],
    )
    setup = ModelSetup.resolve(config, run.results.data_for(audited), model)
    problems = [
        (at, text) for at, text in setting_problems(config, setup) if source.is_overridden(at)
    ]
    if problems:
        raise source.error(problems)
    return config


def _known_columns(run: RunFolder, config: Config, model: str) -> list[str]:
    """Return the audit's columns, and those that only the later rows need to have."""
    data, options = run.results.data, config.data
    audited = [data.target, *data.features, *data.extras]
    audited += [decision.column for decision in data.decisions]
    later = [options.date, options.id, options.weight, *config.models[model].logged]
    later += [part for parts in options.dates.values() for part in parts]
    return list(dict.fromkeys([*audited, *filter(None, later)]))
