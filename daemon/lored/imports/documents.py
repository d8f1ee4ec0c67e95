"""Putting an imported document or schema into a store. Nothing that is there is overwritten."""

import contextlib
import json
from pathlib import Path

from lore_client import files
from lored.imports.export_lines import File
from lored.model import limits
from lored.model.errors import Invalid, Purged, Refused, TooLarge
from lored.model.graph.schema import Schema, merge_schemas
from lored.model.screen import is_clean
from lored.model.secrets import mask
from lored.store import layout
from lored.system.schemas import read_schema, schema_file


def place(stores: Path, store: str, file: File, *, dry_run: bool) -> tuple[bool, int]:
    """Whether it is new, and how many secrets were masked."""
    data, masked = (file.text or "").encode() if file.data is None else file.data, 0
    if len(data) > limits.DOCUMENT_BYTES:
        raise TooLarge("It is larger than the limit of 20 MB. Split it.")
    if file.path == layout.SCHEMA:
        path, data = schema_file(stores), _schema(stores, data)
    else:
        path, data, masked = _document(stores / store, file.path, data)
    if path.is_file() and path.read_bytes() == data:
        return False, 0
    if not dry_run:
        files.replace(path, data)
    return True, masked


def _schema(stores: Path, data: bytes) -> bytes:
    try:
        if not is_clean(text := files.decode(data).text):
            raise Invalid("it holds a secret or a hidden character")
        theirs = Schema(text).document
        if not (path := schema_file(stores)).exists():
            return data
        own, problem = read_schema(stores)
        if problem:
            raise Invalid(f"the one that is here has a problem. {problem.rstrip('.')}")
        if (both := merge_schemas(own.document, theirs)) == own.document:
            return path.read_bytes()
        Schema(text := json.dumps(both, indent=2, ensure_ascii=False) + "\n")
    except (Invalid, files.NotText) as error:
        raise Invalid(f"The schema cannot be used: {error}. Mend it, and import again.") from None
    return text.encode()


def _document(store: Path, name: str, data: bytes) -> tuple[Path, bytes, int]:
    if not (name.startswith("raw/") and layout.is_synced(name) and layout.is_portable(name)):
        raise Invalid("A document's path starts with raw/, and is one that every system can have. Rename it.")
    if not is_clean(name):
        raise Refused("The path holds a secret or a hidden character. Rename it.")
    purged, path, kinds = layout.purged_documents(store), store / name, list[str]()
    if layout.blob_id(data) in purged.contents or (layout.path_digest(name) in purged.paths and not path.exists()):
        raise Purged("That document was purged, and an import does not bring it back.")
    saved = files.DecodedText(data.decode("latin-1"), "latin-1")
    with contextlib.suppress(files.NotText):
        saved = files.decode(data)
    if (masked := mask(saved.text, keep_lines=True)).kinds:
        data, kinds = saved.encode(masked.text), list(masked.kinds)
    if any(its.is_file() for its in path.parents):
        raise Invalid("A file here has the name of one of its folders. Rename either.")
    if path.exists() and not (path.is_file() and _alike(path.read_bytes(), data)):
        return store / layout.conflict_name(name, data), data, len(kinds)
    return path, path.read_bytes() if path.exists() else data, len(kinds)


def _alike(first: bytes, second: bytes) -> bool:
    """But for their encoding and line endings."""
    try:
        return files.decode(first).text.splitlines() == files.decode(second).text.splitlines()
    except files.NotText:
        return first == second
