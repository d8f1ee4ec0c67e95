"""Which repositories the user has trusted on this device."""

from lored.runtime.state_file import StateFile
from lored.system.home import Home

_IF_DAMAGED = "each repository needs `lorectl trust` again"


class Trust:
    """Trust is stored by common git folder and `mark_of`, so a new clone at the same path does not inherit it."""

    def __init__(self, home: Home) -> None:
        self._marks = StateFile(home.state / "trust.json", dict[str, str], if_damaged=_IF_DAMAGED)
        self._vouched = StateFile(home.state / "vouched.json", dict[str, list[str]], if_damaged=_IF_DAMAGED)

    def covers(self, folder: str, mark: str) -> bool:
        return (self._marks.read_if_possible() or {}).get(folder) == mark

    def vouched(self, folder: str) -> list[str]:
        """The git blob ids of the memory files from other branches that the user has accepted with `lorectl trust`."""
        return (self._vouched.read_if_possible() or {}).get(folder, [])

    def vouch(self, folder: str, ids: list[str]) -> None:
        self._vouched.write((self._vouched.read() or {}) | {folder: sorted(set(ids))})

    def set(self, folder: str, mark: str, *, trusted: bool) -> None:
        marks = self._marks.read() or {}
        marks.pop(folder, None)
        if trusted:
            marks[folder] = mark
        self._marks.write(marks)
