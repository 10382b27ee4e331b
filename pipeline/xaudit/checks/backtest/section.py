"""Shows the backtest: traffic lights by period and grade, the test of ranking, and migration."""

import itertools
from collections.abc import Iterator, Sequence

from scipy.special import ndtri

from xaudit.analysis.display.blocks import Badge, Block, Cell, Fold, Section, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.periods import GradeOutcome, Migration, Period
from xaudit.core.wording import listing, number, p_value, percent, signed
from xaudit.data.summaries import periods as calendar
from xaudit.explainers.tables.grades import has_own_grades
from xaudit.metrics.backtesting import AMBER_LEVEL, RED_LEVEL

_MOST_PERIODS = 24  # The latest are shown.
_MOST_GRADES_ACROSS = 12


def section(page: Page, all_periods: Sequence[Period]) -> Section:
    """Return the section "Backtest". It is empty if no period has grades or a migration."""
    periods = [period for period in all_periods if period.grades][-_MOST_PERIODS:]
    blocks: list[Block] = []
    if periods:
        blocks += _grades(page, periods)
        blocks += _ranking_and_concentration(page, periods)
    blocks += _migration([period for period in all_periods if period.migration][-_MOST_PERIODS:])
    return Section("backtest", "Backtest", blocks, _lead(periods), stays_open=has_own_grades(page))


def _name(period: Period) -> str:
    return calendar.name(period.start, period.every)


def _lead(periods: Sequence[Period]) -> str:
    """Return a sentence that counts the lights, or "" if there are none."""
    lights = [grade.light for period in periods for grade in period.grades if grade.light]
    if not lights:
        return ""
    return (
        "Each band of scores, or grade, gets a traffic light in each period. The lights only catch "
        f"predictions that are too low, and do not change the result. Of {len(lights):,} lights, "
        f"{lights.count('red')} came out red and {lights.count('amber')} amber. Chance alone would "
        f"turn about one in {1 / RED_LEVEL:g} red."
    )


def _grades(page: Page, periods: Sequence[Period]) -> Iterator[Block]:
    """Yield the grid of lights if the grades fit across a page, and then every figure."""
    grade_count = len(periods[-1].grades)
    has_lights = page.data.probabilities
    figures = _table_of_figures(periods, has_lights)
    if not has_lights:
        yield Text(
            "The scores are not probabilities, so no grade has a predicted rate to test.", "note"
        )
        yield figures
        return
    if grade_count <= _MOST_GRADES_ACROSS:
        head = ["Period", "All", *map(str, range(1, grade_count + 1))]
        rows = [
            [_name(period), *map(_light, [period.portfolio, *period.grades])] for period in periods
        ]
        yield Table(head, rows, caption="Traffic lights by period and grade")
        yield Fold("The figures behind the lights", [figures])
    else:
        yield figures
    yield Text(
        f"An event is a row of {page.quoted(page.data.classes[1])}. A light is amber if so many "
        f"events would occur with a chance of at most {percent(AMBER_LEVEL)} at the predicted "
        f"rate, and red at {percent(RED_LEVEL)}. That is the exact binomial test, which takes the "
        "rows as independent.",
        "note",
    )


def _light(outcome: GradeOutcome | None) -> Cell:
    return Badge(outcome.light) if outcome and outcome.light else ""


def _table_of_figures(periods: Sequence[Period], has_lights: bool) -> Table:
    """Return a line for each period as a whole, and for each of its grades that has rows."""
    head = ["Period", "Grade", "Rows", "Events", "Observed"]
    if has_lights:
        head += ["Predicted", "Jeffreys p", "Light"]
    rows = []
    for period in periods:
        for name, outcome in [("all", period.portfolio), *enumerate(period.grades, start=1)]:
            if outcome is None or not outcome.rows:
                continue
            cells: list[Cell] = [_name(period), str(name), f"{outcome.rows:,}"]
            cells += [f"{outcome.events:,}", percent(outcome.observed)]
            if has_lights:
                cells += [percent(outcome.predicted), p_value(outcome.p_value), _light(outcome)]
            rows.append(cells)
    return Table(head, rows, figures_from=2, caption="Events by period and grade")


