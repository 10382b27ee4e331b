"""Explains new rows with a finished run's model, without retraining."""

import importlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from xaudit import seeds
from xaudit.config import explain as settings
from xaudit.config.schema import Config
from xaudit.data import new_rows
from xaudit.data.rows import PARTS, Rows
from xaudit.errors import ConfigError, suggest
from xaudit.evaluate.metrics import decide
from xaudit.explain.subject import Subject
from xaudit.job import stored
from xaudit.job.methods import METHODS, Situation
from xaudit.job.stages import single_threaded
from xaudit.models import fast_path, model
from xaudit.report import pages
from xaudit.report.gallery import Gallery
from xaudit.results.data import DataSummary
from xaudit.results.run import Explanations, ModelResults, NewRows, Supposed
from xaudit.store import hashing, run_folder
from xaudit.store.run_folder import MODEL_SUFFIXES, ROWS, RunFolder

_PROBED_ROWS = 1000


def explain(
    run: RunFolder,
    rows_file: Path,
    name: str | None,
    assignments: Sequence[str],
    out: Path,
) -> tuple[Path, NewRows]:
    results = run.results
    name = name or results.decisive[0]
    fitted = [known for known, found in results.models.items() if found.fit]
    if name not in fitted:
        raise ConfigError(f"--model: the run has no fitted model {name!r}. {suggest(name, fitted)}")
    if ROWS not in run.manifest.hashes:
        raise ConfigError(
            "The run was made with `store_rows: false`, so it has no rows to compare with."
        )
    stored.check_outside(run, out)
    audited = results.models[name]
    data, rows, notes = new_rows.read(rows_file, run.config.data, results.data)
    config = _for_rows(run.config, len(rows))
    changes = dict(new_rows.assignment(data, text) for text in assignments)
    with single_threaded():
        subject = _subject(run, audited, data, rows)
        situation, explained = Situation(config, data, audited), {}
        for method in METHODS:
            arguments, switch = method.arguments_for(situation), method.settings(config)
            # A surrogate was grown on the run's external test, which is not stored.
            of_surrogate = method.name == "tree_cases" and not audited.explanations.tree
            if (
                (method.local or method.name == "ice")
                and arguments is not None
                and not of_surrogate
                and (switch is None or switch.enabled)
            ):
                module = importlib.import_module(f"xaudit.explain.{method.module}")
                explained[method.name] = module.explain(subject, *arguments)
        what_ifs = _supposed(subject, changes) if changes else []
    answer = NewRows(
        run=run.manifest.fingerprint,
        model=name,
        notes=notes,
        explanations=Explanations(**explained),
        what_ifs=what_ifs,
    )
    shown = results.model_copy(update={"data": data})
    page = pages.render_new_rows(
        shown, answer, run.manifest, config, stored.branding_of(run), Gallery(None)
    )
    files = {"explanation.html": page, "explanation.json": answer.model_dump_json().encode()}
    return run_folder.write(out, files), answer


def _for_rows(config: Config, count: int) -> Config:
    """The run's settings, less what only a whole external test needs."""
    tree = config.explain.model_dump()
    tree["ice"]["positions"] = list(range(count))
    tree["reasons"]["csv"] = False
    tree["shap"] |= {"interaction_rows": 0, "budget": 1000}
    return config.model_copy(update={"explain": settings.Explain.model_validate(tree)})


def _subject(run: RunFolder, audited: ModelResults, data: DataSummary, rows: Rows) -> Subject:
    """The new rows come first; training rows behind them give grids and spreads their range."""
    assert audited.fit is not None
    card = audited.fit.card
    made_with = run.manifest.versions.get("scikit-learn")
    if card.library == "sklearn" and made_with != hashing.versions().get("scikit-learn"):
        raise ConfigError(
            f"The model is a pickle of scikit-learn {made_with}. Install that version to use it."
        )
    loaded = model.load(
        data, card, run.read(f"models/{audited.file}.{MODEL_SUFFIXES[card.library]}")
    )
    fitted = Rows(**run.arrays(ROWS)).of(*(audited.fit.parts or PARTS))
    behind = fitted.take(seeds.sample(len(fitted), _PROBED_ROWS, run.config.seed, "behind"))
    test = Rows(
        **{key: np.concatenate([own, behind.arrays()[key]]) for key, own in rows.arrays().items()}
    )
    predictions = loaded.predict(test.X)
    picking = settings.Rows(
        positions=list(range(len(rows))), worst_errors=0, nearest_threshold=0, most_typical=0
    )
    predictor, _ = fast_path.choose(loaded, test.X, predictions)
    return Subject(
        data,
        predictor,
        test,
        predictions,
        fitted,
        audited.threshold,
        run.config.seed,
        picking,
        model=loaded,
    )


def _supposed(subject: Subject, changes: dict[int, float]) -> list[Supposed]:
    data, X = subject.data, subject.test.X[list(subject.cases)]
    X[:, list(changes)] = list(changes.values())
    predictions = subject.predictor.predict_exactly(subject.predictor.derivations.refresh(X))
    return [
        Supposed(
            row=row,
            changes={data.names[at]: data.columns[at].value(code) for at, code in changes.items()},
            prediction=prediction,
            decision=data.classes[int(decide(prediction, subject.threshold))]
            if data.classes
            else None,
        )
        for row, prediction in zip(subject.cases, predictions)
    ]
