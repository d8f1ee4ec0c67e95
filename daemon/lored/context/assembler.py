"""The one place that decides what an agent is told. The hooks, the `context` tool and the previews all ask it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lored.context.briefing import brief, brief_on_open_work
from lored.context.leads import Lead
from lored.context.matching import brief_for_task, for_files, recall_again, recall_for, recall_for_files, with_stand_ins
from lored.episodes.notices import notices_for
from lored.episodes.service import Episodes
from lored.hosts import HOSTS
from lored.hosts.events import Event, ToolCall
from lored.index.anchors import scopes_with_other_memories, scopes_with_rules
from lored.index.index import Index
from lored.learning.handoff_notices import Reason
from lored.learning.handoffs import line_of
from lored.learning.intents import asks_for_work
from lored.learning.known_fixes import standing_failure_notice
from lored.learning.service import Learner
from lored.model.caller import Caller
from lored.recall.injection import Injection, Shown, cost
from lored.recall.ledger import EPISODES, HANDOFF, OVERLAP, PATHS, RULES, STANDING, ModelContext
from lored.recall.relevance import TextMatches
from lored.rules.command_rules import rules_for_commands
from lored.rules.delivery import rules_for
from lored.system.config.settings import MOST_CHARACTERS, Settings

# Past 10,000 characters, Claude Code shows the model only the start of a hook's text.
_MOST_AT_ONCE = 9_900
_WAITING = "This repository has memory files ({count}) that wait until the user accepts them with `lorectl trust`."


class Occasion(NamedTuple):
    """The hook events at which Lore may inject text, and what is known about the session at that moment."""

    # The events to answer, oldest first. There are several if the host ignores a hook's output at the earlier ones.
    events: Sequence[Event]
    # The memories that match the last event, if that is a prompt and they have been looked up already.
    wording: TextMatches | None = None
    # The files that the agent is reading or editing. If they are in another repository, also the caller built for it.
    files: Sequence[str] = ()
    caller_at_files: Caller | None = None
    # The command or the edit that the last event is about, which may foretell a command that has rules.
    tool_call: ToolCall | None = None
    # The memories that weakly matched the session's task, and that one of those files may confirm.
    leads: Sequence[Lead] = ()
    # The session's latest prompts, newest first. They are searched for the trigger words of rules.
    task: str = ""
    # Whether the last event is the first prompt that states a task since the session began, or was compacted or
    # cleared. What was held back at the start comes with that prompt.
    is_first_task: bool = False
    # Whether to say where an earlier session stopped, if its work goes on.
    wants_handoff: bool = False
    # Whether an earlier prompt has stated a task.
    has_task: bool = False
    # Whether to remind the session of where it was before it was compacted, and what its prompts had brought up.
    was_compacted: bool = False
    lost_ids: Sequence[str] = ()
    # Whether the briefing was asked for, and so is given in full.
    was_asked_for: bool = False

    @property
    def prompt(self) -> str:
        """The user's words, if the last event is a prompt."""
        return self.events[-1].text if self.events and self.events[-1].kind == "prompt" else ""


class AnswerPart(NamedTuple):
    # The event under which the ledger records the injection.
    event: str
    injection: Injection


def in_reading_order(parts: Sequence[AnswerPart]) -> list[AnswerPart]:
    """The rules first, and then the other parts in their order."""
    return sorted(parts, key=lambda part: part.event != RULES)


def requests_taken_over(parts: Sequence[AnswerPart]) -> list[str]:
    """The request of each hand-off in an answer."""
    requests = [line_of(part.injection.text, "Request") for part in parts if part.event == HANDOFF]
    return list(filter(None, requests))


def text_of(parts: Sequence[AnswerPart]) -> str:
    return "\n".join(part.injection.text for part in in_reading_order(parts) if part.injection.text)


