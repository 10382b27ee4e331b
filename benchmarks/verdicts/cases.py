"""Draws the cases of the benchmark, and audits them. A case is a world, with or without a fault."""

import tempfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.verdicts import world
from benchmarks.verdicts.faults import FAULTS, Fault
from benchmarks.verdicts.tables import TABLES, Table
from xaudit.commands.run import concluding, opening, steps
from xaudit.commands.run.plan import AuditPlan
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine

# In a test of a few hundred rows, no valid method can tell a subtle fault from chance.
LARGE_TABLES = tuple(table for table in TABLES if table.rows >= 4000)
SMALL_TABLES = tuple(table for table in TABLES if table not in LARGE_TABLES)
# An audit with only the cheapest explainer has all the checks, but next to no explanations.
CHEAPEST_EXPLAINER = ("coefficients",)
_WEIGHTED_SHARE = 0.3


@dataclass(frozen=True)
class Case:
    """All that is needed to build one world again. `world.make` explains the fields."""

    table: Table
    task: str
    split: str
    model: str
    weighted: bool
    seed: int
    fault: Fault | None = None
    size: str = "sound"  # With a fault, it is "gross" or "subtle".

    def __str__(self) -> str:
        label = f"{self.size} {self.fault.name}" if self.fault else self.size
        details = [self.table.name, self.task, f"{self.split} split", self.model]
        if self.weighted:
            details.append("weighted")
        return f"{label}: {', '.join(details)}, seed {self.seed}"

    def write(self, folder: Path) -> dict[str, Any]:
        """Save the case's data in `folder`, and return the config that audits it."""
        made = world.make(self.table, self.task, self.split, self.model, self.weighted, self.seed)
        if self.fault:
            self.fault.plant(made, self.fault.amounts[self.size])
        return made.write(folder)


class Alarm(NamedTuple):
    """A finding that counts towards the verdict, or a stage that failed."""

    check: str
    status: str
    summary: str


@dataclass(frozen=True)
class Outcome:
    """What xaudit, or a peer, said about a case."""

    case: Case
    verdict: str
    alarms: list[Alarm]

    @property
    def checks(self) -> set[str]:
        """Return the names of the checks that raised an alarm."""
        return {alarm.check for alarm in self.alarms}

    @property
    def is_right(self) -> bool:
        """Return whether a sound case passed, or a fault was raised by a check that suits it."""
        if self.case.fault is None:
            return self.verdict == "pass"
        return not self.checks.isdisjoint(self.case.fault.checks)


def sound_cases(count: int, seed: int, tables: tuple[Table, ...] = TABLES) -> list[Case]:
    """Return `count` cases without a fault. They take the tables in turn."""
    generator = np.random.default_rng([seed, 0])
    cases = []
    for number in range(count):
        case = Case(
            table=tables[number % len(tables)],
            task=str(generator.choice(world.TASKS)),
            split=str(generator.choice(world.SPLITS)),
            model=str(generator.choice(world.MODELS)),
            weighted=bool(generator.random() < _WEIGHTED_SHARE),
            seed=int(generator.integers(2**30)),
        )
        cases.append(case)
    return cases


def faulty_cases(repeats: int, seed: int, tables: tuple[Table, ...] = LARGE_TABLES) -> list[Case]:
    """Return `repeats` cases of every fault in every size."""
    generator = np.random.default_rng([seed, 1])
    cases = []
    for fault in FAULTS * repeats:
        for size in fault.amounts:
            case = Case(
                task=str(generator.choice(fault.tasks)),
                model=str(generator.choice(fault.models)),
                weighted=bool(generator.random() < _WEIGHTED_SHARE),
                seed=int(generator.integers(2**30)),
                table=tables[generator.integers(len(tables))],
                split="given",
                fault=fault,
                size=size,
            )
            cases.append(case)
    return cases


def compute_stages(case: Case, explain: bool) -> AuditPlan:
    """Run the stages of `xaudit run` on a case, and return the plan that holds their results."""
    only = () if explain else CHEAPEST_EXPLAINER
    with tempfile.TemporaryDirectory() as folder:
        source = Source.open(case.write(Path(folder)))
        return steps.compute(opening.open_inputs(source, Engine(), only), Engine())


def audit(case: Case, explain: bool = True) -> Outcome:
    """Return what an audit says about the case's model, or about the best of the default ones."""
    results = concluding.conclude(compute_stages(case, explain), None, date.today())
    model = results.models.get("m") or results.models[results.decisive[0]]
    alarms = [
        Alarm(finding.check, str(finding.status), finding.summary)
        for finding in model.findings
        if finding.counts
    ]
    alarms += [Alarm(stage, "incomplete", error) for stage, error in model.failures.items()]
    return Outcome(case, model.verdict, alarms)
