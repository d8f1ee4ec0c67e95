"""lorekeep's data home. Its graph is taken as it stands, so no model is asked again."""

import fnmatch
import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from lored.documents.roots import MARKDOWN
from lored.documents.worker import replies_for
from lored.imports.claiming import HELD_BACK, entry_line, schema_line
from lored.imports.found import Copy, Found, Import, LeftOut, Note, Setting
from lored.imports.lorekeep_graph import TOOL, Fact, Telling, Translator, namespace_of
from lored.imports.reading import each_line, files_in, guarded, json_of, listed, moment_of, said, shaped, text_of
from lored.model.caller import EVERY, OWN_NAMESPACE
from lored.model.errors import Invalid, NotFound
from lored.model.graph.claims import EXTRACTION, SAME_AS, Extraction, slug, word
from lored.model.graph.schema import EDGE_KEYS, Schema, schema_of, widened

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
    fact: Any
    agent: str = "mcp"
    confidence: float = 1.0
    entry_id: str = ""
    ns: str = ""
    proposed_at: str = ""
    status: str = "pending"


def read(job: Import) -> Iterator[Found]:
    home = Path(job.path)
    home = home / ".lorekeep" if (home / ".lorekeep").is_dir() else home
    parts = {part: Path(job.parts.get(part) or home / name) for part, name in _PARTS.items()}
    graph = parts["out"] / "facts.jsonl"
    if not (graph.exists() or parts["raw"].is_dir() or parts["pending"].is_dir()):
        raise NotFound(f"{home} holds no lorekeep store. Name the folder that has raw/, graph/ or pending/.")
    read_ = [
        *(each_line(graph, _fact) if graph.exists() else ()),
        *(its for path in sorted(parts["pending"].glob("*/journal.jsonl")) for its in each_line(path, _entry)),
    ]
    yield from (its for its in read_ if not isinstance(its, tuple))
    facts = [its for its in read_ if isinstance(its, tuple)]
    if parts["config"].exists():
        namespaces = {name for _, fact, _ in facts for name in fact.ns}
        yield from guarded(parts["config"], _settings(parts["config"], namespaces))
    added: dict[str, Any] = {"node_types": {}, "edge_types": {}}
    if parts["schema"].exists():
        yield from guarded(parts["schema"], _schema(parts["schema"], added, [fact for _, fact, _ in facts]))
    written = datetime.fromtimestamp((graph if graph.exists() else home).stat().st_mtime, UTC)
    yield from _claims(facts, Schema(json.dumps(widened(schema_of().document, added))), written)
    for path in files_in(parts["raw"]):
        if isinstance(path, LeftOut):
            yield path
            continue
        yield from _as_compiled(path, Path(job.stores), written) if graph.exists() else ()
        first, *rest = path.relative_to(parts["raw"]).parts
        yield Copy(str(path), "/".join(["raw", namespace_of(first) if rest else first, *rest]))
    if not graph.exists():
        yield Note(
            "It has no compiled graph, as a backup of an old version has not. `lorectl compile` extracts the facts."
        )


def _fact(where: str, fields: Any) -> Iterator[tuple[str, Fact, _Entry | None]]:
    yield where, shaped(fields, Fact), None


def _entry(where: str, fields: Any) -> Iterator[tuple[str, Fact, _Entry | None]]:
    entry = shaped(fields, _Entry)
    fact, entry.status = shaped(entry.fact, Fact), slug(entry.status)
    if entry.status not in _STATES:
        raise Invalid(f"Its `status` is none of {', '.join(_STATES)}. Mend it, and import again.")
    fact.ns = fact.ns or [entry.ns or OWN_NAMESPACE]
    yield where, fact, entry


