"""Which files a memory covers. Its paths are lines of a .gitignore at the repository's root; a section is a folder."""

import functools
import re
import warnings
from collections.abc import Callable, Iterator

from lored.model.memories import Memory

ROOT = "root"
EVERYWHERE = "*"
# Folders that only group the real parts of a project.
GROUPING = frozenset("src packages apps services lib libs modules internal cmd pkg".split())
_WILD = re.compile(r"[*?\[\\]")
_BRACES = re.compile(r"\{([^{},]*+,[^{}]*+)\}")
_MOST_EXPANDED = 32
# Matching backtracks, so each of these can multiply its time by the length of a name, or by the depth of a path.
_MOST_STARS = 4
_SECTION, _GLOB, _ONE_NAME = 1, 1_000, 100_000


def section_of(file: str) -> str:
    *folders, _ = file.split("/")
    return "/".join(folders[: 2 if folders[0] in GROUPING else 1]) if folders else ROOT


@functools.lru_cache(maxsize=1024)
def matcher(paths: tuple[str, ...]) -> Callable[[str], bool]:
    """Raises `ValueError` for what is no pattern. Exceptions come last, wherever they were written."""
    import pathspec  # Only stores that use paths pay for it.

    lines = (_line(path) for path in sorted(paths, key=lambda path: path.startswith("!")))
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # About `[[` in a regular expression.
            return pathspec.GitIgnoreSpec.from_lines(lines, backend="simple").match_file
    except re.error as error:
        raise ValueError(f"A path has a {error.msg}") from None


def is_glob(line: str) -> bool:
    try:
        matcher((line,))
    except ValueError:
        return False
    return True


def expand_braces(glob: str) -> list[str]:
    """`*.{ts,tsx}` is no pattern of git's, but is what people write."""
    globs = [glob]
    while len(globs) < _MOST_EXPANDED and (glob := next((its for its in globs if _BRACES.search(its)), "")):
        start, choices, end = _BRACES.split(glob, maxsplit=1)
        globs.remove(glob)
        globs += [start + choice.strip() + end for choice in choices.split(",")]
    return globs


def _line(path: str) -> str:
    parts = [part if part == "**" else re.sub(r"(?<!\\)\*+", "*", part) for part in path.split("/")]
    if max(parts.count("**"), *(part.count("*") for part in parts)) > _MOST_STARS:
        raise ValueError(f"A path has more than the limit of {_MOST_STARS} `*` in one name, or of `**` in all")
    path = "/".join(parts)
    # Frameworks name folders `[id]`, and people who write such a path mean the folder.
    return re.sub(r"(?<![^/])\[(\[?(?:\.\.\.)?[A-Za-z_]{2,}\]?)\](?=[/.]|$)", _escaped, path.removeprefix("./"))


def _escaped(found: re.Match[str]) -> str:
    return re.sub(r"[\[\]]", r"\\\g<0>", found[0])


def covers(memory: Memory, file: str) -> bool:
    """A memory with neither paths nor a section covers every file."""
    if memory.details.section:
        return memory.details.section == section_of(file)
    try:
        return not memory.paths or matcher(memory.paths)(file)
    except ValueError:
        return False


def anchors_of(memory: Memory) -> dict[str, int]:
    """What any file that it covers has among its `anchors_at`, each with how specific that is."""
    if memory.details.section:
        return {f"section {memory.details.section}": _SECTION}
    anchors = (_anchor(path.removeprefix("./")) for path in memory.paths if not path.startswith("!"))
    return dict(sorted(anchors)) if memory.paths else {EVERYWHERE: 0}


def _anchor(path: str) -> tuple[str, int]:
    parts = path.strip("/").split("/")
    fixed = next((number for number, part in enumerate(parts) if _WILD.search(part)), len(parts))
    from_root, literal = "/" in path.rstrip("/"), len(_WILD.sub("", path).replace("/", ""))
    is_file = fixed == len(parts) and "." in parts[-1] and not path.endswith("/")
    rank = _ONE_NAME * is_file + _GLOB * (1 + fixed * from_root) + min(literal, _GLOB - 1)
    if fixed and from_root:
        return f"in {'/'.join(parts[:fixed])}", rank
    if name := next((part for part in reversed(parts) if not _WILD.search(part)), None):
        return f"name {name}", rank
    ending = parts[-1].rpartition(".")
    return (f"ending {ending[2]}" if ending[1] and not re.search(r"[]*?\\]", ending[2]) else "any"), rank


def needle_of(memory: Memory) -> str:
    """A text that is in the path of every file that it covers, so that most others are told apart cheaply."""
    if len(memory.paths) != 1 or re.search(r"[\[\\]", memory.paths[0]):
        return ""
    return max((part.strip("/") for part in reversed(re.split(r"[*?]", memory.paths[0].removeprefix("./")))), key=len)


def anchors_at(file: str) -> Iterator[str]:
    yield from (EVERYWHERE, "any", f"section {section_of(file)}")
    parts = file.split("/")
    for number, part in enumerate(parts, 1):
        yield from (f"in {'/'.join(parts[:number])}", f"name {part}")
        if "." in part:
            yield f"ending {part.rpartition('.')[2]}"


def may_overlap(first: Memory, second: Memory) -> bool:
    """False only if no file can be under both."""

    def apart(one: str, other: str) -> bool:
        (sort, name), (other_sort, other_name) = (its.partition(" ")[::2] for its in (one, other))
        if {sort, other_sort} <= {"in", "section"} and ROOT not in (name, other_name):
            return not (f"{name}/".startswith(f"{other_name}/") or other_name.startswith(f"{name}/"))
        return sort == other_sort != "name" and name != other_name

    return not all(apart(one, other) for one in anchors_of(first) for other in anchors_of(second))
