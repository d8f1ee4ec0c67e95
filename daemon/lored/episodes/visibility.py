"""Deciding which episodes a caller may see."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from lored.episodes.episode import Episode
from lored.episodes.index import EpisodeIndex, EpisodeRow, Group
from lored.episodes.requests import SESSIONS
from lored.episodes.worktrees import Worktree
from lored.model.caller import EVERY, Caller
from lored.model.scope_directory import ScopeDirectory
from lored.model.stores import DEVICE
from lored.recall.visibility import is_foreign, sees
from lored.store.sessions import SessionFiles
from lored.system.config.subfolders import Exclusions
from lored.system.home import Home


@dataclass(frozen=True)
class VisibleEpisodes:
    index: EpisodeIndex
    files: SessionFiles
    groups: list[Group]
    # By scope, the switched-off subfolders of each worktree whose commits are among the groups.
    exclusions: dict[str, list[Exclusions]]

    def numbers(self, kind: str | None = None) -> list[int]:
        """The groups' numbers, of one kind or of all."""
        return [group.n for group in self.groups if kind in (None, group.kind)]

    def size(self, kind: str | None = None) -> int:
        return sum(group.size for group in self.groups if kind in (None, group.kind))

    def read(self, rows: Iterable[EpisodeRow]) -> Iterator[tuple[EpisodeRow, Episode]]:
        """Unpack rows. A commit that two clones have comes once, and a withdrawn episode never."""
        seen = set()
        for row in rows:
            episode = row.episode()
            if episode.id not in seen and not self._is_withdrawn(episode):
                seen.add(episode.id)
                yield row, episode

    def stands(self, revert: Episode, attempt: str) -> bool:
        """Whether one of a revert's attempts has not been made again since."""
        return self.index.latest_on(self.numbers(), attempt)[:1] == [revert]

    def revert_of(self, episode: Episode) -> Episode | None:
        """The commit that has taken back an episode's commit, unless the work was done again."""
        if episode.session:
            commit = self.index.of_commit(self.numbers(), episode.commit) if episode.commit else None
            return self.revert_of(commit) if commit else None
        for subject in () if episode.revert else episode.subjects:
            latest = self.index.latest_on(self.numbers(), subject)
            if latest and (revert := latest[0].revert):
                # Many commits may have one subject. A revert that names none of them means the one before it.
                is_meant = episode.commit in revert.commits if revert.commits else latest[1:] == [episode]
                if is_meant:
                    return latest[0]
        return None

    def _is_withdrawn(self, episode: Episode) -> bool:
        """Whether an episode's session was deleted, or its commit's folder switched off, after it was indexed."""
        if episode.session_file:
            return not (self.files.folder / episode.session_file).exists()
        return any(any(map(folders.cover, episode.files)) for folders in self.exclusions.get(episode.scope, ()))


def visible_episodes(
    index: EpisodeIndex,
    home: Home,
    caller: Caller,
    directory: ScopeDirectory,
    here: Worktree | None,
    scopes: tuple[str, ...] | None,
    is_current: Callable[[Worktree], bool],
) -> VisibleEpisodes:
    """The episodes in some scopes, or in all. `here` is the caller's worktree, if its history is read.

    Sessions' episodes are visible as their turns are. Commits are visible in their own clone, where any agent could
    run `git log`. From elsewhere, only the default branch's are, and only to a caller that has every namespace.
    """
    own_keys = (here.default_key, here.branch_key) if here else ()
    sees_everything = EVERY in caller.namespaces
    # Other clones count only if the caller has asked for another scope, or for all.
    others = [] if scopes == caller.place.scopes else list(filter(is_current, index.worktrees().values()))
    other_keys = {worktree.default_key for worktree in others}

    def is_permitted(group: Group) -> bool:
        if group.owner == SESSIONS:
            return sees(caller, group.reach)
        return caller.is_granted(DEVICE, EVERY) and (group.owner in own_keys or sees_everything)

    def is_wanted(group: Group) -> bool:
        is_in_scope = scopes is None or directory.aliases.current(group.scope) in scopes
        if group.owner == SESSIONS:
            return is_in_scope and (scopes is None or not is_foreign(directory, caller, group.reach))
        if group.owner in own_keys:
            return is_in_scope
        # Another clone with the caller's scope may be another project, or a stranger's fork.
        return is_in_scope and group.owner in other_keys and (scopes is None or not here or group.scope != here.scope)

    exclusions: dict[str, list[Exclusions]] = {}
    for worktree in [here, *others] if here else others:
        folders = Exclusions(home, worktree.root, by_patterns=False, switch="commits")
        exclusions.setdefault(worktree.scope, []).append(folders)
    groups = [group for group in index.groups() if is_permitted(group) and is_wanted(group)]
    return VisibleEpisodes(index, SessionFiles(home.stores), groups, exclusions)
