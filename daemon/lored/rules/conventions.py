"""Turns the configuration of ruff, ESLint, TypeScript and EditorConfig into sentences. No file is ever run."""

import re
import tomllib
from collections.abc import Callable, Iterator
from typing import Any

from lored.model.coverage import expand_braces

# A sentence, and the globs of the files that it applies to.
Convention = tuple[str, list[str]]

_PYTHON = ["*.py"]
_TYPESCRIPT = ["*.ts", "*.tsx"]
_SCRIPTS = ["*.js", "*.jsx", "*.mjs", *_TYPESCRIPT]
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
_STRING_OR_COMMENT = re.compile(
    r"""("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|//[^\n]*|/\*.*?\*/|^\s*#[^\n]*""", re.DOTALL | re.MULTILINE
)
# An ESLint rule's name, its level, and its first option.
_SETTING = re.compile(
    r"""["']?([@\w/-]{1,80})["']?\s*:\s*[\[-]?\s*["']?(error|warn|off|[012])\b["']?(?:\s*[,-]\s*["']?([a-z]+)\b)?"""
)


def reader_for(name: str) -> Callable[[str], Iterator[Convention]] | None:
    """Return the reader for a file of this name, if any. A reader raises `ValueError` on a malformed file."""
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

    def selectors(*keys: str) -> list[Any]:
        return [selector for key in keys if isinstance(lint.get(key), list) for selector in lint[key]]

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
    selected, ignored = selectors("select", "extend-select"), selectors("ignore", "extend-ignore")
    per_file = {glob: codes for glob, codes in _table(lint, "per-file-ignores").items() if isinstance(codes, list)}
    for code, sentence in _RUFF.items():
        if _specificity(code, selected) > _specificity(code, ignored):
            exempt = (pattern for pattern, codes in per_file.items() if _specificity(code, codes) >= 0)
            globs = (glob for pattern in exempt for glob in expand_braces(pattern))
            yield sentence, _PYTHON + [f"!{glob}" for glob in globs if glob and not glob.startswith("!")]


def _specificity(code: str, selectors: list[Any]) -> int:
    """The length of the longest ruff selector that matches a rule's code: 0 for `ALL`, and -1 if none matches."""
    # A selector must have all of the code's letters: `I` selects `I001`, but not `ICN001`.
    letters = code.rstrip("0123456789")
    lengths = (len(prefix) for prefix in map(str, selectors) if code.startswith(prefix) and prefix.startswith(letters))
    return max(lengths, default=0 if "ALL" in selectors else -1)


def _without_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda match: match[1] or "", text)


def _eslint(text: str) -> Iterator[Convention]:
    """Yield the ESLint rules that hold for all files. A rule that is off anywhere, or on only in places, is skipped."""
    text = _without_comments(text)
    general, *blocks = re.split(r"""\bfiles["']?\s*:\s*(\[[^]]*\]|\S*)""", text)
    for files, block in zip(blocks[::2], blocks[1::2], strict=True):
        # A block for all files with some extension, such as `**/*.ts`, counts as general.
        if re.search(r"""["'](?:src/)?(?:\*\*/)?\*\.[\w{},]+["']""", files):
            general += block
    off = {name for name, level, _ in _SETTING.findall(text) if level in ("off", "0")}
    for name, _, choice in _SETTING.findall(general):
        usual = _ESLINT.get(name) if choice in ("", "always", "all") else None
        if name not in off and (sentence := usual or _ESLINT_CHOICES.get((name.removeprefix("@stylistic/"), choice))):
            yield sentence, _TYPESCRIPT if name.startswith("@typescript") else _SCRIPTS


def _tsconfig(text: str) -> Iterator[Convention]:
    switched_on = re.findall(r'"(\w+)"\s*:\s*true', _without_comments(text))
    return ((sentence, _TYPESCRIPT) for name, sentence in _TSCONFIG.items() if name in switched_on)


def _editorconfig(text: str) -> Iterator[Convention]:
    parts = re.split(r"(?m)^\s*\[(.+)\]\s*$", text)
    sections = {
        glob: {name.lower(): value.lower() for name, value in re.findall(r"(?m)^\s*(\w+)\s*[=:]\s*(\w+)", body)}
        for glob, body in zip(parts[1::2], parts[2::2], strict=True)
    }

    for glob, settings in sections.items():
        files = f"{glob} files" if "*" in glob else glob
        if glob in ("*", "**"):
            files = "files"
        inherited = sections.get("*", {}) | settings
        style, size = inherited.get("indent_style"), inherited.get("indent_size", "")
        if settings.keys() & {"indent_style", "indent_size"} and style in ("tab", "space"):
            indent = f"{size} spaces" if style == "space" and size.isdecimal() else f"{style}s"
            yield f"Indent {files} with {indent}.", _section_globs(sections, glob, "indent_style", "indent_size")
        if (width := settings.get("max_line_length", "")).isdecimal():
            sentence = f"Keep the lines of {files} within {width} characters."
            yield sentence, _section_globs(sections, glob, "max_line_length")
        if (ending := settings.get("end_of_line", "")) in ("lf", "crlf"):
            yield f"End the lines of {files} with {ending.upper()}.", _section_globs(sections, glob, "end_of_line")


def _section_globs(sections: dict[str, dict[str, str]], section: str, *keys: str) -> list[str]:
    """An EditorConfig section's globs, less those of later sections that override `keys`. Empty for all files."""
    later = list(sections)[list(sections).index(section) + 1 :]
    exceptions = [f"!{glob}" for other in later if sections[other].keys() & keys for glob in expand_braces(other)]
    globs = expand_braces(section) + exceptions
    return [] if globs in (["*"], ["**"]) else globs
