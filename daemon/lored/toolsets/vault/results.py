"""Lists of memories, as the Markdown that the vault tool's prompts expect."""

from lored.model.lifecycles import ACTIVE
from lored.model.memories import short_id
from lored.operations.reading import Item, bounded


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


def section(heading: str, items: list[Item], limit: int | None = None, cursor: str | None = None) -> str:
    """One more than `limit` shows that there is another page."""
    more = [f"More: startCursor {int(cursor or 0) + limit}"] if limit and len(items) > limit else []
    return bounded([f"## {heading}", *(map(row, items[:limit]) if items else ["None."]), *more], "\n")
