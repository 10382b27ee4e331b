"""Refusals, in a process that is capped in processor time and memory."""

import gzip
import os
import sys
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.helpers import mixed, process, saved

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses Linux resource limits"),
]
DATA = "data: {path: data.csv, target: y}\n"


def refusal(folder, config):
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))

    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    result = process(
        "run", saved(config, folder, "c.yaml"), cwd=folder, preexec_fn=cap, env=one_thread
    )
    assert result.returncode == 2 and "Traceback" not in result.stderr
    return result.stderr


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
GRID = ", ".join(f"{name}: {list(range(1, 40))}" for name in "abcdefgh")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (DATA + "#" * 2_000_000, "at most 1,000,000 bytes"),
        (BOMB, "aliases expanded"),
        ("a: &a [*a]", "nested 30 deep"),
        (
            DATA + f"models: {{m: {{type: tree, grid: {{{GRID}}}}}}}",
            "models.m: grid may hold at most 1,000",
        ),
        (DATA + "explain: {pdp: {points: 1000000000}}", "explain.pdp.points"),
    ],
    ids=["size", "aliases", "cycle", "grid", "points"],
)
def test_configs(tmp_path, config, message):
    saved(mixed(), tmp_path)
    assert message in refusal(tmp_path, config)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: "y," + ",".join(f"c{n}" for n in range(6000)) + "\n" + "1," * 6000 + "1\n",
            "limit is 5,000",
        ),
        (
            lambda: mixed().assign(y=lambda f: "c" + (f.index % 60).astype(str)),
            "60 classes; the limit is 50",
        ),
        (
            lambda: pd.DataFrame(
                {"x": [f"v{n // 2}" for n in range(42_000)], "y": [0, 1] * 21_000}
            ),
            "data.drop",
        ),
    ],
    ids=["columns", "classes", "levels"],
)
def test_tables(tmp_path, make, message):
    saved(make(), tmp_path)
    assert message in refusal(tmp_path, DATA)


def test_files_that_unpack_to_too_much(tmp_path):
    saved(gzip.compress(b"x,y\n") + gzip.compress(b"1,1\n" * 2**22) * 300, tmp_path, "data.csv.gz")
    with parquet.ParquetWriter(
        tmp_path / "data.parquet", pa.schema({n: pa.null() for n in "xy"})
    ) as file:
        for _ in range(10):
            file.write_table(pa.table({n: pa.nulls(2**25) for n in "xy"}))
    with zipfile.ZipFile(tmp_path / "data.xlsx", "w") as book:
        book.writestr("xl/workbook.xml", "")
        book.filelist[0].file_size = 2**33
    for name in ("data.csv.gz", "data.parquet", "data.xlsx"):
        assert "(data.path) unpacks to over" in refusal(tmp_path, DATA.replace("data.csv", name))
