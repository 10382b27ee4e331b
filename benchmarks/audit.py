"""Times a whole audit, from process start to HTML, against the peers' explainers alone."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from lime.lime_tabular import LimeTabularExplainer

from benchmarks import contests, workloads
from benchmarks.timing import Usage, print_table, run_audit, timed
from benchmarks.workloads import Workload

_ROUNDS = 5


def config_for(hotel: Path) -> dict[str, Any]:
    """Return the config that audits one LightGBM model of hotel cancellations."""
    return {
        "data": workloads.hotel_data(hotel),
        "models": {"lightgbm": {"type": "lightgbm", "params": workloads.TREES}},
    }


def main(hotel: Path, scratch: Path) -> None:
    """Print the time of a first, an ordinary and a cached audit, beside that of the peers."""
    config = config_for(hotel)
    # woodelf cannot read splits on levels, so the peers get a model of the levels' codes.
    coded = workloads.fit(config["data"], "lightgbm", workloads.TREES, as_numbers=True)
    our_rounds = []
    peer_rounds = []
    # The sides take turns, so that a slow spell of the machine hits both.
    for number in range(_ROUNDS):
        our_rounds.append(_time_audits(config, scratch / f"round-{number}"))
        peer_rounds.append(_time_fastest_peers(coded))

    peer_rounds.sort(key=lambda jobs: sum(jobs.values()))
    peer_totals = [sum(jobs.values()) for jobs in peer_rounds]
    median_jobs = peer_rounds[_ROUNDS // 2]
    jobs = ", ".join(f"{job} {seconds:.1f}" for job, seconds in median_jobs.items())
    rows = []
    for name in our_rounds[0]:
        seconds = [audits[name].seconds for audits in our_rounds]
        memory = max(audits[name].gibibytes for audits in our_rounds)
        ratio = median(peer_totals) / median(seconds)
        rows.append((name, _median_and_range(seconds), f"{memory:.2f}", f"{ratio:.1f}×"))
    print_table(
        f"The whole hotel audit. The fastest peers take {_median_and_range(peer_totals)} s: {jobs}",
        ("Run", "Seconds", "Peak memory (GiB)", "Faster than the peers by"),
        rows,
    )


def _median_and_range(seconds: Sequence[float]) -> str:
    return f"{median(seconds):.1f} ({min(seconds):.1f} to {max(seconds):.1f})"


def _time_audits(config: dict[str, Any], folder: Path) -> dict[str, Usage]:
    """Return what three audits use, which start with nothing, the kernels, and the cache too."""
    folder.mkdir()
    run = partial(run_audit, config, NUMBA_CACHE_DIR=str(folder / "compiled"))
    return {
        "The very first run, which compiles": run(folder / "first", folder / "cache-1"),
        "Empty stage cache": run(folder / "cold", folder / "cache-2"),
        "Cached rerun": run(folder / "warm", folder / "cache-2"),
    }


def _time_fastest_peers(coded: Workload) -> dict[str, float]:
    """Return the seconds of the fastest peer, for each explainer that has one."""
    finished = [
        contests.partial_dependence(coded),
        contests.permutation_importance(coded),
        contests.accumulated_local_effects(coded),
        contests.path_dependent_shap(coded),
    ]
    seconds = {contest.job: min(contest.peer_seconds.values()) for contest in finished}
    seconds["LIME"], _ = timed(lambda: _run_lime(coded))
    return seconds


def _run_lime(work: Workload) -> None:
    """Let the package lime explain the rows that an audit explains."""
    explainer = LimeTabularExplainer(work.background.fillna(-1).to_numpy(), random_state=0)
    X = work.test.fillna(-1).to_numpy()
    for row in work.subject.cases:
        explainer.explain_instance(X[row], work.wrapped.predict_proba)
