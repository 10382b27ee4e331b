"""The manual matches the product."""

import re
import shutil

import joblib
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from tests.helpers import ROOT, cli, saved
from tools import config_reference

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "configs/data/README.md"]
CONFIGS = {
    f"{page.stem}-{at}": block
    for page in PAGES
    for at, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S))
    if "loans.csv" in block
}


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
    saved(
        loans.assign(pd_at_booking=model.predict_proba(loans[["Age"]])[:, 0]), tmp_path, "loans.csv"
    )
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
            assert anchor in ("-".join(re.findall(r"[\w-]+", title.lower())) for title in titles)
