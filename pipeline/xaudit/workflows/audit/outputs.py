"""An audit's files besides the reports."""

import json
from pathlib import Path

from xaudit.explainers.catalog import EXPLAINERS
from xaudit.models.fits import Fitted
from xaudit.monitoring import reference
from xaudit.pages import templating
from xaudit.pages.html import Site
from xaudit.production.served import suffix_of
from xaudit.production.stamps import Stamp
from xaudit.report import masks
from xaudit.runs import saved_model
from xaudit.runs.folder import CONFIG, FRAME, QUERY
from xaudit.schema.config import Config
from xaudit.store.run_folder import npz_bytes
from xaudit.workflows.audit import concluding, stored_rows
from xaudit.workflows.audit.fitting import fitted
from xaudit.workflows.audit.plan import AuditPlan


def stored(plan: AuditPlan, scratch: Path) -> dict[str, bytes]:
    """The config, models, predictions and rows."""
    config, files = plan.config, {}
    mask = masks.mask_of(config, plan.space.data)
    text = config.model_dump_json(indent=1)
    for path in sorted(filter(Path.is_file, scratch.iterdir())):  # from Python or a database
        text = text.replace(json.dumps(str(path), ensure_ascii=False), json.dumps(path.name))
        if (config.store_rows and not mask) or path.name not in (FRAME, QUERY):
            files[path.name] = path.read_bytes()
    files[CONFIG] = text.encode()
    test, data = plan.space.part("test"), plan.space.data
    weights = {}
    if data.weight_column and data.weight_column not in mask.columns:
        weights["weights"] = test.weights / test.exposure(data)
    for name, scores in concluding.scores(plan).items():
        stem = plan.results(name).file
        files |= _model_file(stem, plan.audited[name].fitted, plan, name)
        files |= _control_file(stem, plan.audited[name].fitted, config)
        files[f"models/{stem}.test.npz"] = npz_bytes(scores | weights)
        if summary := plan.records(name).get(reference.REFERENCE.name):
            files[reference.file_of(stem)] = summary.model_dump_json().encode()
    for deployed in filter(None, map(fitted, plan.deployments)):
        files |= _model_file("deployment", deployed, plan, str(plan.champion))
    return files | stored_rows.files(plan.space.background, config, data)


def of_explainers(site: Site) -> dict[str, bytes]:
    found = (
        one.files(site.private_page(name))
        for name in site.results.models
        for one in EXPLAINERS.values()
    )
    return {name: content for files in found for name, content in files.items()}


def branding(config: Config) -> dict[str, bytes]:
    """Kept in the run, so that its reports can be rebuilt anywhere."""
    logo, folder = config.report.logo, config.report.templates
    files = {f"branding/logo{logo.suffix.lower()}": logo.read_bytes()} if logo else {}
    if folder:
        for path in sorted([*folder.glob("*.j2"), *folder.glob("*.css")]):
            files[f"branding/{path.name}"] = path.read_bytes()
    templating.check(files)
    return files


def _control_file(stem: str, model: Fitted, config: Config) -> dict[str, bytes]:
    """Return the model's control rows as a file, without real rows where those are private."""
    if not model.fit.card.can_predict:
        return {}
    control = model.control
    if not config.store_rows or config.report.mask:
        control = control.made_up_only()
    return {saved_model.control_file(stem): npz_bytes(control.to_arrays())}


def _model_file(stem: str, model: Fitted, plan: AuditPlan, name: str) -> dict[str, bytes]:
    """`name` is the model whose settings and threshold it has."""
    card, content = model.fit.card, model.content
    if plan.config.models[name].type:
        content = Stamp.of(card, plan.space.data, plan.audited[name].threshold).put_in(content)
    return {f"models/{stem}.{suffix_of(card)}": content} if card.can_predict else {}
