"""The conventions that a repository's tools enforce, as sentences. A configuration is only read, and never run."""

import re
import tomllib
from collections.abc import Callable, Iterator
from typing import Any

from lored.model.coverage import expand_braces

# A sentence, and the globs that it is for.
Convention = tuple[str, list[str]]

_PYTHON, _SCRIPTS, _TYPESCRIPT = ["*.py"], ["*.js", "*.jsx", "*.mjs", "*.ts", "*.tsx"], ["*.ts", "*.tsx"]
_RUFF = {
    "T201": "Do not call print in Python code.",
    "ANN001": "Annotate the types of every Python function.",
    "D103": "Give every public Python function a docstring.",
    "PTH118": "Use pathlib rather than os.path.",
    "DTZ005": "Give every Python datetime a time zone.",
    "I001": "Keep Python imports sorted.",
    "BLE001": "Do not catch a bare Exception in Python.",
    "G004": "Do not use f-strings in Python logging calls.",
}
_ESLINT = {
    "no-console": "Do not call console methods.",
    "no-var": "Declare variables with let or const, not var.",
    "prefer-const": "Use const for a variable that is never reassigned.",
    "eqeqeq": "Compare with === and !==, not == and !=.",
    "curly": "Put braces around the body of every control statement.",
    "no-param-reassign": "Do not reassign a function's parameters.",
    "import/no-default-export": "Use named exports, not default exports.",
    "@typescript-eslint/no-explicit-any": "Do not use the any type.",
    "@typescript-eslint/no-floating-promises": "Await or handle every promise.",
    "@typescript-eslint/no-non-null-assertion": "Do not use non-null assertions.",
    "@typescript-eslint/explicit-function-return-type": "Declare the return type of every function.",
    "@typescript-eslint/consistent-type-imports": "Import types with import type.",
}
_ESLINT_CHOICES = {
    ("quotes", "single"): "Write strings with single quotes.",
    ("quotes", "double"): "Write strings with double quotes.",
    ("semi", "never"): "Do not end statements with semicolons.",
    ("semi", "always"): "End statements with semicolons.",
}
_TSCONFIG = {
    "strict": "Write TypeScript that passes strict mode, with no implicit any and no unchecked null.",
    "noUncheckedIndexedAccess": "Treat the result of indexing an array or a record as possibly undefined.",
    "noImplicitOverride": "Mark a method that overrides another with override.",
    "noUnusedLocals": "Leave no unused local variables.",
    "verbatimModuleSyntax": "Import types with import type.",
}
_COMMENT = re.compile(
    r"""("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|//[^\n]*|/\*.*?\*/|^\s*#[^\n]*""", re.DOTALL | re.MULTILINE
)
_SETTING = re.compile(
    r"""["']?([@\w/-]{1,80})["']?\s*:\s*[\[-]?\s*["']?(error|warn|off|[012])\b["']?(?:\s*[,-]\s*["']?([a-z]+)\b)?"""
)


def reader_for(name: str) -> Callable[[str], Iterator[Convention]] | None:
    """The readers raise `ValueError` for a file that their tool could not read either."""
    readers: dict[str, Callable[[str], Iterator[Convention]]] = {
        r"pyproject\.toml": lambda text: _ruff(_table(tomllib.loads(text), "tool", "ruff")),
        r"\.?ruff\.toml": lambda text: _ruff(tomllib.loads(text)),
        r"\.eslintrc(?:\.\w+)?|eslint\.config\.[cm]?[jt]s": _eslint,
        r"package\.json": lambda text: _eslint(text.partition('"eslintConfig"')[2]),
        r"tsconfig(?:\.base)?\.json": _tsconfig,
        r"\.editorconfig": _editorconfig,
    }
    return next((reader for pattern, reader in readers.items() if re.fullmatch(pattern, name)), None)


def _table(table: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}


