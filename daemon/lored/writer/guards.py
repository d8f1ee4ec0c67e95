"""What each kind requires, who may change what, and which changes wait for review."""

import fnmatch
import re
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from lored.index import rule_rows
from lored.model import limits
from lored.model.caller import Caller, Provenance
from lored.model.coverage import compile_paths
from lored.model.details import KINDS_BY_FIELD, NO_DETAILS, PROCEDURE, RULE, STATE, Details
from lored.model.errors import Conflict, Forbidden, Invalid, TooLarge
from lored.model.graph.claims import slug
from lored.model.lifecycles import ACTIVE, REJECTED, WAITING
from lored.model.memories import Change, Memory
from lored.model.safety import concerns_in, fetches_or_escalates
from lored.system.config.settings import Settings
from lored.writer.changes import is_more_than_repetition
from lored.writer.requests import Fields, MemoryState
from lored.writer.writer import Draft

_NEXT_SENTENCE = re.compile(r"(?<!e\.g)(?<!i\.e)(?<!\bvs)(?<!etc)(?<=[\w)\"'`]{2})[.!?] +[A-Z]|\n\s*(?:\n|[-*] )")
_ANNOTATIONS = {"evidence", "links", "always", "triggers", "entities"}


class Around(NamedTuple):
    """What a write needs to know of other memories. They are found beforehand, among those that the caller sees."""

    referred: Mapping[str, Memory] = {}
    # An active rule that this one goes against.
    clash: Memory | None = None
    # Why it waits in any case.
    waits: str | None = None
    # It waits in the device store, and is to move to the personal one once it is approved.
    syncs_if_approved: bool = False


class Ruling(NamedTuple):
    waits: str | None = None
    note: str | None = None
    forced: bool = False
    automatic: bool = False

    def on(self, change: Change) -> Change:
        note = " ".join(filter(None, [self.note, self.waits])) or None
        details = change.details | ({"automatic": True} if self.automatic else {})
        return replace(change, proposed=bool(self.waits), note=note, forced=self.forced, details=details)


class _After(NamedTuple):
    kind: str
    text: str
    title: str
    details: Details


