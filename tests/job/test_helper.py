import json
import os
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

import psutil
import pytest

from tests.helpers import config_file, load, mixed, saved
from xaudit import DataError, run
from xaudit.config.schema import Data
from xaudit.config.source import Source
from xaudit.data import files, table
from xaudit.job.header import Header
from xaudit.job.helper import Helper
from xaudit.report import pages
from xaudit.report.gallery import Gallery
from xaudit.store import hashing
from xaudit.store.cache import Cache
from xaudit.store.run_folder import RunFolder

AUDIT = """
import json, sys
import xaudit
run = xaudit.run(sys.argv[1], out=sys.argv[2], cache=sys.argv[3], jobs=2, only=["ice"])
helpers_own = ("clevercsv", "xaudit.data.dataset", "matplotlib")
print(json.dumps([name for name in helpers_own if name in sys.modules]))
"""
WAIT = """
import os, time
from xaudit.job.helper import Helper
helper = Helper()
print(helper.submit(os.getpid).result(), flush=True)
time.sleep(600)
"""


def test_a_helper_reads_the_data_and_draws_the_figures(tmp_path):
    def audit(out, **settings):
        config = config_file(tmp_path, mixed(), models={"m": {"type": "linear"}}, **settings)
        command = [sys.executable, "-c", AUDIT, config, tmp_path / out, tmp_path / "cache"]
        return json.loads(subprocess.check_output(command)), RunFolder(tmp_path / out)

    loaded_here, run = audit("new file")
    assert "xaudit.data.dataset" not in loaded_here and not run.manifest.stages[0].cached
    assert run.results.data.model_dump_json() == load(tmp_path / "data.csv")[0].model_dump_json()
    loaded_here, run = audit("new split", seed=1)
    assert loaded_here == [] and not run.manifest.stages[0].cached

    def report(gallery):
        return pages.render(run.results, run.manifest, run.config, {}, gallery)["m.html"]

    failed = Future()
    failed.set_result(None)
    assert report(Gallery(None)) == run.read("m.html")
    assert report(Gallery(None, elsewhere=lambda drawing: failed)) == run.read("m.html")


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
    with pytest.raises(DataError) as there, Helper() as helper:
        helper.submit(task).result()
    assert str(there.value) == str(here.value)


def test_what_a_task_prints_is_not_taken_for_an_answer():
    with Helper() as helper:
        helper.submit(partial(print, "noise", flush=True))
        assert helper.submit(partial(int, "7")).result() == 7


@pytest.mark.parametrize("python", [sys.executable, "no-such-python", "false"])
def test_a_helper_that_fails_answers_nothing(monkeypatch, python):
    monkeypatch.setattr(sys, "executable", python)
    with Helper() as helper:
        failing = partial(int, "x" * 2**18)  # more than a pipe holds
        answers = [helper.submit(task).result() for task in (failing, partial(int, "7"))]
    assert answers == [None, None]


def test_a_task_that_cannot_be_sent_leaves_the_helper_working():
    with Helper() as helper:
        assert helper.submit(lambda: 7).result() is None
        assert helper.submit(partial(int, "7")).result() == 7


def test_an_interruption_ends_the_helper():
    with pytest.raises(KeyboardInterrupt), Helper() as helper:
        process = helper.submit(os.getpid).result()
        helper.submit(partial(time.sleep, 600))
        raise KeyboardInterrupt
    with pytest.raises(ProcessLookupError):
        os.kill(process, 0)


def test_a_helper_does_not_outlive_a_killed_audit():
    caller = subprocess.Popen([sys.executable, "-c", WAIT], stdout=subprocess.PIPE)
    with caller:
        orphan = psutil.Process(int(caller.stdout.readline()))
        caller.kill()
    with suppress(psutil.NoSuchProcess):
        deadline = time.monotonic() + 60
        while orphan.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)
