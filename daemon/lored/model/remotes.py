"""Deriving a repository's scope and host from the URL of a git remote."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from lored.model import scopes
from lored.model.entries import derive_id
from lored.model.lineage import CODECOMMIT

_URL = re.compile(r"([a-z][a-z0-9+.-]*)://(?:.*@)?([^/:]*)[^/]*(.*)", re.IGNORECASE | re.DOTALL)
# An address such as git@github.com:acme/shop. A single letter before the colon is a Windows drive instead.
_SCP_LIKE = re.compile(r"(?:[^/]*@|(?!.:))([^/:@]++):(.*)", re.DOTALL)
# An address for Amazon's git helper, such as codecommit::us-east-1://profile@api.
_CODECOMMIT_HELPER = re.compile(r"codecommit:(?::[\w-]+:)?//(?:[^@]*@)?([^/]+)", re.IGNORECASE)
_INSTALLED_UNDER = ("git", "gitlab", "gitea", "forgejo", "gogs")
_AZURE = "dev.azure.com"


class RemoteAddress(NamedTuple):
    """A remote's host and scope, which are the same however its URL is written, and never include credentials."""

    host: str
    scope: str


def parse_remote(url: str) -> RemoteAddress | None:
    url = url.strip()
    if helper := _CODECOMMIT_HELPER.fullmatch(url):
        return RemoteAddress(CODECOMMIT, scopes.repository_scope([CODECOMMIT, helper[1]]))
    scheme, host, parts = _split(url)
    if not parts:
        return None
    if host:
        host, parts = _without_fixed_parts(scheme, host, parts)
    else:
        # A folder is mounted at different paths on different machines, so only its last two parts name it. The rest
        # stands in for a host, as a digest, so that teammates do not learn this machine's folder names.
        host = f"folder-{derive_id(*parts[:-2], digits=8)}"
        parts = ["local", *parts][-2:]
    if len(parts) == 1:
        parts = [host, *parts]
    return RemoteAddress(host, scopes.repository_scope(parts))


def short_scope_of(url: str) -> str | None:
    """Return the scope made of the last two parts of a remote's path. Lore 0.1 filed memories under this name."""
    _, host, parts = _split(url.strip())
    parts = [part for part in parts if part != "_git"]
    return scopes.repository_scope([host or "local", *parts][-2:]) if parts else None


def host_in(url: str) -> str:
    """Return the host as the URL writes it, which may be an SSH alias. It is empty for a local folder."""
    return _split(url.strip())[1]


def _split(url: str) -> tuple[str, str, list[str]]:
    """The scheme, the host and the parts of the path, in lower case."""
    scheme, host, path = "file", "", url
    if match := _URL.fullmatch(url):
        scheme, host, path = match.groups()
    elif match := _SCP_LIKE.fullmatch(url):
        scheme, host, path = "ssh", *match.groups()
    if match:
        path = re.split("[?#]", path)[0]
    parts = [part for part in re.split(r"[/\\]", unquote(path).lower()) if part not in ("", ".", "..", ".git")]
    if parts:
        parts[-1] = parts[-1].removesuffix(".git")
    return scheme.lower(), host.lower(), parts


def _without_fixed_parts(scheme: str, host: str, parts: list[str]) -> tuple[str, list[str]]:
    """Leave out what a hosting service puts into some spellings of an address, and not into others."""
    host = re.sub(r"^(?:www|ssh|altssh|vs-ssh)\.(?=.*\.)", "", host)
    over_http = scheme.startswith("http")
    if parts[:2] == ["v1", "repos"] and len(parts) == 3:
        return CODECOMMIT, parts[2:]
    if parts[0] == "v3" and len(parts) == 4 and not over_http:
        return _AZURE, parts[1:]
    if len(parts) > 1 and parts[-2] in ("_git", "_ssh"):
        return _on_azure(host, parts[:-2], parts[-1])
    if not over_http:
        return host, parts
    # Bitbucket's server has `scm` before the project, and may itself be installed under a path.
    if len(parts) in (3, 4) and parts[-3] == "scm" and "gitlab" not in host:
        return host, parts[-2:]
    # A server installed under a path, such as example.com/gitlab, has that path only in its HTTP addresses.
    if len(parts) > 2 and parts[0] in _INSTALLED_UNDER and host != "gitlab.com":
        return host, parts[1:]
    # Gerrit starts a path with `a` when it wants a password.
    if len(parts) > 1 and parts[0] == "a" and re.search("gerrit|googlesource|review", host):
        return host, parts[1:]
    return host, parts


def _on_azure(host: str, owners: list[str], name: str) -> tuple[str, list[str]]:
    """Return the host and path of an Azure DevOps repository. The full path is organisation, project and name."""
    if host.endswith(".visualstudio.com"):
        organisation = host.partition(".")[0]
        host, owners = _AZURE, [organisation, *(part for part in owners if part != "defaultcollection")]
    if host == _AZURE and len(owners) == 1:
        # The project may be left out where it has the repository's name.
        owners = [*owners, name]
    return host, [*owners, name]
