"""Page one of a report: what a reviewer needs before signing. The email says the same.

It must print on one sheet, so each of its lists and texts has a limit on its length.

A finding is raised if it warns or fails. A raised finding may follow from another, its likely
cause. Page one shows only primary findings: those that are raised, not advisory, and follow from
no other. An advisory finding is no reason against using the model, and only a few are shown. A
finding counts towards the verdict if it is raised, and neither advisory nor waived.
"""

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from xaudit.analysis.display.blocks import Table
from xaudit.analysis.display.chart import Chart
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.parity import PARITY
from xaudit.checks.threshold.measure import CutOffs
from xaudit.core.records import Estimate
from xaudit.core.wording import count, interval, listing, number, percent
from xaudit.explainers.decomposition.records import Decomposition
from xaudit.explainers.effects import effect_words
from xaudit.explainers.shap.records import Shap
from xaudit.metrics.catalog import metric_title
from xaudit.report.pages import changes, findings, in_practice

_MAX_FINDINGS = 5
_MAX_BARS = 6
_MAX_LISTED_STAGES = 12

# The most characters that each kind of text may have.
_TEXT_LENGTH = 220
_FINDING_LENGTH = 290
_DRIVER_LENGTH = 280
_CHANGES_LENGTH = 330
_UNTESTED_LENGTH = 420
_MODEL_NAME_LENGTH = 40
_ADVICE_LENGTH = 170

# The kind of a finding which says that some groups of rows were too small to be tested at all.
TOO_SMALL = "small"
ALL_TESTED = "Nothing: every check could be run."
SPLIT_BY_TIME = (
    "Have the audit run again with the latest rows as its test set. Choose the model from that one."
)


@dataclass(frozen=True)
class Summary:
    """The content of page one. Templates get it as `summary`."""

    facts: list[tuple[str, str]]  # Each is a heading and a text. The first describes the model.
    verdict: str
    tally: str  # A few sentences on how many findings there are.
    findings: list[Finding]  # The worst ones.
    performance: Table | None
    drivers: list[str]  # A sentence for each of the features that matter most.
    chart: Chart | None  # It stands beside the drivers.
    changes: str  # What has changed since the run before.
    untested: str  # What was not tested, and why.
    next_step: str  # What the reader should do now.
    in_practice: str = ""  # The performance in business terms.
    inconclusive: str = ""  # The tests that ran, and could not tell a fault from chance.
    tested: str = "the test set"  # The rows that `performance` was measured on.
    chart_title: str = "What drives the model"

    @property
    def model(self) -> str:
        """Return the model's name, with what kind of model it is."""
        _, description = self.facts[0]
        return description


def summarise(page: Page) -> Summary:
    """Return page one of a model's audit report."""
    compared = list(filter(None, [page.name, _simplest_other_model(page)]))
    surer_scores = "" if has_flattering_split(page) else in_practice.on_all_rows(page, compared)
    return Summary(
        facts=[(heading, shorten(text)) for heading, text in _facts(page).items() if text],
        verdict=page.model.verdict,
        tally=tally(page),
        findings=worst_findings(page),
        performance=_performance_table(page),
        drivers=[
            _first_sentences(text, _DRIVER_LENGTH) for text in effect_words.describe_drivers(page)
        ],
        chart=_chart_of_shares(page) or _importance_chart(page),
        changes=shorten(changes.in_brief(page), _CHANGES_LENGTH),
        untested=shorten(_untested(page), _UNTESTED_LENGTH),
        next_step=next_step(page),
        in_practice=f"{in_practice.on_the_test(page)} {surer_scores}".strip(),
        inconclusive=inconclusive_tests(page),
    )


def shorten(text: str, max_length: int = _TEXT_LENGTH) -> str:
    """Return a text on one line, cut off with "…" if it is too long."""
    one_line = " ".join(text.split())
    return f"{one_line[: max_length - 1]}…" if is_too_long(text, max_length) else one_line


