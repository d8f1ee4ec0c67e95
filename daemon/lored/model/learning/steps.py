"""What an agent did in a session: its commands and edits, screened, and reduced to what learning needs."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lored.model.learning.commands import read_line
from lored.model.learning.signatures import complaint_in, ends_of
from lored.model.screen import stripped

# `void` is what was interrupted, refused or left running, and so says nothing.
Result = Literal["begun", "worked", "failed", "void"]

_COMMAND_CHARACTERS = 600
_ADDED_LINES = 4
_ADVICE = re.compile(r"^.{0,300}?\b(?:run|try|use|install|execute)\b.{0,300}$", re.IGNORECASE | re.MULTILINE)
_MAY_HIDE = re.compile(r"[|;\n]")
_CONFIGURATION = re.compile(
    r"(?:^|/)(?:[^/]*\.(?:toml|ini|cfg|conf|ya?ml|mk|gradle|kts|properties|csproj|cmake)|\.[\w.-]+|[^/]*\.env"
    r"|(?:requirements|constraints)[^/]*\.txt|CMakeLists\.txt|(?:package|[jt]sconfig[^/]*|composer|deno)\.json"
    r"|[^/]*\.config\.\w+|(?:config|settings)[^/]*\.json|setup\.py|go\.mod|pom\.xml|\.git/config"
    r"|(?:GNU)?(?:Make|Docker|Gem|Just|Pip|Proc)file)$",
    re.IGNORECASE,
)
_TEST_DATA = re.compile(r"(?:^|/)(?:fixtures?|testdata|__snapshots__|snapshots)/")


class Deed(NamedTuple):
    """A call of a tool, its result, or both, as a transcript has it. A result alone has its call's id."""

    id: str
    time: datetime
    result: Result
    cwd: str | None = None
    command: str = ""
    # The text that was added to each file.
    edits: dict[str, str] = {}
    output: str = ""


class Step(Struct, frozen=True, omit_defaults=True):
    id: str
    time: datetime
    result: Result
    # These and the paths in `edits` are from the repository's root, where they are below it.
    cwd: str = "."
    command: str = ""
    # Each file that it changed, with what a configuration file gained.
    edits: dict[str, tuple[str, ...]] = {}
    error: tuple[str, ...] = ()
    # What its output told the reader to do.
    advice: str = ""


def is_configuration(path: str) -> bool:
    return _CONFIGURATION.search(path) is not None and not _TEST_DATA.search(path)


def extended(steps: Sequence[Step], deeds: Sequence[Deed], root: str | None) -> list[Step]:
    """Deeds that are read again take the place of what they and the later ones were before."""
    known, ids = {step.id: step for step in steps}, {deed.id for deed in deeds}
    kept = {step.id: step for step in steps if step.id not in ids and (not deeds or step.time <= deeds[0].time)}
    for deed in deeds:
        step = _begun(deed, root) if deed.command or deed.edits else kept.get(deed.id) or known.get(deed.id)
        if step:
            kept[deed.id] = _ended(step, deed, root)
    return list(kept.values())


def _begun(deed: Deed, root: str | None) -> Step:
    command = stripped(deed.command[: 20 * _COMMAND_CHARACTERS])
    cwd = _relative(deed.cwd or root or ".", root)
    if root:
        command = re.sub(rf"{re.escape(root)}(?![\w.-])(/?)", lambda found: _way_up(cwd, found[1]), command)
    edits = {_relative(path, root): added for path, added in deed.edits.items()}
    lines = {path: _worth_quoting(path, added) if is_configuration(path) else () for path, added in edits.items()}
    if len(command) > _COMMAND_CHARACTERS:
        command = command[:_COMMAND_CHARACTERS] + "…"
    return Step(deed.id, deed.time, "begun", cwd, command, lines)


def _ended(step: Step, deed: Deed, root: str | None) -> Step:
    if step.command and (
        deed.result == "failed" or (deed.result == "worked" and hidden_error(step.command, deed.output))
    ):
        output = stripped(ends_of(deed.output, 20_000))
        error, advice = complaint_in(output, root).lines, "\n".join(_ADVICE.findall(output)[:8])
        return replace(step, result="failed", time=deed.time, error=tuple(map(stripped, error)), advice=advice)
    return replace(step, result=deed.result, time=deed.time)


def hidden_error(command: str, output: str) -> str:
    """The output, if it tells of a failure that the exit status does not, as after `| tail`."""
    if not (output and _MAY_HIDE.search(command)) or len(command) > 2 * _COMMAND_CHARACTERS:
        return ""
    line = read_line(command)
    hides = line.hides_status and line.goal and line.goal.role != "query"
    return output if hides and complaint_in(ends_of(output)).is_failure else ""


def changed_by(step: Step) -> Iterable[str]:
    """Its edits, and the files that its command plainly writes."""
    yield from step.edits
    if re.search(r">|\b(?:sed|perl|tee)\b", step.command):
        for part in read_line(step.command).parts:
            yield from (posixpath.normpath(posixpath.join(step.cwd, its)) for its in part.writes if part.role == "edit")


def _relative(path: str, root: str | None) -> str:
    path, top = stripped(path[:1_000]).replace("\\", "/"), (root or "").replace("\\", "/")
    return posixpath.relpath(path, top) if top and f"{path}/".startswith(f"{top}/") else path


def _way_up(cwd: str, slash: str) -> str:
    up = "/".join([".."] * (cwd.count("/") + 1)) if cwd != "." and not cwd.startswith("/") else "."
    return up + slash


def _worth_quoting(path: str, added: str) -> tuple[str, ...]:
    """Of a file of variables only the names, since any value may be a secret."""
    lines = [line.strip() for line in stripped(added[:20_000]).split("\n") if line.strip()]
    if re.search(r"\.env\b|\.(?:npmrc|netrc|pgpass|pypirc)$", path):
        lines = [f"{found[1]}=…" for line in lines if (found := re.match(r"(?:export )?([\w-]+) ?=", line))]
    return tuple(line[:120] for line in lines) if len(lines) <= _ADDED_LINES else ()
