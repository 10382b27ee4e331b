"""What one prediction of an opaque model costs, in the unit of `Predictor.work`."""

from xaudit.models.wrapped.parts import Component

# Nanoseconds for each row that it keeps, and for each cell of those.
_KEPT_ROWS = {"support_vectors_": (15, 0.6), "_fit_X": (1.5, 0.04), "X_train_": (15, 0.6)}


def opaque_work(part: Component) -> float:
    """Kernel machines and neighbours compare a row with each that they keep. Else unknown: 0."""
    if inner := [member for member, _ in part.members()] or (part.mapping() or ())[:1]:
        return sum(map(opaque_work, inner))
    for name, (per_row, per_cell) in _KEPT_ROWS.items():
        if (kept := getattr(part.estimator, name, None)) is not None:
            return kept.shape[0] * (per_row + per_cell * kept.shape[1])
    return 0