def is_too_long(text: str, max_length: int = _TEXT_LENGTH) -> bool:
    """Return whether `shorten` cuts a text off."""
    return len(" ".join(text.split())) > max_length


def role(page: Page) -> str:
    """Return the model's part in the audit: champion, challenger, or audited as supplied."""
    if page.model.is_loaded:
        return "audited as supplied"
    return "champion" if page.name in page.results.decisive else "challenger"


def next_step(page: Page) -> str:
    """Return what to do with an audited model, with the command for it."""
    model = f" --model {shlex.quote(shorten(page.name, _MODEL_NAME_LENGTH))}"
    if page.name == page.results.decisive[0]:
        model = ""
    remedy = f"`xaudit remedy RUN{model}`"
    sign = f"`xaudit sign RUN{model}`"
    if page.signoffs:
        return "The run has been signed. Keep to the sign-off's decision, and to any conditions."
    match page.model.verdict:
        case "incomplete":
            return "Do not sign this audit. Mend what made its stages fail, and run it again."
        case "fail":
            step = (
                "Do not use this model until its failures are fixed or waived. To search for "
                f"fixes, run {remedy}."
            )
        case "warn" if has_flattering_split(page):
            return SPLIT_BY_TIME
        case "warn" if any(each.counts and each.check == "overlap" for each in page.model.findings):
            step = (
                "Have the audit run again with a test set that repeats no training rows. If you "
                f"accept the repeats and any other warnings, sign with {sign}."
            )
        case "warn":
            step = (
                f"Decide whether the warnings are acceptable. If they are, sign with {sign}. If "
                f"not, search for fixes with {remedy}."
            )
        case _:
            step = f"If the model suits its purpose, sign with {sign}, and then monitor it."
    return f"{step} RUN is this run's folder."


def has_flattering_split(page: Page) -> bool:
    """Return whether the model's test is too easy, because dated rows were split at random."""
    return any(
        finding.counts and (finding.check, finding.kind) == ("leakage", "time")
        for finding in page.model.findings
    )


def metric_cells(estimates: Mapping[str, Estimate], metrics: Iterable[str]) -> list[str]:
    """Return each named metric with its interval, or an empty cell if it was not measured."""
    return [interval(estimates[metric]) if metric in estimates else "" for metric in metrics]


def tally(page: Page) -> str:
    """Return the sentences that count the model's findings and name any stages that failed."""
    sentences = []
    if page.model.failures:
        stages = listing(page.model.failures)
        sentences.append(f"These stages failed, so the audit is not complete: {stages}.")

    listed = [finding for finding in page.model.findings if finding.raised and not finding.advisory]
    standings = Counter(finding.standing for finding in listed)
    nouns = {"fail": "failure", "warn": "warning", "waived": "waived finding"}
    amounts = [count(standings[key], noun) for key, noun in nouns.items() if standings[key]]
    advisory_count = sum(finding.raised and finding.advisory for finding in page.model.findings)
    if amounts:
        sentences.append(f"The checks found {listing(amounts)}.")
    elif advisory_count:
        sentences.append("No check raised a finding that counts against the model.")
    else:
        sentences.append("No check raised a finding.")

    primary_count = len(_primary_findings(page))
    if len(listed) > primary_count:
        causes = "one root cause" if primary_count == 1 else f"{primary_count} root causes"
        sentences.append(f"They probably come down to {causes}.")
    if primary_count > _MAX_FINDINGS:
        sentences.append(f"The {_MAX_FINDINGS} worst are below.")
    if advisory_count > len(_notices(page)):
        sentences.append(f"“All findings” also lists {count(advisory_count, 'advisory note')}.")
    return " ".join(sentences)


