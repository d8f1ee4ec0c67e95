"""Asking git what a repository's files do not tell: its first commit, and whether it shares its upstream's history."""

import asyncio
import re
import time
from typing import NamedTuple

from lored.model.remotes import RemoteAddress, host_in, parse_remote
from lored.model.screen import is_clean
from lored.runtime.clock import Clock
from lored.runtime.connections import WorkerFailed
from lored.runtime.workers import Workers
from lored.system import ssh_config
from lored.system.git import variables_for_git
from lored.system.repositories import Checkout, Remotes

_GIT_SECONDS = 120.0
_ROOT_DIGITS = 16
_COMMIT = re.compile(r"^[0-9a-f]{40,64}$", re.MULTILINE)


class Ancestry(NamedTuple):
    remote: RemoteAddress | None
    # Set only if the upstream has the same name as the repository, as the original of a fork does.
    upstream: RemoteAddress | None = None
    root: str | None = None
    shares_upstreams_history: bool = False


def from_addresses(remotes: Remotes) -> Ancestry:
    """The part of an ancestry that follows from the remotes' addresses, without git."""
    remote, upstream = (parse_remote(url) if url else None for url in remotes)
    if remote is None or not all(map(is_clean, remote)):
        return Ancestry(None)
    if upstream is None or upstream.scope == remote.scope or not all(map(is_clean, upstream)):
        return Ancestry(remote)
    has_same_name = upstream.scope.rpartition("/")[2] == remote.scope.rpartition("/")[2]
    return Ancestry(remote, upstream if has_same_name else None)


class _Question(NamedTuple):
    # The state that the clone was in when git was asked.
    state: object
    asked_at: float
    answer: "asyncio.Task[Ancestry]"


class Ancestries:
    """Asks git for each clone's ancestry in the background, and caches the answer until the clone changes."""

    def __init__(self) -> None:
        self._workers = Workers(Clock())
        self._asked: dict[str, _Question] = {}

    async def of(self, checkout: Checkout, remotes: Remotes, patience: float) -> Ancestry | None:
        """A clone's ancestry. None if git takes over `patience` seconds, in which case a later call gets it."""
        fetched = checkout.fetched if remotes.upstream else None
        state = (checkout.mark, remotes, checkout.is_shallow, checkout.commit is None, fetched)
        question = self._asked.get(checkout.common_dir)
        if question is None or question.state != state:
            question = _Question(state, time.monotonic(), asyncio.create_task(self._ask(checkout, remotes)))
            self._asked[checkout.common_dir] = question
        seconds_left = question.asked_at + patience - time.monotonic()
        if not question.answer.done() and seconds_left > 0:
            await asyncio.wait([question.answer], timeout=seconds_left)
        return question.answer.result() if question.answer.done() else None

    async def _ask(self, checkout: Checkout, remotes: Remotes) -> Ancestry:
        ancestry = from_addresses(Remotes(*[await self._expand_address(checkout, url) for url in remotes]))
        # The remote's default branch is asked about too, since a branch such as gh-pages has a history of its own.
        roots = await self._roots(checkout, "HEAD", "refs/remotes/origin/HEAD")
        upstream_roots = await self._roots(checkout, "--remotes=upstream") if ancestry.upstream else []
        # A shallow clone's roots are only where its history was cut off.
        oldest = roots[-1][:_ROOT_DIGITS] if roots and not checkout.is_shallow else None
        return ancestry._replace(root=oldest, shares_upstreams_history=not set(roots).isdisjoint(upstream_roots))

    async def _expand_address(self, checkout: Checkout, url: str | None) -> str | None:
        """An address without the user's own shorthands: git's `insteadOf`, and ssh's aliases."""
        if url is None or url.startswith("-") or not host_in(url):
            return url
        # Only shorthands are expanded. `insteadOf` may send a full address to a mirror, which teammates do not use.
        if "." not in host_in(url):
            url = (await self._git(checkout, "ls-remote", "--get-url", url)).strip() or url
        host = host_in(url)
        if not host or re.match(r"(?!ssh|git\+ssh)[\w+.-]+://", url):
            return url
        real = await asyncio.to_thread(ssh_config.real_host, host)
        return re.sub(rf"(?<![^/@]){re.escape(host)}(?=[:/])", lambda _: real, url, count=1, flags=re.IGNORECASE)

    async def _roots(self, checkout: Checkout, *tips: str) -> list[str]:
        """The commits without a parent that these tips lead back to, newest first."""
        options = ("--max-parents=0", "--first-parent", "--ignore-missing")
        return _COMMIT.findall(await self._git(checkout, "rev-list", *options, *tips, "--"))

    async def _git(self, checkout: Checkout, *arguments: str) -> str:
        """Return git's output. It is empty if git fails or is missing, and the lineage then has no first commit."""
        argv = ["git", "--no-replace-objects", f"--git-dir={checkout.git_dir}", *arguments]
        variables = variables_for_git() | {"GIT_NO_LAZY_FETCH": "1"}
        try:
            printed = await self._workers.run_command(argv, seconds=_GIT_SECONDS, variables=variables)
        except (OSError, WorkerFailed):
            return ""
        return printed.decode(errors="replace")
