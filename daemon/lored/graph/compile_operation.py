"""The `compile` operation, which has a model extract facts from the next batch of passages."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from lored.callers.call import Call
from lored.documents.library import Library
from lored.graph.compiler import LEAST_CHARACTERS, Compiler, Progress, SourcePassage, prompts_for
from lored.index.documents import Documents
from lored.index.passages import PassageIndex, PassageSelection
from lored.model.caller import OWN_NAMESPACE
from lored.model.errors import Invalid
from lored.model.graph.claims import Site
from lored.model.pages import passage_hash
from lored.model.passages import Passage, split_text
from lored.model.screen import sanitize
from lored.model.stores import DEVICE
from lored.providers import Estimate, Paused, Spend
from lored.transcripts.archive import Archive
from lored.writer.requests import Request

# Longer turns are split, because the model's reply could exceed its limit on output and be paid for in vain.
_MOST_CHARACTERS = 4_000


class Compile(Request, frozen=True, kw_only=True):
    dry_run: Annotated[bool, Meta(description="Only estimate.")] = False
    sessions: Annotated[bool, Meta(description="Also the turns of sessions, in every scope.")] = False
    retry: Annotated[bool, Meta(description="Also the passages whose reply was of no use.")] = False
    skip: Annotated[int, Meta(ge=0, description="With `retry`: how many have failed again in earlier calls.")] = 0


class Compilation(Struct, frozen=True, kw_only=True):
    model: str | None
    extracted: int
    claims: int
    errors: list[str]
    failed: Annotated[int, Meta(description="Documents' passages whose reply, now or earlier, was of no use.")]
    remaining: Annotated[int, Meta(description="Passages that wait. Call again until none do, unless `paused`.")]
    paused: str | None
    estimate: Annotated[Estimate, Meta(description="For those that wait.")]
    spend: Spend


async def compile_(call: Call, request: Compile) -> Compilation:
    settings = call.runtime.config().settings
    if settings.mode == "off" and not request.dry_run:
        raise Invalid("Lore is off, so nothing is sent to a model. Switch it on with `lorectl config set mode local`.")
    await call.service(Library).read_all()
    compiler = call.service(Compiler)
    sources = await compiler.pending_in_documents(retry=request.retry)
    if request.sessions:
        turns = await call.service(Archive).scan(_all_turns) or []
        sources += await compiler.pending_among(turns, retry=request.retry)
    sources = list({source.hash: source for source in sources}.values())[request.skip :]
    progress = Progress()
    paused = None
    if settings.provider.model and not request.dry_run:
        size = 10 * settings.provider.concurrency
        batch, sources = sources[:size], sources[size:]
        try:
            await compiler.extract(settings, batch, progress, retry=request.retry)
            compiler.resume()
        except Paused as error:
            paused = str(error)
            sources = await compiler.pending_among(batch, retry=request.retry) + sources
    prompts = await asyncio.to_thread(prompts_for, sources, call.index.schema)
    return Compilation(
        model=settings.provider.model or None,
        **asdict(progress),
        failed=await call.index.scan(lambda rows: Documents(rows).failed_extractions()),
        remaining=len(sources),
        paused=paused,
        estimate=await asyncio.to_thread(compiler.models.estimate, settings.provider, prompts),
        spend=compiler.models.spend(settings.provider),
    )


def _all_turns(index: PassageIndex) -> list[SourcePassage]:
    everywhere = PassageSelection(tuple({reach for reach, _, _ in index.tallies()}), None)
    turns = (row.passage() for row in index.newest_first(everywhere))
    parts = ((turn, text) for turn in turns for text in split_text(turn.text, _MOST_CHARACTERS))
    return [_source_of(turn, text) for turn, text in parts if len(text) >= LEAST_CHARACTERS]


def _source_of(turn: Passage, text: str) -> SourcePassage:
    title = f"a conversation, said by {turn.speaker} on {turn.time.date()}"
    return SourcePassage(
        passage_hash(f"{title} {turn.namespace} {turn.scope}", text),
        title,
        text,
        DEVICE,
        Site(turn.namespace, turn.scope, sanitize(turn.source), written_in=turn.written_in),
        # An assistant's "I" is not the user.
        is_personal=turn.namespace == OWN_NAMESPACE and turn.speaker == "user",
        is_turn=True,
    )
