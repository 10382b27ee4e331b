"""Applies the `--set` overrides of `xaudit explain` to the run whose model explains the rows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from xaudit.commands.shared.branding import read_branding
from xaudit.commands.shared.stored_site import site_of
from xaudit.core.errors import ConfigError
from xaudit.explainers.catalog import EXPLAINERS
from xaudit.report.pages.html import Site
from xaudit.runs.folder import RunFolder
from xaudit.runs.overrides import FILE_KEYS, PAGE_KEYS, config_with_overrides, refuse_ignored


def site_with_overrides(
    run: RunFolder, model: str, overrides: Sequence[str], with_notices: bool
) -> Site:
    """Return the site from which the run's pages are rendered, with the overrides applied.

    An override that could have no effect is refused. One can add to the run's mask, never lift it.
    """
    source = run.source(overrides)
    why = "`xaudit explain` does not use this, or does so only with --notice."
    if with_notices:
        why = "`xaudit explain` does not use this."
    refuse_ignored(source, _honoured_keys(with_notices), why)
    config = config_with_overrides(run, model, source)

    masked_columns = list(dict.fromkeys([*run.config.report.mask, *config.report.mask]))
    report = config.report.model_copy(update={"mask": masked_columns})
    site = replace(site_of(run), config=config.model_copy(update={"report": report}))

    # The run has copies of its own logo and templates, so only overridden ones are read.
    logo = report.logo if source.is_overridden(("report", "logo")) else None
    templates = report.templates if source.is_overridden(("report", "templates")) else None
    if logo is None and templates is None:
        return site
    _check_exists(templates)
    _check_exists(logo)
    return replace(site, branding={**site.branding, **read_branding(logo, templates)})


def _honoured_keys(with_notices: bool) -> list[str]:
    """Return the config keys that can change what the command writes."""
    keys = [*FILE_KEYS, *PAGE_KEYS, "report.templates", "report.logo"]
    keys += ["adverse", "checks.protected", "explain.tree.enabled"]
    for name, explainer in EXPLAINERS.items():
        if explainer.local and explainer.has_config_section:
            keys += [f"explain.{name}.{key}" for key in explainer.settings.model_fields]
    keys.remove("explain.reasons.csv")  # Only an audit writes that file.
    if with_notices:
        keys += ["notice", "checks.limits.proxy"]
    return keys


def _check_exists(path: Path | None) -> None:
    if path and not path.exists():
        raise ConfigError(f"--set: there is nothing at {path}.")
