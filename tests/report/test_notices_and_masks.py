"""What a person is told, and what a mask keeps from every page and file."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import xaudit
from tests.helpers import ROOT, cli, config_file, known, mixed, read_json, saved, schema_of
from xaudit.analysis.schema.config import Picking
from xaudit.explainers.counterfactuals import robust
from xaudit.explainers.counterfactuals.records import CounterfactualSettings

LOANS = pd.read_csv(ROOT / "configs/data/credit.csv")


def explained(run, frame, folder, *more):
    done = cli(
        "explain",
        run.folder,
        "--rows",
        saved(frame, folder, "rows.csv"),
        "--out",
        folder / "out",
        *more,
    )
    assert done.exit_code == 0, done.stderr
    return done, folder / "out"


def test_a_notice_has_the_reasons_in_our_words_and_changes_that_work(credit, tmp_path):
    rows = LOANS[(LOANS.Records == "yes") & LOANS.Income.notna()][:6]
    words = {"reasons": {"records": "Arrears <on file>"}, "decisions": {"bad": "We cannot lend."}}
    _, out = explained(credit, rows, tmp_path, "--notice", "--set", f"notice={json.dumps(words)}")
    found, suggested = read_json(out / "explanation.json")["explanations"], []
    for case in found["cases"]["cases"]:
        page = (out / f"notice-{case['row'] + 1}.html").read_text().split("<main>")[1]
        assert not re.search("log-odds|SHAP|probability", page)
        if case["decision"] == "good":
            assert "is in your favour" in page and "<li>" not in page
            continue
        reasons, options = page.split("What would change it")
        assert "We cannot lend." in page and "Arrears &lt;on file&gt;" in reasons
        assert 1 <= reasons.count("<li>") <= 4
        for option in options.split("<ul>")[1:]:
            changes = dict(re.findall(r"<li>(\w+): ([\w,]+)", option))
            assert not changes.keys() & {"Age", "Marital", "Records"}
            suggested.append(
                {**rows.iloc[case["row"]], **{k: v.replace(",", "") for k, v in changes.items()}}
            )
    (tmp_path / "again").mkdir()
    done, _ = explained(credit, pd.DataFrame(suggested), tmp_path / "again")
    assert len(suggested) > 2 and done.stdout.count(": good") == len(suggested)


def test_a_notices_template_can_be_another_language(credit, tmp_path):
    (tmp_path / "de").mkdir()
    text = '{% extends "notice-base.html.j2" %}'
    text += "{% block letter %}Gründe: {{ reasons | length }}{% endblock %}"
    saved(text, tmp_path / "de", "notice.html.j2")
    _, out = explained(
        credit, LOANS[2:3], tmp_path, "--notice", "--set", f"report.templates={tmp_path}/de"
    )
    assert "Gründe: " in (out / "notice-1.html").read_text()


def test_a_change_that_leans_on_a_narrow_dip_is_not_suggested():
    X = np.arange(101.0)[:, None]

    def risk(X):
        return np.where(X[:, 0] > 80, 0.1, np.where(abs(X[:, 0] - 30) < 1.5, 0.45, 0.9))

    picking = Picking(positions=[20], worst_errors=0, nearest_threshold=0, most_typical=0)
    subject = known(risk, X, schema=schema_of(1, "ab"), threshold=0.5, picking=picking)
    options = robust.find_changes(subject, CounterfactualSettings(), 1)[20]
    assert options and all(one.changes["x0"] > 80 for one in options)


@pytest.mark.parametrize("kind", ["lightgbm", "tree", "linear"])
def test_a_mask_covers_what_is_derived_the_json_and_the_terminal(tmp_path, kind):
    frame = mixed().assign(key=lambda f: "person-" + f.index.astype(str))
    data = {"id": "key", "derived": {"gap": "income - age", "twice": "2 * gap"}}
    keys = {"report": {"mask": ["income", "key", "region"]}, "models": {"m": {"type": kind}}}
    config = config_file(tmp_path, frame, data=data, adverse="bad", **keys)
    run = xaudit.run(config, out=tmp_path / "run")
    row = frame[:1].assign(income=17.123, age=70, key="person-x", region="atlantis")
    done, out = explained(run, row, tmp_path, "--notice", "--set-feature", "income=23.456")
    said = done.stdout + "".join(
        re.sub('src="[^"]*"', "", path.read_text()) for path in out.iterdir()
    )
    secrets = (r"\b17\.123\b", r"52\.877\b", r"105\.754\b", r"\b23\.456\b", "person-", "atlantis")
    assert [one for one in secrets if re.search(one, said)] == []
    values = read_json(out / "explanation.json")["explanations"]["cases"]["cases"][0]["values"]
    assert (values["age"], values["gap"]) == (70, "(hidden)")


def test_a_regression_has_no_notice(tmp_path):
    run = xaudit.run(
        config_file(tmp_path, mixed("regression")), out=tmp_path / "run", only=["shap"]
    )
    done = cli(
        "explain", run.folder, "--rows", saved(mixed()[:1], tmp_path, "rows.csv"), "--notice"
    )
    assert done.exit_code == 2 and "needs a decision" in done.stderr
