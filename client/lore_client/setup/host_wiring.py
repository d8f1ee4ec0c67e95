"""What `lorectl` must know of a host to wire it and to check it. Each module in `hosts/` makes one `HostWiring`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from lore_client.setup.edits import FileEdit
from lore_client.setup.host_settings import HostSettings
from lore_client.setup.versions import HostCopy, Version


class DoctorCheck(NamedTuple):
    subject: str
    verdict: Literal["ok", "warning", "failure"]
    finding: str
    remedy: str | None = None


class Fault(NamedTuple):
    cause: str
    remedy: str


@dataclass(frozen=True, kw_only=True)
class HostWiring:
    title: str
    # The programs that show that the host is installed.
    commands: tuple[str, ...]
    # The user's folder of settings.
    folder: Callable[[], Path]
    # The edits to the host's files, beginning with the file that holds the hooks.
    edits: Callable[[HostSettings], list[FileEdit]]
    # Why a guard cannot stop a call, given the wirings that apply in a repository. None if it can.
    why_calls_pass: Callable[[list[HostSettings], Path | None], Fault | None]
    # Where the host looks for skills, below the user's home folder or a repository's root.
    skills: str = ".agents/skills"
    # The host's name for the event at a session's start, which `doctor --deep` sends to the installed hook.
    start_event: str = "SessionStart"
    # What keeps the host from using Lore although it is wired, given the current repository.
    obstacles: Callable[[HostSettings, Path | None], Iterable[DoctorCheck]] = lambda _settings, _project: ()
    # What only the user can do, after `init` has changed the wiring.
    first_steps: tuple[str, ...] = ()

    # The rest matters only for a host whose older versions reject a part of the wiring.
    installed_copies: Callable[[], list[HostCopy]] = list
    # The events and types of hook that older versions cannot use, each with the first version that can.
    since: Mapping[str, Version] = field(default_factory=dict)
    # The version to assume when the real one is unknown. It is at most the first version with a session-start hook.
    baseline: Version = ()
