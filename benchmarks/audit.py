"""A whole audit, from process start to HTML, against the peers' explainers alone."""

from functools import partial
from pathlib import Path

from lime.lime_tabular import LimeTabularExplainer

from benchmarks import contests, workloads
from benchmarks.timing import print_table, run_audit, timed

ROUNDS = 3


def config_for(hotel: Path) -> dict:
    return {
        "data": workloads.hotel_data(hotel),
        "models": {"lightgbm": {"type": "lightgbm", "params": workloads.TREES}},
    }


def main(hotel: Path, scratch: Path) -> None:
    config = config_for(hotel)
    rounds = [_three_runs(config, scratch / f"round-{number}") for number in range(ROUNDS)]
    runs = {name: sorted(one[name] for one in rounds)[ROUNDS // 2] for name in rounds[0]}
    work = workloads.fit(
        config["data"], "lightgbm", workloads.TREES, as_numbers=False
    )  # the same model
    jobs = (contests.partial_dependence, contests.permutation_importance, contests.local_effects)
    peers = {contest.job: min(contest.peers.values()) for contest in (job(work) for job in jobs)}
    # woodelf cannot read category splits, so it gets the model that has the levels as numbers.
    coded = workloads.fit(config["data"], "lightgbm", workloads.TREES, as_numbers=True)
    peers["SHAP"] = min(contests.path_dependent(coded).peers.values())
    peers["LIME"], _ = timed(lambda: _lime(work))
    total = sum(peers.values())
    parts = ", ".join(f"{job} {seconds:.1f}" for job, seconds in peers.items())
    print_table(
        f"The whole hotel audit. The fastest peers take {total:.0f} s ({parts})",
        ("Run", "Seconds", "Peak memory (GiB)", "Faster than the peers by"),
        [
            (name, f"{s:.1f}", f"{memory:.2f}", f"{total / s:.1f}×")
            for name, (s, memory) in runs.items()
        ],
    )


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
