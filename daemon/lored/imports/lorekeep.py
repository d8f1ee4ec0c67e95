"""Imports a lorekeep store. Its compiled graph is taken as it stands, so no model extracts the facts again."""

import contextlib
import fnmatch
import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from msgspec import Struct

from lored.documents.roots import MARKDOWN
from lored.documents.worker import replies_for
from lored.imports.claiming import HELD_BACK, entry_line, schema_line
from lored.imports.found import Copy, Found, FoundSetting, Import, Note, Skipped
from lored.imports.lorekeep_graph import TOOL, Attribution, Fact, Translator, namespace_of
from lored.imports.reading import all_or_left_out, left_out, parse_json, read_json_lines, read_text, walk_files
from lored.imports.values import as_list, as_text, as_time, as_type
from lored.model.caller import EVERY, OWN_NAMESPACE
from lored.model.errors import Invalid, LoreError, NotFound
from lored.model.graph.claims import EXTRACTION, SAME_AS, Extraction, slug, snake_name
from lored.model.graph.schema import EDGE_KEYS, Schema, merge_schemas, schema_of

_PARTS = {"raw": "raw", "out": "graph", "schema": "schema.json", "config": "config.yaml", "pending": "pending"}
_STATES = ("pending", "merged", "flagged", "quarantined")
_SETTINGS = {
    ("provider", "api_base"): "provider.base_url",
    ("provider", "api_key_env"): "provider.key_variable",
    ("provider", "timeout_seconds"): "provider.timeout_seconds",
    ("compile", "max_workers"): "provider.concurrency",
    ("agents", "watch_transcripts"): "sessions.record",
    ("provider", "model"): "provider.model",
}


class _Entry(Struct):
    """A line of one of lorekeep's journals, in which agents propose facts."""

    fact: Any
    agent: str = "mcp"
    confidence: float = 1.0
    entry_id: str = ""
    ns: str = ""
    proposed_at: str = ""
    status: str = "pending"

    @property
    def is_resolved(self) -> bool:
        return self.status in ("merged", "flagged")


class _Row(NamedTuple):
    where: str
    fact: Fact
    # None for a fact from the compiled graph.
    entry: _Entry | None


def read(job: Import) -> Iterator[Found]:
    home = Path(job.path)
    home = home / ".lorekeep" if (home / ".lorekeep").is_dir() else home
    parts = {part: Path(job.parts.get(part) or home / name) for part, name in _PARTS.items()}
    graph = parts["out"] / "facts.jsonl"
    if not (graph.exists() or parts["raw"].is_dir() or parts["pending"].is_dir()):
        raise NotFound(f"{home} holds no lorekeep store. Name the folder that has raw/, graph/ or pending/.")
    modified = datetime.fromtimestamp((graph if graph.exists() else home).stat().st_mtime, UTC)
    yield from _read_graph(graph, parts, modified)
    for path in walk_files(parts["raw"]):
        if isinstance(path, Skipped):
            yield path
            continue
        if graph.exists():
            yield from _empty_extractions(path, Path(job.stores), modified)
        first, *rest = path.relative_to(parts["raw"]).parts
        yield Copy(str(path), "/".join(["raw", namespace_of(first) if rest else first, *rest]))
    if not graph.exists():
        yield Note(
            "It has no compiled graph, as a backup of an old version has not. `lorectl compile` extracts the facts."
        )


def _read_graph(graph: Path, parts: dict[str, Path], modified: datetime) -> Iterator[Found]:
    """Yield the settings and the schema, both of which depend on the facts, and then the facts' claims."""
    parsed = list(read_json_lines(graph, _graph_row)) if graph.exists() else []
    for journal in sorted(parts["pending"].glob("*/journal.jsonl")):
        parsed += read_json_lines(journal, _journal_row)
    yield from (item for item in parsed if isinstance(item, Skipped))
    rows = [item for item in parsed if isinstance(item, _Row)]
    facts = [row.fact for row in rows]
    if parts["config"].exists():
        yield from all_or_left_out(parts["config"], _settings(parts["config"], facts))
    added: dict[str, Any] = {"node_types": {}, "edge_types": {}}
    if parts["schema"].exists():
        try:
            added |= _read_schema(parts["schema"], facts)
            yield schema_line(str(parts["schema"]), added)
        except LoreError as error:
            yield left_out(parts["schema"], error)
    yield from _claims(rows, Schema(json.dumps(merge_schemas(schema_of().document, added))), modified)


def _graph_row(where: str, fields: Any) -> Iterator[_Row]:
    yield _Row(where, as_type(fields, Fact), None)


def _journal_row(where: str, fields: Any) -> Iterator[_Row]:
    entry = as_type(fields, _Entry)
    fact = as_type(entry.fact, Fact)
    entry.status = slug(entry.status)
    if entry.status not in _STATES:
        raise Invalid(f"Its `status` is none of {', '.join(_STATES)}. Mend it, and import again.")
    fact.ns = fact.ns or [entry.ns or OWN_NAMESPACE]
    yield _Row(where, fact, entry)


