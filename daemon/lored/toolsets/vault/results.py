"""Lists of memories, as the Markdown that the vault tool's prompts expect."""

from lored.callers.requests import bounded
from lored.memories.reading import Item
from lored.model.lifecycles import ACTIVE
from lored.model.memories import short_id


def row(item: Item) -> str:
    extra = item.details.extra
    facts = ", ".join(
        [
            extra.get("kind", item.kind),
            *[item.status] * (item.status != ACTIVE),
            *item.remarks,
            str(item.updated.date()),
        ]
    )
    return f"- **{item.title}** ({facts}) — ID: {short_id(item.id)}" + f"\n  {extra.get('synopsis')}" * (
        "synopsis" in extra
    )


def section(heading: str, items: list[Item]) -> str:
    return bounded([f"## {heading}", *(map(row, items) if items else ["None."])], "\n")


def more(items: list[Item], start: int, limit: int) -> str:
    """The line that ends a page. One item beyond the limit shows that there is another."""
    return f"\nMore: startCursor {start + limit}" * (len(items) > limit)
