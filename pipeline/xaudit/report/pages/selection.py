"""How the model was chosen, retrained, and compared with simpler ones."""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Fold, Section, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.checks.baseline import Challenge
from xaudit.checks.threshold.measure import CutOffs
from xaudit.core.wording import count, interval, listing, number
from xaudit.metrics.catalog import metric_phrase, metric_title
from xaudit.models.records import Candidate, Selection


def section(page: Page) -> Section:
    return Section("selection", "Selection and retraining", list(_blocks(page)))


def _blocks(page: Page) -> Iterator[Block]:
    model, fit = page.model, page.model.fit
    for stage in model.failures:
        if stage.startswith(
            ("candidate", "fit", "load", "retraining", "deployment", "challenge", "fast_path")
        ):
            yield from page.why_absent(stage)
    if model.selection:
        yield from _candidates(page, model.selection)
    if model.type == "loaded":
        yield Text("It was not selected, tuned or retrained.")
        if fit and not fit.parts:
            yield Text(
                "Its training rows are not known. If they include rows of the external test, every "
                "score here is too good. This data's rows stand in for them below.",
                "caution",
            )
    if (again := model.retraining) and model.selection and fit:
        outcome = (
            "That is clearly worse, so the audit reverted to the train-only fit"
            if again.reverted
            else "That is not clearly worse, so the retrained model is the audited one"
        )
        yield Text(
            f"Retraining on train and validation took {metric_phrase(model.selection.metric)} on "
            f"the external test from {number(again.train_only, 4)} to "
            f"{number(again.retrained, 4)}, a difference of {interval(again.difference, 2)}. "
            f"{outcome}, fitted on {count(fit.rows, 'row')}. The external test decided this one "
            "choice, and no other."
        )
    elif model.selection and fit:
        yield Text(
            f"The audited model was fitted on {listing(fit.parts)}: {count(fit.rows, 'row')}."
        )
    yield from (Text(note, "caution") for note in (fit.warnings if fit else []))
    if model.threshold is not None and not page.find(CutOffs):
        yield Text(
            f"The decision is {page.quoted(page.data.classes[1])} from a {page.data.score_name} of "
            f"{model.threshold:.4g}."
        )
    yield from _shaping(page)
    if challenge := page.find(Challenge):
        head = (
            "Against the simpler model",
            f"Difference in {metric_phrase(challenge.metric)} on the external test",
        )
        yield Table(head, [(name, interval(d, 2)) for name, d in challenge.differences.items()], 1)
    if page.results.deployment and page.name == page.results.champion:
        yield Text(
            "A deployment model with the same settings was fitted on all "
            f"{count(page.results.deployment.rows, 'row')} "
            "and saved as models/deployment. It is not the audited model, and has no external "
            "test.",
            "caution",
        )


def _shaping(page: Page) -> Iterator[Block]:
    spec = page.config.models[page.name]
    if spec.drop:
        dropped = [
            name for name in page.ranked_features if name in page.data.with_derived(spec.drop)
        ]
        yield Text(f"This model does without {page.labels(dropped)}.")
    if spec.monotone:
        ways = listing(f"{way} in {page.label(name)}" for name, way in spec.monotone.items())
        yield Text(f"It is constrained to be {ways}.")


def _candidates(page: Page, chosen: Selection) -> Iterator[Block]:
    folds, metric = len(chosen.winner.fold_scores), metric_title(chosen.metric)
    how = "on validation" if chosen.method == "validation" else f"by {folds}-fold cross-validation"
    yield Text(
        f"Candidates were scored {how}; {'higher' if chosen.gain > 0 else 'lower'} is "
        "better. These scores belong to the models before retraining. The champion is "
        f"“{page.results.champion}”."
    )
    rows = []
    for name, model in page.results.models.items():
        if model.selection:
            own = model.selection.candidates if name == page.name else [model.selection.winner]
            rows += [(name, candidate, candidate is model.selection.winner) for candidate in own]
    rows.sort(key=lambda row: -chosen.gain * row[1].score)
    table = [
        (name + " (kept)" * kept, _settings(one), number(one.score, 4), _standing(one))
        for name, one, kept in rows
    ]
    head = ("Model", "Settings", metric, "Against the best")
    yield Fold(f"The scores of {count(len(table), 'candidate')}", [Table(head, table, 2)])


def _standing(candidate: Candidate) -> str:
    if candidate.behind is None:
        return ""
    if not candidate.within_noise:
        return "worse"
    return "within noise" if candidate.behind.value else "best"


def _settings(candidate: Candidate) -> str:
    text = ", ".join(f"{key}={value}" for key, value in candidate.params.items()) or "defaults"
    return text + (f"; stopped at {count(candidate.rounds, 'round')}" if candidate.rounds else "")
