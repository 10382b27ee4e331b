"""Measures how often the verdict is right, on sound models and on planted faults.

Run it as `python -m benchmarks.verdicts`. It prints each wrong verdict, and then its tables.
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.timing import print_table, share_of
from benchmarks.verdicts import cases, peers
from benchmarks.verdicts.cases import Outcome
from benchmarks.verdicts.faults import FAULTS, Fault

_SIZES = ("gross", "subtle")
# The peers are slow, so they get only the first two sound cases of each table.
_SOUND_CASES_FOR_PEERS = 44


def main() -> None:
    """Audit the cases that the arguments ask for, and print the results."""
    arguments = _parse_arguments()
    seed = arguments.seed
    warnings.simplefilter("ignore")
    audit = partial(cases.audit, explain=not arguments.no_explainers)
    main_cases = [
        *cases.sound_cases(arguments.sound, seed),
        *cases.faulty_cases(arguments.each, seed),
    ]
    small_cases = cases.faulty_cases(arguments.small, seed, cases.SMALL_TABLES)
    peers_cases = [
        *cases.sound_cases(min(arguments.sound, _SOUND_CASES_FOR_PEERS), seed),
        *cases.faulty_cases(1, seed),
    ]
    with ProcessPoolExecutor(arguments.jobs) as pool:
        outcomes = list(pool.map(audit, main_cases))
        small_outcomes = list(pool.map(audit, small_cases))
        others = {"xaudit, faults in tables under 4,000 rows": small_outcomes}
        if arguments.peers:
            others["xaudit, on the peers' cases"] = [
                outcome for outcome in outcomes if outcome.case in peers_cases
            ]
            folders = [arguments.peers / "cases" / str(case.seed) for case in peers_cases]
            for peer in peers.PEERS:
                ask = partial(peers.ask, peer, arguments.peers / peer)
                others[peer] = list(pool.map(ask, peers_cases, folders))

    _print_wrong(outcomes + small_outcomes)
    for other_outcomes in others.values():
        _print_wrong([outcome for outcome in other_outcomes if outcome.verdict == "incomplete"])
    _print_by_fault(outcomes)
    _print_by_check(outcomes)
    _print_totals({"xaudit": outcomes} | others)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.verdicts")
    parser.add_argument("--sound", type=int, default=440, help="audits of sound models")
    parser.add_argument("--each", type=int, default=8, help="audits of each fault in each size")
    parser.add_argument("--small", type=int, default=2, help="the same, in the small tables")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, help="by default every core")
    parser.add_argument("--no-explainers", action="store_true", help="for a quick look")
    parser.add_argument("--peers", type=Path, help="the folder of the peers' environments")
    return parser.parse_args()


def _detection_rates(outcomes: list[Outcome], faults: Sequence[Fault]) -> list[str]:
    """Return how often these faults were raised by a right check, for each size."""
    planted = [outcome for outcome in outcomes if outcome.case.fault in faults]
    return [
        share_of([outcome.is_right for outcome in planted if outcome.case.size == size])
        for size in _SIZES
    ]


def _sound(outcomes: list[Outcome]) -> list[Outcome]:
    """Return the outcomes of the cases without a fault."""
    return [outcome for outcome in outcomes if outcome.case.fault is None]


def _print_wrong(outcomes: list[Outcome]) -> None:
    for outcome in outcomes:
        if outcome.is_right:
            continue
        print(f"\n{outcome.case}")
        for alarm in outcome.alarms:
            print(f"  {alarm.check} {alarm.status} {alarm.summary}")


def _print_by_fault(outcomes: list[Outcome]) -> None:
    rows = [[fault.name, *_detection_rates(outcomes, [fault])] for fault in FAULTS]
    print_table("By fault", ("Fault", *_SIZES), rows)


def _print_by_check(outcomes: list[Outcome]) -> None:
    false_alarms = Counter(check for outcome in _sound(outcomes) for check in outcome.checks)
    checks_with_faults = [fault.checks[0] for fault in FAULTS]
    rows = []
    for check in dict.fromkeys([*checks_with_faults, *false_alarms]):
        faults = [fault for fault in FAULTS if fault.checks[0] == check]
        rows.append([check, str(false_alarms[check]), *_detection_rates(outcomes, faults)])
    print_table("By check", ("Check", "False alarms", *_SIZES), rows)


def _print_totals(outcomes_by_name: dict[str, list[Outcome]]) -> None:
    rows = []
    for name, outcomes in outcomes_by_name.items():
        passed = share_of([outcome.verdict == "pass" for outcome in _sound(outcomes)])
        failed = share_of([outcome.verdict == "fail" for outcome in _sound(outcomes)])
        rows.append([name, passed, failed, *_detection_rates(outcomes, FAULTS)])
    print_table("In all", ("", "Sound: pass", "Sound: fail", "Gross faults", "Subtle faults"), rows)


if __name__ == "__main__":
    main()
