"""A config as the user gave it, before validation, with the place that each value came from.

A value comes from the config's own file, from a file that it `extends`, or from an override on the
command line (`--set key=value`). An error message names that place. A location is the path to a
value, as a tuple of keys and list positions, such as ("data", "drop", 0).
"""

import copy
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xaudit.core.config import environment, yaml_tree
from xaudit.core.config.fields import is_null, is_registered
from xaudit.core.config.yaml_tree import Location
from xaudit.core.errors import ConfigError
from xaudit.core.text import decode

Problem = tuple[Location, str]  # where a config is wrong, and how
MAX_BYTES = 1_000_000
_MAX_EXTENDED_CONFIGS = 10
# The keys that hold paths. A path in an extended config or in an override is not relative to the
# main config's folder, so it has to be made absolute before validation.
_PATH_KEYS: set[Location] = {
    ("data", "path"),
    ("data", "validation"),
    ("data", "test"),
    ("data", "unlabelled"),
    ("report", "logo"),
    ("report", "templates"),
    ("email", "ca_file"),
    ("webhook", "ca_file"),
    ("baseline",),
    ("plugins",),
}
_PATH_KEYS_OF_A_MODEL = ("path", "scorecard", "function")


@dataclass
class Source:
    """A config's values as nested dictionaries and lists, and where each was written."""

    tree: dict[str, Any]
    origin: str  # the name of its file, for messages
    folder: Path  # the folder that its paths are relative to
    lines: dict[Location, int] = field(default_factory=dict)  # empty unless it is from a file
    overridden: set[Location] = field(default_factory=set)  # the keys that overrides have set
    # For each value that comes from an extended config: the name of that config's file.
    inherited: dict[Location, str] = field(default_factory=dict)

    @classmethod
    def open(
        cls, config: str | os.PathLike[str] | Mapping[str, Any], overrides: Iterable[str] = ()
    ) -> "Source":
        """Return the config in a YAML file or a mapping, with `overrides` such as "seed=1"."""
        if isinstance(config, Mapping):
            source = cls(copy.deepcopy(dict(config)), "config", Path.cwd())
        else:
            source = cls._read(Path(config))
        source._complete(depth=0)
        for assignment in overrides:
            source.override(assignment)
        return source

    @classmethod
    def _read(cls, path: Path) -> "Source":
        """Return the content of one YAML file, just as it is written."""
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise ConfigError(f"Cannot read the config {path}: {error.strerror}.") from None
        if len(content) > MAX_BYTES:
            raise ConfigError(f"{path}: a config may hold at most {MAX_BYTES:,} bytes.")
        text = decode(content)
        if text is None:
            raise ConfigError(f"{path}: this is not text. Save it as UTF-8.")
        tree, lines = yaml_tree.parse(text, str(path))
        if not isinstance(tree, dict):
            raise ConfigError(
                f"{path}:1: a config needs at least `data: {{path: FILE, target: COLUMN}}`. "
                "`xaudit init` writes one."
            )
        return cls(tree, str(path), path.absolute().parent, lines)

    def _complete(self, depth: int) -> None:
        """Fill in the environment's variables, and merge in the config that this one extends.

        `depth` is the number of configs that lead to this one by extending each other.
        """
        problems = list(environment.fill_in(self.tree))
        if problems:
            raise self.error(problems)
        base_path = self.tree.pop("extends", None)
        if is_null(base_path):
            return
        if not isinstance(base_path, str | os.PathLike):
            raise self.error([(("extends",), "expected the path of one config.")])
        if depth == _MAX_EXTENDED_CONFIGS:
            text = f"over {_MAX_EXTENDED_CONFIGS} configs extend each other, perhaps in a circle."
            raise self.error([(("extends",), text)])
        base = self._read(self.folder / Path(base_path).expanduser())
        base._complete(depth + 1)
        self.tree = _merged(_with_absolute_paths(base.tree, (), base.folder), self.tree)
        for location in base.lines.keys() - self.lines.keys():
            self.lines[location] = base.lines[location]
            self.inherited[location] = base.inherited.get(location, base.origin)

    def override(self, assignment: str) -> None:
        """Apply an override such as `seed=1`. A path in it is relative to the working folder."""
        key, equals_sign, text = assignment.partition("=")
        if not equals_sign or not key.strip():
            raise ConfigError(f"--set {assignment}: expected KEY=VALUE, such as seed=1.")
        location = tuple(key.strip().split("."))
        *section_names, name = location
        section = self.tree
        for section_name in section_names:
            if not isinstance(section.get(section_name), dict):
                section[section_name] = {}
            section = section[section_name]

        # A path is not parsed, since YAML would misread its * or [. But `plugins` may be a list.
        if text and _holds_a_path(location) and location != ("plugins",):
            value = text
        else:
            value, _ = yaml_tree.parse(text, f"--set {key}")
        value = _with_absolute_paths(value, location, Path.cwd())
        # An override may repeat an earlier one, but may not replace it or the section around it.
        for earlier in self.overridden:
            if _is_within(earlier, location) and section.get(name) != value:
                raise ConfigError(
                    f"{_dotted(earlier)} is given twice, so the first would have no effect."
                )
        section[name] = value
        self.overridden.add(location)

    def remove(self, *dotted_keys: str) -> None:
        """Remove keys such as "data.sheet" where they are set, so that their defaults hold."""
        for key in dotted_keys:
            *section_names, name = key.split(".")
            self.section(*section_names).pop(name, None)

    def is_overridden(self, location: Location) -> bool:
        """Return whether an override sets this key, a section above it, or a key below it."""
        return any(
            _is_within(key, location) or _is_within(location, key) for key in self.overridden
        )

    def value(self, location: Location) -> Any:
        """Return the value of a key, or None if it is absent."""
        *section_names, name = location
        return self.section(*map(str, section_names)).get(name)

    def section(self, *names: str) -> dict:
        """Return the section that these keys lead to, or an empty one if they lead to none."""
        section = self.tree
        for name in names:
            inner = section.get(name)
            if not isinstance(inner, dict):
                return {}
            section = inner
        return section

    def error(self, problems: Iterable[Problem]) -> ConfigError:
        """Return one error with a line for each distinct problem, in the order of the file."""
        located = sorted(self._line_and_message(location, text) for location, text in problems)
        distinct_messages = dict.fromkeys(message for _, message in located)
        return ConfigError("\n".join(distinct_messages))

    def _line_and_message(self, location: Location, text: str) -> tuple[int, str]:
        """Return a problem's line, or 0 if it has none, and its text with the place in front."""
        key = _dotted(location)
        if self._comes_from_an_override(location):
            return 0, f"--set {key}: {text}"
        # A key that is missing has no line, so the nearest section above it is named.
        written = location
        while written and written not in self.lines:
            written = written[:-1]
        file = self.inherited.get(written, self.origin)
        line = self.lines.get(written, 0)
        place = f"{file}:{line}" if line else file
        return line, f"{place}: {key}: {text}"

    def _comes_from_an_override(self, location: Location) -> bool:
        """Return whether an override set this value, or created this section for a key in it."""
        if any(_is_within(location, key) for key in self.overridden):
            return True
        is_in_a_file = location in self.lines
        return not is_in_a_file and any(_is_within(key, location) for key in self.overridden)


