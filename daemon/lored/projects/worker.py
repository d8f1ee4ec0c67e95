"""The worker that maps a project's folder, and finds signs of finished work in its commits and pull requests."""

import os
import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from lored.model.errors import LoreError, Unavailable
from lored.model.screen import sanitize
from lored.projects import mapping
from lored.projects.requests import (
    CheckPullRequests,
    ListCommits,
    LoggedCommit,
    MapProject,
    ProjectMap,
    PullRequestStates,
)
from lored.repo_files.vetting import default_branches
from lored.system.git import Git, GitFailed

_MOST_COMMITS = 2_000
_GH_SECONDS = 20


def answer(task: MapProject | ListCommits | CheckPullRequests) -> ProjectMap | list[LoggedCommit] | PullRequestStates:
    try:
        if isinstance(task, MapProject):
            return mapping.map_of(mapping.files_of(os.fsdecode(task.root)))
        if isinstance(task, ListCommits):
            return _commits_since(os.fsdecode(task.root), task.since)
        return _closed_among(task)
    except (LoreError, GitFailed, OSError) as error:
        cause = sanitize(str(error))[:500]
        if isinstance(task, CheckPullRequests):
            return PullRequestStates(faults=[cause])
        raise Unavailable(cause) from None


def _commits_since(root: str, since: datetime) -> list[LoggedCommit]:
    """List the commits since a time, on the checked-out branch and on the default branch."""
    git = Git(Path(root))
    options = (f"--since={int(since.timestamp())} +0000", f"-{_MOST_COMMITS}", "-z", "--format=%H %ct %B")
    log = git.attempt("log", *options, "HEAD", *default_branches(git), "--")[1].decode(errors="replace")
    fields = (row.split(" ", 2) for row in log.split("\0") if row)
    return [LoggedCommit(id_, datetime.fromtimestamp(int(at), UTC), sanitize(text[:2_000])) for id_, at, text in fields]


def _closed_among(request: CheckPullRequests) -> PullRequestStates:
    found = PullRequestStates()
    for name, clone in request.clones.items():
        repository, _, number = name.partition("#")
        if not re.fullmatch(r"\w[\w.-]*/[\w.-]+#\d+", name):
            continue
        if clone and os.path.isdir(clone) and _was_merged(Git(Path(clone)), number):
            found.closed.append(name)
        elif request.ask_github:
            try:
                if _state_on_github(repository, number) == "closed":
                    found.closed.append(name)
            except (OSError, subprocess.SubprocessError) as error:
                reason = getattr(error, "stderr", None) or str(error)
                found.faults.append(sanitize(f"gh cannot tell the state of {name}: {str(reason).strip()[:200]}"))
    return found


def _was_merged(git: Git, number: str) -> bool:
    """Whether the default branch has a commit whose subject names this pull request, as GitHub's merges do."""
    if not (branches := default_branches(git)):
        return False
    subjects = git.line("log", "-20", "--format=%s", "--fixed-strings", f"--grep=#{number}", *branches, "--") or ""
    return re.search(rf"^Merge pull request #{number} |\(#{number}\)$", subjects, re.MULTILINE) is not None


def _state_on_github(repository: str, number: str) -> str:
    argv = ["gh", "api", f"repos/{repository}/pulls/{number}", "--jq", ".state"]
    process = subprocess.run(
        argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True, timeout=_GH_SECONDS
    )
    return process.stdout.strip()
