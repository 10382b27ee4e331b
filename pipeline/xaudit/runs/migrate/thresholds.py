"""Format 1 wrote 0.5 for a threshold that nobody stated, and did not say where one came from."""

from xaudit.metrics.thresholds import DEFAULT_THRESHOLD, ThresholdSource
from xaudit.runs.migrate.old_run import OldRun, Tree


def unset_default(config: Tree, run: OldRun) -> None:
    """Take a general threshold of 0.5 as unset, which is how format 1 judged it."""
    if config.get("threshold") == DEFAULT_THRESHOLD:
        config["threshold"] = None


def add_sources(results: Tree, run: OldRun) -> None:
    """Give each model that has a threshold the source that the run's config implies."""
    config = run.tree("config.json")
    unset_default(config, run)
    for name, model in results["models"].items():
        if model.get("threshold") is not None:
            model["threshold_source"] = _source(model["threshold"], config, name)


def _source(threshold: float, config: Tree, model: str) -> ThresholdSource:
    """Return where a model's threshold came from."""
    of_model = config["models"][model].get("threshold")
    stated = config.get("threshold") if of_model is None else of_model
    if stated is None:
        return "default" if round(threshold, 6) == DEFAULT_THRESHOLD else "model_file"
    if isinstance(stated, str | dict):
        return "rule"
    return "config" if of_model is None else "model_key"
