"""The first stage: reads, types and splits the data, and checks the config against it."""

import importlib
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from xaudit.config.schema import Config
from xaudit.config.source import Source
from xaudit.config.validate import validate
from xaudit.data import files
from xaudit.data.rows import Rows
from xaudit.errors import DataError
from xaudit.job import opening
from xaudit.job.header import Header
from xaudit.job.helper import Helper
from xaudit.job.stages import WORK, Runner, entry_of, single_threaded
from xaudit.job.warm_up import DRAWING
from xaudit.job.workspace import Workspace
from xaudit.results.data import DataSummary
from xaudit.store import hashing
from xaudit.store.cache import Arrays, Cache, key_of


def input_hashes(config: Config) -> dict[str, str]:
    """By the config key that names each file."""
    paths = {
        f"data.{'path' if part == 'train' else part}": p for part, p in config.data.files.items()
    }
    models = {f"models.{name}.path": spec.path for name, spec in config.models.items() if spec.path}
    try:
        hashes = {key: files.digest(path) for key, path in paths.items()}
        return hashes | {key: hashing.of_file(path) for key, path in models.items()}
    except OSError as error:
        raise DataError(f"Cannot read {error.filename}: {error.strerror}.") from None


@contextmanager
def read_ahead(header: Header, helper: Helper | None) -> Iterator[float | None]:
    """A new file is sure to need the libraries, so a helper reads it while they load.

    Yields when it began, if it did. By the end of the block the data is in the cache.
    """
    if not (helper and _libraries_must_load() and header.is_new):
        yield None
        return
    started = time.perf_counter()
    read = _beside_the_libraries(helper, partial(_read_unchecked, header))
    yield started
    read.result()


def prepare(
    source: Source,
    config: Config,
    inputs: dict[str, str],
    runner: Runner,
    helper: Helper | None = None,
    read_since: float | None = None,
) -> Workspace:
    options, reading = config.data, _Reading(config, inputs)
    started = read_since or time.perf_counter()
    runner.progress.expect(1)
    entry = runner.recall(key := reading.key())
    cached = entry is not None and read_since is None
    if entry is None and runner.cache and not runner.force and helper and _libraries_must_load():
        _beside_the_libraries(helper, partial(reading.into, runner.cache)).result()
        entry = runner.recall(key)
    if entry is None:
        entry = reading.entry()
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


def _libraries_must_load() -> bool:
    return "sklearn" not in sys.modules


def _beside_the_libraries(helper: Helper, read: Callable[[], None]) -> Future[None]:
    reading = helper.submit(read)
    helper.load(DRAWING)  # it is usually done first
    importlib.import_module(WORK)
    return reading


def _read_unchecked(header: Header) -> None:
    """What is wrong with the config is for the caller to say."""
    config, problems = validate(header.source, header.columns())
    if config and header.cache and not problems:
        _Reading(config, input_hashes(config)).into(header.cache)


@dataclass(frozen=True)
class _Reading:
    config: Config
    inputs: dict[str, str]

    @property
    def validated(self) -> bool:
        trains = any(spec.type for spec in self.config.models.values())
        return trains and self.config.selection.method == "validation"

    @property
    def extras(self) -> list[str]:
        options = self.config.data
        roles = {*options.drop, options.id, options.weight, self.config.split.column}
        return [name for name in self.config.checks.protected if name in roles]

    def key(self) -> str:
        config, options = self.config, self.config.data
        return key_of(
            {name: digest for name, digest in self.inputs.items() if name.startswith("data.")},
            [path.name for path in options.files.values()],
            options.model_dump(exclude={"path", "validation", "test", "unlabelled"}),
            config.split, config.seed, self.validated, self.extras,
        )  # fmt: skip

    def entry(self) -> Arrays:
        from xaudit.data import dataset

        config = self.config
        with single_threaded():
            summary, rows = dataset.load(
                config.data, config.split, config.seed, self.validated, self.extras
            )
        if input_hashes(config) != self.inputs:
            raise DataError(f"{config.data.path} changed while it was being read. Run again.")
        return entry_of(summary, rows.arrays())

    def into(self, cache: Cache) -> None:
        cache.put(self.key(), self.entry())
        pa.default_memory_pool().release_unused()  # the helper lives on
