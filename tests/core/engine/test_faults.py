"""Real processes that are killed, starved or crowded end with the results of an undisturbed run."""

import os
import random
import re
import shlex
import subprocess
import sys
import time

import numpy as np
import pytest

from tests.helpers import XAUDIT, cli, config_file, mixed, process, read_json
from xaudit.core.store.cache import Cache

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses Linux signals and mounts"),
]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """The command less its folders, the undisturbed results, and that run's folder."""
    folder = tmp_path_factory.mktemp("undisturbed")
    rows = {"worst_errors": 0, "nearest_threshold": 0, "most_typical": 0}
    config = config_file(folder, mixed()[["income", "region", "y"]], explain={"rows": rows})
    command = ["run", config, "--jobs", "2"]
    assert process(*command, "--out", folder / "run", "--cache", folder / "cache").returncode == 0
    return command, (folder / "run/results.json").read_bytes(), folder


def start(command, out, cache):
    arguments = [*XAUDIT, *command, "--out", out, "--cache", cache]
    return subprocess.Popen(arguments, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)


def finish(job, out, cache):
    assert cli(*job[0], "--out", out, "--cache", cache).exit_code == 0
    assert (out / "results.json").read_bytes() == job[1]
    return sum(stage["cached"] for stage in read_json(out / "manifest.json")["stages"])


@pytest.mark.parametrize("point", range(10))
def test_a_killed_run_resumes(job, tmp_path, point):
    """It is killed shortly after a seeded line of its log; the last point is while it draws."""
    generator, stages = random.Random(point), len(read_json(job[2] / "run/manifest.json")["stages"])
    lines = (
        stages + 1
        if point == 9
        else generator.randint(1 + point * stages // 9, (point + 1) * stages // 9)
    )
    with start(job[0], tmp_path / "run", tmp_path / "cache") as running:
        for _ in range(lines):
            assert next(line for line in running.stderr if not re.search("started$|still", line))
        time.sleep(generator.uniform(0, 0.02))
        running.kill()
    assert running.returncode == -9 and not (tmp_path / "run").exists()
    assert finish(job, tmp_path / "run", tmp_path / "cache") >= min(lines, stages)


def test_a_run_killed_while_it_writes_its_folder_leaves_no_report(job, tmp_path):
    dies = (
        "import os; from xaudit.commands.cli import main;"
        "os.fsync = lambda _: os.kill(os.getpid(), 9); main()"
    )
    arguments = [*job[0], "--out", tmp_path / "run", "--cache", job[2] / "cache"]
    done = subprocess.run([sys.executable, "-c", dies, *arguments], capture_output=True, text=True)
    assert done.returncode == 1 and "ended with signal 9" in done.stderr
    assert [path.suffix for path in tmp_path.rglob("*") if path.is_file()] == [".part"]
    assert finish(job, tmp_path / "run", job[2] / "cache") > 0


def test_damaged_cache_entries_are_recomputed(job, tmp_path):
    (cache := tmp_path / "cache").mkdir()
    generator, entries = random.Random(0), sorted((job[2] / "cache").iterdir())
    for at, entry in enumerate(entries):
        content = entry.read_bytes()
        flipped = content.replace(b'{"', b"{#", 1).replace(b"<svg", b"<SVG", 1)
        damaged = [
            content[: generator.randrange(len(content))],
            b"",
            flipped,
            entries[at - 1].read_bytes(),
        ]
        (cache / entry.name).write_bytes(damaged[at % 4])
    assert finish(job, tmp_path / "run", cache) == 0


@pytest.mark.parametrize("full", ["--out", "--cache"])
def test_a_full_disk_gives_a_clear_error_and_spoils_nothing(job, tmp_path, full):
    (disk := tmp_path / "disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size=48k none {disk}"
    if os.system(shlex.join([*private, mount]) + " 2>/dev/null"):
        pytest.skip("this machine does not let a process mount a small disk of its own")
    places = {"--out": tmp_path / "run", "--cache": tmp_path / "cache"} | {full: disk / "folder"}
    run = shlex.join(
        map(str, [*XAUDIT, *job[0], *(part for pair in places.items() for part in pair)])
    )
    script = f"{mount}; {run}; echo exit $?; cp -a {disk} {tmp_path}/left"
    result = subprocess.run([*private, script], capture_output=True, text=True)
    assert "exit 1" in result.stdout and "No space left on device" in result.stderr
    assert "Traceback" not in result.stderr and not (tmp_path / "run").exists()
    assert not list(tmp_path.rglob("*partial"))
    cache = tmp_path / "left/folder" if full == "--cache" else tmp_path / "cache"
    assert finish(job, tmp_path / "run", cache) > 0


def test_two_runs_at_once_while_the_cache_is_pruned(job, tmp_path):
    running, removed = [start(job[0], tmp_path / name, tmp_path / "cache") for name in "ab"], 0
    while any(run.poll() is None for run in running):
        removed += Cache(tmp_path / "cache").prune(0).entries
        time.sleep(0.05)
    assert removed and [run.returncode for run in running] == [0, 0]
    assert {(tmp_path / name / "results.json").read_bytes() for name in "ab"} == {job[1]}


def test_the_cache_is_capped_and_keeps_what_was_used_last(job, tmp_path):
    cache = Cache(tmp_path / "cache")
    for age, key in enumerate("abc"):
        cache.put(key, {"x": np.zeros(1000)})
        os.utime(next(cache.folder.glob(f"{key}.*")), (1e9 - age,) * 2)
    cache.get("c")
    (cache.folder / "notes.txt").write_text("not ours")
    cache.prune(20_000)
    assert [key for key in "abc" if cache.get(key)] == ["a", "c"]
    cli(*job[0], "--out", tmp_path / "run", "--cache", cache.folder, "--set", "cache.max_gb=0.0001")
    assert 0 < cache.usage().size <= 100_000
    cli("cache", "prune", "--cache", cache.folder)
    assert "0 entries" in cli("cache", "info", "--cache", cache.folder).stdout
    assert [path.name for path in cache.folder.iterdir()] == ["notes.txt"]
