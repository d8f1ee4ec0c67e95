"""What the requests and replies of many operations have in common."""

from typing import Annotated

from msgspec import Meta

from lored.recall.injection import defuse
from lored.writer.requests import Request

Limit = Annotated[int, Meta(ge=1, le=10_000, description="Default: 50.")]
# Hosts cut a tool's result at about 40 KB.
_TOOL_RESULT_CHARACTERS = 30_000


class InScope(Request, frozen=True, kw_only=True):
    scope: Annotated[str | None, Meta(description="One scope, or * for all. Default: those that apply here.")] = None


def bounded(parts: list[str], separator: str) -> str:
    """Join as many whole parts as fit in a tool's result.

    The first part is always kept, so that any memory can be read in full by asking for it alone.
    """
    kept = parts[:1]
    size = sum(map(len, kept))
    for part in parts[1:]:
        size += len(part)
        if size > _TOOL_RESULT_CHARACTERS:
            kept.append(f"({len(parts) - len(kept)} more did not fit. Ask for fewer at once.)")
            break
        kept.append(part)
    return defuse(separator.join(kept))
