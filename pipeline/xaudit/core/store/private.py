"""Creates files and folders that users outside the owner's group cannot open.

The mode is set by the call that creates the file or folder, so others never have access. The system
then applies the umask or the parent's default ACL, which decide what the group may do.
"""

import os
from functools import partial
from pathlib import Path
from typing import BinaryIO

FOLDER_MODE = 0o770
FILE_MODE = 0o660


def create_file(path: Path) -> BinaryIO:
    """Return a new private file, open for writing. Raise FileExistsError if the name is taken."""
    return open(path, "xb", opener=partial(os.open, mode=FILE_MODE))


def create_folder(path: Path) -> None:
    """Create a private folder unless it exists. Missing parents get the usual permissions."""
    path.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
