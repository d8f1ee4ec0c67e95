"""Talking to a store's remote, and saying what is wrong when it cannot be talked to."""

import contextlib
import os
import re
import tempfile
from pathlib import Path

from lore_client import files
from lored.model.errors import Conflict, Unauthorised, Unavailable, Unreachable
from lored.model.screen import sanitize
from lored.store import layout
from lored.sync.repository import BASE, EMPTY, TIP, Repository
from lored.sync.requests import Remote
from lored.system.git import Git, GitFailed, Stalled

_UNAUTHORISED = re.compile(
    r"permission denied|permission to .* denied|authentication failed|could not read (?:username|password)"
    r"|error: 40[13]|access denied|not authori[sz]ed|host key verification failed|repository not found"
    r"|could not be found or you|service not enabled|marked as read only|insufficient permission"
    r"|unable to create temporary object directory|not allowed to",
    re.IGNORECASE,
)
_OTHER_HASH = re.compile(r"support this repository's hash algorithm|mismatched algorithms")
_RACED = re.compile(
    r"\[rejected\]|cannot lock ref|failed to (?:update ref|lock)|incorrect old value|reference already exists"
)
_NOISE = re.compile(
    r"(?:remote: )?(?:\w+ing (?:objects|deltas):|Total \d+ \(delta)"
    r"|Delta comp|To |Done|Please make sure|and the repo|hint:|error: failed to push some refs"
)
# The line in which `git push --porcelain` says why a ref was not updated.
_VERDICT = re.compile(r"^!\t[^\t\n]*\t(.*)\n?", re.MULTILINE)
_MOST_GIST_CHARACTERS = 560
# The files that a hosting service may put into a new repository.
_STARTER_FILE = re.compile(r"(?:readme|licen[sc]e)[\w.]*|\.git\w+", re.IGNORECASE)
_PUSH_OPTIONS = "--porcelain --progress --no-verify --no-signed --no-follow-tags --recurse-submodules=no".split()


class PushRefused(Conflict):
    """The remote accepts the user's credentials but rejects the push, by a rule or because of a temporary fault."""


class Overtaken(Exception):
    """Another device has pushed since the fetch."""


