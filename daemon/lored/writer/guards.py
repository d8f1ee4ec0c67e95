"""What each kind of memory requires, who may change what, and which changes wait for review."""

import fnmatch
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from lored.index import rule_rows
from lored.model import limits
from lored.model.caller import Caller, Provenance
from lored.model.coverage import compile_paths
from lored.model.details import BINDING_FIELDS, KINDS_BY_FIELD, NO_DETAILS, PROCEDURE, RULE, STATE, Details
from lored.model.errors import Conflict, Forbidden, Invalid, TooLarge
from lored.model.graph.claims import slug
from lored.model.lifecycles import ACTIVE, REJECTED, WAITING
from lored.model.memories import Change, Memory, shorten
from lored.model.safety import concerns_in, fetches_or_escalates
from lored.system.config.settings import Settings
from lored.writer.changes import is_more_than_repetition
from lored.writer.requests import Fields, MemoryState
from lored.writer.writer import Draft

_NEXT_SENTENCE = re.compile(r"(?<!e\.g)(?<!i\.e)(?<!\bvs)(?<!etc)(?<=[\w)\"'`]{2})[.!?] +[A-Z]|\n\s*(?:\n|[-*] )")
_OUTSIDE_REPOSITORY = re.compile(r"(?:~\w*|\$HOME|\$\{HOME\}|\.\.)(?:/|\Z)|/(?:home|Users)/[^/]+/\.\w")
# The details of a rule that can change without changing what the rule says.
_ANNOTATIONS = {"evidence", "links", "always", "triggers", "entities", "cues"}


class Clash(NamedTuple):
    rule: Memory
    # False if the two rules only might go against each other.
    is_clear: bool = True


class Around(NamedTuple):
    """A write's context, looked up beforehand: the related memories, and whether the write must be reviewed."""

    # The memories that the request names, by the address that it gives.
    referred: Mapping[str, Memory] = {}
    # An active rule that has the new rule's key or contradicts it, or an inactive rule with the same words.
    clash: Clash | None = None
    # A reason for the write to wait for review, whatever the guards find.
    waits: str | None = None
    # The memory waits in the device store, and is to move to the personal store once it is approved.
    syncs_if_approved: bool = False


class Ruling(NamedTuple):
    # Why the change waits for review. None if it takes effect at once.
    waits: str | None = None
    note: str | None = None
    forced: bool = False
    automatic: bool = False

    def on(self, change: Change) -> Change:
        """Return the change with this ruling recorded in it."""
        note = " ".join(filter(None, [self.note, self.waits])) or None
        details = change.details | ({"automatic": True} if self.automatic else {})
        return replace(change, proposed=bool(self.waits), note=note, forced=self.forced, details=details)


class _After(NamedTuple):
    """A memory as it would be after a change. The title is empty unless the change sets one."""

    kind: str
    text: str
    title: str
    details: Details


