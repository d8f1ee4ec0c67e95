"""Lists a project's files, and derives a map of its sections, languages and manifests from their names."""

import contextlib
import itertools
import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from lored.model.coverage import section_of
from lored.model.errors import Unavailable
from lored.model.screen import sanitize
from lored.projects.requests import ProjectMap, Section
from lored.system.git import Git, GitFailed

_MOST_FILES = 200_000
# How many sections, and how many manifests, a map lists.
_MOST_LISTED = 200
_SKIPPED_FOLDERS = frozenset(
    "node_modules vendor third_party dist build target out coverage venv site-packages __pycache__ Pods "
    ".git .venv .tox .cache .next .gradle .idea .lore .lorekit".split()
)
_ENDINGS = {
    "Python": "py pyi", "TypeScript": "ts tsx mts cts", "JavaScript": "js jsx mjs cjs", "Go": "go", "Rust": "rs",
    "Java": "java", "Kotlin": "kt kts", "Swift": "swift", "C": "c h", "C++": "cc cpp cxx hpp hh", "C#": "cs",
    "Ruby": "rb", "PHP": "php", "Scala": "scala", "Elixir": "ex exs", "Dart": "dart", "Lua": "lua", "R": "r",
    "Haskell": "hs", "Zig": "zig", "Shell": "sh bash zsh", "SQL": "sql", "HTML": "html", "CSS": "css scss less",
    "Vue": "vue", "Svelte": "svelte", "Terraform": "tf", "Protobuf": "proto", "Markdown": "md mdx",
}  # fmt: skip
_LANGUAGES = {ending: language for language, endings in _ENDINGS.items() for ending in endings.split()}
_MANIFESTS = frozenset(
    "pyproject.toml setup.py setup.cfg requirements.txt pipfile package.json tsconfig.json deno.json go.mod cargo.toml "
    "pom.xml build.gradle build.gradle.kts gemfile composer.json mix.exs pubspec.yaml package.swift cmakelists.txt "
    "makefile dockerfile compose.yaml docker-compose.yml flake.nix".split()
)


def files_of(root: str) -> list[str]:
    """List a project's files, relative to its root, without those that git ignores or that are vendored or built."""
    paths = _walk(root)
    with contextlib.suppress(GitFailed, Unavailable):
        if os.path.lexists(os.path.join(root, ".git")):
            output = Git(Path(root)).run("ls-files", "-z", "--cached", "--others", "--exclude-standard")
            paths = iter(os.fsdecode(output).split("\0")[:-1])
    own = (path for path in paths if _SKIPPED_FOLDERS.isdisjoint(path.split("/")[:-1]))
    return sorted(set(itertools.islice(own, _MOST_FILES)))


def _walk(root: str) -> Iterator[str]:
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in _SKIPPED_FOLDERS]
        yield from (Path(parent, name).relative_to(root).as_posix() for name in names)


def map_of(files: list[str]) -> ProjectMap:
    sizes, languages = Counter[str](), defaultdict[str, Counter[str]](Counter)
    for path in files:
        section = section_of(path)
        sizes[section] += 1
        if language := _LANGUAGES.get(posixpath.splitext(path)[1][1:].lower()):
            languages[section][language] += 1
    sections = [
        Section(sanitize(name), count, [language for language, _ in languages[name].most_common(3)])
        for name, count in sorted(sizes.most_common(_MOST_LISTED))
    ]
    manifests = [path for path in files if posixpath.basename(path).lower() in _MANIFESTS or path.endswith(".csproj")]
    manifests = sorted(manifests, key=lambda path: path.count("/"))[:_MOST_LISTED]
    overall = sum(languages.values(), Counter[str]())
    return ProjectMap(len(files), sections, dict(overall.most_common()), list(map(sanitize, manifests)))
