"""No way out of a user's code, and no endless wait in it, costs more than its stage."""

import logging
import subprocess
import sys
import time
from pathlib import Path

import pytest

import xaudit
from tests.helpers import XAUDIT, cli, config_file, mixed, process, read_json
from xaudit.core.engine import progress

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]
ESTIMATORS = """
import ctypes, os, subprocess, sys
from sklearn.neighbors import KNeighborsClassifier

def sleep():
    helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(1e6)"])
    with open(os.path.join(os.path.dirname(__file__), "pids"), "a") as file:
        print(os.getpid(), helper.pid, file=file)
    ctypes.PyDLL(None).sleep(10**6)  # in C, and holding the GIL

def interrupt():
    raise KeyboardInterrupt

WAYS = {
    "Sleeps": sleep,
    "Exits": lambda: sys.exit(0),
    "Vanishes": lambda: os._exit(0),
    "Crashes": lambda: ctypes.string_at(0),
    "Interrupts": interrupt,
}
for name, way in WAYS.items():
    globals()[name] = type(name, (KNeighborsClassifier,), {"fit": lambda *_, way=way: way()})

class ExitsAtOnce(KNeighborsClassifier):
    def __init__(self):
        sys.exit(0)
"""
ERRORS = {
    "Exits": "SystemExit",
    "ExitsAtOnce": "SystemExit",
    "Vanishes": "exit code 0",
    "Crashes": "signal 11",
    "Interrupts": "KeyboardInterrupt",
}


@pytest.fixture
def audit(tmp_path, monkeypatch):
    (tmp_path / "unruly.py").write_text(ESTIMATORS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    def arguments(*names, **config):
        models = {"sound": {"type": "linear"}} | {n: {"type": f"unruly.{n}"} for n in names}
        file = config_file(tmp_path, mixed(), models=models, **config)
        return ["run", file, "--out", tmp_path / "run", "--only", "coefficients", "--jobs", "2"]

    return arguments


def survivors(folder):
    def alive(pid):
        stat = Path(f"/proc/{pid}/stat")
        return stat.exists() and stat.read_text().rpartition(")")[2].split()[0] != "Z"

    assert (pids := (folder / "pids").read_text().split())
    for _ in range(100):
        if not (pids := list(filter(alive, pids))):
            break
        time.sleep(0.1)
    return pids


def test_an_estimator_that_sleeps_forever_is_stopped_and_the_rest_reported(audit, tmp_path):
    done = process(*audit("Sleeps"), "--timeout", 10, "--cache", tmp_path / "cache", timeout=300)
    results = read_json(tmp_path / "run/results.json")
    assert done.returncode == 4 and results["verdict"] == "incomplete"
    assert not results["models"]["sound"]["failures"] and results["champion"] == "sound"
    assert "stopped at the timeout of 10 s" in (tmp_path / "run/Sleeps.html").read_text()
    assert done.stderr.count("data: started") == 1
    assert not survivors(tmp_path) and cli("verify", tmp_path / "run").exit_code == 0


def test_nothing_outlives_a_killed_run(audit, tmp_path):
    with subprocess.Popen([*XAUDIT, *audit("Sleeps")], stderr=subprocess.DEVNULL) as running:
        while not (tmp_path / "pids").exists() or not (tmp_path / "pids").read_text():
            assert running.poll() is None
            time.sleep(0.1)
        running.kill()
    assert not survivors(tmp_path)


def test_every_way_out_of_an_estimator_is_a_failed_stage(audit, tmp_path):
    done = process(*audit(*ERRORS), "--force", timeout=300)
    models = read_json(tmp_path / "run/results.json")["models"]
    assert done.returncode == 4 and "Traceback" not in done.stderr
    assert not models["sound"]["failures"]
    for name, error in ERRORS.items():
        assert error in models[name]["failures"]["fit on train"]


def test_a_plugin_that_hangs_as_it_loads_is_stopped(audit, tmp_path):
    (tmp_path / "rules.py").write_text("import unruly; unruly.sleep()")
    done = process(*audit(plugins="rules.py", timeout=6), timeout=300)
    assert done.returncode == 1 and "at its config stage: it was stopped" in done.stderr
    assert not survivors(tmp_path)


def test_a_timeout_changes_no_result_in_python_either(tmp_path):
    config, options = config_file(tmp_path, mixed()), {"only": ["shap"], "force": True}
    plain = xaudit.run(config, out=tmp_path / "a", **options)
    bounded = xaudit.run(config, out=tmp_path / "b", overrides=["timeout=200"], **options)
    assert plain.results == bounded.results and bounded.exit_code == 0
    with pytest.raises(xaudit.ConfigError, match="timeout: .*number"):
        xaudit.run(config, overrides=["timeout=soon"])
    with pytest.raises(xaudit.ConfigError, match="seed"):
        xaudit.run(config, overrides=["timeout=200", "seed=x"])


def test_the_log_gives_a_sign_of_life_each_half_minute(monkeypatch, caplog):
    now = [0]
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    with caplog.at_level(logging.INFO, "xaudit"):
        (shown := progress.Progress()).started("m: shap")
        for now[0] in range(70):
            shown.tick()
    assert caplog.messages == [
        "m: shap: started", "still working on m: shap (30 s)", "still working on m: shap (60 s)",
    ]  # fmt: skip
