"""A whole audit, from process start to HTML, against the peers' explainers alone."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from lime.lime_tabular import LimeTabularExplainer

from benchmarks import contests, workloads
from benchmarks.timing import print_table, run_audit, timed

ROUNDS = 5


def config_for(hotel: Path) -> dict:
    return {
        "data": workloads.hotel_data(hotel),
        "models": {"lightgbm": {"type": "lightgbm", "params": workloads.TREES}},
    }


def main(hotel: Path, scratch: Path) -> None:
    config = config_for(hotel)
    # The audited model; and for woodelf, which cannot read category splits, one with coded levels.
    work, coded = (
        workloads.fit(config["data"], "lightgbm", workloads.TREES, as_numbers)
        for as_numbers in (False, True)
    )
    ours, theirs = [], []
    for number in range(ROUNDS):  # in turns, so that a slow spell of the machine hits both sides
        ours.append(_three_runs(config, scratch / f"round-{number}"))
        theirs.append(_peers(work, coded))
    peers = sorted(theirs, key=lambda jobs: sum(jobs.values()))
    totals, middle = [sum(jobs.values()) for jobs in peers], ROUNDS // 2
    parts = ", ".join(f"{job} {seconds:.1f}" for job, seconds in peers[middle].items())
    rows = []
    for name in ours[0]:
        seconds, memory = zip(*sorted(runs[name] for runs in ours))
        ratio = totals[middle] / seconds[middle]
        rows.append((name, _with_range(seconds), f"{max(memory):.2f}", f"{ratio:.1f}×"))
    print_table(
        f"The whole hotel audit. The fastest peers take {_with_range(totals)} s: {parts}",
        ("Run", "Seconds", "Peak memory (GiB)", "Faster than the peers by"),
        rows,
    )


def _with_range(ordered: Sequence[float]) -> str:
    return f"{ordered[len(ordered) // 2]:.1f} ({ordered[0]:.1f} to {ordered[-1]:.1f})"


def _peers(work: workloads.Workload, coded: workloads.Workload) -> dict[str, float]:
    jobs = (contests.partial_dependence, contests.permutation_importance, contests.local_effects)
    peers = {contest.job: min(contest.peers.values()) for contest in (job(work) for job in jobs)}
    peers["SHAP"] = min(contests.path_dependent(coded).peers.values())
    peers["LIME"], _ = timed(lambda: _lime(work))
    return peers


def _three_runs(config: dict, folder: Path) -> dict[str, tuple[float, float]]:
    folder.mkdir()
    run = partial(run_audit, config, NUMBA_CACHE_DIR=str(folder / "compiled"))
    return {
        "The very first run, which compiles": run(folder / "first", folder / "cache-1"),
        "Empty stage cache": run(folder / "cold", folder / "cache-2"),
        "Cached rerun": run(folder / "warm", folder / "cache-2"),
    }


def _lime(work: workloads.Workload) -> None:
    explainer = LimeTabularExplainer(work.background.fillna(-1).to_numpy(), random_state=0)
    for row in work.subject.cases:
        explainer.explain_instance(work.test.fillna(-1).to_numpy()[row], work.wrapped.predict_proba)
