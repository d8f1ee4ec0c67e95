"""Finding, among a session's steps, the commands that failed and were then got to work, and what did it."""

import itertools
import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lored.learning.attempts import attempt_in, is_slip, manner_of
from lored.model.activity.commands import DISPOSING, Part, read_line, tidied
from lored.model.activity.signatures import Complaint, digest_of_line, kept_form, matches, quotable
from lored.model.activity.steps import Step, goal_of, is_configuration
from lored.model.entries import derive_id
from lored.model.memories import shorten

# Beyond these, too much else has happened to say what helped.
MOST_STEPS = 40
_LONGEST = timedelta(hours=2)
_MOST_IN_A_FIX = 5
_JUST_BEFORE = 6
_PROSE = re.compile(r"\.(?:md|rst|txt|log)$", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]{3,}")
_COMMON = frozenset(
    """and are can command could directory does error errno exist failed fatal file find for found from has install
    line missing module named not npm pip python run src such test tests that the this was with""".split()
)
_RISKY = re.compile(
    r"(?i)\b(?:curl|wget|iwr|irm|invoke-\w+|eval|base64|nc|ncat|ssh|scp|mkfs|dd)\b|\|\s*(?:sudo )?(?:ba|z)?sh\b"
    r"|(?<![\w+])(?:git\+)?(?:https?|ftp)://(?!localhost|127\.0\.0\.1)|\brm +-\w+ +(?:/|~|\$|\.\.|\*|\.git\b(?!/))"
    r"|\b(?:sudo (?!(?:-\S+ |postgres )*(?:apt|dnf|yum|service|systemctl|pg_ctl|psql|create))|777\b|drop (?:data|"
    r"table))"
    r"|--(?:no-verify|force|insecure|hard|dangerously|break-system|trusted-host)|git (?:clean|push .*-f\b)"
    r"|(?:verify|strict.ssl|reject.unauthorized|gpgsign)[ =]+(?:false|0)|no.verify=|hookspath|\bhusky=0|\bskip\w*="
    r"|\.ssh/|\.aws/|\.(?:bash|zsh)rc"
)
_DESTROYING = re.compile(
    r"(?i)^(?:rm|rmdir|kill|killall|shred|truncate|drop\w+)\b|\b(?:truncate|delete from|flush\w*|db:(?:drop|reset))\b"
    r"|^docker.*(?: down .*(?:-v|--volumes)|\b(?:rm|prune)\b)"
    r"|^git (?:stash (?:drop|clear)|reset|restore|checkout (?:.* )?(?:\.|-f|--)(?: |$)|branch -d|commit .*-\w?n\w?\b)"
)
# What is tried on the off chance. If something else had to follow, it did not help.
_RITUAL = re.compile(r"`[^&;`]*(?:\b(?:clean|cache|submodule sync|prune)\b|__pycache__|(?:--upgrade|-U) pip\b)[^&;`]*`")
_NAMES_A_PACKAGE = re.compile(r"\b(?:install|add|i|get|npx|uvx) +(?:-\S+ +)*(?![-.])\S")


class Fix(Struct, frozen=True):
    """What a session has shown. `error` and `closing` are the ids of the steps that failed and that worked."""

    error: str
    closing: str
    time: datetime
    signature: tuple[str, ...]
    text: str
    steps: tuple[str, ...]
    # The ids of the steps that those are.
    taken: tuple[str, ...]
    key: str
    # Why a person has to look at it first, if one has to.
    doubt: str | None = None


class Sequel(Struct, frozen=True):
    """How a later attempt went, after an error."""

    error: tuple[str, ...]
    attempt: str
    time: datetime
    result: Literal["worked", "failed"]
    # What was done in between, and in the attempt itself.
    done: str


class _Attempt(NamedTuple):
    at: int
    step: Step
    part: Part

    @property
    def manner(self) -> frozenset[str]:
        return manner_of(self.step, self.part)


class _Measure(NamedTuple):
    """Something that was done about an error."""

    step: Step
    told: str
    role: str