def worst_findings(page: Page) -> list[Finding]:
    """Return the findings that page one lists, with shortened summaries.

    Each summary also names the checks whose findings follow from this one.
    """
    shown: list[Finding] = []
    for finding in [*_pick_worst(_primary_findings(page)), *_notices(page)]:
        summary = _first_sentences(finding.summary, _FINDING_LENGTH)
        if effects := _effects_of(finding, page):
            checks = listing(findings.check_titles(effects))
            more = count(len(effects), "more finding")
            summary += f" This is the likely cause of {more}, on {checks}."
        # Advice that has just been given for another finding is not repeated.
        advice = _first_sentences(finding.advice, _ADVICE_LENGTH)
        if any(earlier.advice == advice for earlier in shown):
            advice = ""
        shown.append(finding.model_copy(update={"summary": summary, "advice": advice}))
    return shown


def _first_sentences(text: str, max_length: int) -> str:
    """Return as many whole sentences of a text as fit, or else the shortened text."""
    if not is_too_long(text, max_length):
        return shorten(text, max_length)
    whole_sentences, full_stop, _ = text[: max_length + 1].rpartition(". ")
    return f"{whole_sentences}." if full_stop else shorten(text, max_length)


def inconclusive_tests(page: Page) -> str:
    """Return sentences on the tests that ran and could not decide, or "" if there are none."""
    undecided = [
        finding
        for finding in page.model.findings
        if finding.status == "too_little_data" and finding.kind != TOO_SMALL
    ]
    if not undecided:
        return ""
    # An estimate that is past its limit says more than a mere lack of rows, and so comes first.
    first, *others = sorted(undecided, key=lambda finding: not finding.inconclusive)
    summary = _first_sentences(first.summary, _FINDING_LENGTH)
    if first.inconclusive and "chance" not in summary:  # The shortening may have cut that off.
        summary += " That may be chance."
    text = f"{findings.title(first.check)}: {summary}"
    other_checks = listing(findings.check_titles(others))
    return f"{text} Some tests of {other_checks} are inconclusive too." if others else text


def _notices(page: Page) -> list[Finding]:
    """Return the advisory findings that must not go unseen, as far as page one has room.

    Those of one test, such as on several inputs that may be protected, are shown as one.
    """
    by_test: dict[tuple[str, str], list[Finding]] = {}
    for finding in page.model.findings:
        if finding.raised and finding.advisory and finding.on_page_one:
            by_test.setdefault((finding.check, finding.kind), []).append(finding)
    notices = []
    for group in by_test.values():
        # The longest summary is the one in which a test has found the most.
        first, *others = sorted(group, key=lambda finding: -len(finding.summary))
        if others:
            names = page.labels(name for finding in others for name in finding.features)
            also = f"A similar note applies to {names}."
            summary = f"{shorten(first.summary, _FINDING_LENGTH - len(also) - 1)} {also}"
            first = first.model_copy(update={"summary": summary})
        notices.append(first)
    return notices[: max(_MAX_FINDINGS - len(_primary_findings(page)), 1)]


def _primary_findings(page: Page) -> list[Finding]:
    raised = [finding for finding in page.model.findings if finding.raised]
    return [finding for finding in raised if not finding.advisory and not finding.follows]


def _effects_of(cause: Finding, page: Page) -> list[Finding]:
    """Return the raised findings that follow from this one, directly or through others."""
    raised = [finding for finding in page.model.findings if finding.raised]
    ids = {cause.id}
    while True:
        effects = [finding for finding in raised if finding.follows in ids]
        new_ids = {effect.id for effect in effects} - ids
        if not new_ids:
            return effects
        ids |= new_ids


def _pick_worst(candidates: list[Finding]) -> list[Finding]:
    """Return as many of the findings as page one has room for, in their original order.

    Those that count go before waived ones, and failures before warnings. Among the rest, each
    check's first finding goes before any check's second, so that one check cannot fill the page.
    """
    findings_so_far: Counter[str] = Counter()
    priorities = []
    for finding in candidates:
        is_waived = not finding.counts
        is_warning = finding.status != "fail"
        priorities.append((is_waived, is_warning, findings_so_far[finding.check]))
        findings_so_far[finding.check] += 1
    by_priority = sorted(range(len(candidates)), key=lambda position: priorities[position])
    return [candidates[position] for position in sorted(by_priority[:_MAX_FINDINGS])]


