"""Putting an imported document or schema into a store. Nothing that is there is overwritten."""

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


def save_file(stores: Path, store: str, file: File, *, dry_run: bool) -> tuple[bool, int]:
    """Save a document or the schema. Return whether that changed anything, and how many secrets were masked."""
    data = (file.text or "").encode() if file.data is None else file.data
    masked = 0
    if len(data) > limits.DOCUMENT_BYTES:
        raise TooLarge("It is larger than the limit of 20 MB. Split it.")
    if file.path == layout.SCHEMA:
        path, data = schema_file(stores), _merged_schema(stores, data)
    else:
        path, data, masked = _prepare_document(stores / store, file.path, data)
    if path.is_file() and path.read_bytes() == data:
        return False, 0
    if not dry_run:
        files.replace(path, data)
    return True, masked


def _merged_schema(stores: Path, data: bytes) -> bytes:
    try:
        text = files.decode(data).text
        if not is_clean(text):
            raise Invalid("it holds a secret or a hidden character")
        imported = Schema(text).document
        if not (path := schema_file(stores)).exists():
            return data
        own, problem = read_schema(stores)
        if problem:
            raise Invalid(f"the one that is here has a problem. {problem.rstrip('.')}")
        if (merged := merge_schemas(own.document, imported)) == own.document:
            return path.read_bytes()
        text = json.dumps(merged, indent=2, ensure_ascii=False) + "\n"
        Schema(text)  # Raises if the merged schema is invalid.
    except (Invalid, files.NotText) as error:
        raise Invalid(f"The schema cannot be used: {error}. Mend it, and import again.") from None
    return text.encode()


def _prepare_document(store: Path, name: str, data: bytes) -> tuple[Path, bytes, int]:
    """Check and mask a document. Return the path to save it at, its content, and the number of secrets masked."""
    if not (name.startswith("raw/") and layout.is_synced(name) and layout.is_portable(name)):
        raise Invalid("A document's path starts with raw/, and is one that every system can have. Rename it.")
    if not is_clean(name):
        raise Refused("The path holds a secret or a hidden character. Rename it.")
    path = store / name
    purged = layout.purged_documents(store)
    if layout.blob_id(data) in purged.contents or (layout.path_digest(name) in purged.paths and not path.exists()):
        raise Purged("That document was purged, and an import does not bring it back.")
    try:
        decoded = files.decode(data)
    except files.NotText:
        decoded = files.DecodedText(data.decode("latin-1"), "latin-1")
    masked = mask(decoded.text, keep_lines=True)
    if masked.kinds:
        data = decoded.encode(masked.text)
    if any(parent.is_file() for parent in path.parents):
        raise Invalid("A file here has the name of one of its folders. Rename either.")
    if path.is_file() and _is_same_text(path.read_bytes(), data):
        data = path.read_bytes()
    elif path.exists():
        path = store / layout.conflict_name(name, data)
    return path, data, len(masked.kinds)


def _is_same_text(first: bytes, second: bytes) -> bool:
    """Compare two files' contents, ignoring their encodings and line endings."""
    try:
        return files.decode(first).text.splitlines() == files.decode(second).text.splitlines()
    except files.NotText:
        return first == second
