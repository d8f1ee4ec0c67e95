"""Splitting a POSIX shell's command line into its simple commands, each as it was spelt."""

import re
import shlex
from typing import NamedTuple

# Its name, the rest of its line, and its text.
HERE_DOCUMENT = re.compile(r"<<-?[ \t]*['\"]?(\w++)['\"]?([^\n]{0,1000}+)\n(.*?)(?:\n[ \t]*\1(?=\s|\Z)|\Z)", re.DOTALL)
_TOKEN = re.compile(
    r"""\#[^\n]*+|(?P<joint>&&|\|\||\|&?|[;\n()]|&(?!>))|(?P<redirection>[\d&]?>>?&?|<<\0|<+)"""
    r"""|(?P<word>(?:'[^']*+'|"(?:[^"\\]|\\.)*+"|\\.|\$\([^()]*+\)|[^\s'"\\;&|<>()])++)|(?P<stray>\S)""",
    re.DOTALL,
)


class Simple(NamedTuple):
    # What comes before it: `&&`, `||`, `|` or `;`.
    joint: str
    # Without its redirections.
    spelt: tuple[str, ...]
    writes: tuple[str, ...]
    reads: tuple[str, ...]
    # Its here document.
    given: str | None

    @property
    def words(self) -> list[str]:
        return list(map(_unquoted, self.spelt))


def split(command: str) -> list[Simple]:
    """Nothing if a quotation is not closed."""
    documents: list[str] = []

    def lift(found: re.Match[str]) -> str:
        documents.append(found[3])
        return f" <<\0 {found[2]}"

    simples, joint, operator = list[Simple](), "&&", ""
    spelt, writes, reads, given = list[str](), list[str](), list[str](), None
    for token in _TOKEN.finditer(HERE_DOCUMENT.sub(lift, command.replace("\0", "")).replace("\\\n", " ") + "\n"):
        if token["stray"]:
            return []
        if token["redirection"] == "<<\0":
            given = documents.pop(0) if documents else ""
        elif token["redirection"]:
            operator = token[0]
        elif token["word"] and operator:
            (reads if "<" in operator else writes).extend([_unquoted(token[0])] * (not operator.endswith("&")))
            operator = ""
        elif token["word"]:
            spelt.append(token[0])
        elif token["joint"] and spelt:
            simples.append(Simple(joint, tuple(spelt), tuple(writes), tuple(reads), given))
            joint = {"|&": "|", "&&": "&&", "||": "||", "|": "|"}.get(token[0], ";")
            spelt, writes, reads, given = [], [], [], None
        elif token[0] in ("&&", "||", "|"):  # After a closing bracket.
            joint = token[0]
    return simples


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word)) if re.search(r"['\"\\]", word) else word
    except ValueError:
        return word
