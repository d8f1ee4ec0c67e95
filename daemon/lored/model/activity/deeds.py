"""An agent's commands and edits, as a transcript has them."""

from datetime import datetime
from typing import Literal, NamedTuple

# `void` is what was interrupted, refused or left running, and so says nothing.
Result = Literal["begun", "worked", "failed", "void"]


class Deed(NamedTuple):
    """A call of a tool, its result, or both. A result alone has its call's id."""

    id: str
    time: datetime
    result: Result
    cwd: str | None = None
    command: str = ""
    # The text that was added to each file.
    edits: dict[str, str] = {}
    output: str = ""
