"""What a command's words say about it, whichever tool it runs.

Lore knows no project's tools by name. It knows the shell's standard utilities, and the verbs that most tools share.
"""

import itertools
import posixpath
import re
from collections.abc import Sequence

from lored.model.activity.outputs import complaint_in

# A here-document's name, the rest of its line, and its text.
HERE_DOCUMENT = re.compile(r"<<-?[ \t]*['\"]?(\w++)['\"]?([^\n]{0,1000}+)\n(.*?)(?:\n[ \t]*\1(?=\s|\Z)|\Z)", re.DOTALL)

# The utilities that only read or print, unless their output goes to a file.
_UTILITIES = frozenset(
    """: [ awk basename bat cat cd cmp column comm cut date df diff dirname du echo env exit false fd file find grep
    head hexdump hostname id less lorectl ls lsof man more netstat nl od pgrep popd printenv printf ps pushd pwd read
    readlink realpath rg sed set sleep sort ss stat tail tee test tr tree true type uname uniq wait wc whereis which
    whoami xxd""".split()
)
_LOOKING_VERBS = frozenset(
    """blame configs describe diff doc docs explain freeze graph grep help images info inspect list log logs ls outdated
    projects ps scripts search show status targets tasks tree version view which whoami why""".split()
)
# These only read, but can fail for a reason worth knowing: parsers of their input, and readers of documentation.
_READER = re.compile(r"[jy]q|\w*doc|info|tldr")
_LOOKING_PREFIXES = ("cat-", "describe-", "get-", "list-", "ls-", "rev-", "show-")
# With nothing after it but flags, a subcommand that is a noun lists those things.
_LISTED_NOUNS = frozenset({"branch", "config", "env", "reflog", "remote", "tag"})
_LOOKING_FLAGS = frozenset({"--help", "--version", "-V", "--dry-run", "--list", "--collect-only", "--explain", "--get"})
_CHECKING = re.compile(r"(test|lint|check|spec|\bvet|\bverify|\bvalidate|\bbench|\baudit)s?\b")
# A command that prepares something for the checks is no check itself.
_PREPARING = re.compile(r"create|generate|install|migrat|prepare|seed|set-?up|\b(?:add|db|up)\b")
_SUBCOMMAND = re.compile(r"[a-z][a-z\d:_-]{0,30}")
_MOST_SUBCOMMANDS = 2
# These only change how much is printed.
_COSMETIC = re.compile(
    r"-(?:[qvxs]+|r[aA])$|--(?:quiet|verbose|silent|tb|(?:no-)?colou?r|no-header|no-pager|log-?level|progress|nocapture)\b"
    r"|(?:NO_COLOR|FORCE_COLOR|\w*(?:DEBUG|VERBOSE|BACKTRACE|_LOG|TRACE))="
)
# The shell's own ways to start a program, which say nothing of what it does.
_PREFIX = re.compile(r"(?:time|nice|nohup|command|exec|env(?= \w+=)|g?timeout \d\S*) ")

_ROUGH_CHARACTERS = 2_000
_QUOTED = re.compile(r"""'[^']*+'|"(?:[^"\\]|\\.)*+"|(?<!\S)\#[^\n]*+""")
_JOINT = re.compile(r"(&&|\|\||[|;\n])")
_ASSIGNMENT = re.compile(r"\w+=")


def is_utility(words: Sequence[str]) -> bool:
    if words[0] == "xargs":
        return is_utility([word for word in words[1:] if word[:1].isalpha()] or ["echo"])
    return posixpath.basename(words[0]) in _UTILITIES and "-delete" not in words


def name_of(words: Sequence[str]) -> tuple[str, ...]:
    """A command's program and subcommands, such as `npm run build`."""
    if is_utility(words):
        return (words[0],)
    return (words[0], *itertools.takewhile(_SUBCOMMAND.fullmatch, words[1 : 1 + _MOST_SUBCOMMANDS]))


def only_looks(words: Sequence[str]) -> bool:
    """Whether a command shows something, such as a file, a state or documentation, and changes nothing."""
    # An option such as `-C FOLDER` may stand before the verb.
    verbs = {*name_of(words)[1:], *(words[3:4] if len(words) > 1 and words[1].startswith("-") else ())}
    operands = [word for word in words[1:] if not word.startswith("-")]
    return (
        is_utility(words)
        or _READER.fullmatch(posixpath.basename(words[0])) is not None
        or (len(words) == 2 and words[1] in ("-v", "-h", "-version") and not kind_of_check(words))
        or any(verb in _LOOKING_VERBS or verb.startswith(_LOOKING_PREFIXES) for verb in verbs)
        or (len(operands) == 1 and operands[0] in _LISTED_NOUNS)
        or not _LOOKING_FLAGS.isdisjoint(words)
    )


def kind_of_check(words: Sequence[str]) -> str:
    """The word, such as `test` or `lint`, that shows a command to be a check. Empty if it is none."""
    names = " ".join(filter(_SUBCOMMAND.fullmatch, [posixpath.basename(words[0]), *words[1:8]]))
    found = _CHECKING.search(names)
    return found[1] if found and not _PREPARING.search(names) else ""


def is_cosmetic(word: str) -> bool:
    return _COSMETIC.match(word) is not None


def prefix_length(words: Sequence[str]) -> int:
    """How many of a command's first words are a prefix such as `time` or `timeout 60`."""
    found = _PREFIX.match(" ".join(words[:3]))
    return len(found[0].split()) if found else 0


def rough_commands(line: str) -> list[tuple[str, list[str]]]:
    """Each command of a line, with the operator before it, and without its variables and quoted words.

    This is quick enough for a hook, and good enough to tell when to speak. Nothing that is kept is read this way.
    """
    line = HERE_DOCUMENT.sub(r"\2", line[:100_000])[:_ROUGH_CHARACTERS].replace("\\\n", " ")
    pieces = ["&&", *_JOINT.split(_QUOTED.sub("", line))]
    commands = []
    for joint, text in zip(pieces[::2], pieces[1::2], strict=True):
        words = [word for word in text.strip(" \t()").split() if ">" not in word]
        words = list(itertools.dropwhile(_ASSIGNMENT.match, words[prefix_length(words) :]))
        if words:
            commands.append((joint, words))
    return commands


def hidden_error(line: str, output: str) -> str:
    """Return the output if it tells of a failure that the exit status does not, as after `| tail`."""
    hides_status = has_worked = False
    for joint, words in rough_commands(line) if output else ():
        if not only_looks(words):
            has_worked, hides_status = True, False
        elif has_worked and joint != "&&":
            hides_status = True
    return output if hides_status and complaint_in(output).verdict == "failed" else ""
