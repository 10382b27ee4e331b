"""What each stage computes. These functions run on workers, and touch no file."""

import importlib
import warnings
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from xaudit.config import explain as explain_config
from xaudit.config import schema
from xaudit.errors import ConfigError
from xaudit.evaluate import performance as measuring
from xaudit.evaluate.metrics import Scorer
from xaudit.evaluate.performance import Scored
from xaudit.evidence import screening as screen
from xaudit.evidence import segments as segmenting
from xaudit.explain.subject import Subject
from xaudit.job.workspace import Audited, Blob, Fitted, Workspace
from xaudit.models import loading, model, retraining, selection, training
from xaudit.results.base import Record
from xaudit.results.evidence import Challenge, Screening, Segments
from xaudit.results.models import Candidate, FastPath, Fit, Performance, Retraining
from xaudit.store.cache import Arrays, pack
from xaudit.trees.importers.sklearn import SINGLE

SEEN = ("train", "validation")


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def use_one_thread() -> None:
    """OpenMP's limit holds per thread, so each worker sets its own."""
    _pools().limit(limits=1)
    warnings.filterwarnings("ignore", module="sklearn|lightgbm|xgboost")


def candidate(
    space: Workspace,
    spec: schema.Model,
    how: schema.Selection,
    threshold: float | str,
    ready: Fitted | None,
) -> Candidate:
    trained = training.Trained(_model(space, ready), None, []) if ready else None
    rows = space.part(*SEEN)
    return selection.score(
        spec, space.data, rows, how, threshold, space.seed, trained, space.threads
    )


def fit(
    space: Workspace, kind: str, params: dict[str, Any], rounds: int | None, parts: tuple[str, ...]
) -> tuple[Fit, Arrays]:
    trained = training.train(
        kind, params, space.data, space.part(*parts), space.seed, rounds=rounds
    )
    return _stored(space, trained, parts)


def load(space: Workspace, name: str, spec: schema.Model, file: Blob) -> tuple[Fit, Arrays]:
    try:
        trained = loading.load(spec, file.content, space.data, space.part("test").X)
    except ConfigError as error:
        raise ConfigError(f"models.{name}: {error}") from None
    parts = tuple(part for part in SEEN if part in space.data.parts and spec.trained_on_data)
    return _stored(space, trained, parts)


def retrain(
    space: Workspace,
    metric: str,
    threshold: float | None,
    first: Fitted,
    second: Fitted,
    resamples: int,
) -> Retraining:
    return retraining.compare(
        space.data.task, metric, threshold, space.part("test"), first.predictions,
        second.predictions, resamples, space.seed,
    )  # fmt: skip


def fast_path(space: Workspace, audited: Audited) -> FastPath:
    subject, note = _checked(space, audited.fitted)
    assert subject.model is not None
    single = isinstance(subject.model.estimator, SINGLE) and not subject.model.takes_frames
    return FastPath(path=subject.predictor.path, note=note, single_tree=single)


def get_ready(space: Workspace, fitted: Fitted) -> None:
    """No stage: it only makes what the model's stages share, as far as that is cheap."""
    use_one_thread()
    subject, _ = _checked(space, fitted)
    if not subject.predictor.budgeted:
        _scored(space, fitted)


def screening(space: Workspace) -> Screening:
    return screen.screen(space.data, space.part(*SEEN), space.part("test"), space.seed)


def performance(space: Workspace, audited: Audited, resamples: int) -> Performance:
    test, fitted = _scored(space, audited.fitted)
    return measuring.measure(space.data, test, fitted, audited.threshold, resamples, space.seed)


def segments(space: Workspace, audited: Audited) -> Segments:
    return segmenting.search(space.data, *_scored(space, audited.fitted))


def challenge(
    space: Workspace, metric: str, resamples: int, names: list[str], own: Audited, *simpler: Audited
) -> Challenge:
    test = space.part("test")
    first, *others = (
        Scorer(space.data.task, test.y, one.fitted.predictions, one.threshold)
        for one in (own, *simpler)
    )
    differences = {
        name: measuring.paired_difference(metric, first, other, test, resamples, space.seed)
        for name, other in zip(names, others)
    }
    return Challenge(metric=metric, differences=differences)


def method(space: Workspace, audited: Audited, function: str, *settings: Any) -> Record:
    """Any function of a Subject, named as `module:function` within xaudit."""
    subject, (module, name) = _subject(space, audited), function.split(":")
    return getattr(importlib.import_module(f"xaudit.{module}"), name)(subject, *settings)


def _stored(
    space: Workspace, trained: training.Trained, parts: tuple[str, ...]
) -> tuple[Fit, Arrays]:
    predictions = trained.model.predict(space.part("test").X, space.threads)
    notes = list(trained.warnings)
    if not np.ptp(predictions, axis=0).any():
        notes.append("The model is constant: it predicts the same for every external-test row.")
    rows = sum(space.data.parts[part].rows for part in parts)
    record = Fit(card=trained.model.card, parts=list(parts), rows=rows, warnings=notes)
    return record, {"model": pack(trained.model.dump()), "predictions": predictions}


def _model(space: Workspace, fitted: Fitted) -> model.Model:
    return model.load(space.data, fitted.fit.card, fitted.content)


def _checked(space: Workspace, fitted: Fitted) -> tuple[Subject, str]:
    def make() -> tuple[Subject, str]:
        from xaudit.models.fast_path import choose  # numba loads while the models are fitted

        loaded, test = _model(space, fitted), space.part("test")
        predictor, note = choose(loaded, test.X, fitted.predictions, space.threads)
        subject = Subject(
            data=space.data,
            predictor=predictor,
            test=test,
            predictions=fitted.predictions,
            fitted=space.part(*(fitted.fit.parts or SEEN)),
            seed=space.seed,
            unlabelled=space.part("unlabelled"),
            model=loaded,
        )
        return subject, note

    return space.shared(("model", fitted.cache_key), make)


def _subject(space: Workspace, audited: Audited) -> Subject:
    subject, _ = _checked(space, audited.fitted)
    picking = audited.picking or explain_config.Rows()
    return space.shared(
        ("subject", audited.fitted.cache_key, audited.threshold, picking.model_dump_json()),
        lambda: replace(subject, threshold=audited.threshold, picking=picking),
    )


def _scored(space: Workspace, fitted: Fitted) -> tuple[Scored, Scored]:
    subject, _ = _checked(space, fitted)
    on_fitted = subject.fitted_predictions
    return Scored(subject.test, subject.predictions), Scored(subject.fitted, on_fitted)
