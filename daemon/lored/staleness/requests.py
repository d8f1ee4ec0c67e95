"""What the daemon asks of the checker, and what that answers."""

from msgspec import Struct

from lored.index.memory_checks import StalenessCheck
from lored.runtime.tasks import Task


class Checked(Struct, omit_defaults=True):
    # By id, only for the memories that something was found against.
    checks: dict[str, StalenessCheck] = {}
    more: bool = False


class CheckRepository(Task[Checked], frozen=True):
    # A worktree, the index's folder, and the file that keeps this repository's ties.
    root: bytes
    index: bytes
    ties: bytes
    # The repository's scope under all its names, and the scopes whose memories are about it.
    names: tuple[str, ...]
    scopes: tuple[str, ...]
    # All but those of another project with the same scope.
    reaches: tuple[str, ...]
