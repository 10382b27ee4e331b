"""Each section opens with its conclusion, and is folded unless it needs attention."""

import re
from dataclasses import replace

import pytest

from tests.report.stored import (
    AUDIT,
    MONITORED_MONTH,
    sections_of,
    stored_site,
    text_of,
    with_model,
)
from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.display.blocks import Figure, Section, Table, Text, failure
from xaudit.analysis.schema.findings import Finding
from xaudit.report.pages import conclusions, glossary

DETAIL = Table(["Detail"], [["1"]])


def finished(*blocks, section_id="new"):
    """Return a section of these blocks as a report shows it."""
    page = stored_site().page("tree")
    (section,) = conclusions.finish(page, [Section(section_id, "New", blocks)])
    return section


def test_a_sound_section_is_folded_under_its_first_paragraph():
    section = finished(Text("A note.", "note"), Text("All is well."), DETAIL)
    assert section.folded
    assert section.lead == "All is well."
    assert section.blocks == [Text("A note.", "note"), DETAIL]


def test_a_block_opens_its_section_by_asking_for_attention_and_not_by_its_words():
    assert finished(Text("The level “failed: twice” is commonest.", "caution"), DETAIL).folded
    assert not finished(failure("Something went wrong."), DETAIL).folded


def test_a_failed_stage_opens_its_section():
    assert sections_of(stored_site(), "boosted")["selection"].folded
    site = with_model(stored_site(), "boosted", failures={"challenge": "MemoryError"})
    assert not sections_of(site, "boosted")["selection"].folded


def test_an_explainer_gives_its_section_a_lead_and_keeps_it_open(monkeypatch):
    declared = ReportSection(
        "new", "New", lambda page: [], lead=lambda page: page.name, stays_open=lambda page: True
    )
    monkeypatch.setattr(conclusions, "REPORT_SECTIONS", [declared])
    section = finished(Text("All is well."), DETAIL)
    assert section.lead == "tree"
    assert not section.folded


def test_the_built_in_sections_have_their_leads_and_the_main_ones_are_open():
    sections = sections_of(stored_site(), "tree")
    assert sections["effects"].lead.startswith("On average, income moves the prediction most.")
    assert sections["importance"].lead.endswith("income matters most.")
    assert sections["selection"].lead == "This model is the champion."
    main = ["findings", "performance", "shap", "feature-0", "feature-1"]
    assert [name for name in main if sections[name].folded] == []
    assert sections["permutation"].folded


def test_a_monitored_months_periods_and_changes_are_open():
    html = stored_site(MONITORED_MONTH).reports()["index.html"].decode()
    for section_id in ("changes", "performance"):
        section = html.partition(f'<section id="{section_id}">')[2].partition("</section>")[0]
        assert "<table" in section
        assert "<summary>Details" not in section


def test_a_finding_that_counts_opens_its_section_with_a_tally():
    section = sections_of(stored_site(), "boosted")["direction"]
    assert section.lead.startswith("This section has the evidence for 1 failure. ")
    assert not section.folded


def test_a_features_section_links_to_its_findings_and_a_report_to_its_neighbours():
    report = stored_site().reports()["boosted.html"].decode()
    anchor = re.search(r'findings on income: <a href="#([^"]+)">a failure on direction', report)[1]
    assert re.search(rf'id="{anchor}">fail</span></td><td><a [^>]*>Direction', report)
    assert 'href="index.html"' in report and 'href="tree.html"' in report
    assert '<a href="#direction">' in report.partition("<nav")[2].partition("</nav>")[0]


def test_a_finding_without_a_chart_gets_a_gauge_against_its_limit():
    finding = Finding(check="floors", status="fail", summary="Too low.", value=0.6, limit=0.7)
    site = with_model(stored_site(), "tree", findings=[finding])
    gauge = sections_of(site, "tree")["performance"].blocks[0]
    assert isinstance(gauge, Figure)
    assert gauge.caption == "Too low."
    assert [key.text for key in gauge.keys] == ["limit"]


def test_the_users_text_is_shown_whole_where_page_one_cuts_it_and_only_there():
    def has_full_text(purpose):
        site = stored_site()
        about = site.config.about.model_copy(update={"purpose": purpose})
        config = site.config.model_copy(update={"about": about})
        return "about" in sections_of(replace(site, config=config), "tree")

    assert has_full_text("Loans. " * 50)
    assert not has_full_text("Loans, cards…")


@pytest.mark.parametrize("run", [AUDIT, MONITORED_MONTH])
def test_every_link_leads_somewhere_and_no_number_is_undefined(run):
    files = stored_site(run).reports()
    for name, content in files.items():
        for file, anchor in re.findall(r'<a [^>]*href="([^"#]*)#([^"]+)"', content.decode()):
            assert f'id="{anchor}"'.encode() in files[file or name]
        without_code = re.sub(rb"<pre .*?</pre>", b"", content, flags=re.DOTALL)
        assert not re.search(r"\b(nan|inf|None)\b", text_of(without_code))


def test_a_term_is_linked_once_and_the_rest_stays_text():
    linked = glossary.linked("<b>Gini</b> and Gini, not Ginis")
    assert linked.count("<a ") == 1
    assert linked.startswith("&lt;b&gt;<a ")
    assert linked.endswith("</a>&lt;/b&gt; and Gini, not Ginis")
