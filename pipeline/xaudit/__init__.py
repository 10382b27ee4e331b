"""xaudit turns one YAML file into the audit report of a model, and then monitors that model.

`run` makes an audit, and `monitor` compares new rows with one. The public names are those in
`__all__`, and those of `xaudit.extend` for plug-ins. Everything else in the package may change.
"""

from xaudit.commands.api import Run, monitor, run
from xaudit.core.errors import ConfigError, DataError, XauditError

__all__ = ["ConfigError", "DataError", "Run", "XauditError", "monitor", "run"]
