"""The index of episodes. The episode worker writes it, and the daemon only reads."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lored.episodes.episode import Draft, Episode
from lored.episodes.requests import SESSIONS
from lored.episodes.worktrees import Worktree
from lored.index import database, text
from lored.index.database import as_json, bind, each
from lored.index.packing import Packing
from lored.index.terms import terms_of
from lored.recall.words import GRAMMAR

SESSION, COMMIT, REVERT = "session", "commit", "revert"
_EPISODES = Packing(Episode)
_WORKTREES = Packing(Worktree)
# An episode is found by the names of only this many of its files.
_NAMED_FILES = 20
_NEWEST_FIRST = "ORDER BY time DESC, n DESC"


class Group(NamedTuple):
    """`schema.sql` explains these."""

    n: int
    owner: str
    reach: str
    scope: str
    kind: str
    size: int


class EpisodeRow(NamedTuple):
    n: int
    time: float
    size: int
    terms: str
    data: bytes

    def episode(self) -> Episode:
        return _EPISODES.unpack(self.data)


class EpisodeIndex:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._db, self.text = text.open_for_sessions(folder)

    @classmethod
    def create(cls, folder: Path) -> "EpisodeIndex":
        # Only these two are made, so that a home that has been deleted does not come back.
        folder.parent.mkdir(exist_ok=True)
        folder.mkdir()
        with contextlib.closing(database.create(folder, Path(__file__).with_name("schema.sql"))) as db:
            text.build(folder, db)
        return cls(folder)

    def close(self) -> None:
        self._db.close()

    def worktrees(self) -> dict[str, Worktree]:
        return {root: _WORKTREES.unpack(data) for root, data in self._db.execute("SELECT * FROM worktrees")}

    def stamps(self, owner: str) -> dict[str, str]:
        return dict(self._db.execute("SELECT name, stamp FROM sources WHERE owner = ?", (owner,)))

    def groups(self) -> list[Group]:
        return list(map(Group._make, self._db.execute("SELECT * FROM groups")))

    def frequency(self, groups: Sequence[int], term: str) -> int:
        """About how many episodes hold a term. Those that were lately replaced may be counted too."""
        return sum(self.text.rough_frequency(f"{group}:{term}") for group in groups)

    def matching(
        self,
        groups: Sequence[int],
        weights: Mapping[str, float],
        limit: int,
        during: Sequence[tuple[float, float]] = (),
    ) -> list[EpisodeRow]:
        """The episodes that match weighted terms best, in no order."""
        terms = {f"{group}:{term}": weight for group in groups for term, weight in weights.items()}
        terms = {term: weight for term, weight in terms.items() if self.text.rough_frequency(term)}
        if not terms:
            return []
        numbers, _ = self.text.candidates(terms, [], limit, during=during)
        return list(self._select(groups, "json_each(:numbers) CROSS JOIN episodes ON n = value", "", numbers=numbers))

    def with_id_starting(self, groups: Sequence[int], start: str) -> Iterator[EpisodeRow]:
        condition = "AND id >= :start AND id < :start || '~'"
        return self._select(groups, "episodes INDEXED BY episodes_by_id", condition, start=start)

    def newest_first(self, groups: Sequence[int], limit: int = -1) -> Iterator[EpisodeRow]:
        return self._select(groups, "episodes", f"{_NEWEST_FIRST} LIMIT :limit", limit=limit)

    def on_branch(self, groups: Sequence[int], branch: str, limit: int) -> Iterator[EpisodeRow]:
        condition = f"AND branch = :branch {_NEWEST_FIRST} LIMIT :limit"
        return self._select(groups, "episodes INDEXED BY episodes_by_branch", condition, branch=branch, limit=limit)

    def latest_on(self, groups: Sequence[int], subject: str) -> list[Episode]:
        """The last two commits that made, reverted or reapplied a change with this subject, newest first."""
        condition = f"AND n IN (SELECT n FROM subjects WHERE subject = :subject) {_NEWEST_FIRST} LIMIT 2"
        rows = self._select(groups, "episodes NOT INDEXED", condition, subject=subject.casefold())
        return [row.episode() for row in rows]

    def of_commit(self, groups: Sequence[int], start: str) -> Episode | None:
        """The episode of the commit whose id starts in this way."""
        owners = f"owner IN (SELECT owner FROM groups WHERE n IN {each('groups')})"
        condition = f"AND {owners} AND source >= :start AND source < :start || '~' LIMIT 1"
        rows = list(self._select(groups, "episodes INDEXED BY episodes_by_source", condition, start=start))
        return rows[0].episode() if rows else None

    def paths(self, groups: Sequence[int]) -> list[str]:
        query = f"SELECT DISTINCT path FROM file_counts WHERE in_group IN {each('groups')}"
        return [path for (path,) in self._db.execute(query, bind({"groups": groups}))]

    def changing(self, groups: Sequence[int], path: str) -> Iterator[EpisodeRow]:
        """The episodes that changed a file, or a file in a folder, newest first."""
        # In SQLite's order, `0` comes right after `/`.
        numbers = "SELECT n FROM changed WHERE path = :path OR (path > :path || '/' AND path < :path || '0')"
        return self._select(groups, "episodes NOT INDEXED", f"AND n IN ({numbers}) {_NEWEST_FIRST}", path=path)

    def file_counts(self, groups: Sequence[int], paths: Sequence[str]) -> dict[str, int]:
        """How many episodes changed each of these files."""
        query = f"""SELECT path, sum(count) FROM file_counts
            WHERE path IN {each("paths")} AND in_group IN {each("groups")} GROUP BY path"""
        return dict(self._db.execute(query, bind({"groups": groups, "paths": paths})))

    def _select(self, groups: Sequence[int], source: str, rest: str, **values: object) -> Iterator[EpisodeRow]:
        query = f"SELECT n, time, size, terms, data FROM {source} WHERE in_group IN {each('groups')} {rest}"
        with contextlib.closing(self._db.execute(query, bind({"groups": groups} | values))) as rows:
            yield from map(EpisodeRow._make, rows)

    def put(self, owner: str, name: str, stamp: str, drafts: Sequence[Draft]) -> None:
        """Set the episodes of a session's file or of a commit. Those that have not changed keep their rows."""
        query = "SELECT data, n FROM episodes WHERE owner = ? AND source = ?"
        outdated: dict[bytes, int] = dict(self._db.execute(query, (owner, name)))
        for draft in drafts:
            if outdated.pop(_EPISODES.pack(draft.episode), None) is None:
                self._insert(owner, name, draft)
        self._db.executemany("DELETE FROM episodes WHERE n = ?", [(n,) for n in outdated.values()])
        self._db.execute("REPLACE INTO sources VALUES (?, ?, ?)", (owner, name, stamp))

    def _insert(self, owner: str, name: str, draft: Draft) -> None:
        episode = draft.episode
        kind = SESSION if episode.session else REVERT if episode.revert else COMMIT
        query = "INSERT INTO groups VALUES (NULL, ?, ?, ?, ?, 0) ON CONFLICT DO UPDATE SET count = count RETURNING n"
        ((group,),) = self._db.execute(query, (owner, draft.reach, episode.scope, kind)).fetchall()
        words = "\n".join([episode.request, episode.outcome, draft.more_words, *episode.files[:_NAMED_FILES]])
        terms = [term for term in terms_of(words) if term not in GRAMMAR]
        labels = (episode.id, owner, name, group, episode.branch)
        contents = (episode.ended.timestamp(), len(terms), f" {' '.join(terms)} ", _EPISODES.pack(episode))
        query = "INSERT INTO episodes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        n = self._db.execute(query, (*labels, *contents)).lastrowid
        self._db.executemany("INSERT INTO changed VALUES (?, ?, ?)", [(n, path, group) for path in episode.files])
        self._db.executemany("REPLACE INTO subjects VALUES (?, ?)", [(n, text.casefold()) for text in episode.subjects])

    def remove(self, owner: str, name: str) -> None:
        self._db.execute("DELETE FROM episodes WHERE owner = ? AND source = ?", (owner, name))
        self._db.execute("DELETE FROM sources WHERE owner = ? AND name = ?", (owner, name))

    def set_worktree(self, root: str, worktree: Worktree | None) -> None:
        """Record or forget a worktree, and delete the commits that no worktree owns any more."""
        before = self.worktrees().get(root)
        self._db.execute("DELETE FROM worktrees WHERE root = ?", (root,))
        if worktree:
            self._db.execute("INSERT INTO worktrees VALUES (?, ?)", (root, _WORKTREES.pack(worktree)))
        keys = [key for known in self.worktrees().values() for key in (known.default_key, known.branch_key)]
        for table in ("episodes", "sources"):
            query = f"DELETE FROM {table} WHERE owner NOT IN (SELECT value FROM json_each(?))"
            self._db.execute(query, (as_json([SESSIONS, *keys]),))
        if before and before.default_key not in keys:
            self.text.erase_deleted()

    def commit(self) -> None:
        """Make all changes so far findable."""
        self._db.commit()
        # The rows go to disk first, so that a power cut never leaves the text index ahead of them.
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        self.text.commit_rows()
