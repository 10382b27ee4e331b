"""`python -m benchmarks.verdicts.remedies`: how many of the planted faults `remedy` cures.

A fault is cured if its check raises nothing on the external test, which the search never saw.
"""

import argparse
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from pathlib import Path

import xaudit
from benchmarks.timing import print_table
from benchmarks.verdicts import cases
from benchmarks.verdicts.cases import Case
from xaudit.commands.remedy.steps import recommend
from xaudit.commands.run import concluding, opening, steps
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.store.cache import Cache
from xaudit.runs.folder import RunFolder

# The rest are in the test's rows or in the labels, where no change of the model can reach them.
CURABLE = (
    "noisy copy of the target", "leak into a skewed target", "field filled after the event",
    "parts of the target", "marker in a feature", "marker in the target", "class weights left in",
    "memorised noise", "beaten by a simpler model", "missed interaction", "group selected less",
    "small group among many", "protected input", "proxy for a protected trait",
    "against the declared direction",
)  # fmt: skip
_ONLY = ["coefficients"]


def outcome(case: Case) -> str:
    """ "cured", "left", "nothing" if that is recommended, or "unseen" by the audit."""
    with tempfile.TemporaryDirectory() as folder:
        config, cache = case.write(Path(folder)), Path(folder, "cache")
        run = RunFolder(
            xaudit.run(config, out=Path(folder, "run"), cache=cache, only=_ONLY, jobs=1).folder
        )
        name, checks = (
            "m" if case.fault else run.results.decisive[0],
            case.fault.checks if case.fault else (),
        )
        if checks and not any(
            f.counts and f.check in checks for f in run.results.models[name].findings
        ):
            return "unseen"
        engine = Engine(Cache.at(cache))
        if (tree := recommend(run, name, (), engine, date.today()).after) is None:
            return "nothing"
        plan = steps.compute(opening.open_inputs(Source.open(tree), engine, _ONLY), engine)
        model = concluding.conclude(plan, None, date.today()).models[name]
        return (
            "left"
            if model.failures or any(f.counts and f.check in checks for f in model.findings)
            else "cured"
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.verdicts.remedies")
    parser.add_argument("--each", type=int, default=1, help="runs of each fault in each size")
    parser.add_argument("--sound", type=int, default=22)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    faulty = [
        c for c in cases.faulty(given.each, given.seed) if c.fault and c.fault.name in CURABLE
    ]
    every, found = [*faulty, *cases.sound(given.sound, given.seed)], []
    with ProcessPoolExecutor() as pool:
        for case, said in zip(every, pool.map(outcome, every)):
            print(f"{said}: {case}", flush=True)
            found.append(said)
    raised, sound = [one for one in found[: len(faulty)] if one != "unseen"], found[len(faulty) :]
    row = f"{raised.count('cured')} of {len(raised)}", f"{sound.count('nothing')} of {len(sound)}"
    print_table("Remedies", ("Raised faults that are cured", "Sound models left alone"), [row])


if __name__ == "__main__":
    main()
