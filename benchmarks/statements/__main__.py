"""Measures how often the report's statements about a model are true.

Run it as `python -m benchmarks.statements`. It prints each false claim, and then its table.
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import chain, repeat

from benchmarks.statements import scoring
from benchmarks.statements.scoring import FORMS, KINDS, Outcome
from benchmarks.timing import print_table, share_of


def main() -> None:
    """Score the models that the arguments ask for, and print the results."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.statements")
    parser.add_argument("--models", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, help="by default every core")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    numbers = range(arguments.models)
    with ProcessPoolExecutor(arguments.jobs) as pool:
        by_model = list(pool.map(scoring.judge, numbers, repeat(arguments.seed)))
    by_form = dict(zip(FORMS, map(list, zip(*by_model))))
    for outcome in chain.from_iterable(by_form.values()):
        _print_faults(outcome)

    def true_claims(outcomes: list[Outcome], kinds: tuple[str, ...]) -> str:
        verdicts = [verdict for outcome in outcomes for verdict in outcome.verdicts]
        return share_of([verdict.is_true for verdict in verdicts if verdict.kind in kinds])

    columns = by_form.values()
    rows = [
        [f"True claims: {kind}", *(true_claims(said, (kind,)) for said in columns)]
        for kind in KINDS
    ]
    rows.append(["True claims in all", *(true_claims(said, KINDS) for said in columns)])
    named = [
        [is_named for item in said for is_named in item.large_terms.values()] for said in columns
    ]
    rows.append(["Large terms that page one names", *map(share_of, named)])
    unused = [[bool(item.unused_named) for item in said] for said in columns]
    rows.append(["Pages that name an unused feature", *map(share_of, unused)])
    print_table("Statements", ("", *by_form), rows)


def _print_faults(outcome: Outcome) -> None:
    faults = [f"false: {verdict.claim}" for verdict in outcome.verdicts if not verdict.is_true]
    faults += [
        f"not named: {term}" for term, is_named in outcome.large_terms.items() if not is_named
    ]
    faults += [f"unused, and named: {name}" for name in outcome.unused_named]
    if faults:
        print(f"\n{outcome.description}, as {outcome.form}", *faults, sep="\n  ")


if __name__ == "__main__":
    main()
