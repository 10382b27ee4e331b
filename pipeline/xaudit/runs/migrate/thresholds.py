"""Migrates the decision thresholds of binary classifiers.

Format 1 wrote 0.5 for a threshold that nobody stated, and did not say where a threshold came from.
A config states either a number, or a rule by which to find one, such as "f1" or {rate: 0.2}.
"""

from xaudit.metrics.thresholds import DEFAULT_THRESHOLD, ThresholdSource
from xaudit.runs.migrate.old_run import OldRun, Tree


def unset_default(config: Tree, run: OldRun) -> None:
    """Unset the config's top-level threshold if it is 0.5, which format 1 treated as unset."""
    if config.get("threshold") == DEFAULT_THRESHOLD:
        config["threshold"] = None


def add_sources(results: Tree, run: OldRun) -> None:
    """Give each model that has a threshold the source that the run's config implies."""
    config = run.tree("config.json")
    unset_default(config, run)
    for name, model in results["models"].items():
        if model.get("threshold") is not None:
            model["threshold_source"] = _source(model, config["models"][name], config)


def _source(model: Tree, model_settings: Tree, config: Tree) -> ThresholdSource:
    """Return where a model's threshold came from."""
    of_model = model_settings.get("threshold")
    stated = config.get("threshold") if of_model is None else of_model
    if stated is None:
        return "default" if round(model["threshold"], 6) == DEFAULT_THRESHOLD else "model_file"
    is_rule = isinstance(stated, str | dict)
    if not is_rule:
        return "config" if of_model is None else "model_key"
    if model["type"] != "loaded":
        return "rule"
    # A rule applies to a loaded model only if the model has no threshold of its own. The fit then
    # has a warning that says so.
    notes = model["fit"]["warnings"]
    return "rule" if any("from the config's rule" in note for note in notes) else "model_file"
