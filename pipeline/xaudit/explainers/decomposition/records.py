"""The stored decomposition of a model's scores into single features, pairs and the rest."""

from xaudit.analysis.schema.results import Explanation
from xaudit.core.records import Record

_LEAST_PAIR_SIZE = 0.02  # A smaller pair is not worth telling. Trees find such ones by chance.
_MOST_DRAWN = 6
_LEAST_DRAWN_SHARE = 0.02
_LEAST_INTERACTION = 0.005  # An interaction with less of the variance hides nothing.


class Term(Record):
    """One feature's effect alone, or what two features do together beyond their own effects."""

    features: list[str]
    share: float  # its part of the scores' variance, which can be negative where terms overlap
    size: float  # its own variance over the scores'; the same as `share` if nothing overlaps

    @property
    def weight(self) -> float:
        """Return how much the term matters. A large one does even if another cancels it."""
        return max(self.share, self.size)


class Decomposition(Explanation):
    """How much of the scores' variance the curves describe. The three shares sum to 1."""

    main: float  # what the sum of the features' partial dependence curves reproduces
    pairs: float  # what the pairs' terms add to that
    rest: float  # what remains: three or more features together, and any overlap
    terms: list[Term]  # every feature and the leading pairs, from the largest share down
    # By feature: the share of the variance in which it acts together with any others.
    interaction: dict[str, float]
    unit: str  # of the scores, such as "log-odds"
    rows: int
    has_every_pair: bool  # If false, weak pairs were left out, and count under `rest`.

    @property
    def leading_pairs(self) -> list[Term]:
        """Return the pairs that are worth showing, with the one that matters most first."""
        pairs = [term for term in self.terms if len(term.features) == 2]
        notable = [term for term in pairs if term.size >= _LEAST_PAIR_SIZE]
        return sorted(notable, key=lambda term: -term.weight)

    @property
    def drawn_terms(self) -> list[Term]:
        """Return the few terms that matter most, for page one, from the largest share down."""
        leading = sorted(self.notable_terms[:_MOST_DRAWN], key=lambda term: -term.share)
        return [term for term in leading if term.weight >= _LEAST_DRAWN_SHARE]

    @property
    def notable_terms(self) -> list[Term]:
        """Return every feature and the leading pairs, with the one that matters most first."""
        singles = [term for term in self.terms if len(term.features) == 1]
        return sorted([*singles, *self.leading_pairs], key=lambda term: -term.weight)

    def single(self, name: str) -> Term:
        """Return the term of one feature alone."""
        return next(term for term in self.terms if term.features == [name])

    def is_mostly_interaction(self, name: str) -> bool:
        """Return whether a feature does more together with others than it does alone."""
        return self.interaction[name] > max(self.single(name).size, _LEAST_INTERACTION)
