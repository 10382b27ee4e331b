"""A real Dask cluster on loopback."""

import os
import subprocess

import pytest
from distributed import Client, LocalCluster

import xaudit
from tests.helpers import XAUDIT, config_file, mixed, saved

pytestmark = pytest.mark.slow

MODELS = {
    "m": {"type": "lightgbm", "params": {"n_estimators": 15}, "grid": {"num_leaves": [3, 5, 7, 9]}},
}
PLUGIN = """
from xaudit.extend import check, metric
@metric(better="lower")
def miss(y, predictions, weights):
    return abs(y - predictions).mean()
@check
def rule(audit):
    yield audit.finding("warn", f"{audit.predict(audit.rows).sum()}")
"""


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    saved(PLUGIN, folder, "rules.py")
    frame = mixed(rows=2000)[["income", "region", "y"]]
    config = config_file(
        folder, frame, models=MODELS, plugins="rules.py", selection={"metric": "miss"}
    )
    return config, (xaudit.run(config, out=folder / "run").folder / "results.json").read_bytes()


@pytest.mark.parametrize("kill", [0, 1, 2])
def test_a_cluster_gives_the_local_results(local, tmp_path, kill):
    config, expected = local
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        workers = list(client.run(os.getpid).values())
        command = [*XAUDIT, "run", config, "--out", tmp_path / "run", "--force"]
        with subprocess.Popen(
            [*command, "--scheduler", cluster.scheduler_address], stderr=subprocess.PIPE, text=True
        ) as run:
            doomed = workers[:kill]
            for line in run.stderr:
                while doomed and "retraining" in line:
                    os.kill(doomed.pop(), 9)
        assert run.returncode == 0
        assert (tmp_path / "run/results.json").read_bytes() == expected
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
        assert sum(done.values()) > 10 and (kill or min(done.values()) > 0)
        assert len(set(workers) - set(client.run(os.getpid).values())) == kill
