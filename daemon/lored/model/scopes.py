"""Parsing, building and comparing scopes, the names such as `repo::acme/shop` that say where a memory applies."""

import re
from collections.abc import Sequence

from lored.model.errors import Invalid
from lored.model.unicode import normalise_unicode

GLOBAL = "global"
ALL = "*"
# The kinds of scope by precedence. If several scopes have the same key, the earliest kind's memory hides the rest.
KINDS = ("project", "branch", "repo", GLOBAL)
# The prefix of the scope of a repository that has no remote.
NO_REMOTE = "repo::local/"

_NAME = r"[^:/\s*]{1,200}"
# GitLab nests groups twenty deep.
_MOST_PARTS = 24
_PATH = rf"{_NAME}(?:/{_NAME}){{1,{_MOST_PARTS - 1}}}"
# Git allows no colon in a branch's name, so `SCOPE::KEY` can be split in only one way.
_SCOPE = rf"global|project::[^:\n*]{{1,200}}|repo::{_PATH}|branch::{_PATH}::[^:\s*]{{1,255}}"
_WHOLE = re.compile(_SCOPE)
_ADDRESS = re.compile(rf"({_SCOPE})::(.+)", re.IGNORECASE)


def parse_scope(text: str) -> str:
    """Validate a scope, and return it in its canonical form."""
    scope = normalise_unicode("NFC", text.strip().lower())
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
    match = _ADDRESS.fullmatch(address.strip())
    return (parse_scope(match[1]), match[2]) if match else None


def kind_of(scope: str) -> str:
    return scope.partition("::")[0]


def precedence(scope: str) -> int:
    return KINDS.index(kind_of(scope))


def branch_scope(repository: str, branch: str) -> str | None:
    scope = normalise_unicode("NFC", f"branch::{repository.removeprefix('repo::')}::{branch.lower()}")
    return scope if is_scope(scope) else None


def repository_of(scope: str) -> str | None:
    """Return the repository scope that a repository or branch scope belongs to. None for other kinds."""
    kind, _, rest = scope.partition("::")
    return f"repo::{rest.partition('::')[0]}" if kind in ("repo", "branch") else None


def is_long_scope(scope: str) -> bool:
    """Whether the repository's path has more parts than an owner and a name, as in a GitLab subgroup."""
    return (repository_of(scope) or "").count("/") > 1


def to_short_scope(scope: str) -> str:
    """Cut the repository's path to its last two parts, which is how settings written for Lore 0.1 name it."""
    if not is_long_scope(scope):
        return scope
    kind, path, *branch = scope.split("::")
    return "::".join([kind, "/".join(path.split("/")[-2:]), *branch])


def has_prefix(scope: str, prefix: str) -> bool:
    """Whether a scope starts with whole parts: `repo::acme` covers `repo::acme/shop`, not `repo::acme2/shop`."""
    prefix = prefix.lower().rstrip(":/*")
    return not prefix or scope == prefix or scope.startswith((prefix + "::", prefix + "/"))


def is_within(scope: str, prefix: str) -> bool:
    """Like `has_prefix`, but a repository's prefix also matches the scopes of its branches."""
    return has_prefix(scope, prefix) or has_prefix(scope, prefix.lower().replace("repo::", "branch::", 1))


def parse_prefix(text: str) -> str:
    """Parse a whole scope, or a prefix such as `repo::acme` that stands for all of one owner's repositories."""
    owner = re.fullmatch(rf"(repo::{_NAME}(?:/{_NAME})*)(?:/\*?)?", normalise_unicode("NFC", text.strip().lower()))
    return owner[1] if owner else parse_scope(text)


def name_part(text: str) -> str:
    """Make a folder's or an owner's name fit into a scope."""
    return re.sub(r"[^\w.~+-]+", "-", normalise_unicode("NFC", text.lower())).strip("-")[:100] or "unnamed"


def repository_scope(parts: Sequence[str]) -> str:
    return "repo::" + "/".join(map(name_part, parts[-_MOST_PARTS:]))
