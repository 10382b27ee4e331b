"""A config as the user gave it, with the place that each value came from."""

import copy
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xaudit.core.config import environment, yaml_tree
from xaudit.core.config.fields import is_null
from xaudit.core.config.yaml_tree import Location
from xaudit.core.errors import ConfigError
from xaudit.core.text import decode

Problem = tuple[Location, str]
MAX_BYTES = 1_000_000
_MOST_EXTENDED = 10
_FILE_KEYS: set[Location] = {("data", key) for key in ("path", "validation", "test", "unlabelled")}
_FILE_KEYS |= {("report", "logo"), ("report", "templates"), ("email", "ca_file")}
_FILE_KEYS |= {("baseline",), ("plugins",)}


@dataclass
class Source:
    tree: dict[str, Any]
    origin: str
    folder: Path
    lines: dict[Location, int] = field(default_factory=dict)
    overridden: set[Location] = field(default_factory=set)
    inherited: dict[Location, str] = field(default_factory=dict)  # the file of each such line

    @classmethod
    def open(
        cls, config: str | os.PathLike[str] | Mapping[str, Any], overrides: Iterable[str] = ()
    ) -> "Source":
        if isinstance(config, Mapping):
            source = cls(copy.deepcopy(dict(config)), "config", Path.cwd())
        else:
            source = cls._read(Path(config))
        source._complete(_MOST_EXTENDED)
        for assignment in overrides:
            source.override(assignment)
        return source

    @classmethod
    def _read(cls, path: Path) -> "Source":
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise ConfigError(f"Cannot read the config {path}: {error.strerror}.") from None
        if len(content) > MAX_BYTES:
            raise ConfigError(f"{path}: a config may hold at most {MAX_BYTES:,} bytes.")
        if (text := decode(content)) is None:
            raise ConfigError(f"{path}: this is not text. Save it as UTF-8.")
        tree, lines = yaml_tree.parse(text, str(path))
        if not isinstance(tree, dict):
            raise ConfigError(
                f"{path}:1: a config needs at least `data: {{path: FILE, target: COLUMN}}`. "
                "`xaudit init` writes one."
            )
        return cls(tree, str(path), path.absolute().parent, lines)

    def _complete(self, depth: int) -> None:
        """With the environment's values, and with what it extends."""
        if problems := list(environment.fill_in(self.tree)):
            raise self.error(problems)
        if is_null(name := self.tree.pop("extends", None)):
            return
        if not isinstance(name, str | os.PathLike):
            raise self.error([(("extends",), "expected the path of one config.")])
        if not depth:
            circle = f"over {_MOST_EXTENDED} configs extend each other, perhaps in a circle."
            raise self.error([(("extends",), circle)])
        base = self._read(self.folder / Path(name).expanduser())
        base._complete(depth - 1)
        self.tree = _merged(_anchored(base.tree, (), base.folder), self.tree)
        for at in base.lines.keys() - self.lines.keys():
            self.lines[at], self.inherited[at] = base.lines[at], base.inherited.get(at, base.origin)

    def override(self, assignment: str) -> None:
        """Apply `a.b=value`. A path given this way is relative to the working folder."""
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise ConfigError(f"--set {assignment}: expected KEY=VALUE, such as seed=1.")
        at = tuple(key.strip().split("."))
        section = self.tree
        for name in at[:-1]:
            if not isinstance(section.get(name), dict):
                section[name] = {}
            section = section[name]
        is_path = text and _names_a_file(at) and at != ("plugins",)
        value = text if is_path else yaml_tree.parse(text, f"--set {key}")[0]
        value = _anchored(value, at, Path.cwd())
        undone = [earlier for earlier in self.overridden if earlier[: len(at)] == at]
        if undone and section.get(at[-1]) != value:
            lost = ".".join(map(str, undone[0]))
            raise ConfigError(f"{lost} is given twice, so the first would have no effect.")
        section[at[-1]] = value
        self.overridden.add(at)

    def remove(self, *keys: str) -> None:
        """Take these dotted keys away, where they are set, so that their defaults hold."""
        for key in keys:
            *sections, name = key.split(".")
            self.section(*sections).pop(name, None)

    def is_overridden(self, at: Location) -> bool:
        """Return whether an override sets this key, a section above it, or a key below it."""
        return any(key[: len(at)] == at or at[: len(key)] == key for key in self.overridden)

    def value(self, at: Location) -> Any:
        """Return the value of a key, or None if it is absent."""
        return self.section(*map(str, at[:-1])).get(at[-1])

    def section(self, *keys: str) -> dict:
        """Empty if it is absent or malformed."""
        section = self.tree
        for key in keys:
            section = inner if isinstance(inner := section.get(key), dict) else {}
        return section

    def error(self, problems: Iterable[Problem]) -> ConfigError:
        """One error that lists every problem, in file order."""
        located = sorted(self._locate(at, text) for at, text in problems)
        return ConfigError("\n".join(dict.fromkeys(text for _, text in located)))

    def _locate(self, at: Location, text: str) -> tuple[int, str]:
        key = ".".join(map(str, at))
        ancestors = [at[:length] for length in range(len(at), -1, -1)]
        introduced = at not in self.lines and any(set_[: len(at)] == at for set_ in self.overridden)
        if introduced or self.overridden.intersection(ancestors):
            return 0, f"--set {key}: {text}"
        known = next((part for part in ancestors if part in self.lines), ())
        line, origin = self.lines.get(known, 0), self.inherited.get(known, self.origin)
        return line, f"{origin}{f':{line}' if line else ''}: {key}: {text}"


def _names_a_file(at: Location) -> bool:
    of_model = len(at) == 3 and at[0] == "models" and at[2] in ("path", "scorecard", "function")
    return of_model or at in _FILE_KEYS


def _anchored(value: Any, at: Location, folder: Path) -> Any:
    """With every path in it taken as relative to `folder`."""
    if isinstance(value, dict):
        return {key: _anchored(inner, (*at, key), folder) for key, inner in value.items()}
    if isinstance(value, list):
        return [_anchored(inner, at, folder) for inner in value]
    interpreter = at[:1] + at[2:] == ("models", "python") and os.sep in str(value)
    if isinstance(value, str) and not is_null(value) and (_names_a_file(at) or interpreter):
        return str(folder / Path(value).expanduser())
    return value


def _merged(base: dict, own: dict) -> dict:
    """Key by key. An empty value takes the base's away."""
    merged = base | own
    for key in base.keys() & own.keys():
        if isinstance(base[key], dict) and isinstance(own[key], dict):
            merged[key] = _merged(base[key], own[key])
        elif is_null(own[key]):
            del merged[key]
    return merged