def _claims(rows: list[_Row], schema: Schema, modified: datetime) -> Iterator[Found]:
    """Yield the claims of the compiled graph, and of the journal entries that the graph does not already reflect."""
    compiled = [row.fact for row in rows if row.entry is None]
    # For the id of each node that lorekeep has merged away, the node that took its place.
    merged_into = {id_: fact for fact in compiled for id_ in as_list(fact.props.get("merged_ids"))}
    types = {fact.id: fact.type for _, fact, _ in reversed(rows) if fact.kind == "node"}
    translator = Translator(schema, types | {id_: fact.type for id_, fact in merged_into.items()})

    def identity_of(fact: Fact) -> tuple[str, ...]:
        return tuple(merged_into[name].id if name in merged_into else name for name in fact.identity)

    in_graph = set(map(identity_of, compiled))
    first_entries = {identity_of(fact): entry for _, fact, entry in reversed(rows) if entry and entry.is_resolved}

    def lines(where: str, fact: Fact, entry: _Entry | None) -> Iterator[Found]:
        if entry is None:
            yield from translator.lines(where, fact, _attribution(fact, first_entries.get(identity_of(fact)), modified))
            return
        is_applied_merge = fact.type == SAME_AS and fact.source in merged_into
        if entry.is_resolved and (identity_of(fact) in in_graph or is_applied_merge):
            return
        confidence = min(entry.confidence, HELD_BACK if entry.status == "quarantined" else 1)
        time = as_time(entry.proposed_at)
        attribution = Attribution(entry.agent, time or modified, confidence, entry.entry_id or str(time))
        yield from translator.lines(where, fact, attribution, declare=(fact.id,) not in in_graph)

    for row in rows:
        yield from all_or_left_out(row.where, lines(*row))


def _attribution(fact: Fact, first_entry: _Entry | None, modified: datetime) -> Attribution:
    """Credit a compiled fact to lorekeep if it came from a document, and otherwise to the agent that proposed it."""
    if fact.src:
        return Attribution(TOOL, modified)
    entry = first_entry or as_type({"fact": 0, "agent": TOOL} | fact.provenance, _Entry)
    return Attribution(entry.agent, as_time(entry.proposed_at) or modified, entry.confidence)


def _read_schema(path: Path, facts: list[Fact]) -> dict[str, Any]:
    """Convert lorekeep's schema. A relation that Lore limits to one value keeps that limit if the facts obey it."""
    document = as_type(parse_json(read_text(path)), dict[str, Any])
    edges = as_type(document.get("edge_types", {}), dict[str, dict[str, Any]])
    document["edge_types"] = {
        name: {key: value for key, value in edge.items() if snake_name(key) in EDGE_KEYS}
        for name, edge in edges.items()
    }
    document = Schema(json.dumps(document)).document
    for name, edge in document["edge_types"].items():
        single_end = schema_of().single(name)
        if single_end and not _has_overlap([fact for fact in facts if fact.type == name], single_end):
            edge["single"] = single_end
    # This raises `Invalid` if the two schemas cannot be combined.
    Schema(json.dumps(merge_schemas(schema_of().document, document)))
    return document


def _has_overlap(edges: list[Fact], end: str) -> bool:
    """Whether any node at `end` ("from" or "to") has two of the edges at once, such as a service with two owners."""
    spans_by_node = defaultdict[str, set[tuple[date, date, str]]](set)
    for edge in edges:
        with contextlib.suppress(Invalid):
            start, stop = edge.days
            node, other = (edge.source, edge.target) if end == "from" else (edge.target, edge.source)
            spans_by_node[node].add((start or date.min, stop or date.max, other))
    pairs = (pair for spans in spans_by_node.values() for pair in itertools.pairwise(sorted(spans)))
    return any(next_start < stop for (_, stop, _), (next_start, _, _) in pairs)


def _empty_extractions(path: Path, stores: Path, time: datetime) -> Iterator[Found]:
    """Mark a document's passages as extracted. The graph has their facts, so a model need only read later edits."""
    for reply in replies_for(path, path.parent, stores) if path.suffix.lower() in MARKDOWN else ():
        for body in (Extraction(passage.hash, TOOL) for passage in reply.passages):
            yield entry_line(str(path), EXTRACTION, body.record, body, TOOL, time)


def _settings(path: Path, facts: list[Fact]) -> Iterator[Found]:
    try:
        document = as_type(yaml.safe_load(read_text(path)) or {}, dict[str, Any])
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        # YAML's own message is not passed on: it quotes a line of the file, which may hold the API key.
        where = f" at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise Invalid(f"It is not valid YAML{where}. Mend it, and import again.") from None
    tables = {name: as_type(value, dict[str, Any]) for name, value in document.items() if isinstance(value, dict)}
    for (table, name), key in _SETTINGS.items():
        if (value := tables.get(table, {}).get(name)) is not None:
            yield FoundSetting(str(path), key, value)
    if tables.get("provider", {}).get("api_key"):
        yield Note("The API key is not copied. Put it in `keys.env` in Lore's home.")
    rights = tables.get("ns", {}) | tables.get("namespaces", {})
    patterns = as_list(rights.get("read", rights.get("default"))) or [EVERY]
    write = namespace_of(as_text(rights.get("write", rights.get("personal"))) or OWN_NAMESPACE)
    namespaces = {name for fact in facts for name in fact.ns}
    matching = (name for glob in patterns for name in (fnmatch.filter(namespaces, glob) if EVERY in glob else [glob]))
    readable = [EVERY] if EVERY in patterns else sorted({*map(namespace_of, matching), write, OWN_NAMESPACE})
    if (readable, write) != ([EVERY], OWN_NAMESPACE):
        yield FoundSetting(str(path), "agents", [{"read": readable, "write": write}])
