"""The worker that looks into a project's folder: `python -m lored.projects.worker`."""

import sys

import msgspec

from lored.model.errors import LoreError
from lored.model.screen import stripped
from lored.projects import history, mapping
from lored.projects.requests import Discover, Found, ListCommits, Map, ReadDocuments, Request
from lored.rules import candidates
from lored.runtime.workers import become_worker
from lored.system.git import GitFailed


def answer(request: Request) -> Found:
    if isinstance(request, Map):
        return Found(map=mapping.map_of(mapping.files_of(request.root)))
    if isinstance(request, Discover):
        return candidates.discover(request.root)
    if isinstance(request, ReadDocuments):
        return candidates.read_documents(request.paths)
    if isinstance(request, ListCommits):
        return Found(commits=history.commits_since(request.root, request.since))
    return history.closed_among(request)


def main() -> None:
    decoder = msgspec.json.Decoder(Request)
    for line in become_worker():
        try:
            found = answer(decoder.decode(line))
        except (LoreError, GitFailed, OSError) as error:
            found = Found(faults=[stripped(str(error))[:500]])
        sys.stdout.buffer.write(msgspec.json.encode(found) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