def lessons_in(steps: Sequence[Step]) -> Iterator[Fix | Sequel]:
    failing: list[_Attempt] = []
    for at, step in enumerate(steps):
        if step.result not in ("worked", "failed") or not step.command or not (failing or step.error):
            continue
        failing = [its for its in failing if at - its.at <= MOST_STEPS and step.time - its.step.time <= _LONGEST]
        retried = [(its, part) for its in failing if (part := attempt_in(step, its.step))]
        for earlier, _ in retried:
            if step.result == "worked" or matches(Complaint(earlier.step.error).signature, step.error):
                yield _sequel(steps, earlier, at)
        if step.result == "worked" and retried:
            chain = [its for its, _ in retried]
            failing = [its for its in failing if its not in chain]
            yield from _fixes(steps, [*chain, _Attempt(at, step, retried[-1][1])])
        elif step.error and (goal := goal_of(step)):
            failing.append(_Attempt(at, step, goal))


def was_followed(steps: Sequence[str], done: str) -> bool:
    """Whether what was done is, by its words, what a fix's steps say."""
    code = " ".join(its for step in steps for its in re.findall(r"`([^`]+)`", step) or [step])
    wanted = _words(code) or set(_WORD.findall(code.lower()))
    return len(wanted & set(_WORD.findall(done.lower()))) > len(wanted) / 2


def _sequel(steps: Sequence[Step], failure: _Attempt, at: int) -> Sequel:
    step, since = steps[at], steps[failure.at + 1 : at + 1]
    done = (text for its in since for text in (its.cwd, its.command, *its.edits, *itertools.chain(*its.edits.values())))
    return Sequel(
        failure.step.error, step.id, step.time, "worked" if step.result == "worked" else "failed", "\n".join(done)
    )


def _fixes(steps: Sequence[Step], chain: list[_Attempt]) -> Iterator[Fix]:
    """A fix for each of the errors that were met on the way to the last attempt, which worked."""
    *failures, success = chain
    lasting = chain[0].manner | success.manner
    for signature in dict.fromkeys(Complaint(its.step.error).signature for its in failures):
        first, *_, last = [its for its in failures if Complaint(its.step.error).signature == signature] * 2
        if first.manner <= lasting:  # Else it is the error of a way that was given up.
            after = next(its for its in chain if its.at > last.at and its.manner <= lasting)
            measures = _what_mattered(steps, first, last, after)
            # A step that is too long to quote would be one that does not run.
            if measures and not any(re.search(r"(?<!=)…", its.told) for its in measures):
                yield _fix(first, success.step, measures)


def _what_mattered(steps: Sequence[Step], first: _Attempt, last: _Attempt, after: _Attempt) -> list[_Measure]:
    failure, in_code = first.step, Complaint(first.step.error).is_in_code
    clues = _words(" ".join((*failure.error, failure.advice)))
    # To mend a file that one has just broken oneself is the ordinary cycle too.
    own = {path for step in steps[max(first.at - _JUST_BEFORE, 0) : first.at + 1] for path in step.edits}
    editing = replace(after.step, command="", result="worked")
    measures = list(_measures([*steps[last.at + 1 : after.at], editing], own, of_git=first.part.tool == "git"))
    parts = read_line(after.step.command).parts
    had = {its.words for its in read_line(last.step.command).parts}
    prelude = [
        its for its in parts[: parts.index(after.part)] if its.words not in had and its.role not in ("look", "query")
    ]
    edited = any(its.role == "code" for its in measures) or any(
        _changes_code(its, first.part.tool == "git") for its in prelude
    )

    def bears(measure: _Measure) -> bool:
        return any(one in other or other in one for one in _words(measure.told) for other in clues)

    def is_setting(measure: _Measure) -> bool:
        return measure.step.command.startswith("git config") or is_configuration(
            measure.step.command.rpartition(" ")[2]
        )

    wanted = ["set-up", *["configuration"] * (not Complaint(failure.error).is_beyond_settings)]
    wanted += ["history", "chore"] * (first.part.tool == "git" and not in_code)
    kept = [
        its for its in measures if its.role in wanted or (its.role in ("other", "chore") and not in_code and bears(its))
    ]
    if corrected := _is_corrected(first, after, clues) or any(its.role != "check" for its in prelude):
        kept.append(_Measure(after.step, f"Run it as {_quoted(after.step)}", "correction"))
    kept = [its for its in kept if its is kept[-1] or not _RITUAL.match(its.told)]
    if edited:
        installs = (its for its in kept if its.role != "configuration" and (bears(its) or "install" in its.told))
        return [] if in_code or not any(installs) or (corrected and prelude) else kept[-_MOST_IN_A_FIX:]
    others = [its for its in measures if its.role == "other" or (its.role == "chore" and is_setting(its))]
    return (kept or (others if len(others) <= 2 and not in_code else []))[-_MOST_IN_A_FIX:]


