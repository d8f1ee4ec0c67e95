"""Which files a memory applies to.

A memory names either `paths`, which are read like a .gitignore at the repository's root, or a `section`, which is a
top-level folder. To find a file's memories without trying every pattern, the index files each under *anchors*: keys
such as `in src/api`, `name Makefile` or `ending py`, chosen so that every file that the memory covers matches one.
"""

import functools
import re
import warnings
from collections.abc import Callable, Iterator

from lored.model.memories import Memory

ROOT = "root"
EVERYWHERE = "*"
# Folders that only group a project's real parts. Inside one, a section is two levels deep, such as `src/api`.
GROUPING_FOLDERS = frozenset("src packages apps services lib libs modules internal cmd pkg".split())
_WILDCARD = re.compile(r"[*?\[\\]")
_BRACES = re.compile(r"\{([^{},]*+,[^{}]*+)\}")
_MOST_EXPANDED = 32
# The most `*` in one name, and `**` in one path. Matching backtracks, so each can multiply the time it takes.
_MOST_STARS = 4
# An anchor's rank says how specific it is. Rules with higher ranks are sent to an agent first.
_SECTION_RANK = 1
_GLOB_RANK = 1_000
_FILE_RANK = 100_000


def section_of(file: str) -> str:
    *folders, _ = file.split("/")
    return "/".join(folders[: 2 if folders[0] in GROUPING_FOLDERS else 1]) if folders else ROOT


@functools.lru_cache(maxsize=1024)
def compile_paths(paths: tuple[str, ...]) -> Callable[[str], bool]:
    """Compile paths into a test of a file's path, applying `!` exceptions last. Raises `ValueError` for a bad one."""
    import pathspec  # Imported late, so that stores without paths never load it.

    lines = (_gitignore_line(path) for path in sorted(paths, key=lambda path: path.startswith("!")))
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # `re` warns of `[[` in a pattern.
            return pathspec.GitIgnoreSpec.from_lines(lines, backend="simple").match_file
    except re.error as error:
        raise ValueError(f"A path has a {error.msg}") from None


def is_glob(line: str) -> bool:
    try:
        compile_paths((line,))
    except ValueError:
        return False
    return True


def expand_braces(glob: str) -> list[str]:
    """Expand `*.{ts,tsx}` into one glob for each choice. People write braces, but git's patterns have none."""
    globs = [glob]
    while len(globs) < _MOST_EXPANDED and (glob := next(filter(_BRACES.search, globs), "")):
        start, choices, end = _BRACES.split(glob, maxsplit=1)
        globs.remove(glob)
        globs += [start + choice.strip() + end for choice in choices.split(",")]
    return globs


def _gitignore_line(path: str) -> str:
    parts = [part if part == "**" else re.sub(r"(?<!\\)\*+", "*", part) for part in path.split("/")]
    if max(parts.count("**"), *(part.count("*") for part in parts)) > _MOST_STARS:
        raise ValueError(f"A path has more than the limit of {_MOST_STARS} `*` in one name, or of `**` in all")
    path = "/".join(parts)
    # Frameworks name folders `[id]`, and people who write such a path mean the folder.
    return re.sub(r"(?<![^/])\[(\[?(?:\.\.\.)?[A-Za-z_]{2,}\]?)\](?=[/.]|$)", _escape_brackets, path.removeprefix("./"))


def _escape_brackets(match: re.Match[str]) -> str:
    return re.sub(r"[\[\]]", r"\\\g<0>", match[0])


def covers(memory: Memory, file: str) -> bool:
    """Whether a memory applies to a file. A memory with neither paths nor a section applies to every file."""
    if memory.details.section:
        return memory.details.section == section_of(file)
    try:
        return not memory.paths or compile_paths(memory.paths)(file)
    except ValueError:
        return False


def anchors_of(memory: Memory) -> dict[str, int]:
    """Return a memory's anchors, each with its rank. Every file that the memory covers has one of them."""
    if memory.details.section:
        return {f"section {memory.details.section}": _SECTION_RANK}
    anchors = (_anchor(path.removeprefix("./")) for path in memory.paths if not path.startswith("!"))
    return dict(sorted(anchors)) if memory.paths else {EVERYWHERE: 0}


def _anchor(path: str) -> tuple[str, int]:
    parts = path.strip("/").split("/")
    # How many parts come before the first wildcard.
    fixed = next((number for number, part in enumerate(parts) if _WILDCARD.search(part)), len(parts))
    literal_length = len(_WILDCARD.sub("", path).replace("/", ""))
    rank = _GLOB_RANK + min(literal_length, _GLOB_RANK - 1)
    if fixed == len(parts) and "." in parts[-1] and not path.endswith("/"):
        rank += _FILE_RANK
    # As in a .gitignore, only a pattern with a slash before its end is tied to the root.
    if fixed and "/" in path.rstrip("/"):
        return f"in {'/'.join(parts[:fixed])}", rank + _GLOB_RANK * fixed
    if name := next((part for part in reversed(parts) if not _WILDCARD.search(part)), None):
        return f"name {name}", rank
    _, dot, ending = parts[-1].rpartition(".")
    return (f"ending {ending}" if dot and not re.search(r"[]*?\\]", ending) else "any"), rank


def required_substring(memory: Memory) -> str:
    """Return a substring of every path that the memory covers, which rules out most other paths cheaply."""
    if len(memory.paths) != 1 or re.search(r"[\[\\]", memory.paths[0]):
        return ""
    return max((part.strip("/") for part in reversed(re.split(r"[*?]", memory.paths[0].removeprefix("./")))), key=len)


def anchors_for_file(file: str) -> Iterator[str]:
    """Yield every anchor under which a rule for this file could be filed."""
    yield from (EVERYWHERE, "any", f"section {section_of(file)}")
    parts = file.split("/")
    for number, part in enumerate(parts, 1):
        yield from (f"in {'/'.join(parts[:number])}", f"name {part}")
        if "." in part:
            yield f"ending {part.rpartition('.')[2]}"


def may_overlap(first: Memory, second: Memory) -> bool:
    """Whether some file might be covered by both memories. True may be a false positive."""
    return not all(_are_disjoint(one, other) for one in anchors_of(first) for other in anchors_of(second))


def _are_disjoint(anchor: str, other_anchor: str) -> bool:
    kind, _, name = anchor.partition(" ")
    other_kind, _, other_name = other_anchor.partition(" ")
    if {kind, other_kind} <= {"in", "section"} and ROOT not in (name, other_name):
        return not (f"{name}/".startswith(f"{other_name}/") or other_name.startswith(f"{name}/"))
    return kind == other_kind != "name" and name != other_name
