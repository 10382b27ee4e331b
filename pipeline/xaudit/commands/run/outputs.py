"""The files of an audit besides its reports, its results and its config."""

from pathlib import Path

import numpy as np

from xaudit.analysis.display import masks
from xaudit.analysis.schema.config import Config
from xaudit.checks import reference
from xaudit.commands.run import concluding, stored_rows
from xaudit.commands.run.fitting import fitted
from xaudit.commands.run.plan import AuditPlan
from xaudit.core.store.run_folder import npz_bytes
from xaudit.explainers.catalog import EXPLAINERS
from xaudit.models.fits import Fitted
from xaudit.models.production.served import suffix_of
from xaudit.models.production.stamps import Stamp
from xaudit.report.pages import templating
from xaudit.report.pages.html import Site
from xaudit.runs import saved_model
from xaudit.runs.folder import FRAME, QUERY


def stored(plan: AuditPlan, scratch: Path) -> dict[str, bytes]:
    """Return the files of the models, their predictions and the rows, by name."""
    files = _handed_over(plan, scratch)
    weights = _test_weights(plan)
    for name, scores in concluding.scores(plan).items():
        stem = plan.file_stems[name]
        model = plan.audited[name].fitted
        files |= _model_file(stem, model, plan, name)
        files |= _control_file(stem, model, plan.config)
        files[f"models/{stem}.test.npz"] = npz_bytes(scores | weights)
        if summary := plan.records(name).get(reference.REFERENCE.name):
            files[reference.file_of(stem)] = summary.model_dump_json().encode()
    for stage in plan.deployments:
        if deployed := fitted(stage):
            files |= _model_file("deployment", deployed, plan, str(plan.champion))
    return files | stored_rows.files(plan.space.background, plan.config, plan.space.data)


def of_explainers(site: Site) -> dict[str, bytes]:
    """Return the files that the explainers write for each model, by name."""
    files: dict[str, bytes] = {}
    for name in site.results.models:
        for explainer in EXPLAINERS.values():
            files |= explainer.files(site.private_page(name))
    return files


def branding(config: Config) -> dict[str, bytes]:
    """Return copies of the logo and templates, from which the reports can be rebuilt anywhere."""
    files = {}
    if logo := config.report.logo:
        files[f"branding/logo{logo.suffix.lower()}"] = logo.read_bytes()
    if folder := config.report.templates:
        for path in sorted([*folder.glob("*.j2"), *folder.glob("*.css")]):
            files[f"branding/{path.name}"] = path.read_bytes()
    templating.check(files)
    return files


def _handed_over(plan: AuditPlan, scratch: Path) -> dict[str, bytes]:
    """Return the inputs that came from Python or a database, without rows that are private."""
    keeps_rows = plan.config.store_rows and not masks.mask_of(plan.config, plan.space.data)
    return {
        path.name: path.read_bytes()
        for path in sorted(scratch.iterdir())
        if path.is_file() and (keeps_rows or path.name not in (FRAME, QUERY))
    }


def _test_weights(plan: AuditPlan) -> dict[str, np.ndarray]:
    """Return the test rows' sample weights without their exposure, unless they are masked."""
    data = plan.space.data
    if not data.weight_column or data.weight_column in masks.mask_of(plan.config, data).columns:
        return {}
    test = plan.space.part("test")
    return {"weights": test.weights / test.exposure(data)}


def _control_file(stem: str, model: Fitted, config: Config) -> dict[str, bytes]:
    """Return the model's control rows as a file, without real rows where those are private."""
    if not model.fit.card.can_predict:
        return {}
    control = model.control
    if not config.store_rows or config.report.mask:
        control = control.made_up_only()
    return {saved_model.control_file(stem): npz_bytes(control.to_arrays())}


def _model_file(stem: str, model: Fitted, plan: AuditPlan, name: str) -> dict[str, bytes]:
    """Return a model's file. If xaudit trained it, it is stamped with the threshold of `name`."""
    card = model.fit.card
    if not card.can_predict:
        return {}
    content = model.content
    if plan.config.models[name].type:
        content = Stamp.of(card, plan.space.data, plan.fittings[name].threshold).put_in(content)
    return {f"models/{stem}.{suffix_of(card)}": content}
