"""The report's section on how a model was chosen, retrained, and compared with simpler ones.

A candidate is a model with one choice of its hyperparameters. Each model keeps its best candidate,
and the best of those is the champion. The kept candidate is then retrained on the train and
validation rows together. A model that the user supplied goes through none of this,
and has the type "loaded".
"""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Fold, Section, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.checks.baseline import Challenge
from xaudit.checks.threshold.measure import CutOffs
from xaudit.core.wording import count, interval, listing, number
from xaudit.metrics.catalog import metric_phrase, metric_title
from xaudit.models.records import Candidate, Fit, Retraining, Selection
from xaudit.report.pages import page_one

# This section reports the failure of any stage whose name starts with one of these.
_STAGE_PREFIXES = (
    "candidate",
    "fit",
    "load",
    "retraining",
    "deployment",
    "challenge",
    "fast_path",
    "refits",
    "further rows",
    "forecast",
    "holdouts",
    "development",
)


def section(page: Page) -> Section:
    """Return the section "Selection and retraining"."""
    return Section("selection", "Selection and retraining", list(_blocks(page)), _lead(page))


def _lead(page: Page) -> str:
    if page.model.is_loaded:
        return f"This model is {page_one.role(page)}."
    if page.name in page.results.decisive:
        return "This model is the champion."
    main = page.results.decisive[0]
    if page.results.models[main].is_loaded:
        return f"This model is a challenger; the verdict is that of the supplied model, “{main}”."
    return f"This model is a challenger; the champion is “{main}”."


def _blocks(page: Page) -> Iterator[Block]:
    model = page.model
    for stage in model.failures:
        if stage.startswith(_STAGE_PREFIXES):
            yield from page.why_absent(stage)
    if model.selection:
        yield from _candidates(page, model.selection)
    if model.is_loaded:
        yield Text("It was not selected, tuned or retrained.")
    if model.fit:
        yield from _describe_fit(page, model.fit)
    # Where cut-offs were measured, their own section tells of the threshold.
    if model.threshold is not None and not page.find(CutOffs):
        yield Text(f"The decision is {page.decision_rule()}.")
    yield from _describe_constraints(page)
    if challenge := page.find(Challenge):
        yield _table_of_simpler_models(challenge)
    if page.results.deployment and page.name == page.results.champion:
        yield Text(
            "A deployment model with the same settings was fitted on all "
            f"{count(page.results.deployment.rows, 'row')} and saved as models/deployment. "
            "It is not the audited model, and no rows are left to test it on.",
            "caution",
        )


def _describe_fit(page: Page, fit: Fit) -> Iterator[Text]:
    """Yield which rows the model was fitted on, and any warnings from fitting or loading it."""
    model = page.model
    # `fit.parts` names the parts of the data, such as "train", on which the model was fitted.
    if model.is_loaded and not fit.parts:
        yield Text(
            "Its training rows are not known. If they include rows of the test set, every "
            "score here is too good. This data's rows stand in for them below.",
            "caution",
        )
    if model.selection and model.retraining:
        yield Text(_describe_retraining(model.retraining, model.selection.metric, fit))
    elif model.selection:
        rows = count(fit.rows, "row")
        yield Text(f"The audited model was fitted on {listing(fit.parts)}: {rows}.")
    for warning in fit.warnings:
        yield Text(warning, "caution")


def _describe_retraining(retraining: Retraining, metric: str, fit: Fit) -> str:
    if retraining.reverted:
        outcome = "That is clearly worse, so the audit reverted to the train-only fit"
    else:
        outcome = "Retraining did no clear harm, so the audit is of the retrained model"
    return (
        f"Retraining on train and validation took {metric_phrase(metric)} on the test set "
        f"from {number(retraining.train_only, 4)} to {number(retraining.retrained, 4)}, "
        f"a difference of {interval(retraining.difference, 2)}. {outcome}, fitted on "
        f"{count(fit.rows, 'row')}. The test set was used to check the retraining, but not to "
        "choose between models."
    )


def _describe_constraints(page: Page) -> Iterator[Text]:
    """Yield which features the config keeps from this model, and which it makes monotone."""
    settings = page.config.models[page.name]
    if settings.drop:
        dropped = page.data.with_derived(settings.drop)
        names = [name for name in page.ranked_features if name in dropped]
        yield Text(f"This model does without {page.labels(names)}.")
    if settings.monotone:
        constraints = listing(
            f"{direction} in {page.label(name)}" for name, direction in settings.monotone.items()
        )
        yield Text(f"It is constrained to be {constraints}.")


def _table_of_simpler_models(challenge: Challenge) -> Table:
    head = (
        "Against the simpler model",
        f"Difference in {metric_phrase(challenge.metric)} on the test set",
    )
    rows = [(name, interval(difference, 2)) for name, difference in challenge.differences.items()]
    return Table(head, rows, figures_from=1)


def _candidates(page: Page, selection: Selection) -> Iterator[Block]:
    """Yield how the candidates were scored, and a fold with their scores, the best first."""
    if selection.method == "validation":
        method = "on validation"
    else:
        method = f"by {len(selection.winner.fold_scores)}-fold cross-validation"
    # `gain` is 1 if a higher score is better, and -1 if a lower one is.
    better = "higher" if selection.gain > 0 else "lower"
    yield Text(
        f"Candidates were scored {method}; {better} is better. These scores belong to the models "
        f"before retraining. The best trained model is “{page.results.champion}”."
    )
    listed = _listed_candidates(page)
    listed.sort(key=lambda entry: -selection.gain * entry[1].score)
    rows = [
        (title, _hyperparameters(candidate), number(candidate.score, 4), _against_best(candidate))
        for title, candidate in listed
    ]
    head = ("Model", "Settings", metric_title(selection.metric), "Against the best")
    table = Table(head, rows, figures_from=2)
    yield Fold(f"The scores of {count(len(rows), 'candidate')}", [table])


def _listed_candidates(page: Page) -> list[tuple[str, Candidate]]:
    """Return all of this model's candidates and each other model's best, each with its title."""
    listed = []
    for name, model in page.results.models.items():
        if model.selection is None:
            continue
        for candidate in model.selection.candidates:
            if candidate is model.selection.winner:
                listed.append((f"{name} (kept)", candidate))
            elif name == page.name:
                listed.append((name, candidate))
    return listed


def _against_best(candidate: Candidate) -> str:
    """Return how a candidate compares with the best one of all, or "" if that was not measured."""
    if candidate.behind is None:
        return ""
    if not candidate.within_noise:
        return "worse"
    # Only a candidate with the best score is behind by exactly 0.
    return "within noise" if candidate.behind.value else "best"


def _hyperparameters(candidate: Candidate) -> str:
    text = ", ".join(f"{key}={value}" for key, value in candidate.params.items()) or "defaults"
    if candidate.rounds:
        text += f"; stopped at {count(candidate.rounds, 'round')}"
    return text
