"""Every fenced block of the manual is run, validated or parsed, or is listed as one that cannot be.

Each page is followed from top to bottom in a folder of its own, as a reader would follow it. That
folder starts with the files that the page takes for granted. A YAML or Python block whose first
line is a comment with a file's name, such as `# loans.yaml`, is saved under that name.

To keep this quick, the data has few rows, and every audit gets small settings: see `QUICK`.
"""

import ast
import configparser
import functools
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import tomllib
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import docx
import joblib
import pandas as pd
import pytest
import typer
import yaml
from distributed import LocalCluster
from distributed.cli import dask_scheduler, dask_worker
from sklearn.tree import DecisionTreeClassifier

import xaudit
from tests.helpers import ROOT, cli, saved
from xaudit.commands.cli import app
from xaudit.commands.portfolio import settings as portfolio_settings
from xaudit.core.config.source import Source
from xaudit.runs import validation

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# A shell line that starts like this is not run, for this reason.
NOT_RUN = {
    "pip install ": "It would change the environment. tests/test_wheel.py installs the package.",
    "make ": "It installs packages, or runs the tests or the benchmarks.",
    "mkdir audits && chgrp ": "It needs a Unix group that only the reader's machine has.",
    "umask ": "It only sets up the reader's shell for the group above.",
}
PLAIN_PROGRAMS = {"awk", "cp", "echo", "head", "mkdir", "ssh-keygen"}  # These run in a real shell.
DASK_PROGRAMS = {"scheduler": dask_scheduler.main, "worker": dask_worker.main}

ROWS = 420
# Every audit runs only these explainers, with these settings, unless its example names its own.
QUICK = {"only": ["reasons"], "overrides": ["resamples=20"], "jobs": 1}
MINIMAL_DATA = {"path": "loans.csv", "target": "Status"}  # This completes a fragment of a config.


class Block(NamedTuple):
    """A fenced block of a page."""

    language: str
    text: str

    @property
    def file_name(self):
        """Return the name that a comment on the first line gives the block, or None."""
        match = re.match(r"# ([\w-]+\.(?:yaml|py))\n", self.text)
        return match and match[1]


def blocks_of(page):
    """Return a page's fenced blocks in order, including those that are indented in a list."""
    text = page.read_text()
    fenced = re.findall(r"^( *)```(\w*)\n(.*?)^\1```$", text, re.S | re.M)
    assert 2 * len(fenced) == len(re.findall(r"^\s*(?:```|~~~)", text, re.M)), page.name
    return [
        Block(language, re.sub(rf"(?m)^{indent}", "", body)) for indent, language, body in fenced
    ]


def shell_lines(text):
    """Return the commands of a shell block, with continued lines joined and without comments."""
    lines = text.replace("\\\n", " ").splitlines()
    return [line.strip() for line in lines if shlex.split(line, comments=True)]


def assert_parses(recipe):
    """Assert that the real command line accepts the xaudit command within a scheduler's line."""
    filled_in = re.sub(r"\$\(.*?\)|`.*?`|\{\{.*?\}\}", "2027-03-01", recipe)
    words = shlex.split(filled_in.partition(">>")[0])
    start = [Path(word).name for word in words].index("xaudit")
    name, *arguments = words[start + 1 :]
    context = typer.main.get_command(app).commands[name].make_context(name, arguments)
    assert not context.args


def assert_is_schedule(fields):
    """Assert that these are the five time fields of cron, and that their numbers are in range."""
    for field, highest in zip(fields, [59, 23, 31, 12, 7], strict=True):
        assert re.fullmatch(r"(\*|\d+(-\d+)?)(/\d+)?", field)
        assert all(int(number) <= highest for number in re.findall(r"\d+", field))


def succeed(*arguments):
    """Run an xaudit command, assert that it did its work, and return its result."""
    result = cli(*arguments)
    allowed = (0, 3) if "--fail-on" in arguments else (0,)  # The code 3 is a model's verdict.
    assert result.exit_code in allowed, (arguments, result.stdout, result.stderr)
    return result


