"""What an agent did in a session: its commands and edits, screened, and reduced to what learning needs."""

import posixpath
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lored.model.activity.commands import Part, read_line, without_contents
from lored.model.activity.signatures import complaint_in, ends_of
from lored.model.screen import sanitize

# `void` is what was interrupted, refused or left running, and so says nothing.
Result = Literal["begun", "worked", "failed", "void"]
# What a command line keeps from being seen, as by `| tail` and by `>/dev/null || true`.
Hiding = Literal["", "status", "output"]

_COMMAND_CHARACTERS = 600
_READ_CHARACTERS = 100_000
_ADDED_LINES = 4
_ECHOED_FAILURE = re.compile(r"(?i)(?:^|\n|\b(?:exit|status|code|rc)\W{0,3})[1-9]\d{0,2}\s*\Z")
_SECRETIVE = re.compile(r"(?i)env|secret|credential|passw|token|\.(?:npmrc|yarnrc|netrc|pgpass|pypirc)|^[~/]")
_ADVICE = re.compile(
    r"^.{0,300}?\b(?:run|try|use|install|add|execute|npx|uvx)\b.{0,300}$", re.IGNORECASE | re.MULTILINE
)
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
    hides: Hiding = ""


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
    # Looking around takes most of a session's steps, and teaches nothing.
    return [
        its for its in kept.values() if its.edits or any(part.role != "look" for part in read_line(its.command).parts)
    ]


def _begun(deed: Deed, root: str | None) -> Step:
    cwd, command = _relative(deed.cwd or root or ".", root), sanitize(deed.command[:_READ_CHARACTERS])
    if root:
        command = re.sub(rf"{re.escape(root)}(?![\w.-])(/?)", lambda found: _way_up(cwd, found[1]), command)
    hides, (command, written) = _hiding(command), without_contents(command)
    edits = {_relative(path, root): added for path, added in deed.edits.items()}
    edits |= {
        posixpath.normpath(posixpath.join("" if path[:3] == "./~" else cwd, path)): its for path, its in written.items()
    }
    lines = {path: _worth_quoting(path, added) if is_configuration(path) else () for path, added in edits.items()}
    if len(command) > _COMMAND_CHARACTERS:
        command = f"{' '.join(command[:100].split()[:2])} …"
    return Step(deed.id, deed.time, "begun", cwd, sanitize(command), lines, hides=hides)


def _ended(step: Step, deed: Deed, root: str | None) -> Step:
    result = deed.result
    if result == "worked" and step.hides:
        silent = step.hides == "output" or _ECHOED_FAILURE.search(deed.output[-200:])
        result = "failed" if complaint_in(ends_of(deed.output)).is_failure else "void" if silent else result
    if step.command and result == "failed":
        output = sanitize(ends_of(deed.output, 20_000))
        error, advice = complaint_in(output, root).lines, "\n".join(_ADVICE.findall(output)[:8])
        return replace(step, result=result, time=deed.time, error=tuple(map(sanitize, error)), advice=advice)
    return replace(step, result=result, time=deed.time)


def _hiding(command: str) -> Hiding:
    line = read_line(command)
    if not (line.hides_status and line.goal and line.goal.role != "query"):
        return ""
    return "output" if "/dev/null" in command or any(its.tool == "wc" for its in line.parts) else "status"


def hidden_error(command: str, output: str) -> str:
    """The output, if it tells of a failure that the exit status does not, as after `| tail`."""
    may_hide = output and len(command) <= 2 * _COMMAND_CHARACTERS and _MAY_HIDE.search(command) and _hiding(command)
    return output if may_hide and complaint_in(ends_of(output)).is_failure else ""


def goal_of(step: Step) -> Part | None:
    """The part of its command that failed: the one that its error starts by naming, else the last that does work."""
    line = read_line(step.command)
    named = (
        its
        for its in line.parts
        if its.role != "look" and any(error.startswith(f"{its.tool}:") for error in step.error)
    )
    return next(named, line.goal)


def _relative(path: str, root: str | None) -> str:
    path, top = sanitize(path[:1_000]).replace("\\", "/"), (root or "").replace("\\", "/")
    return posixpath.relpath(path, top) if top and f"{path}/".startswith(f"{top}/") else path


def _way_up(cwd: str, slash: str) -> str:
    up = "/".join([".."] * (cwd.count("/") + 1)) if cwd != "." and not cwd.startswith("/") else "."
    return up + slash


def _worth_quoting(path: str, added: str) -> tuple[str, ...]:
    """Of a file of variables only the names, since any value may be a secret."""
    lines = [line.strip() for line in sanitize(added[:20_000]).split("\n") if line.strip()]
    if _SECRETIVE.search(path):
        lines = [f"{found[1]}=…" for line in lines if (found := re.match(r"(?:export )?([\w-]+) ?=", line))]
    return tuple(line[:120] for line in lines) if len(lines) <= _ADDED_LINES else ()
