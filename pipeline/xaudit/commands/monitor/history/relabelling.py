"""Gives late labels to the rows that were monitored before, so that their periods are judged again.

The rows come from the earlier runs' ledgers, which have their scores, so no features are needed. A
period in which a label is new or corrected becomes one of this run's own.
"""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from xaudit.analysis.schema.monitoring import JoinedLabels
from xaudit.commands.monitor.history import ledger
from xaudit.commands.monitor.history.earlier_runs import EarlierRuns
from xaudit.commands.monitor.reading.gathering import GatheredRows
from xaudit.commands.monitor.reading.identity import latest_of_each
from xaudit.commands.monitor.reading.labels import LateLabels
from xaudit.commands.monitor.reading.period_rows import PeriodRows
from xaudit.core.errors import DataError
from xaudit.core.wording import listing
from xaudit.data.summaries import maturity

log = logging.getLogger("xaudit")

_MOST_STORED_LINES = 100
_MOST_LOGGED_IDS = 5


def relabel(
    gathered: GatheredRows, labels: LateLabels, earlier_runs: EarlierRuns, may_log_ids: bool
) -> JoinedLabels:
    """Put the labels into `gathered`, with the periods that they change, and return an account."""
    has_own_rows = bool(gathered.periods)
    names = _periods_to_search(gathered, earlier_runs)
    own = {ledger.name_of(period, gathered): period for period in gathered.periods}
    monitored = _monitored_rows([*dict.fromkeys([*names, *own])], own, earlier_runs)

    keys = labels.keys if gathered.has_dates else ["id"]
    matches = labels.table.reset_index(names="position").merge(
        monitored.drop(columns=[] if "start" in keys else ["start"]),
        on=keys,
        suffixes=("", "_before"),
    )
    unmatched = labels.table.drop(index=matches["position"].unique())
    is_ambiguous = matches.duplicated("position", keep=False)
    is_ambiguous |= matches.duplicated(["period", "key"], keep=False)
    ambiguous = matches.loc[is_ambiguous, "position"].nunique()
    matches = _with_exposure(matches[~is_ambiguous], gathered)
    if matches.empty and not has_own_rows:
        raise DataError(_why_nothing_matches(labels, len(monitored), ambiguous, gathered))
    if len(unmatched) and may_log_ids:
        examples = [repr(labels.ids.text(at)) for at in unmatched.index[:_MOST_LOGGED_IDS]]
        log.warning("ids that match no monitored row include %s", listing(examples))

    final = _without_immature(matches, monitored, gathered)
    is_changed = final["outcome"] != final["label"]
    is_changed |= final["exposure"].notna() & (final["exposure"] != final["exposure_before"])
    changed = final[is_changed]
    changes = {str(name): lines for name, lines in changed.groupby("period")}
    if not changes and not has_own_rows:  # A run is about some period, even if nothing is new.
        changes = {matches["period"].max(): changed}
    for name, lines in changes.items():
        own[name] = _with_labels(_all_rows(name, own.get(name), gathered, earlier_runs), lines)
    gathered.periods = [own[name] for name in sorted(own)]
    gathered.files.append(labels.file)
    return JoinedLabels(
        file=labels.file,
        outcomes=len(labels.table),
        new=changed["label"].isna().sum(),
        corrected=changed["label"].notna().sum(),
        known=len(final) - len(changed),
        ambiguous=ambiguous,
        unmatched=len(unmatched),
        unmatched_lines=unmatched["line"].head(_MOST_STORED_LINES).tolist(),
    )


def _periods_to_search(gathered: GatheredRows, earlier_runs: EarlierRuns) -> list[str]:
    """Return the names of the earlier periods that are cut as this run's are.

    For a run without rows of its own, this also settles whether its periods have dates.
    """
    dated = [name for name in earlier_runs.periods if name.startswith(f"{gathered.job.every}-")]
    if not gathered.periods:
        gathered.has_dates = bool(dated)
    undated = [name for name in earlier_runs.periods if name.startswith(ledger.UNDATED)]
    return dated if gathered.has_dates else undated


