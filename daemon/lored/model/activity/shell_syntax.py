"""Splits a command line into its simple commands, quickly enough for a hook.

`learning/shell.py` does this with tree-sitter, which the daemon does not load. That parser gives up on a line with an
error, and skips substitutions. This one reads whatever it is given, since a shell runs a line up to its first error.
"""

import contextlib
import re
from dataclasses import dataclass, field

_MOST_CHARACTERS = 200_000
# A step reads a word's part or an operator. The limit bounds the time that a hook spends here.
_MOST_STEPS = 10_000
_MOST_DEPTH = 20

_BLANK = re.compile(r"(?:[ \t\r]++|\\\n|#[^\n]*+)*+")
_REDIRECTION = re.compile(r"\d{0,3}(&>>?|>>|>\||>&|<&|<<<|<<-?|<>|[<>](?!\())")
_OPERATOR = re.compile(r"&&|\|\||\|&?|;;?&?|&|\n")
_ARITHMETIC = re.compile(r"\$?\(\((?:[^()]|\([^()]*+\))*+\)\)")
_PLAIN = re.compile(r"""[^ \t\r\n;&|()<>'"`\\$]+""")
_PLAIN_IN_QUOTES = re.compile(r"""[^"`\\$]+""")
_SINGLY_QUOTED = re.compile(r"'([^']*+)'?|\$'((?:[^'\\]|\\.)*+)'?", re.DOTALL)
_BACKQUOTED = re.compile(r"`((?:[^`\\]|\\.)*+)`?", re.DOTALL)
_PARAMETER = re.compile(r"\$\{[^}]{0,200}+\}")
_ARRAY = re.compile(r"\([^()]*+\)")


@dataclass
class SimpleCommand:
    # Without their quotation marks. Expansions, such as `$HOME` and `$(pwd)`, are left as they were spelt.
    words: list[str] = field(default_factory=list)
    # The files that its output is redirected to.
    outputs: list[str] = field(default_factory=list)
    # The text of its here-document or here-string.
    given: str = ""
    piped_from: "SimpleCommand | None" = None


# Commands in the order in which they run. A nested list is a subshell or a substitution.
Script = list["SimpleCommand | Script"]


def parse_script(line: str) -> Script:
    script: Script = []
    with contextlib.suppress(_TooLong):
        _Scanner(line[:_MOST_CHARACTERS]).read_commands(script, 0)
    return script


class _TooLong(Exception):
    """The line is too long or too deeply nested. The commands that have been read so far still count."""


class _Scanner:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._steps = 0
        # The here-documents that begin after this line: each one's command, end mark, and whether it is expanded.
        self._here_documents: list[tuple[SimpleCommand, str, bool]] = []

    def read_commands(self, script: Script, depth: int) -> None:
        """Add commands to `script`, up to the end of the text or the parenthesis that closes a subshell."""
        command = SimpleCommand()
        while self._take(_BLANK) and self._has_more(depth):
            if redirection := self._take(_REDIRECTION):
                self._read_redirection(redirection[1], command, script, depth)
            elif operator := self._take(_OPERATOR):
                # A pipe goes on after a line break.
                if command.words or command.outputs:
                    script.append(command)
                    command = SimpleCommand(piped_from=command if operator[0] in ("|", "|&") else None)
                if operator[0] == "\n":
                    self._read_here_documents(script, depth)
            elif self._take(_ARITHMETIC):
                continue
            elif self._skip("()"):  # The words so far name a function that is being defined.
                command = SimpleCommand()
            elif self._skip("("):
                self._read_subshell(script, depth)
            elif self._skip(")"):
                if depth:
                    break
                command = SimpleCommand()  # The words so far were a pattern of a `case`.
            else:
                command.words.append(self._read_word(script, depth))
        if command.words or command.outputs:
            script.append(command)

    def _read_subshell(self, script: Script, depth: int) -> None:
        subshell: Script = []
        script.append(subshell)
        self.read_commands(subshell, depth + 1)

    def _read_redirection(self, operator: str, command: SimpleCommand, script: Script, depth: int) -> None:
        self._take(_BLANK)
        start = self._position
        target = self._read_word(script, depth)
        if operator == "<<<":
            command.given = target
        elif operator.startswith("<<"):
            is_unquoted = target == self._text[start : self._position]
            self._here_documents.append((command, target, is_unquoted))
        elif ">" in operator and "[[" not in command.words:
            names_descriptor = operator == ">&" and (target.isdigit() or target == "-")
            if not names_descriptor:
                command.outputs.append(target)

    def _read_here_documents(self, script: Script, depth: int) -> None:
        waiting, self._here_documents = self._here_documents, []
        for command, mark, is_expanded in waiting:
            end_line = re.compile(rf"^\t*+{re.escape(mark)}(?=\r?$|\))", re.MULTILINE)
            end = end_line.search(self._text, self._position)
            command.given = self._text[self._position : end.start() if end else None]
            self._position = end.end() if end else len(self._text)
            if is_expanded and ("$(" in command.given or "`" in command.given):
                body = _Scanner(command.given)
                body._steps = self._steps
                body._read_quoted(script, depth + 1, closing=None)
                self._steps = body._steps

    def _read_word(self, script: Script, depth: int) -> str:
        word = ""
        while self._has_more(depth):
            if plain := self._take(_PLAIN):
                word += plain[0]
            elif quoted := self._take(_SINGLY_QUOTED):
                word += quoted[1] or quoted[2] or ""
            elif self._skip('"'):
                word += self._read_quoted(script, depth, closing='"')
            elif self._skip("\\"):
                word += self._next_character().strip("\n")
            elif word.endswith("=") and (array := self._take(_ARRAY)):
                word += array[0]
            elif self._text.startswith(("$", "`", "<(", ">("), self._position):
                word += self._read_expansion(script, depth)
            else:
                break
        return word

    def _read_quoted(self, script: Script, depth: int, closing: str | None) -> str:
        """Read text in which only expansions and backslashes are special."""
        text = ""
        while self._has_more(depth) and not (closing and self._skip(closing)):
            if plain := self._take(_PLAIN_IN_QUOTES):
                text += plain[0]
            elif self._skip("\\"):
                escaped = self._next_character()
                text += escaped.strip("\n") if escaped in '"`$\\\n' else f"\\{escaped}"
            else:
                text += self._read_expansion(script, depth)
        return text

    def _read_expansion(self, script: Script, depth: int) -> str:
        """Add the commands of a substitution to `script`, and return the expansion as it was spelt."""
        start = self._position
        if self._take(_ARITHMETIC) or self._take(_PARAMETER):
            pass
        elif self._skip("$(") or self._skip("<(") or self._skip(">("):
            self._read_subshell(script, depth)
        elif backquoted := self._take(_BACKQUOTED):
            inner = _Scanner(backquoted[1].replace("\\`", "`"))
            inner._steps = self._steps
            inner._read_subshell(script, depth)
            self._steps = inner._steps
        else:
            self._next_character()
        return self._text[start : self._position]

    def _has_more(self, depth: int) -> bool:
        self._steps += 1
        if self._steps > _MOST_STEPS or depth > _MOST_DEPTH:
            raise _TooLong
        return self._position < len(self._text)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._position):
            self._position = match.end()
        return match

    def _skip(self, text: str) -> bool:
        if is_next := self._text.startswith(text, self._position):
            self._position += len(text)
        return is_next

    def _next_character(self) -> str:
        self._position += 1
        return self._text[self._position - 1 : self._position]
