"""Tying a memory to the files, symbols and scripts that it names, and seeing what has become of them."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from lored.model.naming import Names
from lored.staleness.shapes import Shape, Text, file_in, script_in, symbol_in
from lored.staleness.trees import Tree, Worktree

Sort = Literal["file", "symbol", "script"]

_RECIPES = {"npm": ("package.json",), "make": ("makefile", "gnumakefile"), "just": ("justfile", ".justfile")}
_OF_TESTS = re.compile(r"(?:^|/)(?:tests?|spec|__tests__|mocks?)/|[._]test\.|(?:^|/)test_|\.spec\.|\.(?:h|pyi|d\.ts)$")
_MOST_COMPARED = 40


class Tie(Struct, omit_defaults=True):
    sort: Sort
    name: str
    path: str
    # As it was on the disk when the memory was written, and as its commit has it. To be like either will do.
    shapes: list[Shape]
    # Of a file whose symbol is named too, it only matters that it is there.
    whole: bool = True
    committed: bool = True
    # The verdict, and the id of the file or else the state of the tree that it was reached on.
    seen: str = ""
    fault: str | None = None


class Then(NamedTuple):
    """The repository when a memory was written."""

    commit: Tree
    # The worktree that it was written in, if that is at hand, and when.
    worktree: Worktree | None
    moment: float
    # The folder that it was written in, from the root.
    folder: str

    @property
    def trees(self) -> list[Tree]:
        return [self.commit, *filter(None, [self.worktree])]


def ties_of(names: Names, then: Then) -> list[Tie]:
    paths = then.commit.ids | then.worktree.ids if then.worktree else then.commit.ids
    named = list(dict.fromkeys(filter(None, (_meant(name, paths, then.folder) for name in names.files))))
    ties, defining = list[Tie](), [tree.may_define(names.symbols) for tree in then.trees]
    for name in names.symbols:
        candidates = dict.fromkeys([*named, *(path for its in defining for path in its[name])])
        found = [tie for path in candidates if (tie := _tie("symbol", name, path, then))]
        found = (
            [its for its in found if its.path in named]
            or [its for its in found if not _OF_TESTS.search(its.path)]
            or found
        )
        ties += found if len(found) == 1 else []
    for runner, name in names.scripts:
        holders = [path for path in paths if posixpath.basename(path).lower() in _RECIPES[runner]][:_MOST_COMPARED]
        found = [tie for path in holders if (tie := _tie("script", name, path, then))]
        found = [its for its in found if its.path in named or posixpath.dirname(its.path) in ("", then.folder)] or found
        ties += found if len(found) == 1 else []
    parts = {tie.path for tie in ties}
    for tie in filter(None, (_tie("file", path, path, then) for path in named)):
        tie.whole = tie.path not in parts
        ties.append(tie)
    return ties


def look_at(tie: Tie, now: Tree, before: Callable[[], Tree], was_committed: Callable[[Tie], bool]) -> None:
    """Bring its verdict up to date."""
    if tie.seen in (now.ids.get(tie.path), now.state):
        return
    text = _text_of(tie.sort, tie.name, tie.path, now)
    tie.seen = now.ids[tie.path] if text else now.state
    what = tie.name if tie.sort == "file" else f"the script `{tie.name}`" if tie.sort == "script" else f"`{tie.name}`"
    if not (text := text or next(_moved(tie, now, before), None)):
        where = f" from {tie.path}" * (tie.sort != "file")
        # What never was in a commit may only have been put aside.
        tie.fault = f"{what} was removed{where}" if tie.committed or was_committed(tie) else None
    elif not (alike := [its for its in tie.shapes if {*its.signatures} <= {*text.shape.signatures}]):
        tie.fault = f"{what} has another signature"
    elif tie.whole and all(text.keeps(shape) <= 0.5 for shape in alike):
        tie.fault = f"half or more of {what} was replaced"
    else:
        tie.fault = None


def _moved(tie: Tie, now: Tree, before: Callable[[], Tree]) -> Iterator[Text]:
    """What it has become under another path: in a new file, or for a symbol in one that did not have it."""
    old, name = before(), posixpath.basename(tie.path)
    if tie.sort == "symbol":
        had = old.may_define([tie.name])[tie.name]
        paths = [path for path in now.may_define([tie.name])[tie.name] if path not in had]
    else:
        paths = [path for path in now.ids if path not in old.ids]

    def distance(path: str) -> tuple[bool, ...]:
        differs = now.ids[path] != old.ids.get(tie.path)
        ending, folder = posixpath.splitext(path)[1], posixpath.dirname(path)
        return differs, not path.endswith(name), not name.endswith(ending), folder != posixpath.dirname(tie.path)

    for path in sorted((its for its in paths if its in now.ids), key=distance)[:_MOST_COMPARED]:
        if text := _text_of(tie.sort, tie.name, path, now):
            similar = any(text.keeps(its) > 0.5 and (its.lines or not all(distance(path)[:2])) for its in tie.shapes)
            yield from [text] * (similar or tie.sort == "symbol")


def _tie(sort: Sort, name: str, path: str, then: Then) -> Tie | None:
    committed, worktree = _text_of(sort, name, path, then.commit), then.worktree
    if (
        worktree
        and worktree.ids.get(path) != then.commit.ids.get(path)
        and (not committed or worktree.is_unchanged_since(path, then.moment))
    ):
        if not (text := _text_of(sort, name, path, worktree)):
            return None
        return Tie(sort, name, path, [its.shape for its in (text, committed) if its], committed=bool(committed))
    return committed and Tie(sort, name, path, [committed.shape], seen=then.commit.ids[path])


def _text_of(sort: Sort, name: str, path: str, tree: Tree) -> Text | None:
    if (text := tree.read(path)) is None:
        return None
    return file_in(path, text) if sort == "file" else (symbol_in if sort == "symbol" else script_in)(path, text, name)


def _meant(name: str, paths: Collection[str], folder: str) -> str | None:
    """From the root, from the writer's folder, or as the ending of just one path."""
    for path in (name, posixpath.normpath(posixpath.join(folder, name))):
        if path in paths:
            return path
    ending = [path for path in paths if path.endswith(f"/{name}")]
    return ending[0] if len(ending) == 1 else None
