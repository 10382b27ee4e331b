"""Supplies the fields of the explainers' records that the earliest runs of format 1 lack."""

from xaudit.runs.migrate.old_run import OldRun, Tree


def add_missing_fields(results: Tree, run: OldRun) -> None:
    """Give coefficients their `unit`, trees their `cuts`, and surfaces their count of `rows`.

    A surface is the partial dependence on a pair of features.
    """
    for model in results["models"].values():
        explanations = model.get("explanations") or {}
        unit = _coefficient_unit(results["data"], explanations)
        surrogate = explanations.get("surrogate")
        surrogate_fits = surrogate["fits"] if surrogate else []

        all_coefficients = [explanations.get("coefficients")]
        all_coefficients += [fit.get("coefficients") for fit in surrogate_fits]
        for coefficients in filter(None, all_coefficients):
            coefficients["unit"] = coefficients.get("unit") or unit

        # The tree explainer's record and a surrogate's fit both hold their tree under "tree".
        for holder in filter(None, [explanations.get("tree"), *surrogate_fits]):
            if holder.get("tree"):
                holder["tree"].setdefault("cuts", {})

        if pdp := explanations.get("pdp"):
            for surface in pdp["surfaces"]:
                surface.setdefault("rows", pdp["surface_rows"])


def _coefficient_unit(data: Tree, explanations: Tree) -> str:
    """Return the scale of a model's coefficients, for a run that did not record it."""
    if data["classes"]:
        return "log-odds"
    if shap := explanations.get("shap"):
        return shap["unit"]
    return data["target"]
