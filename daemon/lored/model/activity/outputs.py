"""Reading a command's output: which lines name a cause of failure, and whether the command failed at all."""

import functools
import re
from collections import defaultdict
from typing import Literal, NamedTuple

from lored.model.activity.signatures import generalised

# A hook sees only the start and the end of an output, so a transcript's reader must not see more.
_END_CHARACTERS = 4_000
_LINE_CHARACTERS = 400
_MOST_CAUSES = 24
# In an output of no more lines than this, a line that starts with who speaks may be the cause, whatever its words.
# In an output of one or two lines, any may be.
_SHORT_LINES = 5
# Sessions print the same lines again and again, so what has been worked out about this many is remembered.
_CACHED_LINES = 4_000

_Kind = Literal["labelled", "finding", "complaining", "plain", "says failed"]

_COLOUR = re.compile(r"\x1b\[[\d;?]{0,40}[A-Za-z]")
_INJECTED = re.compile(r"<lore-(recall|request)>.*?(?:</lore-\1>|\Z)", re.DOTALL)
_PANIC = re.compile(r"^\s*thread .{1,200} panicked at .{1,200}:\n\s*", re.MULTILINE)
# What a task runner puts before each line of a task, such as `[lint] ` or `web:test: `.
_TASK_LABEL = re.compile(r"^(?:\[[a-z][\w:.-]*\] |(?!\S*(?i:error|fatal))[@a-z][\w/-]*:[a-z][\w:-]*: |@\S+ [a-z]\S*: )")
# What some tools put before each line of an error.
_ERROR_MARK = re.compile(r"^(?:E {2,}|[a-z]+ (?:error|ERR!)(?: |$)|remote: +|= note: |× |╰─> |Uncaught )")
_LABELLED = re.compile(
    r"^[\w.]*(?:Error|Exception)\b(?: \[\w+\])?:|^assert |^CONFLICT |^! \[|\*\*\* |^(?:\w+ )?ERROR "
    r"|(?i:(?:^|: +|\] |^\w+ )(?:fatal error|error|fatal|panic)(?:\[\w+\]| [A-Z]+\d+)?:)"
)
_COMPLAINING = re.compile(
    r"\b(?:not found|no such|no (?:\w+ ){1,2}(?:named|found)|denied|refused|cannot|can't|could not|couldn't|unable to|"
    r"undefined|unknown|unrecogni[sz]ed|invalid|illegal|missing|must be|is required|requires|out of date|mismatch|"
    r"not (?:set|installed|running|supported|recognized|permitted|allowed)|does not (?:exist|match|contain)|"
    r"already (?:exists|in use)|timed out|unsupported|failed|failure|error|conflicts?|"
    r"(?-i:E(?:CONN|ADDR|NO|ACC|TIMED|PERM)[A-Z]+))\b",
    re.IGNORECASE,
)
# A finding of a compiler or a linter, and the name of a test that has failed.
_FINDING = re.compile(r"^(\S{1,200}?\.\w{1,5})(?::\d+(?::\d+)?:|\(\d+,\d+\):) \S")
_FAILED_TEST = re.compile(r"^(?:--- FAIL: |FAILED \S+::|\(fail\) |not ok \d|[✗✕●] )|\.\.\. FAILED$")
_ASIDE = re.compile(
    r"(?i:^(?:warn(?:ing)?|hint|help|note|tip|usage|debug|info|notice|\w+ (?:warn|notice)|deprecat\w+)\b|warning:)"
    r"|^(?:code|errno|syscall|path|command|signal|cwd|workspace|location|at|File|raise|throw|except|if|def|return)[ :]"
    r"|^(?:[>|^=_!#-]{3}|[>|^{}\[\]$#] |\d+ +\||\W+$|Traceback |During handling|The above exception|[\w.]+ v\d)"
    r"|A complete log of|[Ll]og files were|[Ff]or more information|\bPASS(?:ED)?\b|\(pass\)|\.\.\. ok$|^ok\s"
    r"|: \w+ing directory|^(?:ERROR: usage|LINE \d+:|DETAIL:|Require stack:|[a-z]\w*: [\['{]|- /)"
    r"|^(?:To see a list|Did you mean|This is related to|Aborting$|Caused by:$|failures:$)"
    r"|^(?:collected \d|(?:rootdir|inifile|configfile|plugins|cachedir):|platform \w+ --|Exit code \d)"
    # The host's own words, where it has not run a command at all.
    r"|^(?:<tool_use_error>|The user doesn't want to|Permission to use )"
)
# A runner's own word on the whole run.
_SAYS_FAILED = re.compile(
    r"(?:^|[=,;:|] *)[1-9]\d* (?:fail(?:ed|ing|ures?)?|errors?)\b|^(?:--- )?FAIL(?:ED)?\b|^# fail [1-9]|^not ok \d"
    r"|\*\*\* .*Error \d|(?i:\b(?:task|run|script|command|build) (?:\S+ )?failed|exited with (?:code|status) [1-9])"
)
_SAYS_PASSED = re.compile(
    r"(?i)\b[1-9]\d* pass\b|(?<!\b0 )\bpass(?:ed|ing)\b|^(?:ok|pass)\b|\b0 (?:fail|issues|errors)|success"
)
_SPEAKER = re.compile(r"\S+(?: \S+)?: ")
_ASSERTING = re.compile(r"(?i)\bassert|\bexpect\(|^expected\b|not equal|(?-i:^FAILED)|--- FAIL|^\(fail\)")
_IN_THE_CODE = re.compile(r"\b(?:Syntax|Indentation|Name|Type|Attribute|Index|Key|Reference)Error\b")
_WRONG_FOLDER = re.compile(
    r"(?i)(?:^|:)cd:|^(?:ls|cat):|can't open|cannot change to|pathspec|file (?:or directory )?not found"
)
_PASSING_TROUBLE = re.compile(
    r"(?i)\bEOF$|timed out|(?:i/o|connection|read) timeout|deadline exceeded|connection reset|ECONNRESET|ETIMEDOUT"
    r"|temporar(?:y failure|ily unavailable)|try again|rate limit|HTTP 5\d\d"
)
_NOT_FOUND = re.compile(r"^\S+: not found$")

