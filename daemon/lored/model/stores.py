"""The kinds of store, their order, and what a caller may read of each."""

import re

from lored.model.errors import Invalid

DEVICE = "device"
PERSONAL = "personal"
OWN_STORES = (DEVICE, PERSONAL)
# A repository's own memory files. They are a source, and have no journal.
REPO = "repo"

# A store, and a namespace in it or `*`.
Grant = tuple[str, str]

_NAME = re.compile(r"[a-z][a-z0-9-]{0,31}")
_ON_WINDOWS = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def rank_of(store: str) -> int:
    """Of one key in one scope, the memory in the earlier store shadows the rest. Team stores go by their names."""
    return (*OWN_STORES, REPO, store).index(store)


def is_team(store: str) -> bool:
    return bool(_NAME.fullmatch(store)) and store not in (*OWN_STORES, REPO) and not _ON_WINDOWS.fullmatch(store)


def check_team(name: str) -> str:
    if not is_team(name):
        raise Invalid(
            "A team store's name is up to 32 small letters, digits and hyphens, such as `platform`, and is not "
            "personal, device, repo, or a name that Windows reserves. Choose another."
        )
    return name
