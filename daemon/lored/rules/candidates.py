"""Candidates for rules, from a project's files, a person's documents, and review comments."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from lore_client import files
from lored.model import frontmatter
from lored.model.coverage import ROOT, expand_braces, section_of
from lored.model.screen import stripped
from lored.projects.mapping import files_of
from lored.rules import conventions, prose
from lored.rules.requests import Candidate, Found

_INSTRUCTIONS = re.compile(
    r"(?:(.*)/)??(?:(?:\.claude/)?claude\.md|agents\.md|\.cursorrules|\.(?:cursor|claude)/rules/.*\.mdc?)",
    re.IGNORECASE,
)
_DOCUMENT = re.compile(r"\.(?:md|mdc|markdown|txt)\Z", re.IGNORECASE)
_FILE_BYTES = 1 << 20
_MOST_CANDIDATES = 500
_MAINTAINERS = ("OWNER", "MEMBER", "COLLABORATOR")


class ReviewComment(Struct, frozen=True):
    """As GitHub's API gives it."""

    body: str | None = None
    html_url: str = ""
    path: str = ""
    author_association: str = ""
    user: dict[str, Any] | None = None


def discover(root: str) -> Found:
    found = Found()
    for path in files_of(root):
        folder, name = posixpath.split(path)
        instructions, reader = _INSTRUCTIONS.fullmatch(path), conventions.reader_for(name)
        # A link could lead out of the repository, and CLAUDE.md is often one to AGENTS.md.
        if (instructions or reader) and Path(root, path).is_file() and not Path(root, path).is_symlink():
            try:
                text = _read(Path(root, path))
                if instructions:
                    found.candidates += _in_prose(text, path, instructions[1] or "", instructing=True)
                for sentence, globs in reader(text) if reader else ():
                    found.candidates.append(
                        Candidate(stripped(sentence), f"Set in {stripped(path)}.", _below(folder, globs))
                    )
            except (OSError, ValueError) as error:
                found.faults.append(stripped(f"{path} was skipped: {getattr(error, 'strerror', None) or error}."))
    return _bounded(found)


def read_documents(paths: Iterable[str]) -> Found:
    found = Found()
    for named in map(Path, paths):
        inside = (named / its for its in files_of(str(named)) if _DOCUMENT.search(its))
        for path in inside if named.is_dir() else [named]:
            try:
                instructing = bool(_INSTRUCTIONS.fullmatch(path.name))
                found.candidates += _in_prose(_read(path), path.name, "", instructing=instructing)
            except (OSError, ValueError) as error:
                found.faults.append(stripped(f"{path} was skipped: {getattr(error, 'strerror', None) or error}."))
    return _bounded(found)


def in_reviews(comments: Iterable[ReviewComment]) -> Iterator[Candidate]:
    """Anyone can comment on a public repository, so only its maintainers count."""
    for comment in comments:
        if comment.author_association in _MAINTAINERS and (user := comment.user or {}).get("type") != "Bot":
            evidence = stripped(f"Said by {user.get('login', 'someone')} in a review of {comment.path}.")
            section = section_of(stripped(comment.path))
            for sentence in prose.rules_in_comment(stripped(comment.body or "", markdown=True)[:10_000]):
                links = [stripped(comment.html_url)] * bool(comment.html_url)
                yield Candidate(sentence, evidence, section=None if section == ROOT else section, links=links)


def _read(path: Path) -> str:
    if not path.is_file():
        raise ValueError("there is no such file")
    with path.open("rb") as file:
        if len(data := file.read(_FILE_BYTES + 1)) > _FILE_BYTES:
            raise ValueError("it is larger than 1 MiB")
    if "\0" in (text := files.decode(data).text):
        raise ValueError("it is not text")
    return re.sub(r"\r\n?", "\n", text)


def _in_prose(text: str, name: str, folder: str, *, instructing: bool) -> Iterator[Candidate]:
    text = stripped(prose.without_exported(text), keep_lines=True, markdown=True)
    header, body = frontmatter.split(text)
    given = header.get("globs") or header.get("paths") or []
    # Cursor writes them with commas between, and no quotes.
    listed = re.split(r",(?![^{]*\})", given) if isinstance(given, str) else map(str, given)
    globs = [its for glob in listed if glob.strip() for its in expand_braces(stripped(glob.strip(" '\"[]")))]
    always = str(header.get("alwaysapply")).lower() == "true"
    above = text.count("\n") - body.count("\n")
    for line, sentence in prose.rules_in(body, instructing=instructing):
        yield Candidate(
            sentence,
            stripped(f"Written in {name}:{line + above}."),
            _below(folder, [] if always else globs),
            always=always,
        )


def _below(folder: str, globs: list[str]) -> list[str]:
    """What a file in a subfolder says holds for that folder."""
    if not folder:
        return globs
    parts = ((glob[:1] * (glob[0] == "!"), glob.removeprefix("!")) for glob in globs or ["**"])
    return [
        stripped(f"{sign}{folder}/{'**/' * ('/' not in glob and glob != '**')}{glob.lstrip('/')}")
        for sign, glob in parts
    ]


def _bounded(found: Found) -> Found:
    if len(found.candidates) > _MOST_CANDIDATES:
        found.faults.append(f"Only the first {_MOST_CANDIDATES} of {len(found.candidates):,} candidates were taken.")
    return Found(candidates=found.candidates[:_MOST_CANDIDATES], faults=found.faults)
