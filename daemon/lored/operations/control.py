"""Operations that control the daemon: waiting for it, rebuilding its index, and stopping it."""

import logging
import os
from typing import Annotated

from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.episodes.service import Episodes
from lored.health.status import Status, status
from lored.runtime.service import Settling
from lored.transcripts.archive import Archive
from lored.writer.requests import Request

log = logging.getLogger(__name__)


class Wait(Request, frozen=True, kw_only=True):
    vectors: Annotated[bool, Meta(description="False leaves the vectors to catch up in the background.")] = True


class HandOver(Request, frozen=True, kw_only=True):
    version: Annotated[str, Meta(description="The asking daemon's.")]
    location: Annotated[str, Meta(description="The folder of its `lore_client` package.")] = ""
    managed: Annotated[bool, Meta(description="Whether a service manager runs it.")] = False
    dry_run: Annotated[bool, Meta(description="Only answer.")] = False


class GivingWay(Struct, frozen=True):
    giving_way: bool


class Stopping(Struct, frozen=True):
    pid: int


async def wait(call: Call, request: Wait) -> Status:
    await call.daemon.services.settle(Settling(call.config.settings, call.caller.place, request.vectors))
    await call.index.commit()
    return await status(await call.in_folder(call.workdir.cwd, None), request)


async def reindex(call: Call, request: Wait) -> Status:
    await call.index.rebuild()
    await call.service(Archive).rebuild()
    await call.service(Episodes).rebuild()
    return await wait(call, request)


async def stop(call: Call, _: Request) -> Stopping:
    call.daemon.services.stopping.set()
    return Stopping(os.getpid())


async def hand_over(call: Call, request: HandOver) -> GivingWay:
    giving_way = call.runtime.build.gives_way_to(request.version, request.location, managed=request.managed)
    if giving_way and not request.dry_run:
        log.info("Handing over to Lore %a", request.version[:40])
        call.daemon.services.stopping.set()
    return GivingWay(giving_way)
