"""Makes steps from a transcript's calls and results: it screens them, and works out what failed and why."""

import functools
import posixpath
import re
from collections.abc import Sequence

from msgspec.structs import replace

from lored.learning.jobs import is_slip
from lored.learning.runs import read_line
from lored.learning.steps import Finding, Run, Step, flag_name, is_configuration
from lored.model.activity.commands import is_utility
from lored.model.activity.deeds import Deed
from lored.model.activity.outputs import Cause, complaint_in, ends_of
from lored.model.screen import sanitize

_READ_CHARACTERS = 100_000
_ADDED_LINES = 4
_MOST_FINDINGS = 8
_MOST_OWN_FILES = 200
_SECRETIVE = re.compile(r"(?i)env|secret|credential|passw|token|(?:^|/)\.\w+rc$|\.pgpass|^[~/]")
_ADVICE = re.compile(r"(?im)^.{0,200}?(?:\b(?:run|try|use|install|add|execute|please|set|hint)\b|`\S+ \S).{0,200}$")


def extended(steps: Sequence[Step], deeds: Sequence[Deed], root: str | None, own_files: list[str]) -> list[Step]:
    """Add deeds to a session's steps. Deeds that are read again replace what they and the later ones were before.

    The name of each file that a deed writes is added to `own_files`.
    """
    known, ids = {step.id: step for step in steps}, {deed.id for deed in deeds}
    kept = {step.id: step for step in steps if step.id not in ids and (not deeds or step.time <= deeds[0].time)}
    for deed in deeds:
        step = _begun(deed, root, own_files) if deed.command or deed.edits else kept.get(deed.id) or known.get(deed.id)
        if step:
            kept[deed.id] = _ended(step, deed, root)
            own_files += [name for name in map(posixpath.basename, step.edits) if name not in own_files]
    del own_files[:-_MOST_OWN_FILES]
    return _without_looks(list(kept.values()))


def _without_looks(steps: list[Step]) -> list[Step]:
    """Looking around takes most of a session's steps. A look stays only if it failed, or may retry one that did."""
    kept = []
    failed_names = set[str]()
    for step in steps:
        if step.result == "failed" and step.runs and not is_slip(step):
            failed_names.add(step.failed_run.name)
        matters = any(run.role != "look" or run.name in failed_names or not is_utility(run.words) for run in step.runs)
        if step.edits or matters or step.result == "begun":
            kept.append(step)
    return kept


def _begun(deed: Deed, root: str | None, own_files: list[str]) -> Step:
    line = read_line(sanitize(deed.command[:_READ_CHARACTERS]), _relative(deed.cwd or ".", root), root, own_files)
    edits = {_relative(path, root): added for path, added in deed.edits.items()} | line.written
    lines = {path: _worth_quoting(path, added) if is_configuration(path) else () for path, added in edits.items()}
    return Step(deed.id, deed.time, "begun", line.runs, lines, line.hides)


def _ended(step: Step, deed: Deed, root: str | None) -> Step:
    step = replace(step, time=deed.time, result=deed.result, findings=())
    has_program = any(not is_utility(run.words) for run in step.runs)
    if not step.runs or deed.result in ("begun", "void") or (deed.result == "worked" and not has_program):
        return step
    complaint = complaint_in(deed.output, root)
    if step.hides == "earlier":
        if deed.result == "worked" and complaint.verdict == "failed":
            step = replace(step, result="unclear")
    elif step.hides and (deed.result == "worked" or not complaint.causes):
        # The exit status is that of a filter, so only the output can tell.
        is_clear = complaint.verdict == "passed" or (step.hides == "status" and deed.result == "worked")
        step = replace(step, result="failed" if complaint.verdict == "failed" else "worked" if is_clear else "unclear")
    if step.result != "failed":
        return replace(step, findings=tuple(Finding(sanitize(cause.line)) for cause in complaint.causes))
    # The whole output is screened before it is cut into lines, since a secret may span several.
    output = sanitize(ends_of(deed.output, 20_000))
    causes = complaint_in(output, root).causes
    culprit = _culprit(step.runs, causes)
    if culprit is None:
        working = [at for at, run in enumerate(step.runs) if run.role != "look"]
        programs = [at for at, run in enumerate(step.runs) if not is_utility(run.words)]
        suspects = working or programs or [len(step.runs) - 1]
        step = replace(step, culprit=suspects[-1], guessed=len(programs) > 1)
    else:
        step = replace(step, culprit=culprit)
    findings = (Finding(sanitize(c.line), c.file, _words_named(step.failed_run, c)) for c in causes[:_MOST_FINDINGS])
    return replace(step, findings=tuple(findings), advice="\n".join(_ADVICE.findall(ends_of(output))[:8]))


def _culprit(runs: Sequence[Run], causes: Sequence[Cause]) -> int | None:
    """The index of the run that the likeliest causes are about: by its program, a pattern or its subcommand."""
    for cause in causes[:2]:
        for at, run in enumerate(runs):
            program = re.escape(posixpath.basename(run.words[0]))
            if re.search(rf"^(?:\S*/|\(eval\):)?{program}:(?! ?\w+:)|^{program}: ", cause.printed):
                return at
            if cause.line in (f"{posixpath.basename(run.words[0])}: not found", f"{run.prefix}: not found"):
                return at
            if any(cause.printed.endswith(pattern) for pattern in run.patterns):
                return at
        # The subcommand of just one run, as in "cannot rebase".
        said = set(re.findall(r"[a-z]+", cause.line.lower()))
        named = [at for at, run in enumerate(runs) if run.role == "work" and said & set(run.name.split()[1:2])]
        if len(named) == 1:
            return named[0]
    return None


def _words_named(run: Run, cause: Cause) -> tuple[str, ...]:
    named = []
    for word in run.words:
        spelling = re.escape(flag_name(word) if word.startswith("-") else word.removeprefix("./"))
        if word.startswith("-"):
            # Some programs name a flag without its dashes.
            spelling = rf"(?:{spelling}|(?:option|flag):? (?:-- )?['`\"]?{re.escape(flag_name(word).lstrip('-'))})"
        # Most words are nowhere in the line, and compiling a pattern for each of those would be slow.
        is_there = word.strip("-.") and flag_name(word).removeprefix("./").lstrip("-") in cause.printed
        if is_there and re.search(rf"(?<![\w-]){spelling}(?![\w-])", cause.printed):
            named.append(word)
    return tuple(named)


@functools.lru_cache(maxsize=1_000)
def _relative(path: str, root: str | None) -> str:
    path, top = sanitize(path[:1_000]).replace("\\", "/"), (root or "").replace("\\", "/")
    return posixpath.relpath(path, top) if top and f"{path}/".startswith(f"{top}/") else path


def _worth_quoting(path: str, added: str) -> tuple[str, ...]:
    """The few lines that a file gained. Of a file of variables only the names, since any value may be a secret."""
    lines = [line.strip() for line in sanitize(added[:20_000]).split("\n") if line.strip()]
    if _SECRETIVE.search(path):
        lines = [f"{found[1]}=…" for line in lines if (found := re.match(r"(?:export )?([\w-]+) ?=", line))]
    return tuple(line[:120] for line in lines) if len(lines) <= _ADDED_LINES else ()
