"""Loads an audit's plug-ins again for monitoring, and says how they differ from the audit's.

A plug-in may have been edited, removed or broken since the audit. None of that stops monitoring,
since everything else must still be tested. Each such difference is recorded here, and reported with
the results.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import metadata
from pathlib import Path

from xaudit.core.errors import in_one_line
from xaudit.core.store.user_code import UserCode
from xaudit.runs.plugins.loading import ENTRY_POINTS, Plugins, run_entry_point, run_file

# Among a manifest's inputs, a plug-in's hash has this prefix and the plug-in's name as its key.
INPUT_PREFIX = "plugins."

# This runs a plug-in, and returns its module or function with the hashes of its code.
_Loader = Callable[[], tuple[object, UserCode]]


@dataclass
class Reloaded:
    """The plug-ins that could be loaded again, and the names of those that are not as they were."""

    plugins: Plugins = field(default_factory=Plugins)
    changed: list[str] = field(default_factory=list)  # These run in their edited form.
    gone: list[str] = field(default_factory=list)
    broken: dict[str, str] = field(default_factory=dict)  # by name: the error on loading it

    @property
    def hashes(self) -> dict[str, str]:
        """Return the hash of each plug-in that is run, as a manifest lists it."""
        return {INPUT_PREFIX + name: code.source for name, code in self.plugins.code.items()}

    def differences(self) -> list[str]:
        """Return a sentence for each plug-in that is not as it was in the audit."""
        sentences = [f"The plug-in {name} is gone." for name in self.gone]
        for name, error in self.broken.items():
            sentences.append(f"The plug-in {name} cannot be loaded ({error}).")
        for name in self.changed:
            sentences.append(f"The plug-in {name} differs from the audit's, and was run as it is.")
        return sentences


def reload(paths: Sequence[Path], audit_inputs: Mapping[str, str]) -> Reloaded:
    """Return the plug-ins in these files, and the installed ones that the audit had.

    `audit_inputs` are the hashes in the audit's manifest. A plug-in's error is not raised, but
    recorded under `broken`.
    """
    audited_hashes = {
        key.removeprefix(INPUT_PREFIX): digest
        for key, digest in audit_inputs.items()
        if key.startswith(INPUT_PREFIX)
    }
    file_names = [path.name for path in paths]
    loaders = _loaders_of_installed(audited_hashes.keys() - file_names)
    for path in paths:
        if path.is_file():
            loaders[path.name] = partial(run_file, path)

    expected_names = dict.fromkeys([*audited_hashes, *file_names])
    reloaded = Reloaded(gone=[name for name in expected_names if name not in loaders])
    for name, load in loaders.items():
        try:
            loaded, code = load()
            reloaded.plugins.add(name, loaded, code)
        except (Exception, SystemExit) as error:  # The user's code may raise anything.
            reloaded.broken[name] = in_one_line(error)
            continue
        if code.source != audited_hashes.get(name):
            reloaded.changed.append(name)
    return reloaded


def _loaders_of_installed(names: Collection[str]) -> dict[str, _Loader]:
    """Return a loader for each of these plug-ins that an installed package provides."""
    if not names:  # Listing the entry points reads the metadata of every installed package.
        return {}
    return {
        entry.name: partial(run_entry_point, entry)
        for entry in metadata.entry_points(group=ENTRY_POINTS)
        if entry.name in names
    }
