"""The text of the derived files: lines of `facts.jsonl` in lorekeep's format, and the wiki's pages."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from lored.graph.views import EntityOut, FactOut, validity_phrases
from lored.model.comments import escape_comments
from lored.model.entries import derive_id
from lored.model.graph.claims import slug
from lored.model.memories import Memory, one_line

# The front matter field that marks a generated page. It holds the page's name, so a copy counts as the user's file.
_MARK = "generated_as"
_NAME_BYTES = 180
_RESERVED_FIELDS = {"id", "type", "kind", "ns", "aliases", "tags", "sources", "valid_from", "valid_to", _MARK}
_MARKUP = re.compile(r"([\\`*_\[\]<>|#])")
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def page_name(id_: str) -> str:
    name = id_.replace(":", "-").replace("/", "--")
    return name if len(name.encode()) <= _NAME_BYTES else f"{name[: _NAME_BYTES // 5]}-{derive_id(id_, digits=12)}"


def is_generated(name: str, contents: bytes) -> bool:
    text = contents[:8_000].decode(errors="replace")
    return text.startswith("---") and re.search(rf'^{_MARK}: "?{re.escape(name)}"?\r?$', text, re.MULTILINE) is not None


def memory_page_name(memory: Memory) -> str:
    suffix = "-device" if "@" in memory.id else ""
    return f"memory-{slug(memory.title)[:40].rstrip('-')}-{memory.id[:10]}{suffix}"


def fact_lines(entity: EntityOut, facts: Sequence[FactOut]) -> Iterator[tuple[str, str]]:
    """Yield a sort key and a line of JSON for the entity, and for each relation whose subject it is."""
    props = _properties(entity, facts) | {"name": entity.name}
    props |= {name: values for name, values in (("aliases", entity.aliases), ("merged_ids", entity.merged)) if values}
    yield _line(entity, kind="node", id=entity.id, type=entity.type, props=props)
    for fact in facts:
        if fact.object and fact.subject == entity.id:
            props = {"description": fact.description} if fact.description else {}
            ends = {"from": fact.subject, "to": fact.object}
            yield _line(fact, kind="edge", id=f"e_{fact.relation}_{fact.id}", type=fact.relation, props=props, **ends)


def _line(item: EntityOut | FactOut, **fields: Any) -> tuple[str, str]:
    fields |= {"ns": item.namespaces, "src": sorted(source.removeprefix("raw/") for source in item.sources)}
    fields |= {"provenance": None, "valid_from": item.valid_from, "valid_to": item.valid_to}
    line = msgspec.json.encode(fields, order="sorted").decode()
    return f"{fields['kind']} {fields['type']} {fields['id']} {fields.get('from')} {item.valid_from}", line


def _properties(entity: EntityOut, facts: Sequence[FactOut]) -> dict[str, Any]:
    """Return the properties that last as long as the entity. Today's date is ignored: it must not change a file."""
    by_name: dict[str, list[str | None]] = {}
    for fact in facts:
        if not fact.object and fact.valid_to in (None, entity.valid_to):
            by_name.setdefault(fact.relation, []).append(fact.value)
    return {name: values[0] if len(values) == 1 else values for name, values in by_name.items()}


def entity_page(entity: EntityOut, facts: Sequence[FactOut], names: dict[str, str]) -> str:
    """Return an entity's page. `names` gives the name of each related entity, by its id."""

    def mention(id_: str) -> str:
        return escape(entity.name) if id_ == entity.id else link(id_, names[id_])

    connections, events = [], []
    for fact in facts:
        target = mention(fact.object) if fact.object else escape(fact.value or "")
        sentence = f"{mention(fact.subject)} {fact.relation.replace('_', ' ')} {target}"
        events += [(day, word, sentence) for word, day in (("Began", fact.valid_from), ("Ended", fact.valid_to)) if day]
        if fact.object:
            remarks = [*validity_phrases(fact), *filter(None, [fact.description]), *fact.doubts, fact.sources[0]]
            connections.append(f"{sentence} ({escape('; '.join(remarks))})")
    sections = {
        "Properties": [
            f"{name.replace('_', ' ')}: {escape(', '.join(value) if isinstance(value, list) else value)}"
            for name, value in _properties(entity, facts).items()
        ],
        "Connections": connections,
        "Timeline": [f"{day} {word}: {sentence}" for day, word, sentence in sorted(events)],
        "Sources": list(map(escape, sorted(set(entity.sources).union(*(fact.sources for fact in facts))))),
    }
    return page(page_name(entity.id), _front_matter(entity, facts), entity.name, sections.items())


def _front_matter(entity: EntityOut, facts: Sequence[FactOut]) -> dict[str, Any]:
    fields: dict[str, Any] = {"id": entity.id, "type": entity.type, "ns": entity.namespaces}
    fields |= {"aliases": [entity.name, *entity.aliases], "tags": [entity.type, "entity"], "sources": entity.sources}
    fields |= {name: str(day) for name in ("valid_from", "valid_to") if (day := getattr(entity, name))}
    links: dict[str, list[str]] = {}
    for fact in facts:
        if fact.subject == entity.id and fact.object and not fact.valid_to:
            links.setdefault(fact.relation, []).append(f"[[{page_name(fact.object)}]]")
    from_facts = _properties(entity, facts) | links
    return fields | {name: value for name, value in from_facts.items() if name not in _RESERVED_FIELDS}


def memory_page(name: str, memory: Memory) -> str:
    fields = {"id": memory.id, "type": memory.kind, "ns": [memory.namespace], "scope": memory.scope, "key": memory.key}
    fields |= {"aliases": [memory.title], "tags": ["memory", *map(slug, memory.tags)]}
    author = memory.provenance and (memory.provenance.file or memory.provenance.host or memory.provenance.kind)
    timeline = [f"{memory.created.date()} First written"]
    if memory.revisions > 1:
        timeline.append(f"{memory.updated.date()} Last changed")
    sections = [("Timeline", timeline), ("Sources", [escape(author)] if author else [])]
    return page(name, fields, memory.title, sections, memory.body)


def page(
    name: str, fields: dict[str, Any], title: str, sections: Iterable[tuple[str, list[str]]], text: str = ""
) -> str:
    # The values are written as JSON, which is valid YAML and has none of YAML's ambiguities.
    header = [f"{name}: {_as_json(value)}" for name, value in fields.items()]
    parts = ["\n".join(["---", f'{_MARK}: "{name}"', *header, "---"]), f"# {escape(title)}", escape_comments(text)]
    parts += [f"## {escape(name)}\n\n" + "\n".join(f"- {line}" for line in lines) for name, lines in sections if lines]
    return "\n\n".join(filter(None, parts)) + "\n"


def link(id_: str, name: str) -> str:
    return f"[[{page_name(id_)}|{one_line(re.sub(r'[][|<>]', ' ', name))}]]"


def escape(text: str) -> str:
    return _MARKUP.sub(lambda mark: f"\\{mark[0]}", one_line(text))
