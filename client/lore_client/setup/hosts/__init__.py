"""For each host: where its settings are, and the edits that wire Lore into them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from lore_client.setup.edits import FileEdit
from lore_client.setup.host_settings import HostSettings
from lore_client.setup.hosts import claude, codex, cursor, opencode
from lore_client.setup.versions import HostCopy, Version


class HostWiring(Protocol):
    """What each host's module provides."""

    TITLE: str
    COMMANDS: tuple[str, ...]
    # Where the host looks for skills, below the user's home folder or a repository's root.
    SKILLS: str
    # The events and types of hook that older versions cannot use, each with the first version that can.
    SINCE: Mapping[str, Version]
    # The version to assume when the real one is unknown. It is at most the first version with a session-start hook.
    BASELINE: Version

    def folder(self) -> Path: ...

    def installed_copies(self) -> list[HostCopy]: ...

    def edits(self, settings: HostSettings) -> list[FileEdit]:
        """The edits to the host's files, beginning with the file that holds the hooks."""


HOSTS: dict[str, HostWiring] = {"claude": claude, "codex": codex, "cursor": cursor, "opencode": opencode}
