import subprocess
import sys
import time
from functools import partial

import pytest

from tests.helpers import config_file, load, mixed, saved
from xaudit import DataError
from xaudit.config.schema import Data
from xaudit.data import files
from xaudit.job import helper

PREPARE = """
import sys
from pathlib import Path
from xaudit.config.source import Source
from xaudit.job import data_stage, opening, progress, stages
from xaudit.store.cache import Cache

source = Source.open(Path(sys.argv[1]))
config = opening.open_config(source)
runner = stages.Runner(Cache(Path(sys.argv[2])), False, 2, progress.Progress())
space = data_stage.prepare(source, config, data_stage.input_hashes(config), runner)
print("xaudit.data.dataset" in sys.modules, runner.times[0].cached, space.data.model_dump_json())
"""


def test_a_helper_reads_the_data_while_the_libraries_load(tmp_path):
    config = config_file(tmp_path, mixed())
    printed = subprocess.check_output([sys.executable, "-c", PREPARE, config, tmp_path / "cache"])
    read_here, cached, summary = printed.decode().strip().split(" ", 2)
    assert (read_here, cached) == ("False", "False")
    assert summary == load(tmp_path / "data.csv")[0].model_dump_json()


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


def test_an_interruption_ends_the_helper(monkeypatch):
    started = []
    monkeypatch.setattr(
        helper, "Popen", lambda *a, **k: started.append(subprocess.Popen(*a, **k)) or started[0]
    )
    with pytest.raises(KeyboardInterrupt), helper.alongside(partial(time.sleep, 60)):
        raise KeyboardInterrupt
    assert started[0].returncode < 0
