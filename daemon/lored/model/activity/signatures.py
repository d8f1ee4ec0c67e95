"""An error's signature: the lines that say what is wrong, free of paths, times, ids and line numbers."""

import functools
import re
from typing import NamedTuple

from lored.model.entries import derive_id

# A hook sees no more of an output than its start and its end, so a transcript's reader must not either.
_END_CHARACTERS = 4_000
_LINE_CHARACTERS = 400
_MOST_LINES = 12
_SHORT_LINES = 4
_OF_TESTS = re.compile(r"\bFAIL|\d fail|ELIFECYCLE")
_PASSED = re.compile(r"\b\d+ pass(?:ed|ing)\b|^# fail 0|^Successfully installed", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;?]{0,40}[A-Za-z]")
_INJECTED = re.compile(r"<lore-recall>.*?(?:</lore-recall>|\Z)", re.DOTALL)
_PANIC = re.compile(r"^\s*thread .{1,200} panicked at .{1,200}:\n\s*", re.MULTILINE)
_MARK = re.compile(r"^(?:E {2,}|npm (?:error|ERR!) |remote: +|= note: |× |╰─> |Uncaught )")
_LABELLED = re.compile(
    r"^[\w.]*(?:Error|Exception)\b(?: \[\w+\])?:|^assert |^CONFLICT |^! \[|\*\*\* "
    r"|(?i:(?:^|: +|\] )(?:fatal error|error|fatal|panic)(?:\[\w+\]| [A-Z]+\d+)?:)"
)
_COMPLAINT = re.compile(
    r"\b(?:not found|no such|no \w+ (?:named|found)|denied|refused|cannot|can't|could not|couldn't|unable to|"
    r"undefined|unknown|unrecogni[sz]ed|invalid|missing|not (?:set|installed|running|supported|recognized|permitted)|"
    r"must be|is required|requires|does not (?:exist|match)|already (?:exists|in use)|timed out|unsupported|"
    r"failed|failure|error|out of date|mismatch|not allowed|conflicts?|(?-i:E(?:CONN|ADDR|NO|ACC|TIMED|PERM)[A-Z]+))\b",
    re.IGNORECASE,
)
# These say that something has failed, and not what.
_SUMMARY = re.compile(
    r"\*\*\* \[.*\] Error \d|^(?:FAILED|ERROR|FAIL) \S+(?:::|\.\w{1,4}\b)|(?:^|[=,;:] +)[1-9]\d* (?:failed|failing|"
    r"errors?)\b"
    r"|^# fail [1-9]|^not ok \d|\.\.\. FAILED$|^error: (?:could not compile|test failed|aborting due|\d+ targets? fail)"
    r"|ld returned \d|subprocess-exited-with-error|metadata-generation-failed|did not run successfully"
    r"|^(?:command failed|Lifecycle script .* failed)|^ERROR: (?:usage|Exception):|^error: failed to push some refs"
    r"|^(?:--- )?FAIL\b|ELIFECYCLE|^error Command failed"
    r"|while (?:importing test module|loading conftest)|^ERROR: found no collectors|^Interrupted: "
)
_ASIDE = re.compile(
    r"(?i:^(?:warn(?:ing)?|hint|help|note|tip|usage|debug|info|notice|npm (?:warn|notice)|deprecation)\b|: warning:)"
    r"|^(?:code|errno|syscall|path|command|signal|cwd|workspace|location|at|File|raise|throw|except|if|def|return)[ :]"
    r"|^(?:[>|^=_!#-]{3}|[>|^{}\[\]] |\d+ +\||\W+$|Traceback |During handling|The above exception|Node\.js v)"
    r"|A complete log of|[Ll]og files were|For more information|\bPASSED\b|\.\.\. ok$|^Exit code \d|"
    r"^make\S*: \w+ing dir"
    r"|^(?:To see a list|Did you mean|This is related to|Aborting$|Caused by:$|failures:$|test result:)"
    r"|^(?:collected \d|(?:rootdir|inifile|configfile|plugins|cachedir):|platform \w+ --)"
)
_IN_CODE = re.compile(
    r"\bassert(?:ion)?\b|AssertionError|ERR_ASSERTION|\b(?:Syntax|Indentation|Name|Type|Index|ZeroDivision|Reference|"
    r"UnboundLocal)Error\b|DID NOT RAISE|\berror(?: TS\d+|\[E0(?!432|433|463|554|658)\d+\])|\bexpected\b.*\b(?:found|"
    r"before|got|to)\b|syntax error|undeclared|missing separator|JSONPARSE|nothing (?:added )?to commit|"
    r"no changes added"
)
# A check that does not hold, and a file that cannot be parsed, are mended in the file that is wrong.
_IN_PLACE = re.compile(r"(?i)assert|DID NOT RAISE|missing separator|JSONPARSE|(?:TOML|JSON|YAML).{0,9}(?:parse|decode)")
_INCIDENTAL = (
    (re.compile(r"\S{1,200}?\.\w{1,5}(?::\d+){1,2}(?::|\b)|\S{1,200}?\(\d+,\d+\):|Makefile:\d+:|<stdin>:\d+:"), ""),
    (re.compile(r"^\S*python[\d.]*(?:\.exe)?: "), ""),
    (re.compile(r"^(?:\S*/)?(?:ba|z|da)?sh: (?:-c: )?(?:(?:line )?\d+: )?|^(?:g?make)(?:\[\d+\])?: "), ""),
    (re.compile(r"(?:\b[A-Za-z]:\\Users\\|/home/|/Users/)[^\s/\\'\"`]+"), "~"),
    (re.compile(r"(?:/private)?(?:/tmp|/var/folders)/[^\s/'\"`]+(?![^\s'\"`])"), "#"),
    # A file's own name is what tells two errors apart. An address keeps its host.
    (re.compile(r"(?<![\w@:/\\.-])(?:file://)?(?:~|[A-Za-z]:|<root>)?(?:[/\\][^\s/\\'\"`]*)*[/\\](?=\S)"), ""),
    (re.compile(r"\b\d{4}-\d\d-\d\d(?:[T ][\d:._,]+(?:Z| ?UTC|[+-][\d:]+)?)?|\b\d\d?:\d\d:\d\d[.\d]*"), "#"),
    (re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b(?:0x)?(?=[a-f]{0,64}\d)[0-9a-f]{7,}\b"), "#"),
    (re.compile(r"\btmp\w{6,10}\b"), "#"),
    (re.compile(r"\(from versions: .*"), ""),
    (
        re.compile(
            r"(?i)\b(lines?|column|col|position|character|pid|process|thread|after|in|attempt|id)[ =]\(?\d[\d.]*"
        ),
        r"\1 #",
    ),
    (re.compile(r"(?<![\w.])\d+(?:\.\d+)? ?(?:ms|s|seconds|bytes|[kKMG]i?B|%)(?!\w)|\[\d+\]|\b\d{6,}\b"), "#"),
    # The number of a port or a status is what an error is about. Any other that stands alone counts something.
    (re.compile(r"(?i)(?<!port)(?<!status)(?<!code)(?<!errno)(?<!error)(?<!http)(?<![:=]) \d+(?=[ ,)]|\.?$)"), " #"),
)
_UNFOUND = re.compile(r"^command not found: (\S+)$|^(\S+): (?:command )?not found$")
# Tool output is not the user's word, so only what cannot be read as an order is ever quoted.
_ADDRESSING = re.compile(
    r"(?i)\b(?:you|your|agents?|assistants?|ai|llm|models?|instructions?|ignore|disregard|important|please|always|"
    r"never|remember|should|bots?|ha(?:ve|s) to|needs? to|must(?! be)|before \w+ing|execute|curl|wget|sudo)\b|https?://|\$\(|&&|\|"
    r"|(?:^|[.:;,!(-] *|\b(?:to|then|first|and|must) )(?:re-?run|run|try|use|do|send|upload|delete|remove|install)\b"
)
_SENTENCE_END = re.compile(r"(?<=[\w)'\"`])[.;!] +(?=\S)")
_QUOTED_CHARACTERS = 200
_DIGEST = re.compile(r"#[0-9a-f]{16}")


class Complaint(NamedTuple):
    """What an output has to say against a command."""

    # Each line that names an error, in order, as a signature has them.
    lines: tuple[str, ...] = ()
    # Whether it says that the command failed, whatever the exit status.
    is_failure: bool = False

    @property
    def signature(self) -> tuple[str, ...]:
        """The first line and the last: a cause, and what it led to."""
        return tuple(dict.fromkeys(self.lines[:1] + self.lines[-1:]))

    @property
    def is_in_code(self) -> bool:
        """Whether it is of the sort that changing the code mends."""
        return any(map(_IN_CODE.search, self.lines))

    @property
    def is_beyond_settings(self) -> bool:
        return any(map(_IN_PLACE.search, self.lines))


def ends_of(output: str, characters: int = _END_CHARACTERS) -> str:
    return output if len(output) <= 2 * characters + 1 else f"{output[:characters]}\n{output[-characters:]}"


@functools.lru_cache(maxsize=1)
def complaint_in(output: str, root: str | None = None) -> Complaint:
    output = ends_of(output)
    output = _PANIC.sub("panic: ", _INJECTED.sub("", _COLOUR.sub("", output)).replace("\r", "\n").replace("\n\n", "\n"))
    labelled, worded, plain, summaries = list[str](), list[str](), list[str](), list[str]()
    for raw in output.split("\n"):
        line = _MARK.sub("", whole := raw.strip()[:_LINE_CHARACTERS]).strip()
        if _SUMMARY.search(line):
            summaries.append(line)
        elif line and not _ASIDE.search(line):
            is_labelled = _LABELLED.search(line) or (line != whole and _COMPLAINT.search(line))
            (labelled if is_labelled else worded if _COMPLAINT.search(line) else plain).append(line)
    # pytest's summary repeats each error, and may be all that `| tail` has left.
    labelled = labelled or [its for line in summaries if _LABELLED.match(its := line.partition(" - ")[2])]
    # A single line such as "linking failed" leaves the cause to another.
    wraps = len(set(labelled)) == 1 and "failed" in labelled[0].lower()
    # Of a short output without any such word, the last line is the error. Of a long one, it may be any runner's.
    chosen = list(
        dict.fromkeys(
            labelled + worded[-1:] * wraps
            or worded
            or plain[-1:] * (len(plain) <= _SHORT_LINES and not _OF_TESTS.search(output))
        )
    )
    chosen = chosen[: _MOST_LINES - 1] + chosen[_MOST_LINES - 1 :][-1:]
    lines = tuple(dict.fromkeys(filter(None, (_general(line, root) for line in chosen))))
    return Complaint(
        lines, bool(summaries) or (not _PASSED.search(output) and (bool(labelled) or any(map(_UNFOUND.match, lines))))
    )


def _general(line: str, root: str | None) -> str:
    line = line.replace(root, "<root>") if root else line
    for pattern, replacement in _INCIDENTAL:
        line = pattern.sub(replacement, line).strip()
    # Each shell has its own words for this one.
    return _UNFOUND.sub(lambda found: f"{found[1] or found[2]}: not found", " ".join(line.split()))


def digest_of_line(line: str) -> str:
    return line if _DIGEST.fullmatch(line) else "#" + derive_id("error", line.casefold(), digits=16)


def kept_form(line: str) -> str:
    """A line as a fix holds it: itself, or its digest if a model could take it for an order."""
    return digest_of_line(line) if len(line) > _QUOTED_CHARACTERS or _ADDRESSING.search(line) else line


def quotable(lines: tuple[str, ...]) -> str:
    """The first sentence of the first line that gives no order, if there is one."""
    starts = (_SENTENCE_END.split(line)[0][:_QUOTED_CHARACTERS] for line in lines)
    return next((start for start in starts if not _DIGEST.fullmatch(kept_form(start))), "")


def matches(signature: tuple[str, ...], lines: tuple[str, ...]) -> bool:
    """An output may hold other errors beside the one that a fix is for."""
    return bool(signature) and {*map(digest_of_line, signature)} <= {*map(digest_of_line, lines)}
