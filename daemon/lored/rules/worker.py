"""The worker that looks for rules in files."""

from lored.model.errors import LoreError
from lored.model.screen import sanitize
from lored.rules import candidates
from lored.rules.requests import Discover, Found, ReadDocuments
from lored.system.git import GitFailed


def answer(task: Discover | ReadDocuments) -> Found:
    try:
        if isinstance(task, Discover):
            return candidates.discover(task.root)
        return candidates.read_documents(task.paths)
    except (LoreError, GitFailed, OSError) as error:
        return Found(faults=[sanitize(str(error))[:500]])
