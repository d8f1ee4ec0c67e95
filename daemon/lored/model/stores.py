"""The names of the stores, and their precedence."""

import re

from lored.model.errors import Invalid

DEVICE = "device"
PERSONAL = "personal"
OWN_STORES = (DEVICE, PERSONAL)
# The pseudo-store for a repository's own memory files, which are indexed but have no journal.
REPO = "repo"
# The same for the rules that Lore follows in a repository's rule files, such as `AGENTS.md`. It is never written to.
RULE_FILES = "rule_files"

# Access to a store, and to one namespace in it or to `*` for all.
Grant = tuple[str, str]

_NAME = re.compile(r"[a-z][a-z0-9-]{0,31}")
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def rank_of(store: str) -> int:
    """Return a store's precedence: if two stores have the same scope and key, the lower number is served.

    All team stores have the same rank, and are ordered by name.
    """
    return (*OWN_STORES, REPO, store).index(store)


def is_team(store: str) -> bool:
    is_reserved = store in (*OWN_STORES, REPO) or _RESERVED_ON_WINDOWS.fullmatch(store)
    return bool(_NAME.fullmatch(store)) and not is_reserved


def check_team(name: str) -> str:
    if not is_team(name):
        raise Invalid(
            "A team store's name is up to 32 small letters, digits and hyphens, such as `platform`, and is not "
            "personal, device, repo, or a name that Windows reserves. Choose another."
        )
    return name
