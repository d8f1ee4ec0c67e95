"""Finds candidates for rules in a project's files, in documents that a person names, and in review comments."""

import contextlib
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from lore_client import files
from lored.model import frontmatter
from lored.model.coverage import ROOT, expand_braces, section_of
from lored.model.errors import LoreError
from lored.model.screen import sanitize
from lored.projects.mapping import files_of
from lored.rules import conventions, prose
from lored.runtime.tasks import Task
from lored.system.git import GitFailed

# The path of an instruction file for agents. The group is the folder that the file applies to.
_INSTRUCTIONS = re.compile(
    r"(?:(.*)/)??(?:(?:\.claude/)?claude\.md|agents\.md|\.cursorrules|\.(?:cursor|claude)/rules/.*\.mdc?)",
    re.IGNORECASE,
)
_DOCUMENT = re.compile(r"\.(?:md|mdc|markdown|txt)\Z", re.IGNORECASE)
_FILE_BYTES = 1 << 20
_MOST_CANDIDATES = 500
_MAINTAINERS = ("OWNER", "MEMBER", "COLLABORATOR")


class ReviewComment(Struct, frozen=True):
    """A comment on a pull request, with the fields' names of GitHub's API."""

    body: str | None = None
    html_url: str = ""
    path: str = ""
    author_association: str = ""
    user: dict[str, Any] | None = None


class RuleCandidate(Struct, frozen=True, omit_defaults=True):
    """A rule that has been found. Its fields are passed on to `Remember` by name."""

    text: str
    evidence: str
    paths: list[str] = []
    section: str | None = None
    always: bool = False
    links: list[str] = []


class Found(Struct, omit_defaults=True):
    candidates: list[RuleCandidate] = []
    # A message for each file that could not be read.
    faults: list[str] = []


class SearchFiles(Task[Found], frozen=True):
    """Search the project at `root`, or if that is None, the named documents."""

    documents: list[str]
    root: str | None


def answer(task: SearchFiles) -> Found:
    try:
        return discover(task.root) if task.root else read_documents(task.documents)
    except (LoreError, GitFailed, OSError) as error:
        return Found(faults=[sanitize(str(error))[:500]])


def discover(root: str) -> Found:
    """Find candidates in a project's instruction files and its tools' configuration files."""
    found = Found()
    for path in files_of(root):
        folder, name = posixpath.split(path)
        instructions = _INSTRUCTIONS.fullmatch(path)
        reader = conventions.reader_for(name)
        # Links are skipped: one could lead out of the repository, and CLAUDE.md is often just a link to AGENTS.md.
        if (instructions or reader) and Path(root, path).is_file() and not Path(root, path).is_symlink():
            with _reporting_faults(found, path):
                text = _read(Path(root, path))
                if instructions:
                    found.candidates += _in_prose(text, path, instructions[1] or "", is_instructions=True)
                for sentence, globs in reader(text) if reader else ():
                    evidence = f"Set in {sanitize(path)}."
                    found.candidates.append(RuleCandidate(sanitize(sentence), evidence, _globs_below(folder, globs)))
    return _truncated(found)


def read_documents(paths: Iterable[str]) -> Found:
    """Find candidates in these files, and in the Markdown and text files below these folders."""
    found = Found()
    for target in map(Path, paths):
        documents = (target / name for name in files_of(str(target)) if _DOCUMENT.search(name))
        for path in documents if target.is_dir() else [target]:
            with _reporting_faults(found, path):
                is_instructions = bool(_INSTRUCTIONS.fullmatch(path.name))
                found.candidates += _in_prose(_read(path), path.name, "", is_instructions=is_instructions)
    return _truncated(found)


def find_in_reviews(comments: Iterable[ReviewComment]) -> Iterator[RuleCandidate]:
    """Find candidates in maintainers' review comments. Others do not count: anyone can comment on a public project."""
    for comment in comments:
        user = comment.user or {}
        if comment.author_association in _MAINTAINERS and user.get("type") != "Bot":
            evidence = sanitize(f"Said by {user.get('login', 'someone')} in a review of {comment.path}.")
            section = section_of(sanitize(comment.path))
            for sentence in prose.rules_in_comment(sanitize(comment.body or "", markdown=True)[:10_000]):
                links = [sanitize(comment.html_url)] if comment.html_url else []
                yield RuleCandidate(sentence, evidence, section=None if section == ROOT else section, links=links)


@contextlib.contextmanager
def _reporting_faults(found: Found, path: str | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        found.faults.append(sanitize(f"{path} was skipped: {getattr(error, 'strerror', None) or error}."))


def _read(path: Path) -> str:
    if not path.is_file():
        raise ValueError("there is no such file")
    with path.open("rb") as file:
        if len(data := file.read(_FILE_BYTES + 1)) > _FILE_BYTES:
            raise ValueError("it is larger than 1 MiB")
    if "\0" in (text := files.decode(data).text):
        raise ValueError("it is not text")
    return re.sub(r"\r\n?", "\n", text)


def _in_prose(text: str, name: str, folder: str, *, is_instructions: bool) -> Iterator[RuleCandidate]:
    # Rules that Lore itself exported to the file are blanked out, which keeps the line numbers right.
    text = files.EXPORTED_RULES.sub(lambda match: "\n" * match[0].count("\n"), text)
    text = sanitize(text, keep_lines=True, markdown=True)
    header, body = frontmatter.split(text)
    value = header.get("globs") or header.get("paths") or []
    # Cursor writes its globs as one unquoted string, with commas between them.
    items = re.split(r",(?![^{]*\})", value) if isinstance(value, str) else map(str, value)
    globs = [glob for item in items if item.strip() for glob in expand_braces(sanitize(item.strip(" '\"[]")))]
    always = str(header.get("alwaysapply")).lower() == "true"
    header_lines = text.count("\n") - body.count("\n")
    for line, sentence in prose.rules_in(body, is_instructions=is_instructions):
        evidence = sanitize(f"Written in {name}:{line + header_lines}.")
        yield RuleCandidate(sentence, evidence, _globs_below(folder, [] if always else globs), always=always)


def _globs_below(folder: str, globs: list[str]) -> list[str]:
    """Confine the globs from a file in a subfolder to that folder. An empty list means the whole folder."""
    globs = [glob for glob in globs if glob]
    if not folder:
        return globs
    confined = []
    for glob in globs or ["**"]:
        negation = "!" if glob[0] == "!" else ""
        pattern = glob.removeprefix("!")
        any_depth = "" if "/" in pattern or pattern == "**" else "**/"
        confined.append(sanitize(f"{negation}{folder}/{any_depth}{pattern.lstrip('/')}"))
    return confined


def _truncated(found: Found) -> Found:
    if len(found.candidates) > _MOST_CANDIDATES:
        found.faults.append(f"Only the first {_MOST_CANDIDATES} of {len(found.candidates):,} candidates were taken.")
    return Found(candidates=found.candidates[:_MOST_CANDIDATES], faults=found.faults)
