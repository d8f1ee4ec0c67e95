"""Building an entry's provenance: who wrote it, and where."""

import contextlib
import functools
import getpass

from msgspec.structs import replace

from lored.model import scopes
from lored.model.caller import Caller, Provenance
from lored.model.decoding import replace_surrogates
from lored.model.hidden import find_hidden
from lored.model.secrets import mask
from lored.system.repositories import checkout_at


class OffSyncProvenance(Provenance, frozen=True, kw_only=True, omit_defaults=True):
    """Provenance from a folder whose writes do not sync. Only the `device` store records its folder and repository."""


def provenance_of(caller: Caller) -> Provenance:
    place = caller.place
    checkout = checkout_at(place.root) if place.root else None
    provenance = (OffSyncProvenance if place.off_sync else Provenance)(
        kind=caller.kind,
        host=recordable(caller.host),
        session=recordable(caller.session),
        subagent=recordable(caller.subagent),
        cwd=recordable(place.cwd),
        repository=recordable(place.repository),
        branch=recordable(place.branch),
        commit=checkout.commit if checkout else None,
    )
    return provenance.attributed_to(place.lineage_for(place.repository))


def without_place(provenance: Provenance) -> Provenance:
    """Return a provenance that says who wrote an entry, but not in which folder or repository."""
    return Provenance(**{name: getattr(provenance, name) for name in ("kind", "user", "host", "session", "subagent")})


def for_team(provenance: Provenance, scope: str | None) -> Provenance:
    """Return the provenance for a team store: with the user's name, and without local paths or other repositories."""
    if not provenance.repository or provenance.repository != scopes.repository_of(scope or ""):
        provenance = without_place(provenance)
    return replace(provenance, user=provenance.user or login_name(), cwd=None, file=None)


def login_name() -> str | None:
    with contextlib.suppress(OSError, KeyError, ImportError):  # A container's user may have no name.
        return recordable(getpass.getuser())
    return None


@functools.lru_cache(maxsize=64)
def recordable(fact: str | None) -> str | None:
    """Screen a value for a provenance. An unfit value gives None, since an odd branch name must not fail a write."""
    if not fact or len(fact) > 4096:
        return None
    fact = replace_surrogates(fact)
    return None if find_hidden(fact) else mask(fact).text
