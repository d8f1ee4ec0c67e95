"""When a change that sessions keep making is a trap, and how a trap is worded for a repository and for a machine."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lored.learning.evidence import Sighting
from lored.learning.lessons import Recovery

_LEAST_SESSIONS = 2
# A trap is judged by this many of the latest sessions that ran its failing form.
_LATEST_SESSIONS = 6
_FAILURES_PER_SUCCESS = 2
# These need no folder and no step, which would be a repository's own.
_MACHINE_KINDS = ("launcher", "variables", "flags", "quoting")
# Subcommands that many tools have, and that so tell nothing of a project.
_COMMON_SUBCOMMANDS = frozenset(
    """add api build check ci commit compose dev diff exec fetch format install issue lint log pr pull push run shell
    show start status sync test tool up update view x""".split()
)
_SWITCH_VALUES = ("0", "1", "true", "false")


class Wording(NamedTuple):
    text: str
    steps: tuple[str, ...] = ()
    # Whether it leaves out something that a repository's own trap says, such as a variable's value.
    is_partial: bool = False


def holds(sightings: Sequence[Sighting], worked: Mapping[str, float]) -> bool:
    """Whether the failing form fails as a rule. `worked` is when it last worked, in each session in which it did."""
    failed = {sighting.session: sighting.time for sighting in sightings}
    events = [(time, False) for session, time in failed.items() if time > worked.get(session, 0)]
    events += [(time, True) for session, time in worked.items() if time >= failed.get(session, 0)]
    latest = [has_worked for _, has_worked in sorted(events)[-_LATEST_SESSIONS:]]
    failures, successes = latest.count(False), latest.count(True)
    if failures < max(_LEAST_SESSIONS, _FAILURES_PER_SUCCESS * successes):
        return False
    return not latest[-1] and any(sighting.is_firm for sighting in sightings)


def wording_for_repository(recovery: Recovery) -> Wording:
    """A trap is told before any error has been seen, so it quotes no output."""
    if recovery.kind == "steps":
        return Wording(f"{recovery.failing} can fail here until this has been done:", recovery.steps)
    return Wording(f"{recovery.failing} fails here; {recovery.remedy}.")


def wording_for_machine(recovery: Recovery) -> Wording | None:
    """Word a trap with only the names of programs, flags and variables. None if that would make no sense."""
    if recovery.kind not in _MACHINE_KINDS or "/" in recovery.name.split()[0]:
        return None
    program = recovery.name.split()[0]

    def only_names(quoted: re.Match[str]) -> str:
        return f"`{' '.join(_names_in(quoted[1], recovery.kind, program))}`"

    failing, remedy = (re.sub(r"`([^`]+)`", only_names, text) for text in (recovery.failing, recovery.remedy))
    if recovery.kind == "quoting":
        failing = recovery.failing
    if recovery.kind == "launcher" and (failing, remedy) != (recovery.failing, recovery.remedy):
        return None
    is_partial = remedy != recovery.remedy
    return Wording(f"{failing} fails on this machine; {remedy}{' set' if is_partial else ''}.", (), is_partial)


def _names_in(command: str, kind: str, program: str) -> list[str]:
    """The words of a command that are names of programs, flags and variables, without their values."""
    names = []
    words = command.split()
    has_variables = re.match(r"\w+=", command) is not None
    for at, word in enumerate(words):
        name, _, value = word.partition("=")
        if has_variables:
            is_name = re.match(r"[A-Z_][A-Z\d_]*=", word) is not None or at == 0
        elif word.startswith("-"):
            # What follows a single dash and a letter may be a value.
            name = name if name.startswith("--") or kind == "launcher" or "=" in word else name[:2]
            is_name = re.fullmatch(r"-[\w-]*", name) is not None
        else:
            is_name = word in _COMMON_SUBCOMMANDS or word == program or (at == 0 and "/" not in word)
        if is_name:
            names.append(word if value in _SWITCH_VALUES else name)
    return names
