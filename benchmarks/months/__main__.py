"""Measures how often monitoring is right, on ordinary months and on planted faults.

Run it as `python -m benchmarks.months DATA`, where DATA is the folder of the public data files. It
prints each wrong outcome, and then its tables.
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

from benchmarks.months import peers, trials, world
from benchmarks.months.faults import FAULTS
from benchmarks.months.tables import TABLES
from benchmarks.months.trials import Outcome
from benchmarks.timing import print_table, share_of

_ORDINARY = ("Ordinary: warn", "Ordinary: fail", "New season: warn", "New season: fail")
_PLANTED = ("Gross: raised", "Gross: right status", "Subtle: raised")


def main() -> None:
    """Monitor the worlds that the arguments ask for, and print the results."""
    arguments = _parse_arguments()
    warnings.simplefilter("ignore")
    settings = world.settings(arguments.draws, arguments.seed)
    if arguments.tables:
        settings = [setting for setting in settings if setting.table.name in arguments.tables]
    monitor = partial(trials.monitor, data_folder=arguments.data, faults=arguments.faults)
    with ProcessPoolExecutor(arguments.jobs) as pool:
        outcomes = list(chain.from_iterable(pool.map(monitor, settings)))
        by_monitor = {"xaudit": outcomes}
        if arguments.peers:
            # The peers are slow, so they get only the first draw.
            first_draw = settings[: len(settings) // arguments.draws]
            by_monitor["xaudit, on the peers' months"] = [
                outcome for outcome in outcomes if outcome.setting in first_draw
            ]
            for peer in peers.PEERS:
                ask = partial(peers.ask, peer, arguments.peers, arguments.data, arguments.faults)
                by_monitor[peer] = list(chain.from_iterable(pool.map(ask, first_draw)))

    _print_wrong(outcomes)
    _print_parts(outcomes)
    rows = [[name, *_ordinary(said), *_planted(said)] for name, said in by_monitor.items()]
    print_table("In all", ("", *_ORDINARY, *_PLANTED), rows)
    # All monitors watch the same model, so it is wrong in the same periods.
    wrong = {
        (outcome.setting, outcome.period) for outcome in outcomes if not outcome.is_model_right
    }
    rows = [
        [name, *_ordinary([item for item in said if (item.setting, item.period) not in wrong])]
        for name, said in by_monitor.items()
    ]
    print_table("Without the periods in which the model is truly far off", ("", *_ORDINARY), rows)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.months")
    parser.add_argument("data", type=Path, help="the folder of the public data files")
    parser.add_argument("--draws", type=int, default=4, help="worlds of each table and length")
    parser.add_argument("--faults", type=int, default=6, help="faults in each world")
    parser.add_argument("--tables", nargs="+", choices=[table.name for table in TABLES])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, help="by default every core")
    parser.add_argument("--peers", type=Path, help="the folder of the peers' environments")
    return parser.parse_args()


def _ordinary(outcomes: list[Outcome]) -> list[str]:
    """Return the shares of the ordinary periods that warn and fail, with new seasons apart."""
    cells = []
    for has_seen_season in (True, False):
        periods = [
            outcome
            for outcome in outcomes
            if outcome.fault is None and outcome.has_seen_season == has_seen_season
        ]
        cells.append(share_of([bool(period.alarms) and not period.fails for period in periods]))
        cells.append(share_of([period.fails for period in periods]))
    return cells


def _planted(outcomes: list[Outcome]) -> list[str]:
    """Return the shares of the faults that were found."""
    gross = [outcome for outcome in outcomes if outcome.size == "gross"]
    subtle = [outcome for outcome in outcomes if outcome.size == "subtle"]
    return [
        share_of([outcome.is_raised for outcome in gross]),
        share_of([outcome.is_right for outcome in gross]),
        share_of([outcome.is_raised for outcome in subtle]),
    ]


def _print_wrong(outcomes: list[Outcome]) -> None:
    for outcome in outcomes:
        if not outcome.is_right:
            print(f"\n{outcome}")
            for alarm in outcome.alarms:
                print(f"  {alarm.check} {alarm.status} {alarm.summary}")


def _print_parts(outcomes: list[Outcome]) -> None:
    """Print the results by table, by length of development, and by fault."""
    rows = []
    for table in TABLES:
        in_table = [outcome for outcome in outcomes if outcome.setting.table == table]
        rows.append([table.name, *_ordinary(in_table), *_planted(in_table)])
    for months in world.DEVELOPMENT_MONTHS:
        of_length = [outcome for outcome in outcomes if outcome.setting.months == months]
        rows.append([f"{months} months", *_ordinary(of_length), *_planted(of_length)])
    print_table("By table and by development", ("", *_ORDINARY, *_PLANTED), rows)
    rows = [
        [fault.name, *_planted([outcome for outcome in outcomes if outcome.fault == fault])]
        for fault in FAULTS
    ]
    print_table("By fault", ("Fault", *_PLANTED), rows)


if __name__ == "__main__":
    main()
