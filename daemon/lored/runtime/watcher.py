"""Noticing that files may have changed. The paths reported are only hints, which each service checks for itself."""

import asyncio
import contextlib
import logging
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from lored.runtime.service import Service
from lored.system import wsl
from lored.system.config.exclusions import fold_path

log = logging.getLogger(__name__)

# How long events are gathered into a batch. watchfiles wakes this often even when idle, so a short step wastes CPU.
_STEP_MS = 250
_LOOK_SECONDS = 1.0
# How often single files are looked at where inotify tells of their changes. Some file systems do not report them all.
_LOOK_ANYWAY_SECONDS = 20.0
_POLL_SECONDS = 2.0
_RETRY_SECONDS = 10.0


class Hints:
    """The changed paths that one service has yet to look at."""

    def __init__(self, settings_files: Iterable[Path]) -> None:
        self.settings_files = set(settings_files)
        self.paths: set[Path] = set()
        self.added = asyncio.Event()

    @property
    def needs_full_scan(self) -> bool:
        return bool(self.paths & self.settings_files)

    def add(self, paths: set[Path]) -> None:
        self.paths |= paths
        if paths:
            self.added.set()

    def take(self) -> set[Path]:
        self.added.clear()
        taken, self.paths = self.paths, set()
        return taken


class Watcher(Service):
    """Watches folders, which need not exist yet and may be replaced, and single files.

    Single files are compared with their last state, since a watch on a file ends when the file is replaced, and its
    folder may be huge. On Linux that happens when inotify tells of something, and elsewhere every second.
    """

    def __init__(self, *, selective: bool = False) -> None:
        """A `selective` watcher need only see into the subfolders that `select` names."""
        # Linux spends one of the user's limited watches on each folder. Other systems watch a whole tree with one.
        self._is_recursive = not (selective and sys.platform == "linux")
        self._subfolders: frozenset[str] = frozenset()
        self._loop = asyncio.get_running_loop()
        self._followed: dict[Hints, tuple[tuple[Path, ...], tuple[Path, ...]]] = {}
        self._folders: tuple[Path, ...] = ()
        self._files: dict[Path, object] = {}
        # Until this monotonic time, the folders are polled instead of watched.
        self._polling_until = 0.0
        self._last_roots: set[Path] = set()
        self._stopping = threading.Event()
        # Ends the thread's wait for inotify, so that it sees what has been asked of it.
        self._interrupt: Callable[[], None] = lambda: None
        self._thread = threading.Thread(target=self._run, name="watcher")

    def follow(self, hints: Hints, folders: Iterable[Path], files: Iterable[Path]) -> None:
        """Report changes in these folders and files to `hints`. This replaces any earlier call for the same `hints`."""
        followed = (tuple(folders), tuple(files))
        if self._followed.get(hints) == followed:
            return
        self._followed[hints] = followed
        self._folders = tuple(folder for folders, _ in self._followed.values() for folder in folders)
        single = (path for _, files in self._followed.values() for path in files)
        self._files = {path: self._files[path] if path in self._files else _state_of(path) for path in single}
        self._interrupt()
        if self._thread.ident is None and (self._folders or self._files):
            self._thread.start()

    def select(self, subfolders: frozenset[str]) -> None:
        """Name all the subfolders in which changes matter, by their real paths."""
        if not self._is_recursive and subfolders != self._subfolders:
            self._subfolders = subfolders
            self._interrupt()

    async def close(self) -> None:
        """Stop reporting. The thread ends within `_STEP_MS`, and the process waits for it on its way out."""
        self._stopping.set()
        self._interrupt()

    def _report(self, paths: set[Path]) -> None:
        def hand_out() -> None:
            for hints, (folders, files) in self._followed.items():
                hints.add({path for path in paths if path in files or any(map(path.is_relative_to, folders))})

        if not self._stopping.is_set():
            self._loop.call_soon_threadsafe(hand_out)

    def _run(self) -> None:
        failures = 0
        while not self._stopping.is_set():
            roots = self._roots()
            try:
                self._watch(roots)
                failures = 0
            except Exception as error:
                # Among many subfolders, one may well be deleted each time that the watch is set up.
                if self._is_recursive or not isinstance(error, FileNotFoundError):
                    failures += 1
                if isinstance(error, PermissionError):
                    # The folder's service reports the denial. Access may return, so we poll only for a while.
                    self._polling_until = time.monotonic() + _RETRY_SECONDS
                elif failures > 1 and self._polling_until != math.inf:
                    # A just-deleted folder fails only once, so a second failure means the system is out of watches.
                    log.warning("Folders are polled from now on, since they cannot be watched: %s", error)
                    self._polling_until = math.inf
                self._stopping.wait(_LOOK_SECONDS)

    def _roots(self) -> dict[str, tuple[Path, int]]:
        """Map each existing folder's real path, which is what some systems report, to the folder and its inode."""
        roots = {}
        for folder in self._folders:
            with contextlib.suppress(OSError):
                roots[os.path.realpath(folder)] = (folder, folder.stat().st_ino)
        return roots

    def _watch(self, roots: dict[str, tuple[Path, int]]) -> None:
        """Report changes until the watch has to be set up again."""
        everything = {folder for folder, _ in roots.values()}
        # A folder that can no longer be reached, because it is gone or denied, has changed too.
        self._report(everything | self._last_roots)
        self._last_roots = everything
        subfolders = self._subfolders
        watched = {*roots, *filter(os.path.isdir, subfolders)}
        polled = {roots[real][0] for real in wsl.without_events(roots)}
        next_poll = time.monotonic() + _POLL_SECONDS
        folded_watched = set(map(fold_path, watched))
        for number, (changed, deleted) in enumerate(self._changes(list(roots), watched)):
            # The first batch reports every folder, to cover changes made while the watch was being set up.
            hints = set(everything) if number == 0 else set()
            for real, (folder, _) in roots.items():
                hints |= {folder / path for path in relative_paths(changed, real)}
            if time.monotonic() >= next_poll:
                hints |= polled
                next_poll = time.monotonic() + _POLL_SECONDS
            files = self._files
            for path, before in list(files.items()):
                if (state := _state_of(path)) != before:
                    files[path] = state
                    hints.add(path)
            if hints:
                self._report(hints)
            # Deleting a folder ends its watch. A recreated one often has the same inode, so check for deletions too.
            has_lost_a_folder = not folded_watched.isdisjoint(map(fold_path, deleted))
            if has_lost_a_folder or roots != self._roots() or subfolders != self._subfolders:
                return

    def _changes(self, roots: list[str], watched: set[str]) -> Iterator[tuple[set[str], set[str]]]:
        """Yield batches of the changed paths, each with the deleted ones among them."""
        may_watch = time.monotonic() >= self._polling_until
        if sys.platform == "linux" and may_watch and not os.environ.get("WATCHFILES_FORCE_POLLING"):
            yield from self._changes_by_inotify(watched)
        elif roots and may_watch:
            yield from self._changes_by_watchfiles(watched)
        else:
            while not self._stopping.wait(_POLL_SECONDS if roots else _LOOK_SECONDS):
                yield set(roots), set()
                if roots and time.monotonic() >= self._polling_until:
                    break

    if sys.platform == "linux":

        def _changes_by_inotify(self, watched: set[str]) -> Iterator[tuple[set[str], set[str]]]:
            from lored.system.inotify import Inotify

            with contextlib.closing(Inotify(recursive=self._is_recursive)) as inotify:
                self._interrupt = inotify.interrupt
                for folder in watched:
                    inotify.watch_folder(folder)
                while not self._stopping.is_set():
                    changes = inotify.take_changes()
                    if inotify.needs_paths:
                        paths = [*self._folders, *self._files]
                        inotify.wake_for(paths)
                        real_paths = [os.path.realpath(path) for path in paths]
                        seconds = _LOOK_SECONDS if wsl.on_shared_drives(real_paths) else _LOOK_ANYWAY_SECONDS
                    yield changes
                    if inotify.wait(seconds):
                        self._stopping.wait(_STEP_MS / 1000)

    def _changes_by_watchfiles(self, watched: set[str]) -> Iterator[tuple[set[str], set[str]]]:
        import watchfiles

        logging.getLogger("watchfiles").setLevel(logging.WARNING)
        for batch in watchfiles.watch(
            *watched,
            recursive=self._is_recursive,
            # The default filter drops all that is below a folder with a name such as `.venv`, even above the root.
            watch_filter=None,
            debounce=_STEP_MS,
            step=_STEP_MS,
            stop_event=self._stopping,
            rust_timeout=int(_LOOK_SECONDS * 1000),
            yield_on_timeout=True,
            # Ignoring denials would also swallow the error of having no watches left, and then report nothing.
            ignore_permission_denied=False,
        ):
            yield {path for _, path in batch}, {path for change, path in batch if change == watchfiles.Change.deleted}


def relative_paths(paths: Iterable[str], folder: str) -> Iterator[Path]:
    """Yield those of the paths that are in a folder, relative to it.

    macOS reports a path as the disk spells it, which may differ in letter case or Unicode form from the folder's name
    as it was given. Where a disk tells such names apart, a wrong match only adds a hint.
    """
    prefix = Path(fold_path(folder)).parts
    for path in paths:
        if Path(fold_path(path)).parts[: len(prefix)] == prefix:
            yield Path(*Path(path).parts[len(prefix) :])


def _state_of(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
