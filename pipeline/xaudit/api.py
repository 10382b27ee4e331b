"""The audit and monitoring, each as one Python call."""

import json
import os
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xaudit.errors import ConfigError, naming_system_errors
from xaudit.process import workers

if TYPE_CHECKING:
    from xaudit.workflows.publishing import Finished

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Run:
    """A finished run. `exit_code` is 0, or 4 if a stage failed, or 5 if the email did."""

    folder: Path
    reports: dict[str, Path]
    champion: str | None
    verdict: str
    exit_code: int

    @property
    def results(self) -> dict[str, Any]:
        """The content of results.json."""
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
) -> Run:
    """Run an audit from a YAML file, or from a mapping with the same keys.

    A DataFrame or Arrow table as `data` takes the place of `data.path`, and a fitted object that
    of a model or of its `path`.
    `overrides` are `key=value` texts. The other arguments are the flags of `xaudit run`. Progress
    goes to the logger "xaudit". Raises ConfigError or DataError for bad input.
    """
    with warnings.catch_warnings(), tempfile.TemporaryDirectory() as scratch:
        from xaudit.config.source import Source
        from xaudit.data.saved_frames import save_frame
        from xaudit.engine.scheduler import Engine
        from xaudit.runs.folder import FRAME
        from xaudit.store.cache import Cache
        from xaudit.workflows.audit.steps import audit

        if isinstance(config, Mapping) and isinstance(config.get("models"), Mapping):
            models = enumerate(config["models"].items())
            saved = {
                name: _as_file(spec, Path(scratch, f"model-{at}.joblib"))
                for at, (name, spec) in models
            }
            config = {**config, "models": saved}
        source, folder = Source.open(config, overrides), None if out is None else Path(out)
        engine = Engine(Cache.at(cache), force, workers(jobs), scheduler=scheduler)
        if data is not None:
            save_frame(data, path := Path(scratch, FRAME))
            source.override(f"data.path={path}")
        return audit(source, engine, folder, only, Path(scratch), summarise)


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
) -> Run:
    """Score new rows with a finished audit's model, and hold them against that audit.

    `data` is a file, folder or pattern, or a DataFrame or Arrow table. Without it, the audit's
    query is asked again. The other arguments are the flags of `xaudit monitor`.
    """
    with warnings.catch_warnings(), tempfile.TemporaryDirectory() as scratch:
        from xaudit.data.saved_frames import save_frame
        from xaudit.engine.scheduler import Engine
        from xaudit.runs.folder import FRAME, RunFolder
        from xaudit.workflows.monitor.steps import monitor

        folder = RunFolder(run.folder if isinstance(run, Run) else Path(run))
        if not (data is None or isinstance(data, str | os.PathLike)):
            save_frame(data, data := Path(scratch, FRAME))
        source = folder.source([*overrides, *[f"data.path={data}"] * (data is not None)])
        out_folder = None if out is None else Path(out)
        engine = Engine(jobs=workers(jobs), scheduler=scheduler)
        return monitor(folder, source, model, out_folder, Path(scratch), engine, summarise)


def _as_file(spec: Any, path: Path) -> Any:
    """A model's settings, with a fitted object saved to be hashed and read like any other."""
    import joblib

    settings = dict(spec) if isinstance(spec, Mapping) else {"path": spec}
    model = settings.get("path")
    if not (callable(model) or hasattr(model, "predict") or hasattr(model, "predict_proba")):
        return spec
    try:
        joblib.dump(model, path)
    except Exception as error:
        raise ConfigError(f"models: a model cannot be pickled, as its run needs: {error}") from None
    return settings | {"path": path}


def summarise(finished: "Finished") -> Run:
    results = finished.results
    return Run(
        folder=finished.folder,
        reports={name: finished.folder / f"{m.file}.html" for name, m in results.models.items()},
        champion=results.champion,
        verdict=results.verdict,
        exit_code=5 if finished.undelivered else 4 if results.failed else 0,
    )
