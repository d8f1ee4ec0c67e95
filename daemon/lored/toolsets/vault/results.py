"""Lists of memories, as the Markdown that the vault tool's prompts expect."""

from lored.callers.requests import bounded
from lored.memories.reading import Item
from lored.model.lifecycles import ACTIVE
from lored.model.memories import short_id


def row(item: Item) -> str:
    extra = item.details.extra
    labels = [extra.get("kind", item.kind)]
    if item.status != ACTIVE:
        labels.append(item.status)
    labels += [*item.remarks, str(item.updated.date())]
    line = f"- **{item.title}** ({', '.join(labels)}) — ID: {short_id(item.id)}"
    return f"{line}\n  {extra['synopsis']}" if "synopsis" in extra else line


def section(heading: str, items: list[Item]) -> str:
    return bounded([f"## {heading}", *(map(row, items) if items else ["None."])], "\n")


def next_page_line(items: list[Item], start: int, limit: int) -> str:
    """Return the line with the next page's cursor, or "" if `items`, which begin at `start`, fit on this page."""
    return f"\nMore: startCursor {start + limit}" if len(items) > limit else ""
