"""Linux's file events, for a thread that sleeps until one comes. watchfiles can only look for them at intervals."""

import contextlib
import ctypes
import errno
import os
import select
import stat
import struct
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

assert sys.platform == "linux"

# The kernel's constants, from <sys/inotify.h>.
_MODIFY, _ATTRIB = 0x2, 0x4
_MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x40, 0x80, 0x100, 0x200
_DELETE_SELF, _MOVE_SELF = 0x400, 0x800
_OVERFLOW, _IGNORED = 0x4000, 0x8000
_DONT_FOLLOW, _MASK_ADD = 0x2000000, 0x20000000

_APPEARED = _CREATE | _MOVED_TO
_ITSELF_GONE = _DELETE_SELF | _MOVE_SELF
_GONE = _DELETE | _MOVED_FROM | _ITSELF_GONE
_CHANGED = _MODIFY | _ATTRIB
# An event has the watch's number, a mask, a cookie, and the length of the name that follows.
_EVENT = struct.Struct("iIII")
# Enough for the kernel's default queue of 16,384 events, with names of a usual length.
_READ_BYTES = 1 << 20


class Inotify:
    """Watches folders, whose changes it reports, and single paths, whose changes only end `wait`."""

    def __init__(self, *, recursive: bool) -> None:
        self._is_recursive = recursive
        self._libc = ctypes.CDLL(None, use_errno=True)
        with contextlib.ExitStack() as opened:
            self._descriptor = _checked(self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
            opened.callback(os.close, self._descriptor)
            self._interruptions = os.eventfd(0)
            opened.callback(os.close, self._interruptions)
            self._poll = select.poll()
            self._poll.register(self._descriptor, select.POLLIN)
            self._poll.register(self._interruptions, select.POLLIN)
            # Mounting a drive changes where paths lead, and only this file tells of it.
            self._poll.register(opened.enter_context(open("/proc/self/mounts", "rb")), select.POLLPRI)
            self._opened = opened.pop_all()
        self._is_open = True
        self._closing = threading.Lock()
        # For each watch, its folder. A folder that a link leads to may have several paths.
        self._folders: dict[int, set[str]] = {}
        self._watches_for_paths: set[int] = set()
        # Whether `wake_for` must be called again. Only a write to a file cannot have changed where a path leads.
        self.needs_paths = True

    def close(self) -> None:
        with self._closing:
            self._is_open = False
            self._opened.close()

    def interrupt(self) -> None:
        """End the present or the next `wait`. Any thread may call this."""
        with self._closing:
            if self._is_open:
                os.eventfd_write(self._interruptions, 1)

    def watch_folder(self, folder: str, above: frozenset[int] = frozenset()) -> None:
        """`above` has the watches of the folders that lead here, so that a link back to one of them is not followed."""
        watch = self._add(folder, _APPEARED | _GONE | _CHANGED)
        if watch in above:
            return
        self._folders.setdefault(watch, set()).add(folder)
        if self._is_recursive and os.path.isdir(folder):
            with os.scandir(folder) as entries:
                subfolders = [entry.path for entry in entries if os.path.isdir(entry)]
            for subfolder in subfolders:
                with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                    self.watch_folder(subfolder, above | {watch})

    def wake_for(self, paths: Iterable[Path]) -> None:
        """End `wait` when one of these paths changes, appears, or comes to lead elsewhere. Replaces earlier calls."""
        self.needs_paths = False
        watches: dict[tuple[Path, int], int | None] = {}
        for path in paths:
            for spelling in {path, Path(os.path.realpath(path))}:
                # The steps are taken lazily, so each is watched before the next one is looked for.
                for step, mask in _steps_to(spelling):
                    if (step, mask) not in watches:
                        watches[step, mask] = self._add_if_reachable(step, mask)
        wanted = set(filter(None, watches.values()))
        for watch in self._watches_for_paths - wanted - self._folders.keys():
            self._libc.inotify_rm_watch(self._descriptor, watch)
        self._watches_for_paths = wanted

    def wait(self, seconds: float) -> bool:
        """Sleep until there are events, an interruption, or the time is up. Returns whether there are events."""
        ready = {descriptor for descriptor, _ in self._poll.poll(seconds * 1000)}
        if self._interruptions in ready:
            os.eventfd_read(self._interruptions)
        self.needs_paths |= ready != {self._descriptor}
        return self._descriptor in ready

    def take_changes(self) -> tuple[set[str], set[str]]:
        """Return the paths in the folders that have changed since the last call, and the deleted ones among them."""
        changed, deleted = set(), set()
        for watch, mask, name in self._events():
            self.needs_paths |= mask != _MODIFY
            if mask & _OVERFLOW:
                # Events were lost. If the folders count as deleted, the caller starts over.
                everything = {folder for folders in self._folders.values() for folder in folders}
                return everything, everything
            if mask & _IGNORED:
                self._folders.pop(watch, None)
            for folder in list(self._folders.get(watch, ())):
                path = os.path.join(folder, name) if name else folder
                changed.add(path)
                if mask & _GONE:
                    deleted.add(path)
                if mask & _MOVE_SELF:
                    self._forget_below(folder)
                if mask & _APPEARED and self._is_recursive and os.path.isdir(path):
                    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                        self.watch_folder(path)
        return changed, deleted

    def _forget_below(self, moved: str) -> None:
        """Drop the paths that a folder and its subfolders had before it was moved, unless they exist again."""
        for watch, folders in list(self._folders.items()):
            folders -= {path for path in folders if Path(path).is_relative_to(moved) and not os.path.isdir(path)}
            if not folders:
                del self._folders[watch]
                self._libc.inotify_rm_watch(self._descriptor, watch)

    def _add(self, path: str, mask: int) -> int:
        # One file has one watch, whatever it is watched for, so a mask must add to the earlier ones.
        return _checked(self._libc.inotify_add_watch(self._descriptor, os.fsencode(path), mask | _MASK_ADD), path)

    def _add_if_reachable(self, path: Path, mask: int) -> int | None:
        try:
            return self._add(str(path), mask)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise
            return None

    def _events(self) -> Iterator[tuple[int, int, str]]:
        try:
            data = os.read(self._descriptor, _READ_BYTES)
        except BlockingIOError:
            return
        offset = 0
        while offset < len(data):
            watch, mask, _, length = _EVENT.unpack_from(data, offset)
            offset += _EVENT.size + length
            yield watch, mask, os.fsdecode(data[offset - length : offset].rstrip(b"\0"))


def _steps_to(path: Path) -> Iterator[tuple[Path, int]]:
    """Yield the folders and links on the way to a path, and the path itself, each with the events that matter."""
    for step in (*reversed(path.parents), path):
        if not os.path.lexists(step):
            yield step.parent, _APPEARED
            # It may have appeared just before its folder was watched.
            if not os.path.lexists(step):
                return
        mask = _ITSELF_GONE | _DONT_FOLLOW
        if step == path:
            mask |= _CHANGED
        elif not _is_for_everyone(step):
            # A change of permissions can close the way or open it. This also tells of such changes inside the folder.
            mask |= _ATTRIB
        yield step, mask


def _is_for_everyone(folder: Path) -> bool:
    """Whether a folder is like /tmp, where other programs are always at work."""
    try:
        return bool(folder.lstat().st_mode & stat.S_ISVTX)
    except OSError:
        return False


def _checked(result: int, path: str | None = None) -> int:
    if result >= 0:
        return result
    code = ctypes.get_errno()
    raise OSError(code, "The limit of inotify watches is reached" if code == errno.ENOSPC else os.strerror(code), path)
