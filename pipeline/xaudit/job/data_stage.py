"""The first stage: reads, types and splits the data, and checks the config against it."""

import time

from xaudit.config.schema import Config
from xaudit.config.source import Source
from xaudit.data.rows import Rows
from xaudit.errors import DataError
from xaudit.job import opening
from xaudit.job.stages import Runner, entry_of, single_threaded
from xaudit.job.workspace import Workspace
from xaudit.results.data import DataSummary
from xaudit.store import hashing
from xaudit.store.cache import key_of


def input_hashes(config: Config) -> dict[str, str]:
    """By the config key that names each file."""
    files = {
        f"data.{'path' if part == 'train' else part}": p for part, p in config.data.files.items()
    }
    files |= {f"models.{name}.path": spec.path for name, spec in config.models.items() if spec.path}
    try:
        return {key: hashing.of_file(path) for key, path in files.items()}
    except OSError as error:
        raise DataError(f"Cannot read {error.filename}: {error.strerror}.") from None


def prepare(source: Source, config: Config, inputs: dict[str, str], runner: Runner) -> Workspace:
    options, started = config.data, time.perf_counter()
    roles = {*options.drop, options.id, options.weight, config.split.column}
    extras = [name for name in config.checks.protected if name in roles]
    trains = any(spec.type for spec in config.models.values())
    validated = trains and config.selection.method == "validation"
    key = key_of(
        {name: digest for name, digest in inputs.items() if name.startswith("data.")},
        [path.name for path in options.files.values()],
        options.model_dump(exclude={"path", "validation", "test", "unlabelled"}),
        config.split, config.seed, validated, extras,
    )  # fmt: skip
    runner.progress.expect(1)
    entry = runner.recall(key)
    cached = entry is not None
    if entry is None:
        from xaudit.data import dataset

        with single_threaded():
            summary, rows = dataset.load(options, config.split, config.seed, validated, extras)
        if input_hashes(config) != inputs:
            raise DataError(f"{options.path} changed while it was being read. Run again.")
        entry = entry_of(summary, rows.arrays())
        runner.remember(key, entry)
    runner.times.append(runner.report("data", None, time.perf_counter() - started, cached))
    data = DataSummary.model_validate_json(entry.pop("record").tobytes())
    workspace = Workspace(key, data, Rows(**entry), config.seed, runner.jobs)

    problems = list(opening.data_problems(config, data, workspace.rows))
    models_key = key_of("models are valid", config.models, data.task, bool(options.weight))
    if problems or runner.recall(models_key) is None:
        problems += opening.model_problems(config.models, data.task, bool(options.weight))
        if problems:
            raise source.error(problems)
        runner.remember(models_key, {})
    return workspace
