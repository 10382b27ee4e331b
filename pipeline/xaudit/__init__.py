"""xaudit turns one YAML file into the audit report of a model, and then monitors that model.

`run` makes an audit, `monitor` compares new rows with one, and `Explainer` explains a model in a
notebook. The public names are those in `__all__`, and those of `xaudit.extend` for plug-ins.
Everything else in the package may change.
"""

from typing import TYPE_CHECKING

from xaudit.commands.api import Run, monitor, run
from xaudit.core.errors import ConfigError, DataError, XauditError

if TYPE_CHECKING:
    from xaudit.commands.notebook.explainer import Explainer

__all__ = ["ConfigError", "DataError", "Explainer", "Run", "XauditError", "monitor", "run"]


def __getattr__(name: str) -> object:
    """Import `Explainer` on first use. It needs pandas and numba, and `xaudit --help` does not."""
    if name != "Explainer":
        raise AttributeError(f"module 'xaudit' has no attribute {name!r}")
    from xaudit.commands.notebook.explainer import Explainer

    return Explainer