class Connection:
    def __init__(self, repository: Repository, remote: Remote) -> None:
        self._repository, self._remote = repository, remote
        # This file holds the remote's address and its branch.
        self._note = repository.notes / "remote"

    def fetch(self, *, testing: bool) -> None:
        self._fetch_tip()
        self._check_kind()
        if testing and not self._remote.read_only:
            # A dry run sends nothing, so any commit will do.
            trial = self._repository.refs().get(TIP) or self._repository.commit(None, {"a": EMPTY}, {EMPTY.id: b""})
            with contextlib.suppress(Overtaken):
                self.push(trial or "", dry_run=True)

    def _fetch_tip(self) -> None:
        branch = self._branch()
        try:
            arguments = ("--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--progress")
            self._call("fetch", *arguments, "--", self._remote.url, f"+{branch}:{TIP}")
        except GitFailed as error:
            if "couldn't find remote ref" not in str(error):
                raise self._explained(error) from None
            # The remote is empty, or its branch has been renamed.
            self._repository.move({TIP: None})
            self._note.unlink()
            if self._branch() != branch:
                self._fetch_tip()

    def push(self, commit: str, *, replacing: str | None = None, dry_run: bool = False) -> None:
        """Push a commit. With `replacing`, force the push, but only if `replacing` is still the remote's tip."""
        branch = self._branch()
        options = [f"--force-with-lease={branch}:{replacing}"] if replacing else []
        if dry_run:
            options.append("--dry-run")
        try:
            self._call("push", *options, *_PUSH_OPTIONS, "--", self._remote.url, f"{commit}:{branch}")
        except GitFailed as error:
            # Only git's own verdict tells of a race. A hook of the remote's may print any words.
            verdict = " ".join(_VERDICT.findall(str(error)))
            if _RACED.search(verdict):
                raise Overtaken from None
            if "[remote rejected]" in verdict:
                raise self._refusal(error, branch) from None
            raise self._explained(error) from None

    def signed(self, commit: str, *, since: str | None) -> str:
        """Return what to push for the commits after `since`: signed copies, if this remote is to get those.

        Only a push signs, so that a signer that fails or waits never keeps the store from being committed.
        """
        if not self._remote.sign:
            return commit
        try:
            return self._repository.sign_history(commit, since=since, silence=self._remote.silence)
        except GitFailed as error:
            if not isinstance(error, Stalled) and self._repository.is_damaged():
                raise
            raise Unavailable(
                f"Git could not sign the commits, so they wait on this device: {_gist(error)}. "
                "The daemon cannot ask for a passphrase: check git's user.signingKey, and unlock that key in its "
                "agent. To push unsigned commits, take the store out of the setting backup.sign."
            ) from None

    def _refusal(self, error: GitFailed, branch: str) -> PushRefused:
        reason = _gist(error)
        remedy = f"If that is a rule of the remote's, change it for {branch}."
        if not self._remote.sign and re.search(r"\b(?:un)?sign(?:ed|ing|atures?)\b", reason, re.IGNORECASE):
            remedy = f"To sign as your git does, run `lorectl config add backup.sign {self._repository.folder.name}`."
        return PushRefused(f"{self._remote.url} rejects the push: {reason}. Lore keeps trying. {remedy}")

    def other_refs(self) -> list[str]:
        _, refs = self._list_refs()
        # A name such as `refs/tags/v1^{}` only repeats a tag.
        return [name for name in refs if name not in ("HEAD", self._branch()) and not name.endswith("^{}")]

    def _branch(self) -> str:
        """Return the branch to sync with. It is the remote's default one, so that a plain clone shows the store."""
        url, _, branch = (self._note.read_text(encoding="utf-8") if self._note.exists() else "").rpartition("\n")
        if url == self._remote.url:
            return branch
        default, refs = self._list_refs()
        branches = [name for name in refs if name.startswith("refs/heads/")]
        usual = [name for name in ("refs/heads/main", "refs/heads/master") if name in branches]
        branch = default or next(iter(usual + branches), None) or self._unborn_branch()
        if url:
            self._repository.move({TIP: None, BASE: None})
        self._repository.git.run("config", "remote.origin.url", self._remote.url)
        files.replace(self._note, f"{self._remote.url}\n{branch}".encode())
        return branch

    def _list_refs(self) -> tuple[str | None, list[str]]:
        """Return the remote's default branch, and the names of all its refs."""
        try:
            rows = [row.split("\t") for row in self._call("ls-remote", "--symref", "--", self._remote.url).splitlines()]
        except GitFailed as error:
            raise self._explained(error) from None
        defaults = (row[0].removeprefix("ref: ") for row in rows if row[0].startswith("ref:") and row[1] == "HEAD")
        return next(defaults, None), [row[-1] for row in rows if not row[0].startswith("ref:")]

    def _unborn_branch(self) -> str:
        """Return the branch that an empty remote expects, which git reveals only to a clone."""
        with tempfile.TemporaryDirectory(dir=self._repository.notes, prefix="trial") as folder:
            git = Git(Path(folder))
            with contextlib.suppress(GitFailed):
                clone = ("clone", "--bare", "--template=", "--progress", "--", self._remote.url, "clone")
                git.call_remote("-c", "init.defaultBranch=main", *clone, silence=self._remote.silence)
            return git.line("--git-dir=clone", "symbolic-ref", "HEAD") or "refs/heads/main"

    def _check_kind(self) -> None:
        """Refuse a remote that holds another kind of store, or a project's code. A push there could not be undone."""
        refs, wanted = self._repository.refs(), self._remote.kind
        tree = self._repository.tree(refs.get(TIP))
        if file := tree.get(layout.MANIFEST):
            manifest = layout.manifest_in(self._repository.git.blobs([file.id])[file.id])
            # An invalid manifest passes if we have synced before. It then shows as held back, for any device to mend.
            if (manifest and manifest.kind == wanted) or (not manifest and BASE in refs):
                return
            fault = f"a {manifest.kind} store, not a {wanted} one" if manifest else "a store.json that cannot be read"
        elif all(_STARTER_FILE.fullmatch(path) or layout.is_synced(path) for path in tree):
            return
        else:
            fault = "files that are not a store's"
        self._repository.move({TIP: None})
        raise Conflict(f"{self._remote.url} holds {fault}, so nothing was exchanged. Use a new, empty repository.")

    def _call(self, *arguments: str) -> str:
        return self._repository.git.call_remote(*arguments, silence=self._remote.silence)

    def _explained(self, error: GitFailed) -> Exception:
        url, gist = self._remote.url, _gist(error)
        if _OTHER_HASH.search(str(error)):
            return Conflict(f"{url} is in git's SHA-256 format, which Lore cannot use. Create a repository with SHA-1.")
        if isinstance(error, Stalled) or not _UNAUTHORISED.search(str(error)):
            if re.search("corrupt|bad object|unable to (?:read|unpack)|did not send all|not a git repository: ", gist):
                return error
            return Unreachable(f"{url} is unreachable: {gist}. Check the address and the network.")
        if "Host key" in str(error):
            remedy = "Connect once with ssh in a terminal, to accept the host's key."
        elif url.startswith(("http:", "https:")):
            remedy = "The daemon cannot ask for a password: give git a credential helper, as `gh auth setup-git` does."
        elif "publickey" in str(error) and not os.environ.get("SSH_AUTH_SOCK"):
            remedy = (
                "The daemon has no ssh agent, though your terminal may. "
                "Name one as IdentityAgent in ~/.ssh/config, or a key without a passphrase as IdentityFile."
            )
        elif self._remote.read_only:
            remedy = "Check that it exists, and that you may read it."
        else:
            remedy = "Check that it exists, and that you may read it and write to it."
        return Unauthorised(f"{url} answers, but the daemon is unauthorised: {gist}. {remedy}")


def _gist(error: GitFailed) -> str:
    """Put what git and the remote have said on one line, without progress, decoration or secrets."""
    lines = [line.strip() for line in re.split(r"[\r\n]", _VERDICT.sub(r"\1\n", str(error)))]
    # The lines are masked together and without their prefixes, since a secret may span several.
    text = sanitize("\n".join(line.removeprefix("remote:").strip() for line in lines if not _NOISE.match(line)))
    lines = [re.sub(r"^(?:fatal|error): |^[-*] ", "", line).rstrip(".:") for line in text.splitlines()]
    gist = " ".join("; ".join(dict.fromkeys(line for line in lines if any(map(str.isalnum, line)))).split())
    if len(gist) <= _MOST_GIST_CHARACTERS:
        return gist or "git gave no reason"
    # A hook may state its reason before its details, or after them.
    half = _MOST_GIST_CHARACTERS // 2
    return f"{gist[:half]} … {gist[-half:]}"