# The words with which a runner reports that something has failed, and which do not say what.
_EMPTY_WORDS = frozenset(
    """a abort aborted an and assertionerror at be because build code collecting command compile could deselected did
    due during elifecycle err error errors exception exit exited expect expected fail failed failing failure failures
    fatal finished following for found generation has in is issue issues job metadata non not occurred of one pass
    passed previous problem problems process received recipe refs result returned run running script see setup skipped
    some status step stop subprocess successfully suite suites target task tasks terminated test tests the to tobe total
    trace warning warnings was with xfailed zero""".split()
)
_RUNNER_SPEAKING = re.compile(
    r"(?i)\b(?:task|script|command|target|recipe|process|subprocess|job|build|run)\b.{0,80}?\b(?:failed|exited)\b"
    r"|failed to run .*command"
    r"|exited with|\*\*\* \[|did not run successfully|could not compile|failed to push|returned \S+ exit"
)
_MOST_WORDS_OF_A_RUNNER = 3


class Cause(NamedTuple):
    """A line of output that may say why a command failed."""

    # The line without folders, times, ids and line numbers, so that it is the same whenever the error comes.
    line: str
    printed: str
    # The file that a compiler's or a linter's finding is about, with the name of its folder.
    file: str = ""


class Complaint(NamedTuple):
    # The likeliest cause first.
    causes: tuple[Cause, ...] = ()
    # What the output alone says of the run. It matters where the exit status is hidden.
    verdict: Literal["failed", "passed", ""] = ""

    @property
    def lines(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(cause.line for cause in self.causes))


def ends_of(output: str, characters: int = _END_CHARACTERS) -> str:
    return output if len(output) <= 2 * characters + 1 else f"{output[:characters]}\n{output[-characters:]}"