@dataclass
class Assembler:
    """Builds one answer for one caller. It writes nothing: the code that sends the answer records it in the ledger."""

    index: Index
    learner: Learner
    episodes: Episodes
    caller: Caller
    settings: Settings
    # Reads from the ledger what the model has been told. It is a function so that the read happens only when needed.
    read_context: Callable[[], ModelContext] = ModelContext
    # The most characters for the whole answer. If set, it replaces the configured budgets, and rules get room first.
    limit: int | None = None
    _parts: list[AnswerPart] = field(default_factory=list, init=False)

    @functools.cached_property
    def _context(self) -> ModelContext:
        return self.read_context()

    def for_occasion(self, occasion: Occasion) -> list[AnswerPart]:
        """What a hook injects."""
        hooks, sessions = self.settings.hooks, self.settings.sessions
        if self.caller.mode == "off":
            return []
        wants_rules = hooks.rules and bool(occasion.files or any(event.kind != "failure" for event in occasion.events))
        if hooks.rules:
            task = occasion.task if occasion.events else ""
            self._add_rules_for_commands(occasion.caller_at_files or self.caller, occasion.tool_call, task)
        if wants_rules and self.limit:
            self._add_rules(occasion)
        for event in occasion.events:
            if getattr(hooks, event.kind):
                self._add_memories(event, occasion)
        if occasion.prompt and hooks.prompt and hooks.episodes:
            prompt = f"{occasion.prompt}\n{occasion.events[-1].plan}"
            self._add_episodes(prompt, self._budget(self.settings.budgets.episodes), with_files=occasion.is_first_task)
        if occasion.files and hooks.paths:
            self._add_memories_for_files(occasion)
        if sessions.handoff and sessions.record:
            self._add_handoffs(occasion)
        if hooks.session_start and hooks.prompt:
            self._add_memories_for_ongoing_work(occasion)
        if wants_rules and not self.limit:
            self._add_rules(occasion)
        return self._parts

    def for_task(self, task: str, files: Sequence[str], wording: TextMatches) -> list[AnswerPart]:
        """The answer to an agent that asks about a task or some files. The `hooks` settings do not apply."""
        caller, budgets = self.caller, self.settings.budgets
        room = self.limit or (MOST_CHARACTERS - budgets.session_start if files else budgets.rules)
        self._add(RULES, rules_for(self.index, caller, files, task, {}, budget=room, spare=room))
        self._add_rules_for_commands(caller, None, task)
        covering = for_files(self.index, caller, with_stand_ins(caller, files))
        budget = self._room_left() if self.limit else budgets.session_start
        self._add("context", brief_for_task(self.index, caller, wording, covering, budget))
        if task:
            self._add_episodes("\n".join([task, *files]), self._budget(budgets.episodes), with_files=True)
        return self._parts

    def unsent_rules(self, task: str, files: Sequence[str], shown: Shown) -> list[AnswerPart]:
        """The answer to an agent that asks for the rules that it has not been shown yet."""
        room = self.limit or MOST_CHARACTERS
        self._add(RULES, rules_for(self.index, self.caller, files, task, shown, budget=room, spare=room))
        self._add(RULES, rules_for_commands(self.index.rows, self.caller, None, task, shown, budget=self._room_left()))
        return self._parts

    def _add(self, event: str, injection: Injection) -> None:
        if injection.text or injection.missed or injection.fixes:
            self._parts.append(AnswerPart(event, injection))
            self._context.add(event, injection)

    def _room_left(self) -> int:
        """How many characters of the limit are left after the parts so far, counting a line break after each."""
        texts = [part.injection.text for part in self._parts if part.injection.text]
        return (self.limit or _MOST_AT_ONCE) - sum(cost(text) + 1 for text in texts)

    def _budget(self, configured: int) -> int:
        return min(self._room_left() if self.limit else configured, self.settings.budgets.total - self._context.spent)

    def _add_memories(self, event: Event, occasion: Occasion) -> None:
        index, caller, context = self.index, self.caller, self._context
        budget = self._budget(getattr(self.settings.budgets, event.kind))
        if budget <= 0:
            return
        instructions = "" if event.kind in context.instructed else getattr(self.settings.instructions, event.kind)
        if event.kind in ("session_start", "subagent"):
            remark = ""
            if event.kind == "session_start" and caller.place.waiting_files and not context.spent:
                remark = _WAITING.format(count=caller.place.waiting_files)
            style, subagent = self.settings.briefing, event.kind == "subagent"
            injection = brief(
                index,
                caller,
                style,
                budget,
                context.shown,
                instructions=instructions,
                remark=remark,
                subagent=subagent,
                full=subagent or occasion.was_asked_for or not self._prompts_carry_context(),
                is_repeat=bool(context.spent),
            )
        else:
            if event.kind == "prompt" and asks_for_work(event.text):
                # This is what a full briefing has, so it gets a briefing's budget.
                room = self._budget(self.settings.budgets.session_start)
                self._add(event.kind, brief_on_open_work(index, caller, room, context.shown))
                budget = self._budget(self.settings.budgets.prompt)
            is_last = event is occasion.events[-1]
            wording, is_first_task = (occasion.wording, occasion.is_first_task) if is_last else (None, False)
            injection = recall_for(
                index, caller, event, wording, budget, context.shown, instructions, is_first_task=is_first_task
            )
        self._add(event.kind, injection)
        if event.kind == "failure" and not injection.fixes and self.settings.sessions.fixes:
            room = budget - cost(injection.text)
            self._add(STANDING, standing_failure_notice(self.learner.evidence, caller, event.text, room, context.shown))

    def _prompts_carry_context(self) -> bool:
        host = HOSTS.get(self.caller.host or "")
        is_on = self.settings.hooks.prompt and self.settings.budgets.prompt > 0
        return is_on and (host is None or host.injects_at_prompts)

    def _add_memories_for_files(self, occasion: Occasion) -> None:
        caller = occasion.caller_at_files or self.caller
        if caller.mode == "off" or not (
            occasion.leads or scopes_with_other_memories(self.index.rows, caller.place.scopes)
        ):
            return
        budgets = self.settings.budgets
        # Reading many files must leave room for the memories that prompts and errors bring up.
        budget = min(self._budget(budgets.paths), budgets.total // 2 - self._context.spent_on_paths)
        if budget > 0:
            shown = self._context.shown
            self._add(PATHS, recall_for_files(self.index, caller, occasion.files, occasion.leads, budget, shown))

    def _add_episodes(self, task: str, budget: int, *, with_files: bool) -> None:
        caller = self.caller
        find = functools.partial(notices_for, caller=caller, task=task, with_files=with_files)
        if budget > 0 and (notices := self.episodes.look(caller, caller.place.scopes, find)):
            self._add(EPISODES, notices.injection(budget, self._context.shown))

    def _add_handoffs(self, occasion: Occasion) -> None:
        rows, caller = self.index.rows, self.caller
        if occasion.wants_handoff and self.settings.hooks.session_start:
            reason = Reason(
                occasion.prompt,
                was_compacted=occasion.was_compacted,
                was_asked_for=occasion.was_asked_for,
                is_last_chance=not occasion.prompt and not self._prompts_carry_context(),
                has_task=occasion.has_task,
            )
            self._add_notice(HANDOFF, functools.partial(self.learner.handoffs.last_stop_notice, rows, caller, reason))
        if occasion.files:
            self._add_notice(
                OVERLAP, functools.partial(self.learner.handoffs.overlap_notice, rows, caller, occasion.files)
            )

    def _add_memories_for_ongoing_work(self, occasion: Occasion) -> None:
        """No prompt states the task of work that goes on after a compaction, or is taken over from a hand-off."""
        index, caller, configured = self.index, self.caller, self.settings.budgets.prompt
        if occasion.lost_ids and (budget := self._budget(configured)) > 0:
            self._add("prompt", recall_again(index, caller, occasion.lost_ids, budget, self._context.shown))
        for request in requests_taken_over(self._parts):
            if (budget := self._budget(configured)) > 0:
                event, shown = Event(kind="prompt", text=request), self._context.shown
                recalled = recall_for(index, caller, event, None, budget, shown, "", is_first_task=True)
                if recalled.text:
                    self._add(event.kind, recalled)

    def _add_notice(self, event: str, notice: Callable[[int, Shown], Injection]) -> None:
        # There is seldom a notice. Checking first as if nothing had been shown avoids reading the ledger.
        if notice(self.limit or self.settings.budgets.handoff, {}).text:
            self._add(event, notice(self._budget(self.settings.budgets.handoff), self._context.shown))

    def _add_rules_for_commands(self, caller: Caller, tool_call: ToolCall | None, task: str) -> None:
        rows = self.index.rows
        if caller.mode == "off" or not (tool_call or task) or not scopes_with_rules(rows, caller.place.scopes):
            return
        find = functools.partial(rules_for_commands, rows, caller, tool_call, task)
        budget = self._room_left() if self.limit else min(self.settings.budgets.rules, self._room_left())
        # There is seldom such a rule. Checking first as if nothing had been shown avoids reading the ledger.
        if find({}, budget=budget) != Injection():
            self._add(RULES, find(self._context.shown, budget=budget))

    def _add_rules(self, occasion: Occasion) -> None:
        rows, caller, budgets = self.index.rows, occasion.caller_at_files or self.caller, self.settings.budgets
        if caller.mode == "off" or not scopes_with_rules(rows, caller.place.scopes):
            return
        for_commands = sum(cost(part.injection.text) + 1 for part in self._parts if part.event == RULES)
        budget = self._room_left() if self.limit else min(budgets.rules - for_commands, self._room_left())
        spare = self.limit or budgets.total - self._context.spent_on_rules
        shown = self._context.shown
        room = {"budget": budget, "spare": spare, "reserve": 0 if self.limit else budgets.total // 2}
        self._add(RULES, rules_for(self.index, caller, occasion.files, occasion.task, shown, **room))
