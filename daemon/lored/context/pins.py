"""Telling whoever pins a memory which pins the briefing has no room for."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.context.briefing import brief
from lored.index.upsert import PIN
from lored.memories import remember, revise
from lored.memories.remember import Receipt
from lored.model import scopes
from lored.model.caller import Caller, Place
from lored.model.memories import Memory
from lored.recall.visibility import visible
from lored.runtime.pacing import Pacer
from lored.writer.requests import Remember, Request, Revise

_ADVICE = "Unpin or shorten some, or raise the setting `budgets.session_start`."
_MOST_SCOPES_NAMED = 3


class Unbriefed(Struct, frozen=True):
    pins: Annotated[dict[str, str], Meta(description="The ids of the pins that a session's start lacks, with why.")]


async def unbriefed_pins(call: Call, _: Request) -> Unbriefed:
    rows = call.index.rows
    pins = [row.memory() for row in rows.select(replace(visible(rows, call.caller, scopes.ALL), lane=PIN))]
    left_out = await _left_out(call, {pin.scope for pin in pins})
    return Unbriefed({pin.id: why for pin in pins if (why := _why_not_briefed(call, pin, left_out))})


async def remember_and_check_pins(call: Call, request: Remember) -> Receipt:
    return await _with_notices(call, await remember.remember(call, request), request)


async def revise_and_check_pins(call: Call, request: Revise) -> Receipt:
    return await _with_notices(call, await revise.revise(call, request), request)


async def _with_notices(call: Call, receipt: Receipt, request: Remember | Revise) -> Receipt:
    """Add to each receipt for a pin whether it is left out of a briefing, or whether others are."""
    is_pinning = request.pinned or (isinstance(request, Revise) and request.action in ("pin", "restore"))
    if not (is_pinning or request.text or request.paths or request.priority is not None):
        return receipt
    rows = call.index.rows
    all_pins = replace(visible(rows, call.caller, scopes.ALL), lane=PIN)
    pins = {
        row.id: row.memory()
        for written in (receipt, *receipt.also)
        for row in rows.select(replace(all_pins, id_prefix=written.id))
    }
    affected = {pin.scope for pin in pins.values()}
    if scopes.GLOBAL in affected:
        affected |= {row.scope for row in rows.select(all_pins)}
    left_out = await _left_out(call, affected)

    def noted(written: Receipt) -> Receipt:
        pin = pins.get(written.id)
        notice = pin and (_why_not_briefed(call, pin, left_out) or _others_left_out(left_out))
        return replace(written, notices=[*written.notices, notice]) if notice else written

    return replace(noted(receipt), also=[noted(other) for other in receipt.also])


def _why_not_briefed(call: Call, pin: Memory, left_out: dict[str, list[str]]) -> str | None:
    if not call.config.settings.hooks.session_start:
        return "No session is briefed on it, because the setting `hooks.session_start` is off."
    if pin.paths:
        return f"It is limited to {', '.join(pin.paths)}, so only a session that starts there is briefed on it."
    if crowded := left_out.get(pin.id):
        return f"It is not in {_briefing_for(crowded)}, which has no room for more pins. {_advice(call)}"
    return None


def _others_left_out(left_out: dict[str, list[str]]) -> str | None:
    if not left_out:
        return None
    others = "1 other pin" if len(left_out) == 1 else f"{len(left_out)} other pins"
    crowded = sorted({scope for crowded in left_out.values() for scope in crowded})
    return f"There is no room for {others} in {_briefing_for(crowded)}."


def _advice(call: Call) -> str:
    settings = call.config.settings
    if settings.briefing.shape == "map":
        return "While the setting `briefing.shape` is map, a briefing has three memories."
    return _ADVICE


def _briefing_for(crowded: list[str]) -> str:
    if scopes.GLOBAL in crowded:
        return "the briefing"
    more = " and others" if len(crowded) > _MOST_SCOPES_NAMED else ""
    return f"the briefing for {', '.join(crowded[:_MOST_SCOPES_NAMED])}{more}"


async def _left_out(call: Call, in_scopes: set[str]) -> dict[str, list[str]]:
    """Make each scope's briefing. Return the ids of the pins that found no room, each with the scopes that lack it."""
    index, settings = call.index, call.config.settings
    left_out: dict[str, list[str]] = {}
    pacer = Pacer()
    for scope in sorted(in_scopes):
        await pacer.yield_if_due()
        caller = _caller_in(call.caller, scope)
        briefing = brief(
            index,
            caller,
            settings.briefing,
            min(settings.budgets.session_start, settings.budgets.total),
            {},
            instructions=settings.instructions.session_start,
            full=not settings.hooks.prompt,
        )
        briefed = {item.id for item in briefing.items}
        pins = [row.memory() for row in index.rows.select(replace(visible(index.rows, caller), lane=PIN))]
        # Of several pins with one text, a briefing has only the first.
        told = {pin.body for pin in pins if pin.id in briefed}
        for pin in pins:
            if pin.body not in told and not pin.paths and pin.is_pinned_for(caller.label_values):
                left_out.setdefault(pin.id, []).append(scope)
    return left_out


def _caller_in(caller: Caller, scope: str) -> Caller:
    """The caller, in a place where a scope applies."""
    if scope in caller.place.scopes and scope != scopes.GLOBAL:
        return caller
    kind = scopes.kind_of(scope)
    place = Place(
        project=scope if kind == "project" else None,
        repository=scopes.repository_of(scope),
        branch=scope.rpartition("::")[2] if kind == "branch" else None,
    )
    return replace(caller, place=place)