def _claims(facts: list[tuple[str, Fact, _Entry | None]], schema: Schema, written: datetime) -> Iterator[Found]:
    compiled = [fact for _, fact, entry in facts if entry is None]
    absorbed = {str(other): its for its in compiled for other in listed(its.props.get("merged_ids"))}
    types = {fact.id: fact.type for _, fact, _ in reversed(facts) if fact.kind == "node"}
    translator = Translator(schema, types | {id_: its.type for id_, its in absorbed.items()})

    def now_called(fact: Fact) -> tuple[str, ...]:
        return tuple(absorbed[name].id if name in absorbed else name for name in fact.identity)

    held = set(map(now_called, compiled))
    resolved = [(fact, entry) for _, fact, entry in facts if entry and entry.status in ("merged", "flagged")]
    first_said = {now_called(fact): entry for fact, entry in reversed(resolved)}

    def lines(where: str, fact: Fact, entry: _Entry | None) -> Iterator[Found]:
        if entry is None:
            told = None if fact.src else first_said.get(now_called(fact))
            told = told or shaped({"fact": 0, "agent": TOOL} | ({} if fact.src else fact.provenance), _Entry)
            telling = Telling(told.agent, moment_of(told.proposed_at) or written, told.confidence)
        elif entry.status in ("merged", "flagged") and (
            now_called(fact) in held or (fact.source in absorbed and fact.type == SAME_AS)
        ):
            return
        else:
            sure = min(entry.confidence, HELD_BACK if entry.status == "quarantined" else 1)
            time = moment_of(entry.proposed_at)
            telling = Telling(entry.agent, time or written, sure, entry.entry_id or str(time))
            if fact.kind == "node" and (fact.id,) in held:
                yield from translator.lines(where, fact, telling, declaring=False)
                return
        yield from translator.lines(where, fact, telling)

    for where, fact, entry in facts:
        yield from guarded(where, lines(where, fact, entry))


def _schema(path: Path, added: dict[str, Any], facts: list[Fact]) -> Iterator[Found]:
    document = shaped(json_of(text_of(path)), dict[str, Any])
    edges = shaped(document.get("edge_types", {}), dict[str, dict[str, Any]])
    document["edge_types"] = {
        name: {key: its for key, its in edge.items() if word(key) in EDGE_KEYS} for name, edge in edges.items()
    }
    document, stock = Schema(json.dumps(document)).document, schema_of()
    for name, edge in document["edge_types"].items():
        if (single := stock.single(name)) and not _has_two_at_once([its for its in facts if its.type == name], single):
            edge["single"] = single
    Schema(json.dumps(widened(stock.document, document)))
    added |= document
    yield schema_line(str(path), added)


def _has_two_at_once(edges: list[Fact], end: str) -> bool:
    """lorekeep lets a service have two owners, and Lore must then not end one for the other."""
    spans = defaultdict[str, set[tuple[date, date, str]]](set)
    for edge in edges:
        try:
            start, stop = edge.days
        except Invalid:
            continue
        holder, other = (edge.source, edge.target) if end == "from" else (edge.target, edge.source)
        spans[holder].add((start or date.min, stop or date.max, other))
    return any(later[0] < its[1] for held in spans.values() for its, later in itertools.pairwise(sorted(held)))


def _as_compiled(path: Path, stores: Path, time: datetime) -> Iterator[Found]:
    """An empty extraction for each passage. Its facts have come with the graph, and only an edit is worth a call."""
    for reply in replies_for(path, stores) if path.suffix.lower() in MARKDOWN else ():
        for body in (Extraction(passage.hash, TOOL) for passage in reply.passages):
            yield entry_line(str(path), EXTRACTION, body.record, body, TOOL, time)


def _settings(path: Path, namespaces: set[str]) -> Iterator[Found]:
    try:
        document = shaped(yaml.safe_load(text_of(path)) or {}, dict[str, Any])
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        # The complaint would quote a line, which may be the key.
        where = f" at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise Invalid(f"It is not valid YAML{where}. Mend it, and import again.") from None
    tables = {name: shaped(its, dict[str, Any]) for name, its in document.items() if isinstance(its, dict)}
    for (table, name), key in _SETTINGS.items():
        if (value := tables.get(table, {}).get(name)) is not None:
            yield Setting(str(path), key, value)
    if tables.get("provider", {}).get("api_key"):
        yield Note("The API key is not copied. Put it in `keys.env` in Lore's home.")
    rights = tables.get("ns", {}) | tables.get("namespaces", {})
    patterns = listed(rights.get("read", rights.get("default"))) or [EVERY]
    write = namespace_of(said(rights.get("write", rights.get("personal"))) or OWN_NAMESPACE)
    matching = (name for its in patterns for name in (fnmatch.filter(namespaces, its) if EVERY in its else [its]))
    readable = [EVERY] if EVERY in patterns else sorted({*map(namespace_of, matching), write, OWN_NAMESPACE})
    if (readable, write) != ([EVERY], OWN_NAMESPACE):
        yield Setting(str(path), "agents", [{"read": readable, "write": write}])
