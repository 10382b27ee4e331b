import json
import subprocess
import sys
import time
from functools import partial

import pytest

from tests.helpers import config_file, load, mixed, saved
from xaudit import DataError, run
from xaudit.config.schema import Data
from xaudit.config.source import Source
from xaudit.data import files, table
from xaudit.job import helper
from xaudit.job.header import Header
from xaudit.store import hashing
from xaudit.store.cache import Cache
from xaudit.store.run_folder import RunFolder

AUDIT = """
import json, sys
import xaudit
run = xaudit.run(sys.argv[1], out=sys.argv[2], cache=sys.argv[3], jobs=2, only=["ice"])
print(json.dumps([name for name in ("clevercsv", "xaudit.data.dataset") if name in sys.modules]))
"""


def test_a_helper_reads_the_data_while_the_libraries_load(tmp_path):
    def audit(out, **settings):
        config = config_file(tmp_path, mixed(), models={"m": {"type": "linear"}}, **settings)
        command = [sys.executable, "-c", AUDIT, config, tmp_path / out, tmp_path / "cache"]
        return json.loads(subprocess.check_output(command)), RunFolder(tmp_path / out)

    loaded_here, run = audit("new file")
    assert "xaudit.data.dataset" not in loaded_here and not run.manifest.stages[0].cached
    assert run.results.data.model_dump_json() == load(tmp_path / "data.csv")[0].model_dump_json()
    loaded_here, run = audit("new split", seed=1)
    assert loaded_here == [] and not run.manifest.stages[0].cached


def test_a_changed_header_is_not_taken_from_the_cache(tmp_path):
    source = Source.open({"data": {"path": tmp_path / "data.csv", "target": "y"}})
    cache = Cache(tmp_path / "cache")
    for name in "ab":
        saved(f"{name},y\n1,2\n", tmp_path, "data.csv")
        for new in (True, False):
            header = Header(source, cache)
            assert header.is_new == new and header.columns() == [name, "y"]


@pytest.mark.parametrize("key", ["path", "test"])
def test_a_file_past_the_limit_is_refused_before_it_is_hashed(tmp_path, monkeypatch, key):
    small, large = (saved(mixed(rows=rows), tmp_path, f"{rows}.csv") for rows in (50, 500))
    hashed, of_file = [], hashing.of_file
    monkeypatch.setattr(hashing, "of_file", lambda path: hashed.append(path) or of_file(path))
    monkeypatch.setattr(table, "MAX_BYTES", large.stat().st_size - 1)
    config = {"data": {"path": small, "target": "y", key: large}}
    with pytest.raises(DataError, match=r"500\.csv.*over the limit"):
        run(config, out=tmp_path / "run", cache=tmp_path / "cache")
    assert large not in hashed


def test_a_refusal_keeps_its_words(tmp_path):
    path = saved("x,y\n1,2\n3,4\nÄ,€,€\n", tmp_path, "dätä.csv")
    task = partial(files.read, path, Data(path=path, target="y"))
    with pytest.raises(DataError) as here:
        task()
    with pytest.raises(DataError) as there, helper.alongside(task):
        pass
    assert str(there.value) == str(here.value)


@pytest.mark.parametrize("python", [sys.executable, "no-such-python", "false"])
def test_a_helper_that_fails_stops_nothing(monkeypatch, python):
    monkeypatch.setattr(sys, "executable", python)
    with helper.alongside(partial(int, "x" * 2**18)):  # more than a pipe holds
        reached = True
    assert reached


def test_a_task_that_cannot_be_sent_stops_nothing():
    with helper.alongside(partial(print, lambda: None)):
        reached = True
    assert reached


def test_an_interruption_ends_the_helper(monkeypatch):
    started = []
    monkeypatch.setattr(
        helper, "Popen", lambda *a, **k: started.append(subprocess.Popen(*a, **k)) or started[0]
    )
    with pytest.raises(KeyboardInterrupt), helper.alongside(partial(time.sleep, 60)):
        raise KeyboardInterrupt
    assert started[0].returncode < 0