def _facts(page: Page) -> dict[str, str]:
    """Return the facts about the model and its data, by heading. Some may be empty."""
    about = page.config.about
    model = page.model
    estimator = model.fit.card.description if model.fit else model.type
    parity = [finding.summary for finding in model.findings if finding.check == PARITY.name]
    if page.data.task == "binary":
        predicted = f"the {page.quantity()}"
    else:
        predicted = page.with_unit(page.data.target)
    return {
        "Model": f"{page.name} ({estimator}), {role(page)}",
        "Parity": " ".join(parity),
        "Overdue": findings.overdue(page),
        "Version": about.version,
        "Tier": str(about.tier or ""),
        "Owner": about.owner,
        "Developer": about.developer,
        "Validator": about.validator,
        "Predicts": predicted,
        "Adverse class": _describe_adverse_class(page),
        "Purpose": about.purpose,
        "Limits of use": about.limits,
        "Data": _describe_data(page),
        "Further rows": page.further_rows_in_words(),
    }


def _describe_data(page: Page) -> str:
    """Return the data's files and size, and its dates if it was split by time."""
    data = page.data
    text = f"{listing(dict.fromkeys(data.files))}: {count(data.rows, 'row')}"
    earliest_part = next(iter(data.parts.values()))
    test = data.parts["test"]
    if isinstance(earliest_part.first, str):  # A date is stored as text, and a number is not.
        text += f", from {earliest_part.first} to {test.last}"
    return f"{text}. The test set is {_describe_test_set(page)}."


def _describe_test_set(page: Page) -> str:
    """Return how many rows were held out for the test, and how they were chosen."""
    data = page.data
    rows = count(data.parts["test"].rows, "row")
    if data.split_method == "given":
        return f"a separate file of {rows}"
    if "train" not in data.parts:
        return "all of them"
    if data.split_method == "time":
        return f"the latest {rows}"
    if data.split_method == "group":
        return f"{rows}, held out at random by {page.label(str(data.split_column))}"
    return f"{rows}, held out at random"


def _describe_adverse_class(page: Page) -> str:
    """Return the adverse class and how often it is decided.

    If a binary task states none, the text says so, and tells of the positive class instead. For
    any other task without one, it is empty.
    """
    position = page.setup.adverse_or_positive
    if position is None:
        return ""
    name = page.class_name(page.data.classes[position])
    how_often = ""
    if cut_offs := page.find(CutOffs):
        # Only a binary task has cut-offs, and its positive class is at position 1.
        positive_share = cut_offs.in_use.flagged
        share = positive_share if position == 1 else 1 - positive_share
        # Rounding keeps a share of 0 or 1 exact, so that it does not read as "under 0.1%".
        how_often = f"decides for {percent(round(share, 12))} of the test set"
    if page.setup.adverse is not None:
        return f"“{name}”, which the model {how_often}" if how_often else f"“{name}”"
    not_stated = "The config does not say which decision is unfavourable (`adverse`)."
    if how_often:
        return f"{not_stated} The positive class is “{name}”, which the model {how_often}."
    return not_stated


