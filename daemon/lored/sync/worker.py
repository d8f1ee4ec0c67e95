"""The worker process that does one store's git work. It hands each request to the module for that step."""

import functools
from pathlib import Path

from lored.model import segments
from lored.model.decoding import replace_surrogates
from lored.model.errors import Conflict, LoreError, Unauthorised, Unavailable, Unreachable
from lored.model.screen import sanitize
from lored.model.secrets import mask
from lored.store import layout
from lored.sync import committing, differences, history, merging
from lored.sync.connection import Connection
from lored.sync.erasure import Erasure
from lored.sync.repository import MAIN, Repository
from lored.sync.requests import Commit, Compare, Fetch, GitReport, GitTask, Merge, Publish, Scrub, Trace
from lored.sync.snapshot import read_segment, stage
from lored.system import disk
from lored.system.git import GitFailed


class GitWorker:
    def __init__(self, store_folder: str) -> None:
        self._folder = Path(store_folder)

    @functools.cached_property
    def _repository(self) -> Repository:
        """Made on first use, since a `Scrub` task has to work even where git is not installed."""
        return Repository(self._folder)

    def answer(self, task: GitTask) -> GitReport:
        try:
            for leftover in self._folder.glob("journal/.staged-*"):
                leftover.unlink()
            report = self._scrub(task) if isinstance(task, Scrub) else self._use_git(task)
        except (LoreError, GitFailed, OSError) as error:
            kind = type(error) if isinstance(error, Conflict | Unauthorised | Unreachable) else Unavailable
            raise kind(sanitize(disk.explain(error))[:1_000]) from None
        # A file's name may hold a secret, and a reason may name another file. Reasons are only masked, since
        # `sanitize` would act on the `<private>` tag that some of them mention.
        report.held_back = {
            sanitize(path): mask(replace_surrogates(reason)).text for path, reason in report.held_back.items()
        }
        return report

    def _use_git(self, task: Commit | Fetch | Compare | Merge | Publish | Trace) -> GitReport:
        repository = self._repository
        try:
            removed_locks = repository.prepare()
            report = GitReport()
            match task:
                case Commit():
                    report = committing.commit_files(repository, task)
                case Fetch():
                    Connection(repository, task.remote).fetch(testing=task.testing)
                case Compare():
                    differences.add_to(report, repository, naming=True)
                case Merge():
                    report = merging.merge_tip(repository)
                case Publish():
                    report = committing.commit_and_push(repository, task)
                case Trace():
                    report = history.trace(repository, task.paths)
        except GitFailed:
            if not repository.is_damaged():
                raise
            aside = repository.set_aside()
            raise Unavailable(f"its git repository was damaged, and is made anew. The old one is in {aside}.") from None
        report.removed_locks = removed_locks
        return report

    def _scrub(self, task: Scrub) -> GitReport:
        if (self._folder / ".git/lore").is_dir():
            Erasure(self._folder).note_tainted()
            if not task.stubs:
                # Take the journal out of git, or the next commit would think the entries lost and restore them.
                self._repository.prepare()
                head = self._repository.refs().get(MAIN)
                self._repository.move({MAIN: history.rewrite(self._repository, head, layout.PurgeNote())})
        staged = []
        for path in self._folder.glob("journal/*.jsonl"):
            data, stamp = read_segment(path)
            if (scrubbed := segments.erase_purged(data, task.purged, stubs=task.stubs)) != data:
                staged.append(stage(path, scrubbed, stamp, purges=True))
        return GitReport(staged)
