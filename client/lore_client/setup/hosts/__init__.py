"""For each host: where its settings are, and the edits that wire Lore into them."""

from pathlib import Path
from typing import Protocol

from lore_client.setup.edits import Edit
from lore_client.setup.hosts import claude, codex, cursor, opencode
from lore_client.setup.wishes import Wish


class HostWiring(Protocol):
    TITLE: str
    COMMANDS: tuple[str, ...]
    # Where it looks for skills, below the user's home folder or a repository's root.
    SKILLS: str

    def folder(self) -> Path: ...

    def edits(self, wish: Wish) -> list[Edit]: ...


HOSTS: dict[str, HostWiring] = {"claude": claude, "codex": codex, "cursor": cursor, "opencode": opencode}