@dataclass
class Guards:
    caller: Caller
    settings: Settings
    request: Fields
    around: Around
    reason: str | None
    # Set if the memory is being imported or was learned, which relaxes some checks.
    imported: MemoryState | None = None

    def ruling(self, draft: Draft, before: Memory | None, change: Change) -> Ruling:
        """Decide whether a change to `before`, the version that readers get, waits for review. Raises to refuse it."""
        if not is_more_than_repetition(change, before):
            return Ruling()
        base = before if before and before.status != REJECTED else None
        old_kind = base.kind if base else None
        after = _applied(change, base)
        _check_fields(change, after.kind)
        self._check_rule_and_paths(change, after)
        self._check_procedure(change, after)
        _check_state(base, change, after)
        _check_binding(base, change, after)
        self._check_tags(change)
        forced = self._overrides_read_only(base)
        waits = self.around.waits
        automatic = False
        if self.caller.kind == "agent" and RULE in (after.kind, old_kind):
            waits = " ".join(self._doubts_about_rule(draft, before, change, after)) or waits
            automatic = not waits and old_kind != RULE
        elif PROCEDURE in (after.kind, old_kind) and self._procedure_needs_review(base, change):
            waits = "A procedure always waits for review."
        if binding := self._binding_needs_review(base, change, after):
            waits, automatic = " ".join(filter(None, [binding, waits])), False
        if not waits and base and base.status == WAITING:
            waits = "It is a change to a proposal."
        return Ruling(waits or None, self.reason if change.status is UNSET else None, forced, automatic)

    def _binding_needs_review(self, before: Memory | None, change: Change, after: _After) -> str | None:
        """Why a change waits, if it makes, changes or lifts a rule that stops calls and no person has made it."""
        is_from_repository = self.imported and self.imported.published
        if self.caller.kind == "person" and not is_from_repository:
            return None
        if before and before.is_binding:
            return "Only the user changes or lifts a rule that stops calls."
        # A memory that was a guard before it became another kind has kept the field.
        becomes_rule = change.kind == RULE and (after.details.guard or after.details.before)
        if not (becomes_rule or any(change.details.get(name) for name in BINDING_FIELDS)):
            return None
        # This is kept as the proposal's note, so that an older Lore, which knows no guards, shows it in its inbox too.
        calls = ", ".join(f"`{command}`" for command in after.details.commands) or "edits of its paths"
        return f"It makes Lore {'refuse' if after.details.guard else 'hold'} {shorten(calls, 300)}."

    def _overrides_read_only(self, before: Memory | None) -> bool:
        if not (before and before.details.read_only):
            return False
        if not (self.request.force and self.reason):
            raise Forbidden(f"{before.address} is read-only. To change it all the same, use `force` and `reason`.")
        return True

    def _check_tags(self, change: Change) -> None:
        settings = self.settings
        default_tags = set(settings.tags).union(*(defaults.tags for defaults in settings.defaults.values()))
        for tag, added in change.tags.items():
            if added and not (self.imported or tag in default_tags or is_allowed(tag, settings.allowed_tags)):
                raise Invalid(f"The tag {tag!r} is not allowed here. Use: {', '.join(settings.allowed_tags)}.")

    def _check_rule_and_paths(self, change: Change, after: _After) -> None:
        if after.kind == RULE and (change.text or change.kind):
            limit = limits.FILE_RULE_CHARACTERS if self.imported else limits.RULE_CHARACTERS
            if len(after.text) > limit and not after.details.marked:
                raise TooLarge(
                    f"The rule has {len(after.text):,} characters, and the limit is {limit:,}. "
                    "Say it in one sentence. Give the reasons with `evidence`."
                )
            if not self.imported and _NEXT_SENTENCE.search(re.sub("`[^`]*`", "code", after.text)):
                raise Invalid("A rule is one sentence. Save each as its own rule. Give the reasons with `evidence`.")
        if after.kind == RULE or not self.imported:
            try:
                compile_paths(change.paths or ())
            except ValueError as error:
                raise Invalid(f"{error}. Write paths as in a .gitignore, such as src/api/** or *.sql.") from None

    def _check_procedure(self, change: Change, after: _After) -> None:
        if after.kind != PROCEDURE or not (change.kind or change.details.keys() & {"steps", "sources"}):
            return
        if not after.details.steps:
            raise Invalid("A procedure needs steps, and its text says when it applies. Give them with `steps`.")
        if len(after.details.sources) < 2 and not (self.imported and self.caller.kind == "person"):
            raise Invalid("A procedure comes from two or more memories or tasks. Give their ids with `sources`.")

    def _procedure_needs_review(self, before: Memory | None, change: Change) -> bool:
        if self.caller.kind != "agent" and self.imported and self.imported.status:
            return False
        if change.kind == PROCEDURE:
            return True
        # An agent may retire a procedure, or change its tags and verdicts, without review.
        if change.status is not UNSET and change.status.state != ACTIVE:
            change = replace(change, status=UNSET)
        return self.caller.kind == "agent" and is_more_than_repetition(replace(change, tags={}, verdicts={}), before)

    def _doubts_about_rule(self, draft: Draft, before: Memory | None, change: Change, after: _After) -> list[str]:
        """The reasons, if any, why an agent's change to a rule has to wait for review."""
        doubts = concerns_in(f"{after.text if change.text or change.kind else ''} ; {after.title}")
        if fetches_or_escalates(change.details.get("evidence") or ""):
            doubts.append("Its evidence names something to fetch or run.")
        if before and before.kind == RULE and before.status != REJECTED:
            return _doubts_about_changed_rule(before, change, after) + doubts
        doubts += self._doubts_about_new_rule(before, after)
        limit = self.settings.rules.per_session
        if not doubts and self._rules_activated_in_session(draft) >= limit:
            doubts.append(f"An agent's rules become active only up to {limit} a session.")
        return doubts

    def _doubts_about_new_rule(self, before: Memory | None, after: _After) -> Iterator[str]:
        if before and before.status == REJECTED and before.text == after.text:
            raise Conflict(f"The user has rejected that rule{f' ({before.reason})' if before.reason else ''}.")
        if not after.details.evidence:
            raise Invalid(
                "A rule needs `evidence`: where you saw that it holds, such as the user's words or a review. "
                "Add a `title` and `triggers` too."
            )
        if (clash := self.around.clash) and clash.rule.status == ACTIVE:
            verb = "clashes" if clash.is_clear else "may clash"
            yield f'It {verb} with {clash.rule.address}: "{clash.rule.text}"'
        elif clash or (before and before.status != ACTIVE):
            yield "A rule with its key or its words waits, or was rejected or retired."
        if self.imported:
            yield "It was imported by an agent."

    def _rules_activated_in_session(self, draft: Draft) -> int:
        caller = self.caller
        session = rule_rows.session_of(Provenance(kind="agent", host=caller.host, session=caller.session), caller.now)
        drafted = (entry for entries in draft.entries.values() for entry in entries)
        automatic = (entry for entry in drafted if (entry.body.get("details") or {}).get("automatic"))
        sessions = [rule_rows.session_of(entry.caller, caller.now) for entry in automatic]
        return rule_rows.activated_in(draft.rows, session) + sessions.count(session)


