"""Reading the graph's schema: the personal store's `schema.json`, or else the stock one, plus the teams' types."""

import contextlib
import functools
import json
import os
import stat
from pathlib import Path

from lore_client import files
from lored.model.errors import Invalid
from lored.model.graph.schema import Schema, schema_of
from lored.model.screen import is_clean
from lored.model.stores import PERSONAL, is_team

_FILE_BYTES = 256 * 1024


def schema_file(stores: Path, store: str = PERSONAL) -> Path:
    return stores / store / "schema.json"


def schema_in_force(stores: Path) -> Schema:
    try:
        teams = sorted(name for name in os.listdir(stores) if is_team(name))
    except OSError:
        teams = []
    return _with_additions(*(read_schema(stores, store)[0] for store in (PERSONAL, *teams)))


@functools.lru_cache(maxsize=2)
def _with_additions(own: Schema, *teams: Schema) -> Schema:
    """Add the types of teams' custom schemas to the user's schema. Where both have a name, the user's type wins."""
    for team in (schema for schema in teams if schema.digest != schema_of().digest):
        groups = {group: team.document[group] | own.document[group] for group in ("node_types", "edge_types")}
        with contextlib.suppress(Invalid):
            own = Schema(json.dumps(own.document | groups))
    return own


def read_schema(stores: Path, store: str = PERSONAL) -> tuple[Schema, str | None]:
    """Return a store's schema, and the problem if its file is unusable. An edit of the file applies at once."""
    path = schema_file(stores, store)
    try:
        status = os.stat(path)
    except OSError:
        return schema_of(), None
    return _read(path, status.st_mtime_ns, status.st_size, stat.S_ISREG(status.st_mode))


@functools.lru_cache(maxsize=32)
def _read(path: Path, mtime_ns: int, size: int, is_regular: bool) -> tuple[Schema, str | None]:
    """Parse a schema file. `mtime_ns` is only there to be part of the cache's key."""
    try:
        if not is_regular or size > _FILE_BYTES:
            raise Invalid("it must be a regular file of at most 256 KiB")
        text = files.decode(path.read_bytes()).text
        if not is_clean(text):
            raise Invalid("it holds a secret or a hidden character")
        return schema_of(text), None
    except (Invalid, files.NotText, OSError) as error:
        return schema_of(), f"{path} cannot be used: {error}. The stock schema applies until it is mended."