def _dotted(location: Location) -> str:
    return ".".join(map(str, location))


def _is_within(location: Location, section: Location) -> bool:
    """Return whether `location` is that of `section`, or lies below it."""
    return location[: len(section)] == section


def _key_of_a_model(location: Location) -> str | int | None:
    """Return KEY if the location is models.NAME.KEY, and otherwise None."""
    if len(location) == 3 and location[0] == "models":
        return location[2]
    return None


def _holds_a_path(location: Location) -> bool:
    return location in _PATH_KEYS or _key_of_a_model(location) in _PATH_KEYS_OF_A_MODEL


def _with_absolute_paths(value: Any, location: Location, folder: Path) -> Any:
    """Return the value at `location`, with every path in it joined to `folder`."""
    if isinstance(value, dict):
        return {
            key: _with_absolute_paths(inner, (*location, key), folder)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return [_with_absolute_paths(item, location, folder) for item in value]
    if not isinstance(value, str) or is_null(value) or is_registered(value):
        return value
    # A model's interpreter is a path only if it has a slash. A bare name is looked up in PATH.
    is_path_of_interpreter = _key_of_a_model(location) == "python" and os.sep in value
    if _holds_a_path(location) or is_path_of_interpreter:
        return str(folder / Path(value).expanduser())
    return value


def _merged(base: dict, extending: dict) -> dict:
    """Return the two merged key by key. The extending one wins, and its null removes a key."""
    merged = base | extending
    for key in base.keys() & extending.keys():
        if isinstance(base[key], dict) and isinstance(extending[key], dict):
            merged[key] = _merged(base[key], extending[key])
        elif is_null(extending[key]):
            del merged[key]
    return merged
