"""A config as the user gave it, with the place that each value came from."""

import copy
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xaudit.config import yaml_tree
from xaudit.config.yaml_tree import Location
from xaudit.errors import ConfigError
from xaudit.text import decode

Problem = tuple[Location, str]
MAX_BYTES = 1_000_000
_FILE_KEYS = {("data", key) for key in ("validation", "test", "unlabelled")}
_FILE_KEYS |= {("report", "logo"), ("report", "templates"), ("email", "ca_file")}


@dataclass
class Source:
    tree: dict[str, Any]
    origin: str
    folder: Path
    lines: dict[Location, int] = field(default_factory=dict)
    overridden: set[Location] = field(default_factory=set)

    @classmethod
    def open(
        cls, config: str | os.PathLike[str] | Mapping[str, Any], overrides: Iterable[str] = ()
    ) -> "Source":
        if isinstance(config, Mapping):
            source = cls(copy.deepcopy(dict(config)), "config", Path.cwd())
        else:
            source = cls._read(Path(config))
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
        if text and (
            at in _FILE_KEYS or at[-1] in ("path", "scorecard", "function") or at == ("baseline",)
        ):
            section[at[-1]] = str(Path(text).expanduser().absolute())
        else:
            section[at[-1]] = yaml_tree.parse(text, f"--set {key}")[0]
        if at == ("plugins",) and (files := section["plugins"]):
            listed = files if isinstance(files, list) else [files]
            section["plugins"] = [str(Path(str(file)).expanduser().absolute()) for file in listed]
        self.overridden.add(at)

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
        line = next((self.lines[part] for part in ancestors if part in self.lines), 0)
        return line, f"{self.origin}{f':{line}' if line else ''}: {key}: {text}"
