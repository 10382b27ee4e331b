"""`python -m benchmarks.verdicts.remedies`: how many of the planted faults `remedy` cures.

A fault is cured if its check raises nothing on the external test, which the search never saw.
"""

import argparse
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from pathlib import Path
from typing import Literal

import xaudit
from benchmarks.timing import print_table
from benchmarks.verdicts import cases
from benchmarks.verdicts.cases import CHEAPEST_EXPLAINER, Case
from xaudit.analysis.schema.results import ModelResults
from xaudit.commands.remedy.steps import recommend
from xaudit.commands.run import concluding, opening, steps
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.store.cache import Cache
from xaudit.runs.folder import RunFolder

# The other faults lie in the test rows or in the labels, so no change of the model can cure them.
CURABLE = (
    "noisy copy of the target", "leak into a skewed target", "field filled after the event",
    "parts of the target", "marker in a feature", "marker in the target", "class weights left in",
    "memorised noise", "beaten by a simpler model", "missed interaction", "group selected less",
    "small group among many", "protected input", "proxy for a protected trait",
    "against the declared direction",
)  # fmt: skip
Result = Literal["cured", "not cured", "no change recommended", "not raised"]


def try_remedy(case: Case) -> Result:
    """Audit a case, search for a remedy, audit that too, and return what came of it."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        cache = folder / "cache"
        config = case.write(folder)
        xaudit.run(config, out=folder / "run", cache=cache, only=CHEAPEST_EXPLAINER, jobs=1)
        run = RunFolder(folder / "run")
        name = "m" if case.fault else run.results.decisive[0]
        if case.fault and not _raises_fault(run.results.models[name], case):
            return "not raised"

        engine = Engine(Cache.at(cache))
        remedied = recommend(run, name, (), engine, date.today()).after
        if remedied is None:
            return "no change recommended"
        inputs = opening.open_inputs(Source.open(remedied), engine, CHEAPEST_EXPLAINER)
        model = concluding.conclude(steps.compute(inputs, engine), None, date.today()).models[name]
        return "not cured" if model.failures or _raises_fault(model, case) else "cured"


def _raises_fault(model: ModelResults, case: Case) -> bool:
    """Return whether a check that suits the case's fault has a finding that counts."""
    checks = case.fault.checks if case.fault else ()
    return any(finding.counts and finding.check in checks for finding in model.findings)


def main() -> None:
    """Print the result of each case as it arrives, and then the totals."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.verdicts.remedies")
    parser.add_argument("--each", type=int, default=1, help="runs of each fault in each size")
    parser.add_argument("--sound", type=int, default=22)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    curable = [
        case
        for case in cases.faulty_cases(arguments.each, arguments.seed)
        if case.fault and case.fault.name in CURABLE
    ]
    all_cases = [*curable, *cases.sound_cases(arguments.sound, arguments.seed)]
    raised = []
    sound = []
    with ProcessPoolExecutor() as pool:
        for case, result in zip(all_cases, pool.map(try_remedy, all_cases)):
            print(f"{result}: {case}", flush=True)
            if case.fault is None:
                sound.append(result)
            elif result != "not raised":
                raised.append(result)
    cured = f"{raised.count('cured')} of {len(raised)}"
    left_alone = f"{sound.count('no change recommended')} of {len(sound)}"
    head = ("Raised faults that are cured", "Sound models left alone")
    print_table("Remedies", head, [(cured, left_alone)])


if __name__ == "__main__":
    main()
