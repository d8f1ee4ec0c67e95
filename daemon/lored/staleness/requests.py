"""What the daemon asks of the staleness worker, and what the worker answers."""

from msgspec import Struct

from lored.index.memory_checks import StalenessCheck
from lored.runtime.tasks import Task


class Checked(Struct, omit_defaults=True):
    # By memory id. A memory that is not stale, and whose branch is not merged, is left out.
    checks: dict[str, StalenessCheck] = {}
    # Whether time ran out, leaving some memories for another round.
    more: bool = False


class CheckRepository(Task[Checked], frozen=True):
    root: bytes
    index_folder: bytes
    references_file: bytes
    # The repository's scope, under its present and former names.
    names: tuple[str, ...]
    # The scopes and reaches (see `index/reaches.py`) that select the repository's memories.
    scopes: tuple[str, ...]
    reaches: tuple[str, ...]
