"""The worker that looks into a project's folder and its git history."""

import os

from lored.model.errors import LoreError, Unavailable
from lored.model.screen import sanitize
from lored.projects import history, mapping
from lored.projects.requests import CheckPullRequests, Commit, ListCommits, MapProject, ProjectMap, PullRequestStates
from lored.system.git import GitFailed


def answer(task: MapProject | ListCommits | CheckPullRequests) -> ProjectMap | list[Commit] | PullRequestStates:
    try:
        if isinstance(task, MapProject):
            return mapping.map_of(mapping.files_of(os.fsdecode(task.root)))
        if isinstance(task, ListCommits):
            return history.commits_since(os.fsdecode(task.root), task.since)
        return history.closed_among(task)
    except (LoreError, GitFailed, OSError) as error:
        raise Unavailable(sanitize(str(error))[:500]) from None
