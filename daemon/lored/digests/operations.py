"""The `digest_material` operation: what happened in a period, for the caller to write a digest from."""

from typing import Annotated

from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.callers.requests import InScope, bounded
from lored.digests import material
from lored.index.passages import PassageIndex
from lored.model.times import parse_period
from lored.recall.visibility import visible, visible_passages
from lored.transcripts.archive import Archive


class Gather(InScope, frozen=True, kw_only=True):
    period: Annotated[str, Meta(description="FIRST..LAST, a day, or an age. Default: the last seven days.")] = "6d"


class Material(Struct, frozen=True):
    period: str
    text: Annotated[str, Meta(description="Empty if nothing happened.")]


async def digest_material(call: Call, request: Gather) -> Material:
    first, last = parse_period(request.period, call.caller.now, call.caller.zone)
    selection = material.during(visible(call.index.rows, call.caller, request.scope), first, last, call.caller.zone)
    lines = await call.index.scan(
        lambda rows: material.lines_about(row.memory() for row in rows.select(selection, limit=material.MOST_MEMORIES))
    )

    def session_lines(passages: PassageIndex) -> list[str]:
        return material.sessions_in(passages, visible_passages(passages, call.caller, selection, call.places.directory))

    lines += await call.service(Archive).scan(session_lines) or []
    return Material(f"{first}..{last}", "\n".join(lines))


def render_material(reply: Material) -> str:
    advice = f"Write a short digest of this, then remember it with kind digest and period {reply.period}."
    return bounded([advice, *reply.text.split("\n")], "\n") if reply.text else f"Nothing happened in {reply.period}."