def _is_corrected(failure: _Attempt, after: _Attempt, clues: set[str]) -> bool:
    before, now = failure.manner, after.manner
    if is_slip(failure.step, before, now):
        return False
    # Leaving something out is a correction only if that is what the error is about.
    return bool(now - before) or any(word.startswith("-") and _words(word) & clues for word in before - now)


def _measures(steps: Sequence[Step], own: set[str], *, of_git: bool) -> Iterator[_Measure]:
    seen = set()
    for step in (its for its in steps if its.result == "worked"):
        found = []
        for path, added in step.edits.items():
            if is_configuration(path) and path not in own:
                gained = f", adding `{' '.join(added)}`" * bool(added)
                found.append(_Measure(step, f"Change `{path}`{gained}", "configuration"))
            elif not _PROSE.search(path):
                found.append(_Measure(step, f"Change `{path}`", "code"))
        if role := step.command and _role_of(step, of_git):
            found.append(_Measure(step, _quoted(step), role))
        yield from (its for its in found if its.told not in seen)
        seen |= {its.told for its in found}


def _role_of(step: Step, of_git: bool) -> str | None:
    parts = read_line(step.command).parts
    if any(_changes_code(part, of_git) for part in parts):
        return "code"
    return next(
        (role for role in ("set-up", "other", "chore", "history") if any(its.role == role for its in parts)), None
    )


def _changes_code(part: Part, of_git: bool) -> bool:
    """Unless git is what failed, to stash or to switch is to try other code."""
    return part.role == "edit" or (
        not of_git and bool(re.match(r"git (?:stash|checkout|switch|reset|pull|merge|rebase)", part.words))
    )


def _quoted(step: Step) -> str:
    where = f" in `{step.cwd}`" * (step.cwd != "." and not step.cwd.startswith("/"))
    return f"`{shorten(tidied(step.command), 300)}`{where}"


def _fix(failure: _Attempt, success: Step, measures: list[_Measure]) -> Fix:
    lines, steps = Complaint(failure.step.error).signature, tuple(its.told for its in measures)
    action = next((word for word in failure.part.arguments[:1] if re.fullmatch(r"[a-z][a-z:-]{1,19}", word)), "")
    name, error = f"{failure.part.launch[-1].rpartition('/')[2]} {action}".strip(), quotable(lines)
    text = f"`{name}` failed" + f' with "{error}"' * bool(error) + ". This got it to work:"
    words = "-".join(_WORD.findall((error or name).lower())[:5])[:40].rstrip("-")
    # By the steps' words, so that `-q` makes no second fix.
    digest = derive_id("fix", text, *map(digest_of_line, lines), *sorted(_words(" ".join(steps))), digits=8)
    return Fix(
        failure.step.id,
        success.id,
        success.time,
        tuple(map(kept_form, lines)),
        text,
        steps,
        tuple(dict.fromkeys(its.step.id for its in measures)),
        f"fix/{words}-{digest}",
        next(filter(None, (_doubt(its, failure.step) for its in measures)), None),
    )


def _doubt(measure: _Measure, failure: Step) -> str | None:
    parts = read_line(measure.step.command).parts
    destroys = any(_DESTROYING.search(its.words) and not re.match(DISPOSING, its.words) for its in parts)
    if destroys or _RISKY.search(f"{measure.told} {measure.step.command}"):
        return "A step fetches something, destroys something or weakens a safeguard."
    for part in parts:
        operands = [word for word in part.arguments if not word.startswith("-")] or [part.tool]
        if _NAMES_A_PACKAGE.search(" ".join((*part.launch, *part.arguments))) and operands[-1] in failure.advice:
            return "A step installs what a tool's output said to install."
    return None


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower())) - _COMMON
