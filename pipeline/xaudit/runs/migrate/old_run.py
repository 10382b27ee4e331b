"""The access that a step of the migration has to the other files of a run of format 1.

`RunFolder` imports the migration, so the migration cannot import it in turn. It is given this small
stand-in, which also never migrates what it reads.
"""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

Tree = dict[str, Any]  # The parsed content of a JSON file, or the arrays of an .npz file.


@dataclass(frozen=True)
class OldRun:
    """A run's files as they are stored. Each is checked against the manifest as it is read."""

    files: Collection[str]  # These are the files' paths within the run, such as "results.json".
    read: Callable[[str], bytes]  # This returns the bytes of a file.
    arrays: Callable[[str], dict[str, np.ndarray]]  # This returns the arrays of an .npz file.

    def tree(self, name: str) -> Tree:
        """Return a JSON file's content as it is stored, without any migration."""
        tree: Tree = json.loads(self.read(name))
        return tree
