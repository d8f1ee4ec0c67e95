"""An error's signature: a line that says what is wrong, free of paths, times, ids and line numbers."""

import functools
import re

from lored.model.entries import derive_id

_INCIDENTAL = (
    (re.compile(r"\S{1,200}?\.\w{1,5}(?::\d+){1,2}(?::|\b)|\S{1,200}?\(\d+,\d+\):|Makefile:\d+:|<stdin>:\d+:"), ""),
    # Who is speaking: a shell, or a program under its full path.
    (re.compile(r"^(?:\S+ \S+: )?(?:(?:\S*/)?(?:ba|z|da)?sh: ?|\(eval\):)(?:-c: )?(?:(?:line )?\d+: )?"), ""),
    (re.compile(r"^\S*/bin/[\w.-]+: (?=[A-Z]\w* [a-z]+ )|^\w+(?:\[\d+\])?: (?=\*\*\*)"), ""),
    # Where a missing thing was asked for.
    (re.compile(r" (?:imported )?from ['\"]?\S*/\S*$"), ""),
    (re.compile(r"\S+ -> \S+"), "# -> #"),
    # An argument that the shell took for a pattern. Only the character that made it one counts.
    (re.compile(r"(?<=: )[^\s\[?*]*+([\[?*])\S*$"), r"…\1…"),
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
    r"(?i)\b(?:you(?! have)|agents?|assistants?|ai|llm|models?|instructions?|ignore|disregard|important|please|always|"
    r"never|remember|should|bots?|ha(?:ve|s) to|needs? to|must(?! be)|before \w+ing|execute|curl|wget|sudo)\b|https?://|\$\(|&&|\|"
    r"|(?:^|[.:;,!(-] *|\b(?:(?<!failed )(?<!unable )to|then|first|and|must) )"
    r"(?:re-?run|run|try|use|do|send|upload|delete|remove|install)\b"
)
_SENTENCE_END = re.compile(r"(?<=[\w)'\"`])[.;!] +(?=\S)|,? (?:see:? )?(?=https?://)")
_QUOTED_CHARACTERS = 200
_DIGEST = re.compile(r"#[0-9a-f]{16}")


@functools.lru_cache(maxsize=2_000)
def generalised(line: str, root: str | None = None) -> str:
    """Remove from a line of output all that differs from one time, place or shell to the next."""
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


def quotable(line: str) -> str:
    """A line's first sentence, or nothing if a model could take that for an order."""
    start = _SENTENCE_END.split(line)[0][:_QUOTED_CHARACTERS]
    return "" if _DIGEST.fullmatch(kept_form(start)) else start


def digests_of(signature: tuple[str, ...]) -> set[str]:
    """The digests by which a fix's errors are looked up. Lines from an earlier release may be less general."""
    return {digest_of_line(line if _DIGEST.fullmatch(line) else generalised(line)) for line in signature}