def _monitored_rows(
    names: list[str], own: dict[str, PeriodRows], earlier_runs: EarlierRuns
) -> pd.DataFrame:
    """Return a line for each monitored row that has an id, with the last label that it got."""
    tables = []
    for name in names:
        parts = earlier_runs.values_of(name)
        if name in own:
            parts.append(own[name].values)
        for values in parts:
            exposure = np.nan if values.exposure is None else values.exposure
            columns = {
                "period": name,
                "start": ledger.start_of(name),
                "key": values.keys,
                "id": values.id_hashes,
                "day": values.days.astype(float),
                "label": values.labels.astype(float),
                "exposure": exposure,
            }
            tables.append(pd.DataFrame(columns)[values.id_hashes != 0])
    if not tables:
        raise DataError(
            "There are no monitored rows to which labels could be joined. Name the folder of the "
            "earlier runs with --history, and keep the `periods.every` that they had."
        )
    # For each column, `last` takes the last value that is not missing.
    return pd.concat(tables).groupby(["period", "key"], as_index=False, sort=False).last()


def _with_exposure(matches: pd.DataFrame, gathered: GatheredRows) -> pd.DataFrame:
    """Return the matches with each outcome per unit of exposure, if the audit has an exposure."""
    column = gathered.job.data.exposure
    if column is None:
        return matches
    exposure = matches["exposure"].fillna(matches["exposure_before"])
    if not (exposure > 0).all():
        raise DataError(f"The labels need the column {column!r}, which their rows did not have.")
    outcome = matches["outcome"].where(matches["exposure"].notna(), matches["outcome"] / exposure)
    return matches.assign(outcome=outcome, exposure=exposure)


def _without_immature(
    matches: pd.DataFrame, monitored: pd.DataFrame, gathered: GatheredRows
) -> pd.DataFrame:
    """Return the matches whose labels are final by `data.outcome_window`, and count the others."""
    options = gathered.job.options
    if not options.outcome_window or matches.empty:
        return matches
    gathered.as_of = maturity.day_of_labels(options.as_of, monitored["day"].to_numpy())
    days = matches["day"].to_numpy()
    is_immature = maturity.is_immature(days, options.outcome_window, gathered.as_of)
    gathered.immature_labels += int(is_immature.sum())
    return matches[~is_immature]


def _all_rows(
    name: str, own: PeriodRows | None, gathered: GatheredRows, earlier_runs: EarlierRuns
) -> PeriodRows:
    """Return a period's rows from the earlier runs and this one, in the order of their keys."""
    parts = ledger.rows_in_turn(earlier_runs.parts_of(name, gathered.job), gathered)
    if own is not None:
        parts.append(own)
    rows = latest_of_each(PeriodRows.concatenate(parts))
    return replace(rows, digest=ledger.digest_of(name))


def _with_labels(rows: PeriodRows, lines: pd.DataFrame) -> PeriodRows:
    """Return the rows with the outcomes of these matches."""
    values = rows.values
    lines = lines[np.isin(lines["key"], values.keys)]  # The others are in a damaged run.
    positions = np.searchsorted(values.keys, lines["key"].to_numpy())
    labels = values.labels.astype(float)
    labels[positions] = lines["outcome"]
    exposure = values.exposure
    if lines["exposure"].notna().any():
        exposure = np.full(len(values), np.nan) if exposure is None else exposure.copy()
        exposure[positions] = lines["exposure"]
    return replace(rows, values=replace(values, labels=labels, exposure=exposure))


def _why_nothing_matches(
    labels: LateLabels, monitored_rows: int, ambiguous: int, gathered: GatheredRows
) -> str:
    """Return the message for a table of which no outcome can be joined."""
    options = gathered.job.options
    opening = f"No outcome in {labels.file} could be joined."
    if not monitored_rows:
        return f"{opening} The rows were monitored without their ids, in {options.id}."
    if ambiguous:
        advice = f" Add the column {gathered.job.date_column}." if gathered.has_dates else ""
        advice = advice if "start" not in labels.keys else ""
        return f"{opening} Each id that is known belongs to several monitored rows.{advice}"
    keys = "ids and periods" if "start" in labels.keys else "ids"
    return f"{opening} None of its {keys} match any of the {monitored_rows:,} monitored rows."
