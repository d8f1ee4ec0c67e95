"""The schema in force: the personal store's `schema.json`, else the stock one."""

import functools
import os
import stat
from pathlib import Path

from lore_client import files
from lored.model.caller import PERSONAL
from lored.model.errors import Invalid
from lored.model.graph.schema import Schema, schema_of
from lored.model.screen import is_clean

_FILE_BYTES = 256 * 1024


def schema_file(stores: Path) -> Path:
    return stores / PERSONAL / "schema.json"


def read_schema(stores: Path) -> tuple[Schema, str | None]:
    """With the problem, if the file cannot be used. Looked at on every call, so that an edit applies at once."""
    try:
        status = os.stat(path := schema_file(stores))
    except OSError:
        return schema_of(), None
    return _read(path, status.st_mtime_ns, status.st_size if stat.S_ISREG(status.st_mode) else _FILE_BYTES + 1)


@functools.lru_cache(maxsize=2)
def _read(path: Path, mtime_ns: int, size: int) -> tuple[Schema, str | None]:
    try:
        if size > _FILE_BYTES:
            raise Invalid("it must be a regular file of at most 256 KiB")
        if not is_clean(text := files.decode(path.read_bytes()).text):
            raise Invalid("it holds a secret or a hidden character")
        return schema_of(text), None
    except (Invalid, files.NotText, OSError) as error:
        return schema_of(), f"{path} cannot be used: {error}. The stock schema applies until it is mended."
