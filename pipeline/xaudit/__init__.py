"""From one YAML file to a model audit report. Only the names in `__all__` are public."""

from xaudit.commands.api import Run, monitor, run
from xaudit.core.errors import ConfigError, DataError, XauditError

__all__ = ["ConfigError", "DataError", "Run", "XauditError", "monitor", "run"]