def _applied(change: Change, base: Memory | None) -> _After:
    kind, text, details = (base.kind, base.text, base.details) if base else ("lesson", "", NO_DETAILS)
    return _After(change.kind or kind, change.text or text, change.title or "", details.with_fields(change.details))


def _check_state(before: Memory | None, change: Change, after: _After) -> None:
    if before and STATE in (before.kind, after.kind):
        old_subject = before.details.subject
        if change.kind or (old_subject and slug(old_subject) != slug(after.details.subject or "")):
            raise Invalid("A state cannot change its kind or its subject. Archive it, and save a new memory.")


def _check_binding(before: Memory | None, change: Change, after: _After) -> None:
    details = after.details
    if after.kind != RULE or not (details.guard or details.before):
        return
    paths = (before.paths if before else ()) if change.paths is UNSET else change.paths
    if not (details.commands or paths or details.section):
        raise Invalid(
            "This rule has nothing to stop. Say what must not be run with `commands`, or edited with `paths`."
        )
    is_being_set = change.paths is not UNSET or any(change.details.get(name) for name in BINDING_FIELDS)
    if is_being_set and (outside := next(filter(_OUTSIDE_REPOSITORY.match, paths), None)):
        raise Invalid(
            f"{shorten(outside, 120)} is outside the repository, so this rule would never stop a call there. "
            "Give a path from the repository's root, or use your host's own deny rules."
        )


def _doubts_about_changed_rule(rule: Memory, change: Change, after: _After) -> list[str]:
    if rule.details.always and not (after.details.always and after.kind == RULE):
        raise Forbidden("Only the user can switch `always` off. Ask them to run `lorectl rule edit`.")
    if rule.status == WAITING and after.kind != RULE:
        raise Conflict("This rule waits for review, so it stays a rule. Remember a new memory instead.")
    return [] if _only_annotates(rule, change, after.details) else ["It changes a rule."]


def _only_annotates(rule: Memory, change: Change, after: Details) -> bool:
    """Whether agents would still get the same rule, at least as often. The title counts, as it may be all they see."""
    if change.details.keys() - _ANNOTATIONS:
        return False
    old_triggers = set(rule.details.triggers)
    is_shown_less = not old_triggers.issubset(after.triggers) or bool(after.triggers and not old_triggers)
    if (is_shown_less or change.title is not UNSET) and not (after.always or rule.details.automatic):
        return False
    return not is_more_than_repetition(replace(change, title=UNSET, tags={}, verdicts={}, details={}), rule)


def is_allowed(tag: str, allowed: tuple[str, ...]) -> bool:
    return not allowed or any(fnmatch.fnmatchcase(tag.casefold(), pattern.casefold()) for pattern in allowed)


def _check_fields(change: Change, kind: str) -> None:
    for name, value in change.details.items():
        if value is not None and kind not in KINDS_BY_FIELD.get(name, (kind,)):
            kinds = " or ".join(KINDS_BY_FIELD[name])
            raise Invalid(f"`{name}` is for a {kinds}, and this is a {kind}. Leave it out, or set the kind to {kinds}.")
