"""The text of the derived files: lines of `facts.jsonl` in lorekeep's format, and the wiki's pages."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import Any

from lored.graph.views import EntityOut, FactOut
from lored.model.comments import escape_comments
from lored.model.entries import derive_id
from lored.model.graph.claims import slug
from lored.model.memories import Memory, one_line

# In every page's front matter, with the page's own name. A copy, under another name, is the user's.
_MARK = "generated_as"
_NAME_BYTES = 180
_OWN_FIELDS = {"id", "type", "kind", "ns", "aliases", "tags", "sources", "valid_from", "valid_to", _MARK}
_MARKUP = re.compile(r"([\\`*_\[\]<>|#])")


def page_name(id_: str) -> str:
    name = id_.replace(":", "-")
    return name if len(name.encode()) <= _NAME_BYTES else f"{name[: _NAME_BYTES // 5]}-{derive_id(id_, digits=12)}"


def is_generated(name: str, text: str) -> bool:
    return text.startswith("---") and re.search(rf'^{_MARK}: "?{re.escape(name)}"?\r?$', text, re.MULTILINE) is not None


def memory_page_name(memory: Memory) -> str:
    return f"memory-{slug(memory.title)[:40].rstrip('-')}-{memory.id[:10]}{'-device' * ('@' in memory.id)}"


def fact_lines(entity: EntityOut, facts: Sequence[FactOut]) -> Iterator[tuple[str, str]]:
    """The entity's line and those of the relations that start at it, each with what it is sorted by."""
    props: dict[str, Any] = _properties(entity, facts) | {"name": entity.name}
    props |= {name: values for name, values in (("aliases", entity.aliases), ("merged_ids", entity.merged)) if values}
    yield _line(entity, kind="node", id=entity.id, type=entity.type, props=props)
    for fact in facts:
        if fact.object and fact.subject == entity.id:
            props, ends = (
                {"description": fact.description} if fact.description else {},
                {"from": fact.subject, "to": fact.object},
            )
            yield _line(fact, kind="edge", id=f"e_{fact.relation}_{fact.id}", type=fact.relation, props=props, **ends)


def _line(its: EntityOut | FactOut, **fields: Any) -> tuple[str, str]:
    fields |= {
        "ns": its.namespaces,
        "src": sorted(source.removeprefix("raw/") for source in its.sources),
        "provenance": None,
    }
    fields |= {"valid_from": its.valid_from, "valid_to": its.valid_to}
    line = json.dumps(fields, ensure_ascii=False, sort_keys=True, separators=(",", ":"), default=date.isoformat)
    return f"{fields['kind']} {fields['type']} {fields['id']} {fields.get('from')} {its.valid_from}", line


def _properties(entity: EntityOut, facts: Sequence[FactOut]) -> dict[str, Any]:
    """Those that have not ended, or that ended only with the entity. Today's date must not change a file."""
    values: dict[str, list[str | None]] = {}
    for fact in facts:
        if not fact.object and fact.valid_to in (None, entity.valid_to):
            values.setdefault(fact.relation, []).append(fact.value)
    return {name: its[0] if len(its) == 1 else its for name, its in values.items()}


def entity_page(entity: EntityOut, facts: Sequence[FactOut], names: dict[str, str]) -> str:
    """`names` has that of each entity at the far end."""
    relations, properties = [fact for fact in facts if fact.object], _properties(entity, facts)
    fields: dict[str, Any] = {"id": entity.id, "type": entity.type, "ns": entity.namespaces}
    fields |= {"aliases": [entity.name, *entity.aliases], "tags": [entity.type, "entity"], "sources": entity.sources}
    fields |= {
        name: str(day) for name, day in (("valid_from", entity.valid_from), ("valid_to", entity.valid_to)) if day
    }
    fields |= {name: value for name, value in properties.items() if name not in _OWN_FIELDS}
    links: dict[str, list[str]] = {}
    for fact in relations:
        if fact.subject == entity.id and fact.object and not fact.valid_to and fact.relation not in _OWN_FIELDS:
            links.setdefault(fact.relation, []).append(f"[[{page_name(fact.object)}]]")

    def said(fact: FactOut) -> str:
        subject, object_ = (
            link(id_, names[id_]) if id_ and id_ != entity.id else plain(entity.name)
            for id_ in (fact.subject, fact.object)
        )
        return f"{subject} {fact.relation.replace('_', ' ')} {object_ if fact.object else plain(fact.value or '')}"

    def connection(fact: FactOut) -> str:
        remarks = [f"{word} {day}" for word, day in (("from", fact.valid_from), ("until", fact.valid_to)) if day]
        remarks += [*filter(None, [fact.description]), *fact.doubts, fact.sources[0]]
        return f"{said(fact)} ({plain('; '.join(remarks))})"

    events = [
        (day, word, said(fact))
        for fact in facts
        for word, day in (("Began", fact.valid_from), ("Ended", fact.valid_to))
        if day
    ]
    sections = {
        "Properties": [
            f"{name.replace('_', ' ')}: {plain(', '.join(its) if isinstance(its, list) else its)}"
            for name, its in properties.items()
        ],
        "Connections": list(map(connection, relations)),
        "Timeline": [f"{day} {word}: {text}" for day, word, text in sorted(events)],
        "Sources": list(map(plain, sorted({*entity.sources, *(source for fact in facts for source in fact.sources)}))),
    }
    return page(page_name(entity.id), fields | links, entity.name, sections.items())


def memory_page(memory: Memory) -> str:
    fields = {"id": memory.id, "type": memory.kind, "ns": [memory.namespace], "scope": memory.scope, "key": memory.key}
    fields |= {"aliases": [memory.title], "tags": ["memory", *map(slug, memory.tags)]}
    writer = memory.provenance and (memory.provenance.file or memory.provenance.host or memory.provenance.kind)
    timeline = [
        f"{memory.created.date()} First written",
        *[f"{memory.updated.date()} Last changed"] * (memory.revisions > 1),
    ]
    return page(
        memory_page_name(memory),
        fields,
        memory.title,
        [("Timeline", timeline), ("Sources", [plain(writer)] if writer else [])],
        memory.body,
    )


def page(
    name: str, fields: dict[str, Any], title: str, sections: Iterable[tuple[str, list[str]]], text: str = ""
) -> str:
    # JSON is YAML, and leaves no value open to another reading.
    header = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in fields.items()]
    parts = ["\n".join(["---", f'{_MARK}: "{name}"', *header, "---"]), f"# {plain(title)}", escape_comments(text)]
    parts += [f"## {plain(name)}\n\n" + "\n".join(f"- {line}" for line in lines) for name, lines in sections if lines]
    return "\n\n".join(filter(None, parts)) + "\n"


def link(id_: str, name: str) -> str:
    return f"[[{page_name(id_)}|{one_line(re.sub(r'[][|<>]', ' ', name))}]]"


def plain(text: str) -> str:
    return _MARKUP.sub(r"\\\1", one_line(text))