def _ranking_and_concentration(page: Page, periods: Sequence[Period]) -> Iterator[Block]:
    """Yield a table with a line for each period, and a note on its columns."""
    tests = [period.ranking for period in periods if period.ranking]
    head = ["Period", "Grades out of order", "Concentration"]
    if tests:
        head += ["ROC AUC", "S", "p", "p, with both errors"]
    rows = []
    for period in periods:
        cells = [_name(period), listing(reversals(period.grades)) or "none"]
        cells.append(number(period.concentration, 2))
        if test := period.ranking:
            cells += [number(test.auc), signed(test.statistic, 2)]
            cells += [p_value(test.p_value), p_value(test.p_value_of_both)]
        rows.append(cells + [""] * (len(head) - len(cells)))
    yield Table(head, rows, figures_from=2, caption="Ranking and concentration by period")
    note = (
        "Two neighbouring grades are out of order if the later has clearly fewer events for its "
        "size. Concentration runs from 0, for equally full grades, to 1."
    )
    if tests:
        reference = "the audit's test set" if page.model.watch else "development"
        note += (
            f" S is by how many of its standard errors a period's ROC AUC lies below "
            f"{number(tests[-1].development)}, that of {reference}. "
            "Judge by the last column, which allows for the sampling error of both."
        )
    yield Text(note, "note")


def reversals(grades: Sequence[GradeOutcome]) -> list[str]:
    """Return the neighbouring grades whose rates of events fall by more than chance."""
    filled = [(name, grade) for name, grade in enumerate(grades, start=1) if grade.rows]
    critical = -ndtri(AMBER_LEVEL / max(len(filled) - 1, 1))
    names = []
    for (first_name, first), (second_name, second) in itertools.pairwise(filled):
        pooled = (first.events + second.events) / (first.rows + second.rows)
        error = (pooled * (1 - pooled) * (1 / first.rows + 1 / second.rows)) ** 0.5
        if first.events / first.rows - second.events / second.rows > critical * error:
            names.append(f"{first_name} and {second_name}")
    return names


def _migration(periods: Sequence[Period]) -> Iterator[Block]:
    """Yield the migration into each of these periods in a line, and the latest one's matrix."""
    migrations = [(period, period.migration) for period in periods if period.migration]
    if not migrations:
        return
    head = ["From", "To", "Ids", "Same grade", "Upper bandwidth", "Lower bandwidth"]
    rows = [_migration_row(period, migration) for period, migration in migrations]
    yield Table(head, rows, figures_from=2, caption="Migration between grades, of the same ids")
    period, latest = migrations[-1]
    if len(latest.counts) <= _MOST_GRADES_ACROSS:
        names = [str(grade) for grade in range(1, len(latest.counts) + 1)]
        matrix = [[name, *(f"{ids:,}" for ids in line)] for name, line in zip(names, latest.counts)]
        caption = f"The ids by their earlier grade, down the side, and by that in {_name(period)}"
        yield Table(["Grade", *names], matrix, figures_from=1, caption=caption)
    yield Text(
        "A bandwidth is how far the ids that moved went, as a share of how far they could: the "
        "upper one towards later grades, and the lower one towards earlier ones.",
        "note",
    )


def _migration_row(period: Period, migration: Migration) -> list[str]:
    total = sum(map(sum, migration.counts))
    stayed = sum(line[grade] for grade, line in enumerate(migration.counts))
    return [
        calendar.name(migration.since, period.every),
        _name(period),
        f"{total:,}",
        percent(stayed / total),
        number(migration.upper_bandwidth, 2),
        number(migration.lower_bandwidth, 2),
    ]
