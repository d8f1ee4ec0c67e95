"""Scopes: their grammar, their order, and how a remote's address becomes one."""

import re
from urllib.parse import unquote

from lored.model.errors import Invalid
from lored.model.unicode import normal

GLOBAL = "global"
ALL = "*"
# Of one key, the memory in the earlier kind of scope shadows the rest.
KINDS = ("project", "branch", "repo", GLOBAL)

_NAME = r"[^:/\s*]{1,200}"
# Git allows no colon in a branch's name, so a scope's end is never in doubt.
_SCOPE = rf"global|project::[^:\n*]{{1,200}}|repo::{_NAME}/{_NAME}|branch::{_NAME}/{_NAME}::[^:\s*]{{1,255}}"
_WHOLE = re.compile(_SCOPE)
_ADDRESS = re.compile(rf"({_SCOPE})::(.+)", re.IGNORECASE)
# One letter before a colon is a drive.
_URL = re.compile(
    r"(?:[a-z][a-z0-9+.-]*://(?:.*@)?([^/:]*)[^/]*|(?:[^/]*@|(?!.:))([^/:@]++):)(.*)", re.IGNORECASE | re.DOTALL
)


def parse_scope(text: str) -> str:
    """Return a scope in its one spelling."""
    scope = normal("NFC", text.strip().lower())
    if not is_scope(scope):
        raise Invalid(
            f"{text[:120]!r} is not a scope. Write global, repo::OWNER/REPO, branch::OWNER/REPO::BRANCH or "
            "project::NAME; or just repo, branch or project for the one you are in."
        )
    return scope


def is_scope(text: str) -> bool:
    return _WHOLE.fullmatch(text) is not None


def split_address(address: str) -> tuple[str, str] | None:
    """Split `SCOPE::KEY`. The key may itself hold `::`."""
    found = _ADDRESS.fullmatch(address.strip())
    return (parse_scope(found[1]), found[2]) if found else None


def kind_of(scope: str) -> str:
    return scope.partition("::")[0]


def precedence(scope: str) -> int:
    return KINDS.index(kind_of(scope))


def branch_scope(repository: str, branch: str) -> str | None:
    scope = normal("NFC", f"branch::{repository.removeprefix('repo::')}::{branch.lower()}")
    return scope if is_scope(scope) else None


def has_prefix(scope: str, prefix: str) -> bool:
    """Whether a scope starts with whole parts: `repo::acme` covers `repo::acme/shop`, not `repo::acme2/shop`."""
    prefix = prefix.lower().rstrip(":/*")
    return not prefix or scope == prefix or scope.startswith((prefix + "::", prefix + "/"))


def is_within(scope: str, prefix: str) -> bool:
    """Like `has_prefix`, and a repository takes its branches along."""
    return has_prefix(scope, prefix) or has_prefix(scope, prefix.lower().replace("repo::", "branch::", 1))


def parse_prefix(text: str) -> str:
    """A scope, or all of one owner's, as in `repo::acme`."""
    owner = re.fullmatch(rf"(repo::{_NAME})(?:/\*?)?", normal("NFC", text.strip().lower()))
    return owner[1] if owner else parse_scope(text)


def name_part(text: str) -> str:
    """Make a folder's or an owner's name fit into a scope."""
    return re.sub(r"[^\w.~+-]+", "-", normal("NFC", text.lower())).strip("-")[:100] or "unnamed"


def scope_of_remote(url: str) -> str | None:
    """The last two parts of a remote's path, so that every spelling of one remote gives one scope.

    The host is left out because an ssh alias or a mirror changes it. Credentials never reach the result.
    """
    found = _URL.fullmatch(url.strip())
    host, path = (found[1] or found[2] or "", re.split("[?#]", found[3])[0]) if found else ("", url)
    # Azure DevOps has `_git` in its https addresses but not in its ssh ones.
    parts = [part for part in re.split(r"[/\\]", unquote(path).lower()) if part not in ("", ".", "..", ".git", "_git")]
    if not parts:
        return None
    owner = parts[-2] if len(parts) > 1 else host or "local"
    return f"repo::{name_part(owner)}/{name_part(parts[-1].removesuffix('.git'))}"
