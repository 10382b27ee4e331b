"""The audit and monitoring, each as one Python call. The command line calls these too.

The rest of the package is imported within the calls, so that `--help` is quick.
"""

import json
import os
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xaudit.core.errors import ConfigError, naming_system_errors
from xaudit.core.process import workers

if TYPE_CHECKING:
    from xaudit.commands.shared.publishing import FinishedRun
    from xaudit.core.engine.progress import Progress

PathLike = str | os.PathLike[str]
_EXIT_ON_FAILED_STAGE = 4
_EXIT_ON_FAILED_EMAIL = 5


@dataclass(frozen=True)
class Run:
    """A finished run. `exit_code` is 0, or 4 if a stage failed, or 5 if the email did."""

    folder: Path
    reports: dict[str, Path]
    champion: str | None
    verdict: str
    exit_code: int
    summary: str = field(default="", repr=False)  # The lines that the command line prints.
    undelivered: str | None = None  # Why the email could not be sent.

    @property
    def results(self) -> dict[str, Any]:
        """Return the content of results.json."""
        return json.loads((self.folder / "results.json").read_bytes())


@naming_system_errors()
def run(
    config: PathLike | Mapping[str, Any],
    *,
    data: Any = None,
    out: PathLike | None = None,
    cache: PathLike | None = None,
    jobs: int | None = None,
    overrides: Sequence[str] = (),
    only: Sequence[str] = (),
    force: bool = False,
    scheduler: str | None = None,
    progress: "Progress | None" = None,
) -> Run:
    """Run an audit from a YAML file, or from a mapping with the same keys, and return the run.

    A DataFrame or Arrow table as `data` takes the place of `data.path`, and a fitted object that
    of a model or of its `path`. `overrides` are `key=value` texts. `progress` is how the command
    line draws its bar; without it, progress goes to the logger "xaudit". The other arguments are
    the flags of `xaudit run`. Bad input raises a ConfigError or a DataError.
    """
    with warnings.catch_warnings(), tempfile.TemporaryDirectory() as temporary:
        from xaudit.commands.run.steps import audit
        from xaudit.core.config.source import Source
        from xaudit.core.engine.progress import Progress
        from xaudit.core.engine.scheduler import Engine
        from xaudit.core.store.cache import Cache

        scratch = Path(temporary)
        source = Source.open(_with_models_saved(config, scratch), overrides)
        if data is not None:
            source.override(f"data.path={_saved_frame(data, scratch)}")
        engine = Engine(Cache.at(cache), force, workers(jobs), progress or Progress(), scheduler)
        folder = None if out is None else Path(out)
        return audit(source, engine, folder, only, scratch, _summarise)


@naming_system_errors()
def monitor(
    run: Run | PathLike,
    data: Any = None,
    *,
    out: PathLike | None = None,
    model: str | None = None,
    jobs: int | None = None,
    overrides: Sequence[str] = (),
    scheduler: str | None = None,
    progress: "Progress | None" = None,
) -> Run:
    """Score new rows with a finished audit's model, hold them against it, and return that run.

    `data` is a file, folder or pattern, or a DataFrame or Arrow table. Without it, the audit's
    query is asked again. The other arguments are as for `run`, and the flags of `xaudit monitor`.
    """
    with warnings.catch_warnings(), tempfile.TemporaryDirectory() as temporary:
        from xaudit.commands.monitor.steps import monitor
        from xaudit.core.engine.progress import Progress
        from xaudit.core.engine.scheduler import Engine
        from xaudit.runs.folder import RunFolder

        scratch = Path(temporary)
        audit = RunFolder(run.folder if isinstance(run, Run) else Path(run))
        source = audit.source(overrides)
        if isinstance(data, str | os.PathLike):
            source.override(f"data.path={os.fspath(data)}")
        elif data is not None:
            source.override(f"data.path={_saved_frame(data, scratch)}")
        engine = Engine(jobs=workers(jobs), progress=progress or Progress(), scheduler=scheduler)
        folder = None if out is None else Path(out)
        return monitor(audit, source, model, folder, scratch, engine, _summarise)


def _saved_frame(frame: Any, scratch: Path) -> Path:
    """Save a DataFrame or an Arrow table, to be read like any file, and return its path."""
    from xaudit.data.reading.saved_frames import save_frame
    from xaudit.runs.folder import FRAME

    save_frame(frame, scratch / FRAME)
    return scratch / FRAME


def _with_models_saved(
    config: PathLike | Mapping[str, Any], scratch: Path
) -> PathLike | Mapping[str, Any]:
    """Return the config with a file in the place of each fitted object among its models."""
    if not (isinstance(config, Mapping) and isinstance(config.get("models"), Mapping)):
        return config
    models = {}
    for position, (name, entry) in enumerate(config["models"].items()):
        models[name] = _with_model_saved(entry, scratch / f"model-{position}.joblib")
    return {**config, "models": models}


def _with_model_saved(entry: Any, path: Path) -> Any:
    """Return a model's entry, with a fitted object saved to be hashed and read like any other."""
    import joblib

    settings = dict(entry) if isinstance(entry, Mapping) else {"path": entry}
    model = settings.get("path")
    if not (callable(model) or hasattr(model, "predict") or hasattr(model, "predict_proba")):
        return entry
    try:
        joblib.dump(model, path)
    except Exception as error:
        raise ConfigError(f"models: a model cannot be pickled, as its run needs: {error}") from None
    return settings | {"path": path}


def _summarise(finished: "FinishedRun") -> Run:
    """Return what a caller is told of a finished run."""
    from xaudit.commands.shared import summary

    results = finished.results
    exit_code = 0
    if finished.undelivered:
        exit_code = _EXIT_ON_FAILED_EMAIL
    elif results.failed:
        exit_code = _EXIT_ON_FAILED_STAGE
    return Run(
        folder=finished.folder,
        reports={
            name: finished.folder / f"{model.file}.html" for name, model in results.models.items()
        },
        champion=results.champion,
        verdict=results.verdict,
        exit_code=exit_code,
        summary="\n".join(summary.lines(finished)),
        undelivered=finished.undelivered,
    )
