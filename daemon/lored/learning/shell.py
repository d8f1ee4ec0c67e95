"""Parses a command line into its simple commands, with tree-sitter. Only workers import this."""

import functools
import re
import shlex
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_JOINTS = {"&&": "&&", "||": "||", "|": "|", "|&": "|", ";": ";"}
_COMMANDS = ("command", "declaration_command", "unset_command", "variable_assignment", "test_command")
_CONTROL = ("for_statement", "c_style_for_statement", "while_statement", "if_statement", "case_statement")
_QUOTING = re.compile(r"""['"\\]""")
# One pair of quotation marks around all of a word, with nothing inside that a backslash escapes.
_PLAINLY_QUOTED = re.compile(r"""'[^']*+'|"(?:[^"\\]++|\\[^"\\])*+\"""")


@dataclass
class Simple:
    """One program with its arguments, or assignments alone."""

    # The operator before it: `&&`, `||`, `|` or `;`.
    joint: str
    # These two are as they were spelt, with their quotation marks.
    assignments: list[str] = field(default_factory=list)
    spelt: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    # The text of its here-document, if it has one.
    given: str | None = None
    in_background: bool = False
    # Whether it is inside a loop or a condition, without which it makes no sense.
    is_controlled: bool = False
    # How many subshells it is in. A `cd` lasts to the end of its subshell.
    depth: int = 0


def parse(line: str) -> list[Simple]:
    """Return a line's commands in order, or none if it is not valid for a POSIX shell."""
    root = _parser().parse(line.encode(errors="replace")).root_node
    if root.has_error:
        return []
    simples: list[Simple] = []
    joint = "&&"
    # The nodes to visit, the next one last. A long `a && b && …` nests too deeply for recursion.
    pending = [(root, 0, False)]
    while pending:
        node, depth, is_controlled = pending.pop()
        if node.type in _COMMANDS:
            simples.append(_simple(node, Simple(joint, is_controlled=is_controlled, depth=depth)))
            joint = ";"
        elif node.type in _JOINTS:
            joint = _JOINTS[node.type]
        elif node.type == "&" and simples:
            simples[-1].in_background = True
        elif node.type == "file_redirect" and simples:
            _add_redirection(node, simples[-1])
        elif node.type not in ("function_definition", "command_substitution", "heredoc_body"):
            if node.type == "heredoc_redirect" and simples:
                simples[-1].given = "".join(_text(part) for part in node.children if part.type == "heredoc_body")
            inner = (depth + (node.type == "subshell"), is_controlled or node.type in _CONTROL)
            pending += [(child, *inner) for child in reversed(node.children)]
    return simples


def unquoted(word: str) -> str:
    if not _QUOTING.search(word):
        return word
    # shlex reads a character at a time, which is slow for a script or a message in quotation marks.
    if _PLAINLY_QUOTED.fullmatch(word):
        return word[1:-1]
    try:
        return " ".join(shlex.split(word))
    except ValueError:  # Quotation marks inside `$(…)` need not pair up as shlex expects.
        return word


@functools.cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def _simple(node: Node, simple: Simple) -> Simple:
    if node.type == "test_command":
        simple.spelt = ["test"]
        return simple
    for part in [node] if node.type == "variable_assignment" else node.children:
        if part.type == "variable_assignment":
            simple.assignments.append(_text(part))
        elif part.type == "file_redirect":
            _add_redirection(part, simple)
        elif part.type == "herestring_redirect":
            simple.given = _text(part)
        elif part.type != "comment":
            simple.spelt.append(_text(part))
    return simple


def _add_redirection(node: Node, simple: Simple) -> None:
    operator = next((part.type for part in node.children if not part.is_named), "")
    # The grammar takes any arguments that follow a redirection for further targets.
    target, *arguments = [_text(part) for part in node.children_by_field_name("destination")] or [""]
    simple.spelt += arguments
    if target and not operator.endswith("&"):
        (simple.reads if operator == "<" else simple.writes).append(unquoted(target))


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
