"""Finds candidates for rules in a project's files, in documents that a person names, and in review comments."""

import contextlib
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from lored.model.coverage import ROOT, section_of
from lored.model.errors import Invalid, LoreError
from lored.model.limits import FILE_RULE_CHARACTERS
from lored.model.screen import sanitize
from lored.projects.mapping import files_of
from lored.repo_files.rule_files import (
    conditions_of,
    evidence_for,
    globs_below,
    is_rule_file,
    read_rule_files,
    read_text,
    split_markdown,
    too_long,
    units_of,
)
from lored.rules import conventions, prose
from lored.runtime.tasks import Task
from lored.system.config.subfolders import Exclusions
from lored.system.git import GitFailed
from lored.system.home import Home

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
    triggers: list[str] = []
    links: list[str] = []


class Found(Struct, omit_defaults=True):
    candidates: list[RuleCandidate] = []
    # A message for each file that could not be read.
    faults: list[str] = []
    # What a project's rule files say, and what in them gives no rule.
    in_rule_files: list[RuleCandidate] = []
    left_out: list[str] = []


class SearchFiles(Task[Found], frozen=True):
    """Search the project at `root`, or if that is None, the named documents."""

    documents: list[str]
    root: str | None
    home: str


def answer(task: SearchFiles) -> Found:
    try:
        return discover(Home(Path(task.home)), task.root) if task.root else read_documents(task.documents)
    except (LoreError, GitFailed, OSError) as error:
        return Found(faults=[sanitize(str(error))[:500]])


def discover(home: Home, root: str) -> Found:
    """Read a project's rule files, and find candidates in its tools' configuration files."""
    exclusions = Exclusions(home, root)
    paths = [path for path in files_of(root) if is_rule_file(path) or conventions.reader_for(posixpath.basename(path))]
    paths = [path for path in paths if os.path.lexists(Path(root, path)) and not exclusions.cover(path)]
    rule_files = read_rule_files(root, paths, lambda path: not exclusions.cover(path))
    found = Found(left_out=rule_files.left_out)
    for rule in rule_files.rules:
        evidence = evidence_for(rule.file, rule.line)
        found.in_rule_files.append(RuleCandidate(rule.text, evidence, list(rule.paths), triggers=list(rule.triggers)))
    for path in paths:
        folder, name = posixpath.split(path)
        # Links are skipped, since one could lead out of the repository.
        if (reader := conventions.reader_for(name)) and not Path(root, path).is_symlink():
            with _reporting_faults(found, path):
                for sentence, globs in reader(read_text(Path(root, path), _FILE_BYTES)):
                    evidence = f"Set in {sanitize(path)}."
                    found.candidates.append(RuleCandidate(sanitize(sentence), evidence, [*globs_below(folder, globs)]))
    return _truncated(found)


def read_documents(paths: Iterable[str]) -> Found:
    """Find candidates in these files, and in the Markdown and text files below these folders."""
    found = Found()
    for target in map(Path, paths):
        documents = (target / name for name in files_of(str(target)) if _DOCUMENT.search(name))
        for path in documents if target.is_dir() else [target]:
            with _reporting_faults(found, path):
                header, body = split_markdown(read_text(path, _FILE_BYTES))
                globs, triggers = conditions_of(path.name, "", header)
                for unit in units_of(path.name, body) if is_rule_file(path.name) else prose.rules_in(body):
                    if len(unit.text) > FILE_RULE_CHARACTERS:
                        found.left_out.append(too_long(path.name, unit.line))
                    else:
                        evidence = evidence_for(path.name, unit.line)
                        found.candidates.append(RuleCandidate(unit.text, evidence, [*globs], triggers=[*triggers]))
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
    except (OSError, ValueError, Invalid) as error:
        found.faults.append(sanitize(f"{path} was skipped: {getattr(error, 'strerror', None) or error}."))


def _truncated(found: Found) -> Found:
    if len(found.candidates) > _MOST_CANDIDATES:
        found.faults.append(f"Only the first {_MOST_CANDIDATES} of {len(found.candidates):,} candidates were taken.")
    return replace(found, candidates=found.candidates[:_MOST_CANDIDATES])
