"""Rows from SQLite, and from a real PostgreSQL server on loopback."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import pytest
import sqlalchemy
from sqlalchemy import make_url

from tests.helpers import NO_EXPLAINER, cli, compute, mixed, process, read_json, saved
from tests.report.mail.servers import free_port
from xaudit.data.reading import sql

FRAME, PASSWORD = mixed().rename_axis("n").reset_index(), "p@ss w/rd-9341"
QUERY = "select income, age, region, owner, joined, y from loans where y like '%d' order by n"


@pytest.fixture(scope="module")
def postgres():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not (programs := programs or shutil.which("initdb")):
        pytest.skip("PostgreSQL's server is absent")
    with tempfile.TemporaryDirectory() as folder:
        owner, port = "nobody" if os.getuid() == 0 else None, free_port()  # it refuses root
        if owner:
            shutil.chown(folder, owner)

        def call(program, *arguments):
            command = [Path(programs).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=owner, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        secret = saved(PASSWORD, folder, "password")
        call("initdb", "-N", "-U", "auditor", "-A", "scram-sha-256", f"--pwfile={secret}")
        call("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start")
        try:
            yield filled(
                f"postgresql+psycopg://auditor:{quote(PASSWORD, '')}@127.0.0.1:{port}/postgres"
            )
        finally:
            call("pg_ctl", "-w", "-m", "immediate", "stop")


@pytest.fixture(scope="module")
def sqlite(tmp_path_factory):
    return filled(f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/loans.db")


def filled(url):
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
        FRAME.to_sql("loans", connection, index=False, dtype={"income": sqlalchemy.Numeric(8, 1)})
    return url


def config(folder, query=QUERY, more=""):
    text = f'data:\n  sql: {{url_env: WAREHOUSE, query: "{query}"}}\n  target: y\n{more}'
    return saved(f"{text}\nmodels: {{m: {{type: linear}}}}\nresamples: 20\n", folder, "a.yaml")


@pytest.mark.slow
@pytest.mark.parametrize("kept", [True, False])
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_query_gives_what_a_file_gives(database, kept, request, tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", request.getfixturevalue(database))
    monkeypatch.setattr(sql, "_ROWS_PER_BATCH", 7)
    run, path = tmp_path / "audit", config(tmp_path, more=f"store_rows: {kept}")
    assert cli("run", path, "--out", run, "--only", *NO_EXPLAINER).exit_code == 0
    given = {"models": {"m": {"type": "linear"}}, "resamples": 20}
    expected = compute(FRAME.drop(columns="n"), NO_EXPLAINER, **given).models["m"].metrics
    assert read_json(run / "results.json")["models"]["m"]["metrics"]["brier"] == dict(
        expected["brier"]
    )
    assert (run / "query.parquet").exists() == kept and cli("reproduce", run).exit_code == 0
    later = ("--set", "data.sql.query=select * from loans where n < 500")
    assert cli("monitor", run, "--out", tmp_path / "later", *later).exit_code == 0
    digests = [
        read_json(f / "manifest.json")["inputs"]["data.path"] for f in (run, tmp_path / "later")
    ]
    assert (
        digests[0] != digests[1]
        and read_json(tmp_path / "later/results.json")["data"]["rows"] == 500
    )
    assert not any(
        b"rd-9341" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()
    )


DROPPING = (
    "select n, n < 70000 or pg_terminate_backend(pg_backend_pid()) as y "
    "from generate_series(1, 200000) n"
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "query", "message"),
    [
        (("9341", "9341x"), QUERY, "password authentication failed"),
        (("%40", "@"), QUERY, "as %40"),
        (("://", ""), QUERY, "is not a URL"),
        (("", ""), "select * from loans where false", "gave no rows"),
        (("", ""), "select * from lones", '"lones" does not exist'),
        (("", ""), DROPPING, "terminating connection"),
    ],
)
def test_a_failure_is_clear_and_leaves_nothing(postgres, tmp_path, change, query, message):
    (tmp_path / "tmp").mkdir()
    own = {"WAREHOUSE": postgres.replace(*change, 1), "TMPDIR": str(tmp_path / "tmp")}
    path = config(tmp_path, query)
    done = process("run", path, "--out", tmp_path / "run", "--verbose", env=os.environ | own)
    assert done.returncode == 2 and message in done.stderr
    assert "9341" not in done.stdout + done.stderr and "Traceback" not in done.stderr
    assert sorted(one.name for one in tmp_path.rglob("*")) == ["a.yaml", "tmp"]


def test_a_variable_that_is_not_set(tmp_path, monkeypatch):
    monkeypatch.delenv("WAREHOUSE", raising=False)
    assert "WAREHOUSE is not set" in cli("validate", config(tmp_path)).stderr


@pytest.mark.parametrize("options", ["password=YWJj%3D%3D", "odbc=UID%3Dme%3BPWD%3DYWJj"])
def test_a_password_among_the_options_is_hidden_in_a_drivers_message(options):
    url = make_url(f"postgresql://me@warehouse/loans?{options}")
    assert "YWJj" not in sql._without_secrets("Login with YWJj== failed.", url)
