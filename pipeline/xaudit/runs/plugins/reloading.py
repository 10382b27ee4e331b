"""Loads an audit's plug-ins again, and says how they differ from those that it had."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import metadata
from pathlib import Path

from xaudit.core.errors import in_one_line
from xaudit.core.store.user_code import UserCode
from xaudit.runs.plugins.loading import ENTRY_POINTS, Plugins, run_entry_point, run_file

INPUT_PREFIX = "plugins."  # A manifest has each plug-in's hash under this and its name.


@dataclass
class Reloaded:
    plugins: Plugins = field(default_factory=Plugins)
    changed: list[str] = field(default_factory=list)  # They are run as they are today.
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

    `audit_inputs` are the hashes in the audit's manifest. No fault of a plug-in is raised, since
    all else must go on being monitored.
    """
    audited = {
        key.removeprefix(INPUT_PREFIX): digest
        for key, digest in audit_inputs.items()
        if key.startswith(INPUT_PREFIX)
    }
    loaders: dict[str, Callable[[], tuple[object, UserCode]]] = {}
    installed = audited.keys() - {path.name for path in paths}
    for entry in metadata.entry_points(group=ENTRY_POINTS) if installed else ():
        if entry.name in installed:
            loaders[entry.name] = partial(run_entry_point, entry)
    for path in filter(Path.is_file, paths):
        loaders[path.name] = partial(run_file, path)

    expected = dict.fromkeys([*audited, *(path.name for path in paths)])
    reloaded = Reloaded(gone=[name for name in expected if name not in loaders])
    for name, load in loaders.items():
        try:
            module, code = load()
            reloaded.plugins.add(name, module, code)
        except (Exception, SystemExit) as error:  # The user's code may raise anything.
            reloaded.broken[name] = in_one_line(error)
            continue
        if code.source != audited.get(name):
            reloaded.changed.append(name)
    return reloaded
