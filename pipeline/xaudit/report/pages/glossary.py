"""The glossary at the end of every page, and the links that lead from a term to it."""

import re

from markupsafe import Markup

from xaudit.analysis.display.blocks import Anchor, Section, Table
from xaudit.core.wording import sentence

_TERMS = {
    "ALE": "Accumulated local effects: a feature's curve from small changes to real rows.",
    "calibration slope": "1 if predictions are as bold as they should be; under 1 if too extreme.",
    "champion": "The trained model that did best on held-out rows.",
    "counterfactual": "The smallest change to a row that would get it another outcome.",
    "development": "The data of the original audit. Where its test set was small, the other rows "
    "count too, each scored by a copy of the model that was not trained on it.",
    "deviance": "The error of a model of counts or amounts. Lower is better.",
    "Gini": "How well predictions order the rows: 0 by chance, and 1 at best.",
    "Gini impurity": "How mixed the classes are in a tree's node: 0 if it holds only one class.",
    "ICE": "Individual conditional expectation: one row's prediction as a feature moves.",
    "interval": "The range that holds the true value 95 times in 100, given so many rows.",
    "KS": "The widest gap between the two classes' distributions of scores.",
    "LIME": "A straight-line copy of the model around one row. It may fit badly.",
    "log loss": "The error of probabilities, which punishes confident mistakes. Lower is better.",
    "log-odds": "A scale for probabilities on which effects add up: 0 is even, and 1 about 73%.",
    "partial dependence": "The mean prediction if every row were given one value of a feature.",
    "permutation": "How much worse the model gets when a feature is shuffled among the rows.",
    "precision": "Of the rows that are flagged, the share that should be.",
    "predictive power": "The share of a naive guess's error that one feature removes on its own.",
    "R²": "The share of the variation that is explained: 0 for none, and 1 for all.",
    "recall": "Of the rows that should be flagged, the share that are.",
    "ROC AUC": "How often a row of the class outscores one of another: 0.5 by chance, 1 at best.",
    "selection ratio": "A group's rate of favourable decisions over the best group's.",
    "root mean squared error": "A typical error in the target's unit. Large errors weigh more.",
    "SHAP": "Shares one prediction's distance from the average fairly among the features.",
    "stability index": "How far a distribution has moved: under 0.1 is little, over 0.25 much.",
    "surrogate": "A simple model that is fitted to copy this one's predictions.",
    "test set": "Rows that were kept out of training and selection, to judge the model on.",
    "threshold": "The score from which the positive class is decided.",
    "waiver": "A named person's acceptance of a finding until a date, recorded in the config.",
}
# A term may also open a sentence, and then has a capital letter.
_SPELLINGS = {spelling: term for term in _TERMS for spelling in (term, sentence(term))}
# A term counts only as a whole word: not within a key such as `a.threshold`, or a quoted name.
# The longer ones are tried first, so that "Gini impurity" is not taken for "Gini".
_ALTERNATIVES = "|".join(map(re.escape, sorted(_SPELLINGS, key=len, reverse=True)))
_PATTERN = re.compile(rf"(?<![\w.“-])({_ALTERNATIVES})(?![\w”-])")
_LINK = Markup('<a class="term" href="#{anchor}" title="{meaning}">{text}</a>')


def _anchor(term: str) -> str:
    return f"term-{list(_TERMS).index(term)}"


def linked(text: str) -> Markup:
    """Return a plain text as escaped HTML, with each term linked where it first occurs."""
    pieces = []
    linked_terms = set()
    copied_until = 0
    for match in _PATTERN.finditer(text):
        term = _SPELLINGS[match.group()]
        if term in linked_terms:
            continue
        linked_terms.add(term)
        pieces.append(text[copied_until : match.start()])
        pieces.append(_LINK.format(anchor=_anchor(term), meaning=_TERMS[term], text=match.group()))
        copied_until = match.end()
    pieces.append(text[copied_until:])
    return Markup("").join(pieces)  # Joining escapes the pieces that are plain text.


def section() -> Section:
    """Return the section "Glossary", folded."""
    rows = [(Anchor(term, _anchor(term)), meaning) for term, meaning in _TERMS.items()]
    lead = "A term with a dotted line leads here."
    return Section("glossary", "Glossary", [Table((), rows)], lead, folded=True)
