"""The Python interface: an audit and a monitoring job, each as one call.

The command line calls these functions too. Importing `xaudit` imports this module, so the rest of
the package is imported only inside the calls. That keeps `xaudit --help` from loading numpy,
pydantic and the rest.
"""

import html
import json
import os
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xaudit.commands.shared.exit_codes import ExitCode
from xaudit.core.errors import ConfigError, naming_system_errors
from xaudit.core.process import workers

if TYPE_CHECKING:
    import pandas as pd

    from xaudit.commands.notebook.explainer import Explainer
    from xaudit.commands.shared.publishing import FinishedRun
    from xaudit.core.engine.progress import Progress

PathLike = str | os.PathLike[str]
_FINDING_COLUMNS = [
    *("model", "id", "check", "status", "advisory", "features"),
    *("value", "low", "high", "limit", "summary", "advice"),
]


@dataclass(frozen=True)
class Run:
    """A finished audit or monitoring run."""

    folder: Path
    reports: dict[str, Path]  # This has each model's HTML report, by the model's name.
    champion: str | None  # This is the selected model, or None if no model could be fitted.
    verdict: str  # This is "pass", "warn", "fail" or "incomplete".
    exit_code: int  # This is 0, or 4 if a stage failed, or 5 if a message was not delivered.
    summary: str = field(default="", repr=False)  # These are the lines that the command prints.
    undelivered: str | None = None  # This says why a message could not be sent, if so.
    is_retry: bool = False  # This is true if the folder already held this run.
    news: dict[str, Any] = field(default_factory=dict, repr=False)  # This is what a webhook gets.

    @property
    def results(self) -> dict[str, Any]:
        """Return the content of the run's results.json."""
        return json.loads((self.folder / "results.json").read_bytes())

    @property
    def findings(self) -> "pd.DataFrame":
        """Return a line for each finding of each model, including the tests that passed."""
        import pandas as pd

        lines = [
            {"model": name, **finding}
            for name, model in self.results["models"].items()
            for finding in model["findings"]
        ]
        return pd.DataFrame(lines, columns=_FINDING_COLUMNS)

    @property
    def metrics(self) -> "pd.DataFrame":
        """Return a line for each metric of each model, with its 95% interval."""
        import pandas as pd

        lines = [
            {"model": name, "metric": metric, **estimate}
            for name, model in self.results["models"].items()
            for metric, estimate in (model["metrics"] or {}).items()
        ]
        return pd.DataFrame(lines, columns=["model", "metric", "value", "low", "high"])

    def explainer(self, model: str | None = None, *, jobs: int | None = None) -> "Explainer":
        """Return an audited model's explainer, on the test set and with the audit's settings.

        `model` is by default the loaded one, or else the champion.
        """
        from xaudit.commands.notebook.explainer import Explainer
        from xaudit.commands.notebook.from_run import FromRun
        from xaudit.runs.folder import RunFolder

        return Explainer._of(FromRun(RunFolder(self.folder), model, workers(jobs)))

    def _repr_html_(self) -> str:
        """Return the summary and the findings that count, for a notebook."""
        findings = self.findings
        counts = findings["status"].isin(["warn", "fail"]) & ~findings["advisory"].astype(bool)
        shown = findings.loc[counts, ["model", "status", "id", "summary"]]
        table = shown.to_html(index=False, justify="left") if len(shown) else ""
        return f"<pre>{html.escape(self.summary)}</pre>{table}"


@naming_system_errors()
def run(
    config: PathLike | Mapping[str, Any],
    *,
    data: Any = None,
    test: Any = None,
    out: PathLike | None = None,
    cache: PathLike | None = None,
    jobs: int | None = None,
    overrides: Sequence[str] = (),
    only: Sequence[str] = (),
    force: bool = False,
    scheduler: str | None = None,
    progress: "Progress | None" = None,
) -> Run:
    """Run an audit, and return the finished run. Bad input raises a ConfigError or a DataError.

    Args:
        config: The path of a YAML file, or a mapping with the same keys. In a mapping, a fitted
            object may take the place of a model's entry, or of its `path`.
        data: A DataFrame or an Arrow table, to take the place of `data.path`.
        test: Likewise the test set, to take the place of `data.test`.
        out: The run's folder, by default a dated one in `reports/`. It must be new or empty, or
            hold the run of the same inputs, which is then returned.
        cache: The folder of the stage cache. By default `$XAUDIT_CACHE`, or `~/.cache/xaudit`.
        jobs: The number of worker threads. By default the number of cores, up to 8.
        overrides: Changes to the config, such as "explain.lime.samples=1000".
        only: The explainers to run. By default all those that the config switches on.
        force: Whether to compute again what the cache already has.
        scheduler: The address of a Dask scheduler, on whose workers the stages then run.
        progress: The command line's progress bar. By default progress is logged to "xaudit".
    """
    # Some libraries add warning filters as they are imported, and the caller's must stay as they
    # are.
    with warnings.catch_warnings(), tempfile.TemporaryDirectory() as temporary_folder:
        from xaudit.commands.run import steps
        from xaudit.core.config.source import Source
        from xaudit.core.engine.progress import Progress
        from xaudit.core.engine.scheduler import Engine
        from xaudit.core.store.cache import Cache
        from xaudit.runs.folder import FRAME, TEST_FRAME

        scratch = Path(temporary_folder)
        source = Source.open(_with_models_saved(config, scratch), overrides)
        if data is not None:
            source.override(f"data.path={_save_frame(data, scratch / FRAME)}")
        if test is not None:
            source.override(f"data.test={_save_frame(test, scratch / TEST_FRAME)}")
        engine = Engine(
            cache=Cache.at(cache),
            force=force,
            jobs=workers(jobs),
            progress=progress or Progress(),
            scheduler=scheduler,
        )
        folder = None if out is None else Path(out)
        return steps.audit(source, engine, folder, only, scratch, summarise)


