"""The data's column names, which a config is checked against.

They are cached, since finding them means guessing a separator or reading a whole workbook.
"""

import json
from contextlib import suppress

from pydantic import ValidationError

from xaudit.config.schema import Data
from xaudit.config.source import Source
from xaudit.data import files
from xaudit.store.cache import Cache, key_of, pack

_READING_KEYS = ("path", "target", "encoding", "separator", "sheet")


class Header:
    def __init__(self, source: Source, cache: Cache | None = None) -> None:
        self.source, self.cache, self._options = source, cache, _reading_options(source)
        self._key = None
        if cache and self._options:
            with suppress(OSError):  # reading the file will word the error
                self._key = _key(self._options)

    @property
    def is_new(self) -> bool:
        """Whether the cache has yet to see this file."""
        return self._key is not None and self._recall() is None

    def columns(self) -> list[str] | None:
        """With those that the config makes. None if it does not say how to read the file."""
        if self._options is None:
            return None
        if (names := self._recall()) is None:
            names = files.read_names(self._options.path, self._options)
            with suppress(OSError):  # the first stage reports a cache that cannot be written
                if self.cache and self._key == _key(self._options):
                    self.cache.put(self._key, {"names": pack(json.dumps(names).encode())})
        made = [*self.source.section("data", "dates"), *self.source.section("data", "derived")]
        return [*names, *map(str, made)]

    def _recall(self) -> list[str] | None:
        entry = self.cache.get(self._key) if self.cache and self._key else None
        return json.loads(entry["names"].tobytes()) if entry else None


def _reading_options(source: Source) -> Data | None:
    given = source.section("data")
    reading = {"target": ""} | {key: given[key] for key in _READING_KEYS if key in given}
    try:
        return Data.model_validate(reading, context={"folder": source.folder})
    except ValidationError:
        return None


def _key(options: Data) -> str:
    settings = options.model_dump(exclude={"path"})
    return key_of("header", files.digest(options.path), options.path.name, settings)
