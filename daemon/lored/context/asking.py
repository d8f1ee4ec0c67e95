"""Asking the agent that is in a session to save a lesson, at the moments that `learning` notices."""

from msgspec.structs import replace

from lore_client.setup.edits import WiringRecord
from lored.index.index import Index
from lored.index.selection import Selection
from lored.learning.detour_watch import LiveDetour
from lored.learning.known_fixes import matching_fixes
from lored.learning.triggers import Trigger
from lored.model.caller import Caller
from lored.model.lifecycles import ACTIVE, WAITING
from lored.model.memories import Memory, one_line, short_id, shorten
from lored.recall.injection import defuse
from lored.recall.relevance import ASKED_FOR_THRESHOLD, match_by_words, relevant_memories
from lored.recall.visibility import visible
from lored.system.config.settings import Settings
from lored.system.home import Home

# How often one session is asked in passing. The request at the end of a turn comes only to a session never asked.
MOST_REQUESTS = 2
_SAVE = "with Lore's remember tool, in a sentence or two with cues. If not, say nothing of this."
_PROPOSE_A_GUARD = (
    " The user seems to have said this before. If it forbids a command or edits of some files, propose a guard for "
    "them to approve: remember a rule with evidence, guard: true, instead (what to do), and a list of commands or "
    "paths. The tool accepts these, though it does not list them all."
)
_AT_THE_END = (
    "If you learned something that would spare a later session the trouble, save it now with Lore's remember tool, "
    "quoting any error's exact words and what solved it, with cues. If not, just finish. This is asked only once."
)


def may_ask(home: Home, caller: Caller, settings: Settings) -> bool:
    """Whether the user lets Lore make this agent act, and the agent can save anything."""
    if settings.hooks.stop == "off" or caller.subagent or caller.writes_to is None:
        return False
    wirings = [wiring for wiring in WiringRecord(str(home.path)).answers.values() if wiring["wired"]]
    here = [
        wiring
        for wiring in wirings
        if wiring["host"] == caller.host and wiring["project"] in (None, "", caller.place.root)
    ]
    return all(wiring["hooks"] != "read-only" for wiring in here)


def memory_repeated_by(index: Index, caller: Caller, trigger: Trigger) -> Memory | None:
    """The memory that clearly says already what a correction says, so that the user has had to say it twice."""
    if trigger.kind != "correction":
        return None
    # An agent's rule about a command often still waits for review.
    selection = replace(visible(index.rows, caller), statuses=(ACTIVE, WAITING), hide_shadowed=True, unasked=True)
    matches = relevant_memories(index, selection, match_by_words(index, selection, trigger.sentence), 1)
    return matches[0].memory if matches else None


def request_after_prompt(index: Index, caller: Caller, trigger: Trigger, repeated: Memory | None) -> str:
    words = shorten(one_line(trigger.sentence), 120)
    if trigger.kind == "remember":
        evidence = f'The user asks you to remember something ("{words}").'
        ask = (
            "If it holds for later sessions, save it, even if it also goes into a file that other agents may not load,"
        )
    else:
        evidence = f'The user may be correcting you ("{words}").'
        ask = "If that shows a fact or a preference that holds for later sessions, save it"
    related = _related(index, visible(index.rows, caller), trigger.sentence)
    guard = _PROPOSE_A_GUARD if repeated and not repeated.is_binding else ""
    return _tagged(f"{evidence} {ask} {_SAVE}{_revise(related)}{guard}")


def request_after_detour(index: Index, caller: Caller, detour: LiveDetour) -> str:
    selection = visible(index.rows, caller)
    related = matching_fixes(index.rows, selection, detour.causes.splitlines()) or _related(
        index, selection, detour.causes
    )
    ask = f"If a later session would meet this too, save the cause and the cure {_SAVE}"
    return _tagged(f"{detour.evidence} {ask}{_revise(related)}")


def request_at_the_end(cause: str, settings: Settings) -> str:
    return _tagged(f"{cause} {_AT_THE_END}\n{settings.instructions.stop}".strip())


def _related(index: Index, selection: Selection, text: str) -> list[Memory]:
    selection = replace(selection, hide_shadowed=True)
    matches = relevant_memories(index, selection, match_by_words(index, selection, text), 1, ASKED_FOR_THRESHOLD)
    return [match.memory for match in matches]


def _revise(related: list[Memory]) -> str:
    if not related:
        return ""
    return f' If it is about {short_id(related[0].id)} ("{shorten(related[0].title, 80)}"), revise that instead.'


def _tagged(request: str) -> str:
    """Some hosts record the request as the user's words. The tags keep it out of the session's passages."""
    return f"<lore-request>Lore: {defuse(request)}</lore-request>"
