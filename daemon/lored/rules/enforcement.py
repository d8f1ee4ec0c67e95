"""Finds the binding rules that an act goes against, and words the reason for stopping it.

A rule is binding if it is a guard, which refuses the act, or is marked `before`, which holds it once.
"""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from lored.hosts.events import REFUSAL, ToolCall
from lored.index import anchors, copies
from lored.index.rows import Row, Rows
from lored.model.activity.command_patterns import CommandPattern, pattern_from, pattern_of, program_of
from lored.model.activity.commands import is_cosmetic
from lored.model.caller import Caller, Place
from lored.model.coverage import covers
from lored.model.decoding import replace_surrogates
from lored.model.memories import Memory, body_checksum, one_line, shorten
from lored.model.screen import sanitize
from lored.recall.injection import WHOLE, InjectedItem, Injection, cost, defuse, id_and_source, staleness_of
from lored.recall.visibility import visible
from lored.rules.acts import Act, Run, act_of
from lored.rules.delivery import files_in_scope
from lored.rules.guarded_files import GuardedFiles
from lored.rules.written_files import ANY_FILE

_MOST_RULES = 1_000
_MOST_REASONS = 3
_REFUSED = (
    "Lore refused this call, and none of it ran. The user has made this rule binding, so do not reach the same end "
    "another way. If it has to be done, ask the user."
)
_HELD = (
    "Lore held this call once, and none of it ran. The user wants you to read this rule first. "
    "Make the call again, changed if the rule asks for that."
)


class Breach(NamedTuple):
    rule: Memory
    # What the act would do, in the rule's words or as a path, such as "run `npm install`".
    deed: str


def rules_filed_under(rows: Rows, caller: Caller, words: Iterable[str], files: str | None = None) -> list[Row]:
    """The live rules that the caller may see and that the index has under these words, oldest first."""
    if not (scopes := anchors.scopes_with_rules(rows, caller.place.scopes)):
        return []
    numbers = anchors.filed_under(rows, scopes, words, _MOST_RULES, files)
    return sorted(rows.select(visible(rows, caller), among=numbers), key=lambda row: row.n) if numbers else []


def breaches_of(rows: Rows, caller: Caller, act: Act) -> list[Breach]:
    """The binding rules that apply to an act. Shadowing is ignored, so that reusing a key lifts none."""
    words = {anchors.BINDING + program_of(run.words[0]) for run in act.runs}
    files = None
    if act.writes:
        words.add(anchors.BINDING)
        # The rules for other paths need not be read, unless a folder that those may be in is removed or searched.
        if not any(write.removes_tree or write.picked_name for write in act.writes):
            paths = (os.path.realpath(write.path).replace(os.sep, "/") for write in act.writes)
            files = replace_surrogates("\n".join(paths))
    rules = (row.memory() for row in rules_filed_under(rows, caller, words, files))
    guarded = GuardedFiles(caller.place)
    breaches = (Breach(rule, deed) for rule in rules if (deed := next(_deeds(rule, caller.place, act, guarded), None)))
    return [breach for breach in breaches if not copies.is_replaced(rows, breach.rule, caller.place.root)]


def _deeds(rule: Memory, place: Place, act: Act, guarded: GuardedFiles) -> Iterator[str]:
    if not rule.details.commands:
        yield from (f"change {file}" for write in act.writes if (file := guarded.changed_by(rule, write)))
    for command in rule.details.commands:
        pattern = pattern_of(command)
        runs = (run for run in act.runs if pattern and run.matches(pattern))
        if any(is_in_reach(rule, place, run) and not _is_what_to_do_instead(rule, command, run) for run in runs):
            yield f"run `{command}`"


def is_in_reach(rule: Memory, place: Place, run: Run) -> bool:
    """Whether a command is run where a rule applies: in one of its folders, or with an argument that is in one."""
    if not (rule.paths or rule.details.section):
        return True
    if run.folder is None:
        return is_in_folders(rule, place, [])
    arguments = (os.path.join(run.folder, word.rpartition("=")[2]) for word in run.words[1:20])
    return is_in_folders(rule, place, [run.folder, *filter(os.path.exists, arguments)])


