"""Which worlds are audited, and what an audit says of each."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.verdicts import world
from benchmarks.verdicts.faults import FAULTS, Fault
from benchmarks.verdicts.tables import TABLES, Table
from xaudit.commands.run import concluding, opening, steps
from xaudit.commands.run.plan import AuditPlan
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine

# In a test of a few hundred rows, no valid method can tell a subtle fault from chance.
LARGE = tuple(table for table in TABLES if table.rows >= 4000)
SMALL = tuple(table for table in TABLES if table not in LARGE)


@dataclass(frozen=True)
class Case:
    table: Table
    task: str
    split: str
    model: str
    weighted: bool
    seed: int
    fault: Fault | None = None
    size: str = "sound"

    def __str__(self) -> str:
        what = f"{self.size} {self.fault.name}" if self.fault else self.size
        weights = ", weighted" * self.weighted
        return (
            f"{what}: {self.table.name}, {self.task}, {self.split} split, {self.model}{weights}, "
            f"seed {self.seed}"
        )

    def write(self, folder: Path) -> dict[str, Any]:
        made = world.make(self.table, self.task, self.split, self.model, self.weighted, self.seed)
        if self.fault:
            self.fault.plant(made, self.fault.sizes[self.size])
        return made.write(folder)


@dataclass(frozen=True)
class Outcome:
    case: Case
    verdict: str
    counted: list[tuple[str, str, str]]  # check, status and summary

    @property
    def checks(self) -> set[str]:
        return {check for check, _, _ in self.counted}

    @property
    def right(self) -> bool:
        fault = self.case.fault
        return not self.checks.isdisjoint(fault.checks) if fault else self.verdict == "pass"


def sound(count: int, seed: int, tables: tuple[Table, ...] = TABLES) -> Iterator[Case]:
    generator = np.random.default_rng([seed, 0])
    for at in range(count):
        task, split, model = (
            str(generator.choice(options)) for options in (world.TASKS, world.SPLITS, world.MODELS)
        )
        weighted, own = bool(generator.random() < 0.3), int(generator.integers(2**30))
        yield Case(tables[at % len(tables)], task, split, model, weighted, own)


def faulty(each: int, seed: int, tables: tuple[Table, ...] = LARGE) -> Iterator[Case]:
    """`each` cases of every fault in every size."""
    generator = np.random.default_rng([seed, 1])
    for _ in range(each):
        for fault in FAULTS:
            for size in fault.sizes:
                task, model = (str(generator.choice(of)) for of in (fault.tasks, fault.models))
                weighted, own = bool(generator.random() < 0.3), int(generator.integers(2**30))
                table = tables[generator.integers(len(tables))]
                yield Case(table, task, "given", model, weighted, own, fault, size)


def planned(case: Case, explain: bool) -> AuditPlan:
    """Every stage of `xaudit run`, without drawing the report."""
    with tempfile.TemporaryDirectory() as folder:
        source, only = Source.open(case.write(Path(folder))), () if explain else ["coefficients"]
        return steps.compute(opening.open_inputs(source, Engine(), only), Engine())


def audit(case: Case, explain: bool = True) -> Outcome:
    results = concluding.conclude(planned(case, explain), None, date.today())
    model = results.models.get("m") or results.models[results.decisive[0]]
    counted = [(f.check, str(f.status), f.summary) for f in model.findings if f.counts]
    counted += [(stage, "incomplete", error) for stage, error in model.failures.items()]
    return Outcome(case, model.verdict, counted)