class Guards:
    def __init__(
        self,
        caller: Caller,
        settings: Settings,
        request: Fields,
        around: Around,
        reason: str | None,
        state: MemoryState | None = None,
    ) -> None:
        self._caller, self._settings, self._request = caller, settings, request
        self._around, self._reason = around, reason
        self._importing = state is not None
        self._brings_status = bool(state and state.status)

    def ruling(self, draft: Draft, before: Memory | None, change: Change) -> Ruling:
        """On a change to what is served now. Raises if it is refused."""
        if not is_more_than_repetition(change, before):
            return Ruling()
        base = before if before and before.status != REJECTED else None
        after = _After(
            change.kind or (base.kind if base else "lesson"),
            change.text or (base.text if base else ""),
            change.title or "",
            (base.details if base else NO_DETAILS).with_fields(change.details),
        )
        _check_fields(change, after.kind)
        self._check_kind(base, change, after)
        self._check_tags(change)
        ruling = Ruling(note=None if change.status is not UNSET else self._reason, forced=self._overrides(base))
        waits = self._around.waits
        if self._caller.kind == "agent" and RULE in (after.kind, base and base.kind):
            waits = " ".join(self._doubts_about_rule(draft, before, change, after)) or waits
            ruling = ruling._replace(automatic=not waits and not (base and base.kind == RULE))
        elif PROCEDURE in (after.kind, base and base.kind) and self._is_new_procedure(base, change):
            waits = "A procedure always waits for review."
        return ruling._replace(
            waits=waits or ("It is a change to a proposal." if base and base.status == WAITING else None)
        )

    def _overrides(self, before: Memory | None) -> bool:
        if not (before and before.details.read_only):
            return False
        if not (self._request.force and self._reason):
            raise Forbidden(f"{before.address} is read-only. To change it all the same, send `force` and a `reason`.")
        return True

    def _check_tags(self, change: Change) -> None:
        settings = self._settings
        defaults = {*settings.tags, *(tag for its in settings.defaults.values() for tag in its.tags)}
        for tag in (tag for tag, added in change.tags.items() if added and tag not in defaults and not self._importing):
            if not is_allowed(tag, settings.allowed_tags):
                raise Invalid(f"The tag {tag!r} is not allowed here. Use: {', '.join(settings.allowed_tags)}.")

    def _check_kind(self, before: Memory | None, change: Change, after: _After) -> None:
        if after.kind == RULE and (change.text or change.kind):
            if len(after.text) > limits.RULE_CHARACTERS and not after.details.marked:
                raise TooLarge(
                    f"The rule has {len(after.text):,} characters, and the limit is {limits.RULE_CHARACTERS}. "
                    "Say it in one sentence, and give the reasons as `evidence`."
                )
            if not self._importing and _NEXT_SENTENCE.search(re.sub("`[^`]*`", "code", after.text)):
                raise Invalid("A rule is one sentence. Save each as its own rule, and give the reasons as `evidence`.")
        try:
            compile_paths(change.paths or ()) if after.kind == RULE or not self._importing else None
        except ValueError as error:
            raise Invalid(f"{error}. Write `paths` as in a .gitignore, such as src/api/** or *.sql.") from None
        if after.kind == PROCEDURE and (change.kind or change.details.keys() & {"steps", "sources"}):
            if not after.details.steps:
                raise Invalid("A procedure needs `steps`, a list. Its `text` says when it applies.")
            if len(after.details.sources) < 2 and not (self._importing and self._caller.kind == "person"):
                raise Invalid(
                    "A procedure needs `sources`: the ids of two or more memories or tasks that it comes from."
                )
        if before and STATE in (before.kind, after.kind) and (change.kind or "subject" in change.details):
            subjects = {slug(its.subject or "") for its in (before.details, after.details)}
            if change.kind or (before.details.subject and len(subjects) > 1):
                raise Invalid("A state stays the state of its subject. Archive it, and remember a new memory.")

    def _is_new_procedure(self, before: Memory | None, change: Change) -> bool:
        if self._caller.kind != "agent" and self._brings_status:
            return False
        if change.kind == PROCEDURE:
            return True
        retiring = change.status is not UNSET and change.status.state != ACTIVE
        rest = replace(change, status=UNSET) if retiring else change
        return self._caller.kind == "agent" and is_more_than_repetition(replace(rest, tags={}, verdicts={}), before)

    def _doubts_about_rule(self, draft: Draft, before: Memory | None, change: Change, after: _After) -> list[str]:
        """Why an agent's change to a rule has to wait, if it has to."""
        doubts = concerns_in(f"{after.text if change.text or change.kind else ''} ; {after.title}")
        if fetches_or_escalates(change.details.get("evidence") or ""):
            doubts.append("Its evidence names something to fetch or run.")
        if before and before.kind == RULE and before.status != REJECTED:
            if before.details.always and not (after.details.always and after.kind == RULE):
                raise Forbidden("Only the user can switch `always` off. Ask them to run `lorectl rule edit`.")
            if before.status == WAITING and after.kind != RULE:
                raise Conflict("This rule waits for review, so it stays a rule. Remember a new memory instead.")
            return doubts if _only_annotates(before, change, after.details) else ["It changes a rule.", *doubts]
        if before and before.status == REJECTED and before.text == after.text:
            raise Conflict(f"The user has rejected that rule{f' ({before.reason})' if before.reason else ''}.")
        if not after.details.evidence:
            raise Invalid(
                "A rule needs `evidence`: where you saw that it holds, such as the user's words or a review. "
                "Add a `title`, `triggers` and `links` too."
            )
        if (clash := self._around.clash) and clash.status == ACTIVE:
            doubts.append(f'It clashes with {clash.address}: "{clash.text}"')
        elif clash or (before and before.status != ACTIVE):
            doubts.append("A rule with its key or its words waits, or was rejected or retired.")
        if self._importing:
            doubts.append("It was imported by an agent.")
        if not doubts and self._activated(draft) >= (limit := self._settings.rules.per_session):
            doubts.append(f"An agent's rules become active only up to {limit} a session.")
        return doubts

    def _activated(self, draft: Draft) -> int:
        caller = self._caller
        session = rule_rows.session_of(Provenance(kind="agent", host=caller.host, session=caller.session), caller.now)
        drafted = (its for entries in draft.entries.values() for its in entries if its.body.get("details"))
        return rule_rows.activated_in(draft.rows, session) + sum(
            bool(its.body["details"].get("automatic")) and rule_rows.session_of(its.caller, caller.now) == session
            for its in drafted
        )


def _only_annotates(rule: Memory, change: Change, after: Details) -> bool:
    """Whether the model would go on being told the same, at least as often. A title may be all that it is told."""
    had, free = rule.details, after.always or rule.details.automatic
    narrows = not {*had.triggers} <= {*after.triggers} or bool(after.triggers and not had.triggers)
    if change.details.keys() - _ANNOTATIONS or (not free and (narrows or change.title is not UNSET)):
        return False
    return not is_more_than_repetition(replace(change, title=UNSET, tags={}, verdicts={}, details={}), rule)


def is_allowed(tag: str, allowed: tuple[str, ...]) -> bool:
    return not allowed or any(fnmatch.fnmatchcase(tag.casefold(), pattern.casefold()) for pattern in allowed)


def _check_fields(change: Change, kind: str) -> None:
    for name, value in change.details.items():
        if value is not None and kind not in KINDS_BY_FIELD.get(name, (kind,)):
            kinds = " or ".join(KINDS_BY_FIELD[name])
            raise Invalid(f"`{name}` is for a {kinds}, and this is a {kind}. Send `kind` as {kinds}, or leave it out.")