@naming_system_errors()
def monitor(
    run: Run | PathLike,
    data: Any = None,
    *,
    labels: Any = None,
    history: PathLike | None = None,
    out: PathLike | None = None,
    model: str | None = None,
    jobs: int | None = None,
    overrides: Sequence[str] = (),
    scheduler: str | None = None,
    progress: "Progress | None" = None,
) -> Run:
    """Score new rows with an audited model, compare them with the audit, and return the new run.

    Args:
        run: The audit, or its folder.
        data: The new rows: a file, a folder or a pattern of files, a DataFrame or an Arrow table.
            Without these or `labels`, the audit's SQL query is run again.
        labels: Ids and outcomes for rows that were monitored before, in any form that `data` has,
            or as "sql:" and a query.
        history: The folder with the earlier runs, at any depth. By default the parent of `out`.
        model: The name of the model. By default the loaded one, or else the champion.

    The other arguments are as for `xaudit.run`.
    """
    with warnings.catch_warnings(), tempfile.TemporaryDirectory() as temporary_folder:
        from xaudit.commands.monitor import steps
        from xaudit.commands.monitor.request import Arguments
        from xaudit.core.engine.progress import Progress
        from xaudit.core.engine.scheduler import Engine
        from xaudit.runs.folder import FRAME, RunFolder

        scratch = Path(temporary_folder)
        audit = RunFolder(run.folder if isinstance(run, Run) else Path(run))
        source = audit.source(overrides)
        if isinstance(data, str | os.PathLike):
            source.override(f"data.path={os.fspath(data)}")
        elif data is not None:
            source.override(f"data.path={_save_frame(data, scratch / FRAME)}")
        if labels is not None and not isinstance(labels, str | os.PathLike):
            labels = _save_frame(labels, scratch / "labels.parquet")
        arguments = Arguments(
            audit,
            source,
            model,
            out=None if out is None else Path(out),
            labels=None if labels is None else os.fspath(labels),
            history=None if history is None else Path(history),
        )
        engine = Engine(jobs=workers(jobs), progress=progress or Progress(), scheduler=scheduler)
        return steps.monitor(arguments, scratch, engine, summarise)


def _save_frame(frame: Any, path: Path) -> Path:
    """Save a DataFrame or an Arrow table, to be read like any data file, and return its path."""
    from xaudit.data.reading.saved_frames import save_frame

    save_frame(frame, path)
    return path


def _with_models_saved(
    config: PathLike | Mapping[str, Any], scratch: Path
) -> PathLike | Mapping[str, Any]:
    """Return the config with a file in `scratch` in the place of each fitted object.

    As a file, a model is hashed, loaded and stored in the run like any other.
    """
    if not (isinstance(config, Mapping) and isinstance(config.get("models"), Mapping)):
        return config
    models = {}
    for position, (name, entry) in enumerate(config["models"].items()):
        models[name] = _with_model_saved(entry, scratch / f"model-{position}.joblib")
    return {**config, "models": models}


def _with_model_saved(entry: Any, path: Path) -> Any:
    """Return a model's config entry, after saving its fitted object to `path` if it has one."""
    import joblib

    settings = dict(entry) if isinstance(entry, Mapping) else {"path": entry}
    model = settings.get("path")
    is_fitted = callable(model) or hasattr(model, "predict") or hasattr(model, "predict_proba")
    if not is_fitted:
        return entry
    try:
        joblib.dump(model, path)
    except Exception as error:
        raise ConfigError(f"models: a model cannot be pickled, as its run needs: {error}") from None
    return settings | {"path": path}


def summarise(finished: "FinishedRun") -> Run:
    """Return the small public record of a finished run."""
    from xaudit.commands.shared import summary

    results = finished.results
    exit_code = ExitCode.DONE
    if finished.delivery.failure:
        exit_code = ExitCode.UNDELIVERED
    elif results.failed:
        exit_code = ExitCode.STAGE_FAILED
    return Run(
        folder=finished.folder,
        reports={name: finished.report_of(name) for name in results.models},
        champion=results.champion,
        verdict=results.verdict,
        exit_code=int(exit_code),
        summary="\n".join(summary.lines(finished)),
        undelivered=finished.delivery.failure,
        is_retry=finished.is_retry,
        news=json.loads(finished.news.model_dump_json()),
    )
