"""Writes a plug-in for a test, and audits with it."""

from tests.helpers import NO_EXPLAINER, compute, mixed, saved

IMPORTS = "from xaudit.extend import check, metric\n"
LINEAR = {"m": {"type": "linear"}}


def saved_plugin(source, folder, name="rules.py"):
    """Write a plug-in with this source, after a line of imports, and return its path."""
    return saved(IMPORTS + source, folder, name)


def audit_with_plugin(folder, source, frame=None, **config):
    """Return the results of an audit with this plug-in, by default of a linear model "m"."""
    if frame is None:
        frame = mixed()
    plugins = [saved_plugin(source, folder)]
    return compute(frame, NO_EXPLAINER, plugins=plugins, **{"models": LINEAR} | config)


def findings_of(results, check):
    """Return one check's findings on the model "m"."""
    return [finding for finding in results.models["m"].findings if finding.check == check]
