"""The sessions' trails: for each recent one, its last steps and its hand-off. They may be deleted at any time."""

import contextlib
import os
from pathlib import Path

import msgspec
from msgspec import Struct

from lore_client import files
from lored.learning.handoffs import Handoff
from lored.model.activity.steps import Step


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
        with contextlib.suppress(OSError, ValueError):
            return msgspec.json.decode((self._folder / name).read_bytes(), type=Trail)
        return Trail()

    def handoff(self, name: str) -> Handoff | None:
        with contextlib.suppress(OSError, ValueError):
            return msgspec.json.decode((self._folder / name).read_bytes(), type=_Summary).handoff
        return None

    def write(self, name: str, trail: Trail) -> None:
        files.replace(self._folder / name, msgspec.json.encode(trail))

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
