"""Makes the files that an audit stores besides its pages, its results and its config.

Each function returns the files' content by their names within the run. docs/formats.md lists them.
"""

from pathlib import Path

from xaudit.analysis.display import masks
from xaudit.analysis.schema.config import Config
from xaudit.checks import development, reference
from xaudit.commands.run import stored_rows, stored_scores
from xaudit.commands.run.fitting import fitted_model
from xaudit.commands.run.plan import AuditPlan
from xaudit.core.store.run_folder import npz_bytes
from xaudit.explainers.catalog import EXPLAINERS
from xaudit.models.fits import Fitted
from xaudit.models.production.served import suffix_of
from xaudit.models.production.stamps import Stamp
from xaudit.report.pages.html import Site
from xaudit.runs import saved_model
from xaudit.runs.folder import FRAME, QUERY, TEST_FRAME, scores_file


def model_and_data_files(plan: AuditPlan, scratch: Path) -> dict[str, bytes]:
    """Return the files of the models, their predictions and the rows, which later commands need.

    `scratch` is the job's temporary folder, with any inputs that came from Python or a database.
    """
    files = _temporary_inputs(plan, scratch)
    for name, arrays in stored_scores.arrays_by_model(plan).items():
        stem = plan.file_stems[name]
        model = plan.audited[name].fitted
        files |= _model_file(plan, name, model, stem)
        files |= _control_file(plan.config, model, stem)
        files[scores_file(stem)] = npz_bytes(arrays)
        if summary := plan.records(name).get(development.DEVELOPMENT.name):
            files[development.file_of(stem)] = summary.model_dump_json().encode()
        # A run that cannot store its true rows has a summary of each column, for monitoring.
        if column_summaries := plan.records(name).get(reference.REFERENCE.name):
            files[reference.file_of(stem)] = column_summaries.model_dump_json().encode()
    for stage in plan.deployment_stages:
        if refitted := fitted_model(stage):  # Only the champion's stage has a result.
            files |= _model_file(plan, str(plan.champion), refitted, "deployment")
    return files | stored_rows.files(plan.space.background, plan.config, plan.space.data)


def explainer_files(site: Site) -> dict[str, bytes]:
    """Return the files that explainers write for each model, such as MODEL.reasons.csv."""
    files: dict[str, bytes] = {}
    for name in site.results.models:
        for explainer in EXPLAINERS.values():
            files |= explainer.files(site.private_page(name))
    return files


def _temporary_inputs(plan: AuditPlan, scratch: Path) -> dict[str, bytes]:
    """Return copies of the files in `scratch`, without the data if its rows are private."""
    may_keep_rows = plan.config.store_rows and not masks.mask_of(plan.config, plan.space.data)
    files = {}
    for path in sorted(scratch.iterdir()):
        holds_rows = path.name in (FRAME, TEST_FRAME, QUERY)
        if path.is_file() and (may_keep_rows or not holds_rows):
            files[path.name] = path.read_bytes()
    return files


def _model_file(plan: AuditPlan, name: str, model: Fitted, stem: str) -> dict[str, bytes]:
    """Return the file of a fit of the model `name`. A column of scores has none.

    If xaudit trained the model, the file gets a stamp: a line with its inputs and its threshold,
    by which it can later be loaded on its own.
    """
    card = model.fit.card
    if not card.can_predict:
        return {}
    content = model.content
    if plan.config.models[name].type:
        stamp = Stamp.of(card, plan.space.data, plan.fittings[name].threshold)
        content = stamp.put_in(content)
    return {f"models/{stem}.{suffix_of(card)}": content}


def _control_file(config: Config, model: Fitted, stem: str) -> dict[str, bytes]:
    """Return the file of a model's control rows, on which it must later predict the same again.

    Some of those rows are real and some are made up. The real ones are left out if rows are
    private.
    """
    if not model.fit.card.can_predict:
        return {}
    control = model.control
    if not config.store_rows or config.report.mask:
        control = control.made_up_only()
    return {saved_model.control_file(stem): npz_bytes(control.to_arrays())}
