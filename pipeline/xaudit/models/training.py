"""Fits one estimator, with its encoder, on the rows that it is given."""

from dataclasses import dataclass
from typing import Any

from xaudit.data.records import Schema
from xaudit.data.rows import Rows
from xaudit.models import encoding, estimators
from xaudit.models.encoding import Encoder
from xaudit.models.libraries.base import Sample
from xaudit.models.libraries.catalog import library_of
from xaudit.models.model import Model
from xaudit.models.records import ModelCard


@dataclass(frozen=True)
class Stopping:
    rows: Rows
    patience: int


@dataclass(frozen=True)
class Trained:
    model: Model
    rounds: int | None
    warnings: list[str]


def train(
    kind: str,
    params: dict[str, Any],
    schema: Schema,
    rows: Rows,
    seed: int,
    stopping: Stopping | None = None,
    rounds: int | None = None,
) -> Trained:
    """A model of the config's type `kind`. `rounds` repeats an earlier fit's early stop."""
    estimator = estimators.build(kind, schema.task, params, seed)
    if rounds is not None:
        estimator.set_params(n_estimators=rounds)
    library = library_of(estimator)
    inputs = encoding.fit(schema, rows, library.needs(estimator))
    card = ModelCard(library=library.name, estimator=type(estimator).__name__, inputs=inputs)
    encoder = Encoder(schema, inputs)

    def sample(of: Rows) -> Sample:
        return Sample(encoder(of.X), of.y.astype(int) if schema.classes else of.y, of.weights)

    watch = (sample(stopping.rows), stopping.patience) if stopping else None
    fitted, found = library.fit(estimator, sample(rows), encoder.categorical, watch)
    return Trained(Model(schema, card, fitted), found, library.warnings(estimator, fitted))
