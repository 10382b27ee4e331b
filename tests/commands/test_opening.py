"""What is read before any stage runs, and what a command loads."""

import subprocess
import sys

import pytest

from tests.helpers import cli, config_file, load, mixed, process, saved
from xaudit import DataError, run
from xaudit.commands import render as republish
from xaudit.commands.run import opening
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.store import hashing
from xaudit.core.store.cache import Cache
from xaudit.data.reading import limits
from xaudit.runs.folder import RunFolder


def test_a_changed_header_is_not_taken_from_the_cache(tmp_path):
    engine = Engine(Cache(tmp_path / "cache"))
    for name in "aabb":
        path = saved(f"{name},y\n1,2\n", tmp_path, "data.csv")
        source = Source.open({"data": {"path": path, "target": "y", "drop": name.upper()}})
        assert opening.open_inputs(source, engine).config.data.drop == [name]
    assert engine.cache.usage().entries == 2


@pytest.mark.parametrize("key", ["path", "test"])
def test_a_file_past_the_limit_is_refused_before_it_is_hashed(tmp_path, monkeypatch, key):
    small, large = (saved(mixed(rows=rows), tmp_path, f"{rows}.csv") for rows in (50, 500))
    hashed, of_file = [], hashing.of_file
    monkeypatch.setattr(hashing, "of_file", lambda path: hashed.append(path) or of_file(path))
    monkeypatch.setattr(limits, "MAX_BYTES", large.stat().st_size - 1)
    config = {"data": {"path": small, "target": "y", key: large}}
    with pytest.raises(DataError, match=r"500\.csv.*over the limit"):
        run(config, out=tmp_path / "run", cache=tmp_path / "cache")
    assert large not in hashed


@pytest.mark.slow
@pytest.mark.parametrize("command", ["--help", "verify", "render", "compare", "run"])
def test_reading_a_run_or_the_cache_loads_no_scikit_learn_numba_or_pandas(
    small_run, command, tmp_path
):
    folder, out = small_run.folder, ["--out", tmp_path / "out"]
    arguments = {
        "verify": [folder],
        "render": [folder, *out],
        "compare": [folder, folder],
        "run": [folder.with_name("config.yaml"), *out],
    }.get(command, [])
    script = (
        "import atexit, sys; from xaudit.commands.cli import main;"
        "atexit.register(lambda: print({'sklearn', 'numba', 'pandas'} & set(sys.modules))); main()"
    )
    assert subprocess.check_output([sys.executable, "-c", script, command, *arguments]).endswith(
        b"set()\n"
    )


@pytest.mark.slow
def test_a_run_leaves_the_callers_warning_filters_alone(tmp_path):
    script = (
        "import sys, warnings, xaudit; warnings.simplefilter('always');"
        "before = warnings.filters[:];"
        "xaudit.run(sys.argv[1], out=sys.argv[2], force=True, only=['ice']);"
        "assert warnings.filters == before, warnings.filters"
    )
    config = config_file(tmp_path, mixed())
    subprocess.run([sys.executable, "-c", script, config, tmp_path / "run"], check=True)


@pytest.mark.parametrize("store_rows", [True, False])
def test_a_run_from_a_data_frame_is_reproduced_if_it_may_keep_rows(tmp_path, store_rows):
    config = {
        "data": {"target": "y"},
        "models": {"m": {"type": "linear"}},
        "store_rows": store_rows,
    }
    made = run(config, data=mixed(), out=tmp_path / "run", only=["ice"])
    result = cli("reproduce", made.folder.rename(tmp_path / "moved"))
    assert (tmp_path / "moved/dataframe.parquet").exists() == store_rows
    assert "Reproduced" in result.stdout if store_rows else "store_rows" in result.stderr


def test_two_jobs_read_a_new_file_and_state_a_refusal_once(tmp_path):
    config = config_file(tmp_path, mixed(seed=77), models={"m": {"type": "linear"}})
    run(config, out=tmp_path / "run", jobs=2, only=["ice"])
    made = RunFolder(tmp_path / "run")
    assert not made.manifest.stages[0].cached
    assert made.results.data.model_dump_json() == load(tmp_path / "data.csv")[0].model_dump_json()
    assert republish.site_of(made).reports()["m.html"] == made.read("m.html")
    saved("x,y\n1,2\n3,4\nÄ,€,€\n", tmp_path)
    refused = process("run", config, "--out", tmp_path / "no", "--jobs", 2)
    assert refused.returncode == 2 and refused.stderr.count("line 4 has 3 fields") == 1
