"""What a step of the migration can read of a run of format 1."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

Tree = dict[str, Any]  # The content of a JSON file.


@dataclass(frozen=True)
class OldRun:
    """A run's files as they are stored. Each is checked against the manifest as it is read."""

    files: Collection[str]
    read: Callable[[str], bytes]
    arrays: Callable[[str], dict[str, np.ndarray]]

    def tree(self, name: str) -> Tree:
        """Return a JSON file's content as it is stored, without any migration."""
        tree: Tree = json.loads(self.read(name))
        return tree
