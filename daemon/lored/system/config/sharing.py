"""Checking the settings that say what leaves the device, and where to."""

import re
from typing import Any

from lored.model import scopes
from lored.model.errors import Invalid
from lored.model.screen import check_namespace, is_clean
from lored.model.stores import PERSONAL, check_team

# Matches an address with a password. A token in place of the user's name is left for the screen to find.
_PASSWORD = re.compile(r"\w+://[^/@]*:[^/@]*@")


def check_sharing(key: str, value: Any) -> None:
    if key == "backup.url" and value:
        check_remote(value)
    elif key == "backup.keep":
        for prefix in value:
            scopes.parse_prefix(prefix)
    elif key == "backup.sign":
        for name in set(value) - {PERSONAL}:
            check_team(name)
    elif key == "stores":
        if len({store.name for store in value}) < len(value):
            raise Invalid("Two team stores have one name. Rename one.")
        for store in value:
            check_team(store.name)
            check_remote(store.url)
            for namespace in store.namespaces:
                check_namespace(namespace)
            for prefix in store.scopes:
                scopes.parse_prefix(prefix)


def check_remote(url: str) -> str:
    if _PASSWORD.match(url) or not is_clean(url):
        raise Invalid(
            "The remote's address holds a password or a token, which would be stored in the clear. "
            "Leave it out, and give it to git through a credential helper or use ssh."
        )
    if not url.strip() or url.startswith("-") or not url.isprintable() or len(url) > 2_000:
        raise Invalid("That is not the address of a git remote. Give one such as git@github.com:you/lore.git.")
    return url


def same_remote(first: str, second: str) -> bool:
    return first.rstrip("/").removesuffix(".git") == second.rstrip("/").removesuffix(".git")
