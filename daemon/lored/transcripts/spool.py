"""Taking in the pointers that hooks left while the daemon was down."""

import contextlib
import logging
from pathlib import Path

import msgspec
from msgspec import Struct

from lored.callers.call import Daemon
from lored.callers.identity import call_for, origin_of
from lored.hosts.common import beginning_from
from lored.model.decoding import decode_json
from lored.model.errors import LoreError
from lored.transcripts.hook_reports import SessionSign

log = logging.getLogger(__name__)


class _Pointer(Struct, frozen=True):
    host: str
    caller: str
    session: str
    transcript: str | None = None
    cwd: str | None = None
    source: str | None = None
    time: float = 0.0


async def drain_spool(daemon: Daemon) -> None:
    """Each pointer becomes a known session, unless Lore is off where it ran."""
    # A session's start comes first, since it says whether the transcript has a past.
    for path in sorted(daemon.home.spool.glob("*.json"), key=lambda path: not path.stem.endswith("-start")):
        try:
            await _take(daemon, path)
        except FileNotFoundError:  # Another job has just taken it.
            continue
        except (LoreError, msgspec.ValidationError, PermissionError, IsADirectoryError) as error:
            log.warning("The pointer %s is dropped: %s", path.name, error)
        with contextlib.suppress(OSError):
            path.unlink()


async def _take(daemon: Daemon, path: Path) -> None:
    pointer = msgspec.convert(decode_json(path.read_bytes()), _Pointer)
    origin = origin_of({"Lore-Caller": pointer.caller}, agent=True, host=pointer.host)
    daemon.follower.note_session(
        pointer.host, pointer.session, pointer.transcript, origin.facts, hooked=origin.facts.get("LORE_MODE") != "off"
    )
    began = beginning_from(pointer.source) if pointer.source else None
    sign = SessionSign(pointer.host, pointer.session, pointer.cwd or origin.cwd, pointer.time, began)
    is_on = daemon.follower.note_report(sign, origin.facts)
    call = await daemon.index.use(lambda: call_for(daemon, origin, pointer.cwd, None))
    if is_on and call.caller.mode != "off":
        daemon.sessions.note_session(msgspec.structs.replace(call.caller, session=pointer.session), pointer.transcript)