def _performance_table(page: Page) -> Table | None:
    """Return the main metrics of this model, the simplest other one, and a naive prediction.

    It is None if the model's performance was not measured.
    """
    performance = page.model.performance
    if performance is None:
        return None
    metrics = [name for name in in_practice.main_metrics(page) if name in performance.metrics]
    title = f"{shorten(page.name, _MODEL_NAME_LENGTH)} (this model)"
    rows = [[title, *metric_cells(performance.metrics, metrics)]]
    if simplest := _simplest_other_model(page):
        is_simpler = _complexity(page, simplest) < _complexity(page, page.name)
        relation = "a simpler model" if is_simpler else "for comparison"
        title = f"{shorten(simplest, _MODEL_NAME_LENGTH)} ({relation})"
        rows.append([title, *metric_cells(page.results.models[simplest].metrics, metrics)])
    naive = {metric: performance.baseline[metric].value for metric in metrics}
    # The training average is not quite the test set's, which leaves its R² a hair under 0.
    naive_scores = [
        number(round(value, 2) if name == "r2" else value) for name, value in naive.items()
    ]
    rows.append(["No model: always the training average", *naive_scores])
    return Table(["With 95% intervals", *map(metric_title, metrics)], rows, figures_from=1)


def _simplest_other_model(page: Page) -> str | None:
    """Return the name of the least complex other model that was scored, if there is one."""
    models = page.results.models
    others = [name for name, model in models.items() if name != page.name and model.performance]
    return min(others, key=lambda name: _complexity(page, name), default=None)


def _complexity(page: Page, name: str) -> int:
    fit = page.results.models[name].fit
    assert fit is not None
    return fit.card.complexity


def _chart_of_shares(page: Page) -> Chart | None:
    """Return bars for the terms that make most of the model's variance, if that was decomposed."""
    decomposition = page.find(Decomposition)
    if decomposition is None or not decomposition.drawn_terms:
        return None
    terms = decomposition.drawn_terms
    names = [effect_words.term_label(page, term.features) for term in terms]
    return bars(
        alt=f"The leading terms: {listing(names)}.",
        names=names,
        values=[100 * term.share for term in terms],
        label=f"Share of the variance in {page.scale_name(decomposition.unit)} (%)",
    )


def _importance_chart(page: Page) -> Chart | None:
    """Return bars for the leading features in the first ranking, or None if there is no ranking."""
    ranking = next(iter(page.explanations.rankings().values()), None)
    if ranking is None:
        return None
    by_feature = ranking.importances()
    by_input = page.data.importance_by_input(by_feature)
    if isinstance(ranking, Shap):
        axis_label = f"Mean absolute SHAP value ({page.scale_name(ranking.unit)})"
    else:
        axis_label = f"Importance by {ranking.title}"
    if len(by_input) < len(by_feature):
        axis_label += ", derived features credited to their inputs"
    names = [name for name in page.features_that_matter if name in by_input]
    names = sorted(names, key=lambda name: -by_input[name])[:_MAX_BARS]
    if not names:
        return None
    return bars(
        alt=f"The leading features: {page.labels(names)}.",
        names=[page.label(name) for name in names],
        values=[by_input[name] for name in names],
        label=axis_label,
    )


def _untested(page: Page) -> str:
    """Return the sentences on what was switched off, or could not be done."""
    model = page.model
    sentences = []
    if model.left_out:
        sentences.append(f"Switched off: {listing(model.left_out)}.")

    stages_by_reason: dict[str, list[str]] = {}
    for stage, reason in model.impossible.items():
        stages_by_reason.setdefault(reason, []).append(stage)
    for reason, stages in stages_by_reason.items():
        sentences.append(f"No {listing(stages, 'or', _MAX_LISTED_STAGES)}: {reason}.")

    not_run = [
        finding
        for finding in model.findings
        if finding.status == "not_applicable" or finding.kind == TOO_SMALL
    ]
    for check in findings.checks_in(not_run):
        if check != PARITY.name:  # Parity has a line of its own among the facts.
            reasons = [finding.summary for finding in not_run if finding.check == check]
            title = findings.title(check)
            if any(each.check == check and each not in not_run for each in model.findings):
                title = f"One part of {title.lower()}"
            sentences.append(f"{title}: {' '.join(reasons)}")
    return " ".join(sentences) or ALL_TESTED
