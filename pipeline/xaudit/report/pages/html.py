"""Makes the self-contained HTML files of a run, and the body of its email."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from xaudit.analysis.display import anonymity
from xaudit.analysis.display.blocks import Link, Section
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.comparison import Comparison
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.manifest import Provenance
from xaudit.analysis.schema.results import NewRows, Results
from xaudit.report.drawing.images import ImageMaker
from xaudit.report.pages import (
    changes,
    conclusions,
    index,
    model_report,
    monitoring,
    own_sign,
    page_one,
    single_rows,
    templating,
)
from xaudit.report.pages.templating import Branding, Document

_MAX_MODELS_IN_EMAIL = 5
_MAX_LINKED_MODELS = 5  # The index has them all.


@dataclass(frozen=True)
class Site:
    """The set of pages that can be made from one run's results."""

    results: Results
    origin: Provenance  # When and from what the run was made.
    config: Config
    branding: Branding = field(default_factory=dict)  # The user's logo and templates.
    images: ImageMaker = ImageMaker()  # This draws the charts.
    signoffs: tuple[str, ...] = ()  # A line for each sign-off, in a copy made after signing.

    def page(self, model: str) -> Page:
        """Return the model's page for whatever may be mailed, which names nobody."""
        return Page(self._anonymous_results, self.origin, self.config, model, self.signoffs)

    def private_page(self, model: str) -> Page:
        """Return the model's page for files that are not mailed, which may name people."""
        return Page(self.results, self.origin, self.config, model, self.signoffs, is_private=True)

    def reports(self) -> dict[str, bytes]:
        """Return index.html and each model's report, by file name."""
        pages = [self.page(model) for model in self.results.models]
        if self.results.monitoring:
            # A monitoring run is about one model, so its report also serves as its index.
            (page,) = pages
            html = self._monitoring_report(page)
            return {"index.html": html, f"{page.model.file}.html": html}
        documents = {"index.html": Document(pages[0], "All models", index.sections(pages))}
        for page in pages:
            documents[f"{page.model.file}.html"] = Document(
                page,
                page.name,
                model_report.sections(page),
                page_one.summarise(page),
                _links_from(page, pages),
            )
        return dict(zip(documents, self._render(*documents.values())))

    def page_of_new_rows(self, new_rows: NewRows) -> Page:
        """Return a private page that holds the explanations of new rows, and not the audit's."""
        audit_page = self.private_page(new_rows.model)
        # The audit's failed stages and switched-off explainers say nothing about the new rows.
        update = {"explanations": new_rows.explanations, "failures": {}, "left_out": []}
        models = {new_rows.model: audit_page.model.model_copy(update=update)}
        results = self.results.model_copy(update={"models": models})
        # The features keep the audit's order, since a few rows would rank them poorly.
        return replace(audit_page, results=results, feature_order=tuple(audit_page.ranked_features))

    def report_on_new_rows(self, new_rows: NewRows, approval: str) -> bytes:
        """Return the HTML file of `xaudit explain`. `approval` tells of the model's sign-offs."""
        page = self.page_of_new_rows(new_rows)
        if page.data.is_negated:
            page = replace(page, results=own_sign.in_results(page.results))
            new_rows = own_sign.restored(new_rows)
        sections = single_rows.sections_for_new_rows(page, new_rows, approval)
        (html,) = self._render(Document(page, "Why this case?", sections))
        return html

    def comparison(self, comparison: Comparison, runs: changes.ComparedRuns) -> bytes:
        """Return the HTML file of `xaudit compare`, for which this run is the later one."""
        comparison = anonymity.in_comparison(comparison, self.results, self.config)
        sections = changes.comparison_sections(comparison, self.config.report.labels, runs)
        subtitle = f"{runs.later.text} against {runs.earlier.text}"
        return self.plain(self.results.decisive[0], subtitle, sections)

    def plain(
        self, model: str, subtitle: str, sections: list[Section], related: Sequence[Link] = ()
    ) -> bytes:
        """Return an HTML file with the run's title and these sections, but no page one."""
        (html,) = self._render(Document(self.page(model), subtitle, sections, related=related))
        return html

    def email(self, attached: list[str], too_large: list[str]) -> tuple[str, str]:
        """Return the email's body as plain text and as HTML.

        It lists the files that are `attached`, and those that were `too_large` for that.
        """
        # The decisive models are those that the run's verdict is about.
        pages = [self.page(model) for model in self.results.decisive[:_MAX_MODELS_IN_EMAIL]]
        summarise = monitoring.summarise if self.results.monitoring else page_one.summarise
        variables = {
            "page": pages[0],
            "summaries": [summarise(page) for page in pages],
            "attached": attached,
            "too_large": too_large,
            "failed": [name for name, model in self.results.models.items() if model.failures],
        }
        return templating.render_email(variables)

    @cached_property
    def _anonymous_results(self) -> Results:
        return own_sign.in_results(anonymity.for_reports(self.results, self.config))

    def _monitoring_report(self, page: Page) -> bytes:
        sections = conclusions.finish(page, monitoring.sections(page))
        summary = monitoring.summarise(page)
        (html,) = self._render(Document(page, page.name, sections, summary, monitoring.links(page)))
        return html

    def _render(self, *documents: Document) -> list[bytes]:
        """Return each document as HTML. A chart that several of them show is drawn only once."""
        charts = [chart for document in documents for chart in document.charts]
        return templating.render_documents(documents, self.images(charts), self.branding)


def _links_from(page: Page, pages: list[Page]) -> list[Link]:
    """Return the links from one model's report to the run's index and to the other reports."""
    others = [other for other in pages if other is not page][:_MAX_LINKED_MODELS]
    links = [Link(f"Report on {other.name}", f"{other.model.file}.html") for other in others]
    return [Link("Index of this run", "index.html"), *links]