def _ruff(config: dict[str, Any]) -> Iterator[Convention]:
    lint = config | _table(config, "lint")

    def closest(code: str, *lists: str) -> int:
        return _closest(code, [its for name in lists if isinstance(lint.get(name), list) for its in lint[name]])

    if isinstance(width := config.get("line-length"), int):
        yield f"Keep Python lines within {width} characters.", _PYTHON
    if version := re.fullmatch(r"py3(\d+)", str(config.get("target-version"))):
        yield f"Write Python that runs on 3.{version[1]}.", _PYTHON
    if (quotes := _table(config, "format").get("quote-style")) in ("single", "double"):
        yield f"Write Python strings with {quotes} quotes.", _PYTHON
    imports = _table(lint, "flake8-tidy-imports")
    if imports.get("ban-relative-imports") == "all":
        yield "Use absolute imports in Python, not relative ones.", _PYTHON
    yield from ((f"Do not use {name} in Python code.", _PYTHON) for name in _table(imports, "banned-api"))
    for code, sentence in _RUFF.items():
        if closest(code, "select", "extend-select") > closest(code, "ignore", "extend-ignore"):
            spared = _table(lint, "per-file-ignores").items()
            excepted = (glob for glob, codes in spared if isinstance(codes, list) and _closest(code, codes) >= 0)
            yield (
                sentence,
                [*_PYTHON, *(f"!{its}" for glob in excepted for its in expand_braces(glob) if its[0] != "!")],
            )


def _closest(code: str, selectors: list[Any]) -> int:
    """The length of the longest that selects a code, or -1. `I` is isort, and no prefix of `ICN001`."""
    letters = code.rstrip("0123456789")
    fitting = (len(its) for its in map(str, selectors) if code.startswith(its) and its.startswith(letters))
    return max(fitting, default=0 if "ALL" in selectors else -1)


def _uncommented(text: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or "", text)


def _eslint(text: str) -> Iterator[Convention]:
    """A rule that is off for some files, or on only for some, is no convention for all."""
    general, *blocks = re.split(r"""\bfiles["']?\s*:\s*(\[[^]]*\]|\S*)""", text := _uncommented(text))
    for files, block in zip(blocks[::2], blocks[1::2], strict=True):
        general += block if re.search(r"""["'](?:src/)?(?:\*\*/)?\*\.[\w{},]+["']""", files) else ""
    off = {name for name, level, _ in _SETTING.findall(text) if level in ("off", "0")}
    for name, _, choice in _SETTING.findall(general):
        usual = _ESLINT.get(name) if choice in ("", "always", "all") else None
        if name not in off and (sentence := usual or _ESLINT_CHOICES.get((name.removeprefix("@stylistic/"), choice))):
            yield sentence, _TYPESCRIPT if name.startswith("@typescript") else _SCRIPTS


def _tsconfig(text: str) -> Iterator[Convention]:
    switched_on = re.findall(r'"(\w+)"\s*:\s*true', _uncommented(text))
    return ((sentence, _TYPESCRIPT) for name, sentence in _TSCONFIG.items() if name in switched_on)


def _editorconfig(text: str) -> Iterator[Convention]:
    parts = re.split(r"(?m)^\s*\[(.+)\]\s*$", text)
    sections = {
        glob: {name.lower(): value.lower() for name, value in re.findall(r"(?m)^\s*(\w+)\s*[=:]\s*(\w+)", body)}
        for glob, body in zip(parts[1::2], parts[2::2], strict=True)
    }

    def own(glob: str, *names: str) -> tuple[str, list[str]] | None:
        """The files of a section, less those for which a later one says something else."""
        later = list(sections)[list(sections).index(glob) + 1 :]
        excepted = [f"!{its}" for other in later if sections[other].keys() & names for its in expand_braces(other)]
        files = "files" if glob in ("*", "**") else f"{glob} files" if "*" in glob else glob
        globs = [*expand_braces(glob), *excepted]
        return (files, [] if globs in (["*"], ["**"]) else globs) if sections[glob].keys() & names else None

    for glob, given in sections.items():
        values = sections.get("*", {}) | given
        if (found := own(glob, "indent_style", "indent_size")) and (style := values.get("indent_style")) in (
            "tab",
            "space",
        ):
            size = values.get("indent_size", "")
            yield f"Indent {found[0]} with {f'{size} ' * (style == 'space' and size.isdecimal())}{style}s.", found[1]
        if (found := own(glob, "max_line_length")) and given["max_line_length"].isdecimal():
            yield f"Keep the lines of {found[0]} within {given['max_line_length']} characters.", found[1]
        if (found := own(glob, "end_of_line")) and given["end_of_line"] in ("lf", "crlf"):
            yield f"End the lines of {found[0]} with {given['end_of_line'].upper()}.", found[1]
