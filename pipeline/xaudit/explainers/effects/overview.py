"""Opens the section on effects: each term's share of the model, its shape, and how sure that is."""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Table, Text, long_table
from xaudit.analysis.display.page import Page
from xaudit.core.wording import count, percent
from xaudit.explainers.decomposition.records import Decomposition, Term
from xaudit.explainers.effects import effect_words
from xaudit.explainers.effects.claims import Claims, Differs
from xaudit.explainers.effects.records import Stability

_UNFOLDED_TERMS = 6
_NOTABLE_OVERLAP = 0.02
_SHAPE_IN_WORDS = {
    "flat": "flat",
    "linear": "linear",
    "rising": "monotonic, rising",
    "falling": "monotonic, falling",
    "complex": "complex",
    "by level": "by level",
}


def blocks(page: Page) -> Iterator[Block]:
    """Yield a table of the features and the leading pairs, and notes on how to read it."""
    decomposition = page.find(Decomposition)
    if decomposition is None:
        return
    stability = page.find(Stability)
    claims = effect_words.claims_of(page)
    terms = decomposition.notable_terms
    head = ["Feature or pair", "Effect", "Share of the variance"]
    rows = [
        [effect_words.term_label(page, term.features), _shape(page, claims, term), _share(term)]
        for term in terms
    ]
    if stability:
        head.append("Rank in refits")
        for row, term in zip(rows, terms):
            row.append(_ranks(stability, term))
    yield from long_table(Table(head, rows, figures_from=2), _UNFOLDED_TERMS, "terms")
    yield Text(" ".join(_notes(page, decomposition, stability)), "note")


def _shape(page: Page, claims: Claims, term: Term) -> str:
    """Return whether a term's effect is linear, monotonic or more complex."""
    if len(term.features) > 1:
        return "interaction"
    (name,) = term.features
    effect = claims.effect(name, claims.most_moved(name, page.plotted_outputs))
    if isinstance(effect, Differs):
        return "differs between rows"
    if effect and effect.shape == "linear":
        return "linear, rising" if effect.direction > 0 else "linear, falling"
    return _SHAPE_IN_WORDS[effect.shape] if effect else ""


def _share(term: Term) -> str:
    return f"-{percent(-term.share)}" if term.share < -0.0005 else percent(max(term.share, 0))


def _ranks(stability: Stability, term: Term) -> str:
    if len(term.features) > 1 or term.features[0] not in stability.ranks:
        return ""
    best, worst = stability.ranks[term.features[0]]
    return str(best) if best == worst else f"{best} to {worst}"


def _notes(page: Page, decomposition: Decomposition, stability: Stability | None) -> Iterator[str]:
    yield page.basis(decomposition, decomposition.rows, "The decomposition")
    if max(abs(term.share - term.size) for term in decomposition.terms) > _NOTABLE_OVERLAP:
        yield (
            "Features that go together have overlapping effects. Each overlap is split equally, so "
            "a term that offsets another can have a negative share."
        )
    if not decomposition.has_every_pair:
        yield "Only the strongest pairs were measured, and the others count under what remains."
    if stability:
        yield (
            f"The model was trained again on {count(stability.refits, 'resample')} of its rows. "
            "The ranks are those of the curves' sizes, and the blue bands show their spread."
        )
        if stability.flipped is not None:
            yield f"On average, retraining changes {percent(stability.flipped)} of the decisions."