def quick_flags(arguments):
    """Return the flags that give an audit the settings of `QUICK`."""
    flags = ["--jobs", QUICK["jobs"], "--set", *QUICK["overrides"]]
    return flags if "--only" in arguments else [*flags, "--only", *QUICK["only"]]


class Reader:
    """Follows one page's blocks in the working folder. There is a method for each language."""

    def __init__(self, monkeypatch):
        self.monkeypatch = monkeypatch
        self.names = {}  # The page's Python blocks share these.

    def follow(self, block):
        """Do with a block what the page tells its reader to do."""
        method = getattr(self, f"follow_{block.language}", None)
        assert method, f"No test knows a block of the kind {block.language!r}:\n{block.text}"
        if block.file_name:
            # A saved config is run, and a test must not send anything to an example's address.
            assert not re.search(r"^(email|webhook):", block.text, re.M)
            saved(block.text, ".", block.file_name)
        method(block.text)

    def follow_sh(self, text):
        """Run each line: xaudit in this process, and plain programs in a shell."""
        for line in shell_lines(text):
            if line.startswith(tuple(NOT_RUN)):
                continue
            program, *arguments = shlex.split(line, comments=True)
            if program == "xaudit":
                self._run_xaudit(arguments)
            elif program == "cd":
                self.monkeypatch.chdir(*arguments)
            elif program == "dask":  # `_run_xaudit` starts a cluster on a port that is free.
                name, *flags, ampersand = arguments
                assert ampersand == "&" and not DASK_PROGRAMS[name].make_context(name, flags).args
            else:
                assert program in PLAIN_PROGRAMS, f"No test knows how to run: {line}"
                subprocess.run(["sh", "-ec", line], check=True, timeout=30)

    def _run_xaudit(self, arguments):
        if arguments[0] == "run":
            arguments += quick_flags(arguments)
        if "--expires" in arguments:  # The example's day will one day be in the past.
            position = arguments.index("--expires") + 1
            assert date.fromisoformat(arguments[position])
            arguments[position] = date.today() + timedelta(days=365)
        if "--scheduler" in arguments:
            options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
            with LocalCluster(n_workers=1, processes=False, **options) as cluster:
                arguments[arguments.index("--scheduler") + 1] = cluster.scheduler_address
                succeed(*arguments)
        else:
            succeed(*arguments)
        if "--out" in arguments:
            out = Path(arguments[arguments.index("--out") + 1])
            assert (out / "remedied.yaml" if arguments[0] == "remedy" else out).exists()

    def follow_python(self, text):
        """Run the code, with the names of the page's earlier blocks. Airflow is only parsed."""
        if "from airflow" in text:
            (command,) = [
                node.value.value
                for node in ast.walk(ast.parse(text))
                if isinstance(node, ast.keyword) and node.arg == "bash_command"
            ]
            assert_parses(command)
        else:
            exec(compile(text, "the manual", "exec"), self.names)

    def follow_yaml(self, text):
        """Check a Kubernetes job, a GitLab job, a portfolio, or a config or a fragment of one."""
        tree = yaml.safe_load(text)
        if tree.get("kind") == "CronJob":
            assert_is_schedule(tree["spec"]["schedule"].split())
            (container,) = tree["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
            assert_parses(container["command"][-1])
        elif "script" in tree.get("audit", {}):
            assert_parses(tree["audit"]["script"][-1])
        elif any("audit" in entry for entry in tree.get("models", {}).values()):
            portfolio = portfolio_settings.read(saved(text, ".", "block.yaml"), [], None)
            assert all(
                (entry.audit / "results.json").exists() for entry in portfolio.models.values()
            )
        elif "sql" in tree.get("data", {}):
            with closing(sqlite3.connect("warehouse.db")) as database:
                pd.read_csv("loans.csv").to_sql("loans", database, index_label="id")
            self.monkeypatch.setenv(tree["data"]["sql"]["url_env"], "sqlite:///warehouse.db")
            succeed("validate", saved(text, ".", "block.yaml"))
        else:
            # The example's interpreter has to exist, so this one stands in for it.
            text = text.replace("/opt/scoring/bin/python", sys.executable)
            source = Source.open(saved(text, ".", "block.yaml"))
            source.tree["data"] = MINIMAL_DATA | source.tree.get("data", {})
            config, problems = validation.validate(source)
            assert config and not problems, (text, problems)

    def follow_cron(self, text):
        """Parse the schedule and the command of a crontab's line."""
        *fields, command = text.split(maxsplit=5)
        assert_is_schedule(fields)
        assert not re.search(r"(?<!\\)%", command)  # cron would end the command there.
        assert_parses(command)

    def follow_ini(self, text):
        """Parse a systemd service and its command, or a timer."""
        unit = configparser.ConfigParser()
        unit.read_string(text)
        if "Service" in unit:
            assert_parses(unit["Service"]["ExecStart"])
        else:
            assert re.fullmatch(r"\*-\*-\* \d\d:\d\d", unit["Timer"]["OnCalendar"])

    def follow_text(self, text):
        """Save an allowed-signers file, with each person's real key, for the gate that follows."""
        line = r"(?m)^([\w,]+,(\w+)@example\.org) ssh-ed25519 AAAA…\n"
        assert not re.sub(line, "", text), f"No test knows this text:\n{text}"
        keys = [f"{who} {Path(f'{name}.pub').read_text()}" for who, name in re.findall(line, text)]
        saved("".join(keys), ".", "signers")

    def follow_csv(self, text):
        """Have a scorecard score the loans."""
        saved(text, ".", "card.csv")
        card = {"scorecard": "card.csv", "threshold": 560, "classes": ["bad", "good"]}
        config = {"data": MINIMAL_DATA, "split": {"test": 1}, "models": {"card": card}}
        succeed("validate", saved(yaml.safe_dump(config), ".", "card.yaml"))

    def follow_jinja(self, text):
        """Write a report with the template, and look for the template's footer in it."""
        saved(text, "look", "page.html.j2")
        config = {
            "data": MINIMAL_DATA,
            "models": {"tree": {"type": "tree", "params": {"max_depth": 2}}},
            "report": {"templates": "look"},
        }
        footer = re.search(r"<footer>[^{]+", text)[0]
        assert footer in xaudit.run(config, out="runs/look").reports["tree"].read_text()

    def follow_toml(self, text):
        """Install the page's plug-in under the entry point, and use it without listing it."""
        ((group, entries),) = tomllib.loads(text)["project"]["entry-points"].items()
        ((name, module),) = entries.items()
        package = Path("site/bank-1.dist-info")
        package.mkdir(parents=True)
        saved("Metadata-Version: 2.1\nName: bank\nVersion: 1\n", package, "METADATA")
        saved(f"[{group}]\n{name} = {module}\n", package, "entry_points.txt")
        shutil.copy("house_rules.py", f"site/{module}.py")
        config = {"data": MINIMAL_DATA, "selection": {"metric": "expected_cost"}}
        path = saved(yaml.safe_dump(config), ".", "packaged.yaml")
        assert cli("validate", path).exit_code == 2
        sys.modules.pop(module, None)  # Another test may have left a module of this name.
        with self.monkeypatch.context() as patch:
            patch.syspath_prepend(package.parent.absolute())
            succeed("validate", path)
        sys.modules.pop(module, None)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Return a folder with small versions of the files that the pages take for granted."""
    folder = tmp_path_factory.mktemp("manual")
    shutil.copytree(ROOT / "configs", folder / "configs")
    for name in ("credit.csv", "applications.csv"):
        table = pd.read_csv(ROOT / "configs/data" / name, dtype=str)
        saved(table.iloc[:: len(table) // ROWS], folder / "configs/data", name)
    shutil.copy(ROOT / "configs/data/points.csv", folder)

    columns = ["Status", "Seniority", "Home", "Age", "Marital", "Income", "Amount"]
    credit = pd.read_csv(ROOT / "configs/data/credit.csv", usecols=columns)
    credit["loan_id"] = [f"L{number}" for number in credit.index]
    loans = credit[:ROWS].assign(booked_on=pd.date_range("2025-01-01", periods=ROWS).date)
    march = credit[ROWS : ROWS + 150].assign(booked_on="2026-03-15")
    saved(loans, folder, "loans.csv")
    saved(march.drop(columns="Status"), folder, "march.csv")
    saved(march.head(2), folder, "new.csv")
    saved(march[["loan_id", "Status"]], folder, "outcomes.csv")
    march[["loan_id", "Status"]].to_parquet(folder / "outcomes.parquet")
    for name in ("loans", "cards"):
        (folder / "feeds" / name).mkdir(parents=True)
        march.drop(columns="Status").to_parquet(folder / "feeds" / name / "2027-03.parquet")

    inputs = ["Seniority", "Age", "Income", "Amount"]
    model = DecisionTreeClassifier(max_depth=3, random_state=0)
    joblib.dump(model.fit(credit[inputs][1000:], credit.Status[1000:]), folder / "model.joblib")
    for name in ("reviewer", "vera", "omar"):
        command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name]
        subprocess.run(command, check=True, timeout=30)
    for name in ("house.docx", "final.docx"):
        docx.Document().save(folder / name)
    return folder


@pytest.fixture(scope="module")
def audit(files, tmp_path_factory):
    """Return the audit of the monitoring page's config, which several other pages start from."""
    config = saved(blocks_of(ROOT / "docs/monitoring.md")[0].text, files, "loans.yaml")
    # A wrong direction gives `remedy` a finding to fix, and it is far quicker without fairness.
    changes = [
        "checks.monotone.Income=increasing",
        "checks.protected=[]",
        "models.boosted.params.n_estimators=20",
    ]
    settings = QUICK | {"overrides": [*QUICK["overrides"], *changes]}
    return xaudit.run(config, out=tmp_path_factory.mktemp("audit") / "run", **settings).folder


def lay_out(page, files, audit):
    """Fill the working folder with what a page takes for granted."""
    if page.name == "walkthrough.md":  # It starts in a clone, and makes its own data and keys.
        shutil.copytree(files / "configs", "configs")
        return
    shutil.copytree(files, ".", dirs_exist_ok=True)
    if page.name != "monitoring.md":  # That page makes the audit itself.
        for name in ("loans/2027", "audits/loans-2027", "audits/cards-2027"):
            shutil.copytree(audit, name)
        shutil.copy(audit / "models/boosted.txt", "model.txt")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_block_is_of_a_known_kind(page):
    for block in blocks_of(page):
        assert hasattr(Reader, f"follow_{block.language}"), block
        if block.language == "sh":
            for line in shell_lines(block.text):
                known = line.split()[0] in {"xaudit", "cd", "dask", *PLAIN_PROGRAMS}
                assert known or line.startswith(tuple(NOT_RUN)), line


def test_every_exemption_is_needed():
    blocks = [block for page in PAGES for block in blocks_of(page) if block.language == "sh"]
    lines = [line for block in blocks for line in shell_lines(block.text)]
    assert {start for start in NOT_RUN for line in lines if line.startswith(start)} == set(NOT_RUN)


@pytest.mark.parametrize("flags", ["--fail-at warn", "--fail-on never"])
def test_a_recipe_with_a_wrong_flag_would_be_noticed(flags):
    with pytest.raises(Exception, match="|".join(flags.split())):
        assert_parses(f"cd /srv && /opt/bin/xaudit run loans.yaml {flags} >> audit.log")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is absent")
@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)), ids=lambda page: page.name)
def test_the_examples_of_a_page_work_in_order(page, files, audit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(xaudit, "run", functools.partial(xaudit.run, **QUICK))
    lay_out(page, files, audit)
    reader = Reader(monkeypatch)
    if page.name == "README.md":  # Its notebook call takes a model and its rows for granted.
        model = joblib.load("model.joblib")
        reader.names = {"model": model, "X": pd.read_csv("loans.csv")[model.feature_names_in_]}
    for block in blocks_of(page):
        if "logo.svg" in block.text:  # The reader brings a logo and a folder for templates.
            saved('<svg xmlns="http://www.w3.org/2000/svg"/>', ".", "logo.svg")
            Path("look").mkdir()
        reader.follow(block)
