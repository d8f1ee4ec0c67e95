"""The sessions' trails: for each recent one, its last steps and its hand-off. They may be deleted at any time."""

import contextlib
import os
from pathlib import Path

from msgspec import Struct

from lored.learning.handoffs import Handoff
from lored.model.activity.steps import Step
from lored.runtime.state_file import StateFile


class Trail(Struct, omit_defaults=True):
    handoff: Handoff | None = None
    # For each agent of the session in each place that it works.
    steps: dict[str, list[Step]] = {}


class _Summary(Struct):
    handoff: Handoff | None = None


class TrailFiles:
    """Each has the name of its session's file."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "trails"

    def read(self, name: str) -> Trail:
        return StateFile(self._folder / name, Trail).read_if_possible() or Trail()

    def handoff(self, name: str) -> Handoff | None:
        summary = StateFile(self._folder / name, _Summary).read_if_possible()
        return summary.handoff if summary else None

    def write(self, name: str, trail: Trail) -> None:
        StateFile(self._folder / name, Trail).write(trail)

    def times(self) -> dict[str, float]:
        """When each was last written, newest first."""
        found = {}
        with contextlib.suppress(OSError), os.scandir(self._folder) as listing:
            for item in listing:
                with contextlib.suppress(FileNotFoundError):
                    found[item.name] = item.stat().st_mtime
        return dict(sorted(found.items(), key=lambda pair: -pair[1]))

    def delete(self, name: str) -> None:
        (self._folder / name).unlink(missing_ok=True)
