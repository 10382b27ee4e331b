"""The Word document: its order, its styles, users' text in it, and the signature on it."""

import re
import shlex
import shutil
import subprocess

import docx
import pytest
from docx.shared import Mm, Pt

import xaudit
from tests.helpers import ROOT, cli, mixed, saved

ODD = "<w:b/> & {PAGE} $x^$ \x07"
RULE = """
from xaudit import extend

@extend.check
def house_rule(audit):
    yield audit.finding("warn", "The house rule is broken.")
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("word")
    frame = mixed().rename(columns={"income": "income $a^$ <b>"})
    frame["branch"] = [f"branch number {row % 14}" for row in range(len(frame))]
    config = {
        "name": ODD,
        "data": {"target": "y"},
        "plugins": [saved(RULE, folder, "rules.py")],
        "models": {"m": {"type": "lightgbm", "params": {"n_estimators": 10}}},
        "checks": {"findings": [{"id": "odd", "summary": ODD}]},
    }
    return xaudit.run(config, data=frame, out=folder / "run", only=["shap", "pdp"])


def rendered(run, folder, *flags):
    result = cli("render", run.folder, "--docx", "--out", folder / "out", *flags)
    assert result.exit_code == 0, result.stderr
    return docx.Document(folder / "out/m.docx")


def test_it_follows_a_validators_order_and_keeps_users_text(run, tmp_path):
    document = rendered(run, tmp_path)
    texts_of = lambda style: [p.text for p in document.paragraphs if p.style.name == style]  # noqa: E731
    assert [title.split()[0].strip(",") for title in texts_of("Heading 1")] == [
        *("Summary", "Scope", "Data", "Conceptual", "Implementation", "Outcomes", "Benchmarking"),
        *("Sensitivity", "Fairness", "Limitations", "Monitoring", "Findings", "Conditions", "How"),
    ]
    shown = ODD.replace("\x07", "\ufffd")
    cells = [cell.text for table in document.tables for row in table.rows for cell in row.cells]
    assert texts_of("Title") == [shown] and shown in cells
    assert "The house rule is broken." in cells
    assert all(text.startswith("[For the validator") for text in texts_of("To Complete"))
    assert sum(text.startswith("Table") for text in texts_of("Caption")) == len(document.tables)


def test_a_house_template_gives_its_styles_and_nothing_is_wider_than_its_page(run, tmp_path):
    house = docx.Document()
    house.add_paragraph("Its own text.")
    house.styles["Heading 1"].font.size = Pt(31)
    for name in ("Caption", "Table Grid"):  # Word saves only the styles that a file has used.
        house.styles[name].delete()
    house.sections[0].page_width = Mm(140)
    house.save(tmp_path / "house.docx")
    document = rendered(run, tmp_path, "--template", tmp_path / "house.docx")
    assert document.styles["Heading 1"].font.size == Pt(31)
    assert "Its own text." not in [paragraph.text for paragraph in document.paragraphs]
    page = document.sections[0]
    room = 1.01 * (page.page_width - page.left_margin - page.right_margin)
    assert max(sum(column.width for column in table.columns) for table in document.tables) < room
    assert max(shape.width for shape in document.inline_shapes) < room


def test_a_template_that_is_no_word_file_is_refused(run, tmp_path):
    result = cli("render", run.folder, "--docx", "--template", saved("text", tmp_path, "t.docx"))
    assert result.exit_code == 2 and "is no Word document" in result.stderr


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is absent")
def test_the_walk_through_ends_in_a_signed_document_whose_edits_show(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "reviewer"], check=True)
    text = (ROOT / "docs/walkthrough.md").read_text().partition("## A validation in Word")[2]
    for line in re.search(r"```sh\n(.*?)```", text, re.S)[1].replace("\\\n", "").splitlines():
        command, *arguments = shlex.split(line, comments=True)
        if command == "cp":
            shutil.copy(*arguments)
        else:
            result = cli(*arguments)
            assert result.exit_code == 0, result.stderr
    assert "is the file signed by validator" in result.stdout

    edited = docx.Document("final.docx")
    edited.add_paragraph("An afterthought.")
    edited.save("final.docx")
    result = cli(*arguments)
    assert result.exit_code == 1 and "differs from the signed file" in result.stdout