@functools.lru_cache(maxsize=1)
def complaint_in(output: str, root: str | None = None) -> Complaint:
    lines = _lines_of(output)
    by_kind = defaultdict[_Kind, list[str]](list)
    for whole in lines:
        for kind, line in _classify(whole):
            by_kind[kind].append(line)
    labelled, plain = by_kind["labelled"], by_kind["plain"]
    if len(lines) > 2:
        plain = [line for line in plain if _SPEAKER.match(line)] if len(lines) <= _SHORT_LINES else []
    ranked = list(dict.fromkeys([*labelled, *by_kind["finding"], *by_kind["complaining"], *plain]))[: 2 * _MOST_CAUSES]
    causes = [_cause(line, root) for line in ranked]
    causes = [cause for cause in causes if is_specific(cause.line)][:_MOST_CAUSES]
    if by_kind["says failed"]:
        return Complaint(tuple(causes), "failed")
    if any(map(_SAYS_PASSED.search, lines[-_SHORT_LINES:])):
        return Complaint(tuple(causes), "passed")
    last = next((line for line in reversed(lines) if not _ASIDE.search(line)), "")
    ends_in_error = last in labelled or _ERROR_MARK.match(last) or any(_NOT_FOUND.match(one.line) for one in causes)
    return Complaint(tuple(causes), "failed" if ends_in_error else "")


@functools.lru_cache(maxsize=_CACHED_LINES)
def _classify(whole: str) -> tuple[tuple[_Kind, str], ...]:
    """Each thing that a line is, with the part of it that counts."""
    kinds: list[tuple[_Kind, str]] = [("says failed", whole)] if _SAYS_FAILED.search(whole) else []
    line = _ERROR_MARK.sub("", whole).strip()
    if _FAILED_TEST.search(line):
        # A summary of failed tests may repeat each one's error, and be all that `| tail` has left.
        if _LABELLED.match(error := line.partition(" - ")[2]):
            kinds.append(("labelled", error))
        kinds.append(("finding", line))
    elif line and not _ASIDE.search(line):
        if _LABELLED.search(line) or (line != whole and _COMPLAINING.search(line)):
            kinds.append(("labelled", line))
        elif _FINDING.match(line):
            kinds.append(("finding", line))
        else:
            kinds.append(("complaining" if _COMPLAINING.search(line) else "plain", line))
    return tuple(kinds)


@functools.lru_cache(maxsize=_CACHED_LINES)
def is_specific(line: str) -> bool:
    """Whether a line says what is wrong, and not only that something is, as a runner's last line does."""
    # A path alone names the package or the task that has failed, and an exception's class alone says little.
    words = re.findall(r"[^\W\d_]{2,}", re.sub(r"\S*[/#](?!\S*::)\S*|^\w+Error:?$", "", line).lower())
    own_words = set(words) - _EMPTY_WORDS
    return len(own_words) > (_MOST_WORDS_OF_A_RUNNER if _RUNNER_SPEAKING.search(line) else 0)


def is_assertion(cause: str) -> bool:
    """Whether a line says that a test's expectation does not hold. Any number of things may have caused that."""
    return _ASSERTING.search(cause) is not None


def is_in_the_code(cause: str) -> bool:
    """Whether a line is an assertion or an exception that reads the same for any number of mistakes."""
    return is_assertion(cause) or _IN_THE_CODE.search(cause) is not None


def is_wrong_folder(cause: str) -> bool:
    """Whether a line alone shows that a path was not where the agent thought. With the command, more can be told."""
    return _WRONG_FOLDER.search(cause) is not None


def is_passing_trouble(cause: str) -> bool:
    """Whether a bare retry may get past an error, so that whatever else was done in between proves nothing."""
    return _PASSING_TROUBLE.search(cause) is not None


def is_complaining(line: str) -> bool:
    """Whether a line is worded as an error or starts with who speaks, unlike a banner in a short output."""
    return any(pattern.search(line) for pattern in (_LABELLED, _COMPLAINING)) or _SPEAKER.match(line) is not None


def is_failed_test(line: str) -> bool:
    return _FAILED_TEST.search(line) is not None


def without_label(line: str) -> str:
    return _TASK_LABEL.sub("", line).strip()


def _lines_of(output: str) -> list[str]:
    """The distinct lines of an output, without colours, a task runner's labels, or what Lore has injected."""
    output = _PANIC.sub("panic: ", _INJECTED.sub("", _COLOUR.sub("", ends_of(output))))
    lines = (without_label(line.strip()[:_LINE_CHARACTERS]) for line in output.splitlines())
    return list(reversed(dict.fromkeys(reversed(list(filter(None, lines))))))


def _cause(line: str, root: str | None) -> Cause:
    finding = _FINDING.match(line)
    return Cause(generalised(line, root), line, "/".join(finding[1].split("/")[-2:]) if finding else "")
