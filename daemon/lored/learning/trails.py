"""The files that hold the recent sessions' trails. Any of them may be deleted at any time.

A trail has a session's last steps (commands and edits), and its hand-off, a summary of where it has got to.
"""

import contextlib
import os
from pathlib import Path

from msgspec import Struct

from lored.learning.handoffs import Handoff
from lored.learning.steps import Step
from lored.runtime.state_file import StateFile


class Trail(Struct, omit_defaults=True):
    handoff: Handoff | None = None
    # One list of steps for each combination of agent (or subagent), namespace and scope in the session.
    steps: dict[str, list[Step]] = {}
    # The names of the files that the session has written.
    own_files: list[str] = []


class _HandoffOnly(Struct):
    handoff: Handoff | None = None


class TrailFiles:
    """The folder of trails, in which each has the same name as its session's file."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "trails"

    def read(self, name: str) -> Trail:
        return StateFile(self._folder / name, Trail).read_if_possible() or Trail()

    def handoff(self, name: str) -> Handoff | None:
        """Read a trail's hand-off without decoding its steps."""
        trail = StateFile(self._folder / name, _HandoffOnly).read_if_possible()
        return trail.handoff if trail else None

    def write(self, name: str, trail: Trail) -> None:
        StateFile(self._folder / name, Trail).write(trail)

    def times(self) -> dict[str, float]:
        """When each trail was last written, newest first."""
        times = {}
        with contextlib.suppress(OSError), os.scandir(self._folder) as listing:
            for item in listing:
                with contextlib.suppress(FileNotFoundError):
                    times[item.name] = item.stat().st_mtime
        return dict(sorted(times.items(), key=lambda pair: -pair[1]))

    def delete(self, name: str) -> None:
        (self._folder / name).unlink(missing_ok=True)