def is_in_folders(rule: Memory, place: Place, paths: list[str]) -> bool:
    """Whether a path is in a rule's folders. Only these confine a command, which seldom names the files it bears on."""
    root = place.owner_of(rule.scope).root or ""
    widened = replace(rule, paths=tuple(_whole_folder(glob, root) for glob in rule.paths))
    if set(widened.paths) == {"**"}:
        return True
    files = files_in_scope(place, rule.scope, paths)
    return any(covers(widened, os.path.normpath(f"{file}/{ANY_FILE}")) for file in files)


def _whole_folder(glob: str, root: str) -> str:
    """A glob for all that is in another's folder: `web/**` for `web/**/*.ts`, and `**` for `*.py`."""
    folder, _, name = glob.removeprefix("./").rpartition("/")
    path = os.path.join(root, glob.lstrip("/"))
    names_files = re.search(r"[*?]|.\.", name) or os.path.isfile(path)
    if glob.startswith("!") or os.path.isdir(path) or not names_files:
        return glob
    return f"{folder.removesuffix('**').rstrip('/')}/**".lstrip("/")


def _is_what_to_do_instead(rule: Memory, command: str, run: Run) -> bool:
    """Whether a run is one that the rule advises, although the rule's command matches it."""
    guarded = pattern_of(command)
    # A first word with a capital, as in "Run pnpm add", is no part of the command.
    texts = re.sub(r"\A[A-Z][a-z]+ |(?<=\w)\.\Z", "", rule.details.instead or "").split("`")
    for advised in (found for text in texts for found in act_of(ToolCall("", text), None).runs):
        pattern = pattern_from(advised.words)
        if not (guarded and pattern and advised.matches(guarded)):
            continue
        if (advised.launcher or advised.words[0]) != command.split()[0]:
            # The advice is to start the program in another way, and flags such as `-q` are beside the point.
            pattern = pattern._replace(flags=frozenset(flag for flag in pattern.flags if not is_cosmetic(flag)))
            if _is_started_like(run, advised) and run.matches(pattern):
                return True
        elif run.matches(pattern) and _asks_for_more(pattern, guarded):
            return True
    return False


def _asks_for_more(advised: CommandPattern, guarded: CommandPattern) -> bool:
    def parts(pattern: CommandPattern) -> set[str]:
        return {*pattern.flags, *(os.path.normpath(found.word) for found in pattern.operands + pattern.values)}

    return not parts(advised) <= parts(guarded)


def _is_started_like(run: Run, advised: Run) -> bool:
    """Advice to use `python` is followed by any Python, and advice that gives a path only by that path."""
    if advised.launcher and "/" not in advised.launcher:
        return program_of(run.launcher) == program_of(advised.launcher)
    start, advised_start = run.launcher or run.words[0], advised.launcher or advised.words[0]
    return start in (advised_start, f"./{advised_start}")


def reason_for(breaches: list[Breach]) -> Injection:
    """What the model is told in place of the call's result. The rules must be all guards, or none."""
    lines, items = [_REFUSED if breaches[0].rule.details.guard else _HELD], []
    for rule, deed in breaches[:_MOST_REASONS]:
        parts = [f"- The call would {shorten(one_line(deed), 200)}.", f"Rule: {_sentence(rule.text)}"]
        if rule.details.evidence:
            parts.append(f"Why: {_sentence(rule.details.evidence)}")
        if rule.details.instead:
            parts.append(f"Instead: {_sentence(rule.details.instead)}")
        if rule.stale:
            parts.append(f"({staleness_of(rule)})")
        lines.append(f"{' '.join(parts)} [{id_and_source(rule)}]")
        why = "it stopped a command" if rule.details.commands else "it stopped an edit"
        # The line names a part of the call, which no screen has seen yet.
        size, kept = cost(lines[-1]), sanitize(lines[-1])
        items.append(InjectedItem(rule.id, rule.scope, rule.key, why, body_checksum(rule), WHOLE, size, kept))
    return Injection("\n".join([REFUSAL, *map(defuse, lines), REFUSAL.replace("<", "</")]), tuple(items))


def _sentence(text: str) -> str:
    text = shorten(one_line(text), 600)
    return text if text.endswith((".", "!", "?", "…")) else f"{text}."
