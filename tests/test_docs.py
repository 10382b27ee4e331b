"""The manual matches the product."""

import inspect
import re
import shutil

import joblib
import pandas as pd
import pytest
import typer
from sklearn.linear_model import LogisticRegression

import xaudit
from tests.helpers import ROOT, cli, saved
from tools import config_reference
from xaudit.commands.cli import app

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "configs/data/README.md"]
CONFIGS = {
    f"{page.stem}-{at}": block
    for page in PAGES
    for at, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S))
    if "loans.csv" in block
}


def anchor_of(title):
    """Return the anchor that GitHub gives a heading. Punctuation is dropped, and not replaced."""
    return re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")


def test_the_config_reference_is_current():
    assert (ROOT / "docs/config.md").read_text() == config_reference.page(), "run `make docs`"


@pytest.mark.parametrize("name", CONFIGS)
def test_each_config_is_valid(name, tmp_path):
    shutil.copy(ROOT / "configs/data/credit.csv", tmp_path / "loans.csv")
    (tmp_path / "look").mkdir()
    (tmp_path / "logo.svg").touch()
    loans = pd.read_csv(tmp_path / "loans.csv")
    model = LogisticRegression().fit(loans[["Age"]], loans.Status)
    joblib.dump(model, tmp_path / "model.joblib")
    loans["pd_at_booking"] = model.predict_proba(loans[["Age"]])[:, 0]
    if "booked_on" in CONFIGS[name]:
        loans["loan_id"] = loans.index
        loans["booked_on"] = pd.date_range("2025-01-01", periods=len(loans), freq="2h")
    saved(loans, tmp_path, "loans.csv")
    rules = re.search(r"```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.S)
    saved(rules[1], tmp_path, "house_rules.py")
    result = cli("validate", saved(CONFIGS[name], tmp_path, "loans.yaml"))
    assert result.exit_code == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [anchor_of(title) for title in titles], f"{file}#{anchor}"


def test_every_command_and_flag_in_the_manual_exists():
    commands = typer.main.get_command(app).commands
    flags = {"--version", "--help"}
    for command in [*commands.values(), *commands["cache"].commands.values()]:
        flags.update(flag for parameter in command.params for flag in parameter.opts)
    text = (ROOT / "docs/commands.md").read_text()
    table = text.partition("\n## ")[0]
    assert set(re.findall(r"^\| `([a-z]+)[ `]", table, re.M)) == set(commands)
    assert set(re.findall(r"--[a-z][a-z-]+", text)) - flags == set()
    for page in PAGES:
        for name, rest in re.findall(r"(?:^|`)xaudit ([a-z]+) ([^`\n#|]*)", page.read_text(), re.M):
            if name != "cache" and name in commands:
                known = {flag for parameter in commands[name].params for flag in parameter.opts}
                assert set(re.findall(r"--[a-z-]+", rest)) <= known, (page.name, name)


def test_the_python_names_in_the_manual_exist():
    text = (ROOT / "docs/commands.md").read_text().partition("## Python")[2]
    public = re.search(r"public names are (.*?)\. ", text, re.S)[1]
    assert set(re.findall(r"`(\w+)`", public)) <= set(xaudit.__all__)
    calls = re.findall(r"`xaudit\.(\w+)\((.*?)\)`", text)
    assert [name for name, _ in calls] == ["run", "monitor"]
    for name, arguments in calls:
        parameters = inspect.signature(getattr(xaudit, name)).parameters
        assert set(re.findall(r"\w+", arguments)) <= set(parameters)
    run = xaudit.Run(ROOT, {}, None, "pass", 0)
    described = set(re.findall(r"^\| `(\w+)`", text, re.M))
    assert {"folder", "results"} <= described <= set(dir(run))
