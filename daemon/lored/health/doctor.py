"""The checks of `lorectl doctor` that must be made by the daemon, whose environment may not be the terminal's."""

import asyncio
import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.callers.call import Call
from lored.health.status import Status, daemon_problems, document_problems, scope_notices, status
from lored.health.syncing import failing_syncs, sync_problems, try_remotes
from lored.hosts import HISTORIES
from lored.model.details import RULE
from lored.model.errors import LoreError
from lored.model.memories import short_id
from lored.model.stores import DEVICE, OWN_STORES
from lored.recall.visibility import visible
from lored.transcripts.follower import Follower
from lored.writer.requests import Request

_CATCH_UP_SECONDS = 5.0
_LEAST_FREE_BYTES = 200 << 20


class Check(Struct, frozen=True):
    subject: str
    verdict: Literal["ok", "warning", "failure"]
    finding: str
    remedy: Annotated[str | None, Meta(description="Null if all is well.")] = None


class Checks(Struct, frozen=True):
    checks: list[Check]
    guards: Annotated[list[str], Meta(description="The id and title of each rule that stops calls here.")] = []


async def diagnose(call: Call, request: Request) -> Checks:
    follower = call.service(Follower)
    # Catch up first, so as not to report a fault that was mended a moment ago, or a backlog that is about to clear.
    with contextlib.suppress(TimeoutError, LoreError):
        await asyncio.wait_for(call.index.ready(), _CATCH_UP_SECONDS)
        reading = call.runtime.jobs.launch("Catching up on request", follower.read_all())
        syncing = call.runtime.jobs.launch("Trying the remotes on request", try_remotes(call))
        await asyncio.wait([reading, syncing], timeout=_CATCH_UP_SECONDS)
    call = await call.in_folder(call.workdir.cwd, None)
    state = await status(call, request)
    checks = _config(call, state)
    checks += await asyncio.to_thread(_stores, call.home.stores)
    checks += await asyncio.to_thread(_unreadable_histories, follower.watching) or [_recording(call)]
    checks += [*_backups(call, state), *_scopes(call, state), *await _jobs(call), *_documents(call), _backlog(state)]
    return Checks(checks, await _guards(call))


async def _guards(call: Call) -> list[str]:
    if not call.index.is_ready or "read" not in call.caller.rights:
        return []
    selection = replace(visible(call.index.rows, call.caller), kinds=(RULE,))
    rules = await call.index.scan(lambda rows: [row.memory() for row in rows.select(selection)])
    return [f"{short_id(rule.id)} ({rule.title})" for rule in rules if rule.is_binding]


def _config(call: Call, state: Status) -> list[Check]:
    problems = call.config.problems
    if problems and call.caller.kind != "person":
        problems = ("It has a problem.",)
    checks = [Check("config", "failure", problem, "`lorectl config show` lists the settings.") for problem in problems]
    if state.waiting_for_trust:
        finding = f"This repository's {', '.join(state.waiting_for_trust)} do not apply yet."
        checks.append(Check("config", "warning", finding, "Run `lorectl trust` if you trust it."))
    if state.mode == "off" and not call.workdir.denied:
        finding = f"Lore is off here, as decided by: {call.config.decided_by['mode']}."
        checks.append(Check("config", "warning", finding, "If that is not meant, see `lorectl config show`."))
    if call.config.settings.debug.payloads:
        remedy = "When the bug is reported, run `lorectl config unset debug.payloads`."
        checks.append(Check("config", "warning", "Hooks' payloads are being recorded.", remedy))
    return checks or [Check("config", "ok", "It can be read, and Lore is on here.")]


def _stores(stores: Path) -> list[Check]:
    checks = []
    for store, part in (*((store, "journal") for store in OWN_STORES), (DEVICE, "sessions")):
        wanted = stores / store / part
        folder = next(path for path in (wanted, *wanted.parents) if path.exists())
        try:
            with tempfile.TemporaryFile(dir=folder, prefix=".") as file:
                file.write(b"?")
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            finding = f"The daemon cannot write in {folder} ({error.strerror})."
            checks.append(Check("stores", "failure", finding, "Free some space, or mend the permissions."))
    if not checks and stores.exists() and (free := shutil.disk_usage(stores).free) < _LEAST_FREE_BYTES:
        checks.append(Check("stores", "warning", f"Only {free >> 20} MiB are free.", "Free some space."))
    return checks or [Check("stores", "ok", f"{' and '.join(OWN_STORES).capitalize()} can be written, in {stores}.")]


def _backups(call: Call, state: Status) -> list[Check]:
    """Report how each store syncs. A store that cannot be committed is left out, since `_jobs` reports it."""
    failing = failing_syncs(call) if state.stores else {}
    checks = [Check("sync", "failure", sync.finding, sync.remedy) for sync in failing.values()]
    for store in state.stores:
        if store.state == "paused":
            finding = f"The {store.name} store does not sync, since the mode is not remote."
            checks.append(Check("sync", "warning", finding, "If that is not meant, see `lorectl config show`."))
        elif not store.failure and store.name not in failing:
            no_remote = "has no remote; `lorectl backup --init URL` gives it one"
            where = f"syncs with {store.url}" if store.url else no_remote
            checks.append(Check("sync", "ok", f"The {store.name} store {where}."))
    return checks


def _recording(call: Call) -> Check:
    follower = call.service(Follower)
    if not call.config.settings.sessions.record:
        return Check("sessions", "ok", "None are recorded here: `sessions.record` is off.")
    if not follower.watching:
        return Check("sessions", "ok", "None are recorded until a host is wired.")
    hosts = [f"{host} (where Lore's hooks run)" if host in follower.only_hooked else host for host in follower.watching]
    return Check("sessions", "ok", f"Recording those of {', '.join(hosts)}.")


def _unreadable_histories(watching: dict[str, str]) -> list[Check]:
    checks = []
    for host, folder in watching.items():
        history = HISTORIES[host](Path(folder))
        for place in history.folders() + history.databases():
            try:
                (place.open("rb") if place in history.databases() else os.scandir(place)).close()
            except FileNotFoundError:
                continue
            except OSError as error:
                finding = f"The daemon cannot read {place} ({error.strerror})."
                remedy = "Mend its permissions, or the system's privacy settings."
                checks.append(Check("sessions", "failure", finding, remedy))
    return checks


def _scopes(call: Call, state: Status) -> list[Check]:
    if call.workdir.denied:
        return [Check("scopes", "failure", call.workdir.denied, "Then run `lorectl doctor` again.")]
    checks = [Check("scopes", "warning", notice.finding, notice.remedy) for notice in scope_notices(call)]
    return checks or [Check("scopes", "ok", f"Here: {', '.join(state.scopes)}.")]


async def _jobs(call: Call) -> list[Check]:
    remedy = "`lorectl logs` has the details. Once it is mended, run `lorectl wait`."
    reported = sync_problems(call).values()
    problems = [problem for problem in await daemon_problems(call) if problem not in reported]
    checks = [Check("jobs", "failure", problem, remedy) for problem in problems]
    return checks or [Check("jobs", "ok", "None is failing.")]


def _documents(call: Call) -> list[Check]:
    remedy = "Other documents are not affected. `lorectl watch list` names every such fault."
    return [Check("documents", "warning", problem, remedy) for problem in document_problems(call)]


def _backlog(state: Status) -> Check:
    if not state.backlog:
        return Check("backlog", "ok", "Everything is indexed.")
    finding = f"Files that wait to be indexed: {state.backlog:,}."
    return Check("backlog", "warning", finding, "`lorectl wait` returns once they are.")
