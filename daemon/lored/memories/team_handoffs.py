"""Giving a team the hand-off of a branch, so that a colleague's agent can pick the work up."""

import re
from pathlib import Path

from msgspec.structs import replace

from lored.callers.call import Call
from lored.learning.handoffs import KEPT
from lored.learning.service import Learner
from lored.memories.remember import Receipt, receipt
from lored.model import scopes
from lored.model.caller import OWN_NAMESPACE
from lored.model.details import NOTE, Details
from lored.model.entries import derive_id
from lored.model.errors import NotFound
from lored.model.passages import wrap_as_memory
from lored.model.screen import check_namespace, sanitize
from lored.writer.provenance import provenance_of
from lored.writer.sharing import SharingWrites


async def share_handoff(call: Call, store: str, namespace: str | None) -> Receipt:
    """Write the hand-off of the user's last session on this branch to a team store, in place of the branch's last."""
    caller, place = call.caller, call.caller.place
    stop = call.service(Learner).handoffs.last_own_stop(call.index.rows, caller)
    if not (stop and place.repository and place.branch):
        raise NotFound(
            f"No session has left a hand-off on this branch in the last {KEPT.days} days. "
            "Run this in the repository, on the branch that you want to hand over."
        )
    scope = scopes.branch_scope(place.repository, place.branch) or place.repository
    route = call.router.route_deliberate_write(
        scope, check_namespace(namespace) if namespace else OWN_NAMESPACE, named=bool(namespace), store=store
    )
    by = replace(provenance_of(caller), host=stop.host, session=stop.session)
    key = f"handoff/{derive_id(place.branch, digits=10)}"
    note = wrap_as_memory(
        id=derive_id(scope, key, stop.session, str(stop.time), digits=20),
        store=store,
        namespace=route.namespace,
        scope=scope,
        key=key,
        kind=NOTE,
        title=sanitize(f"Where the work on {place.branch} stopped"),
        text=sanitize(_without_own_folders(stop.text, place.root)),
        time=stop.time,
        provenance=by,
    )
    note = replace(note, expires=caller.now + KEPT, details=Details(handoff=True))
    reply = await receipt(call, await call.writer.submit(call.writes(SharingWrites).promote(note, route)))
    told = f"A teammate's agent that goes on with {place.branch} will be told this for {KEPT.days} days:"
    return replace(reply, notices=[*reply.notices, told, *note.text.split("\n")])


def _without_own_folders(text: str, root: str | None) -> str:
    """Shorten the paths that a request or an error quotes, so that they hold in a colleague's clone too."""
    for folder, short in ((root, "."), (str(Path.home()), "~")):
        if folder and Path(folder).name:
            text = re.sub(rf"(?<![\w.-]){re.escape(folder)}(?!\.?[\w-])", short, text)
    return text
