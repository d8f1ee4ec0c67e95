"""Every setting, with its type, its default and its meaning."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from lore_client import embedding
from lored.model import limits, scopes
from lored.model.caller import EVERY, OWN_NAMESPACE, PUBLIC, Mode
from lored.model.memories import Kind
from lored.model.stores import Grant

# Past 10,000 characters, Claude Code shows the model only a preview.
MOST_CHARACTERS = 9_000
_Budget = Meta(ge=0, le=MOST_CHARACTERS)
_Days = Annotated[float, Meta(ge=0, le=limits.TTL_DAYS)]
_Instruction = Meta(max_length=1_000)
_Price = Meta(ge=0, le=1e9)

BriefingShape = Literal["hybrid", "index", "map"]


def _doc(description: str) -> Meta:
    return Meta(description=description)


class HookSettings(Struct, frozen=True):
    session_start: Annotated[bool, _doc("Brief a session when it starts.")] = True
    subagent: Annotated[bool, _doc("Brief a subagent when it starts.")] = True
    prompt: Annotated[bool, _doc("Recall what clearly bears on a prompt. If off, the start has a full briefing.")] = (
        True
    )
    failure: Annotated[bool, _doc("Recall what matches a tool's error.")] = True
    episodes: Annotated[bool, _doc("At a prompt, tell of similar work with its files, and of reverted attempts.")] = (
        True
    )
    paths: Annotated[bool, _doc("Recall the memories for a file when it is read or edited.")] = True
    rules: Annotated[bool, _doc("Send the rules for a file when it is read or edited, and those for everywhere.")] = (
        True
    )
    stop: Annotated[
        Literal["off", "friction", "always"],
        _doc(
            "When to ask the agent to save a lesson: never; after a correction, a detour or a repeated error; or also "
            "at the end of the first turn, which costs a model call."
        ),
    ] = "friction"


class BudgetSettings(Struct, frozen=True):
    session_start: Annotated[int, _Budget, _doc("Characters for a session's briefing, or for its open work.")] = 2_000
    subagent: Annotated[int, _Budget, _doc("Characters for a subagent's briefing.")] = 500
    prompt: Annotated[int, _Budget, _doc("Characters for one prompt.")] = 700
    failure: Annotated[int, _Budget, _doc("Characters for one failure.")] = 700
    paths: Annotated[int, _Budget, _doc("Characters for the memories that come with a file.")] = 700
    episodes: Annotated[int, _Budget, _doc("Characters for what one prompt is told of episodes.")] = 1_000
    handoff: Annotated[int, _Budget, _doc("Characters for a hand-off.")] = 1_200
    rules: Annotated[int, _Budget, _doc("Characters for the rules at one event.")] = 2_500
    total: Annotated[int, Meta(ge=0), _doc("Characters between two compactions; rules have as many again.")] = 10_000


class BriefingSettings(Struct, frozen=True):
    shape: Annotated[
        BriefingShape,
        _doc("`hybrid`: memories, then what was left out. `index`: memories only. `map`: counts, then three."),
    ] = "hybrid"
    max_memories: Annotated[int, Meta(ge=1, le=200), _doc("The most memories in a briefing.")] = 100
    branch_hint: Annotated[bool, _doc("Favour memories that share words with the branch's name.")] = True
    per_loop: Annotated[int, Meta(ge=1), _doc("The most memories that share a tag starting with `loop::`.")] = 1


class InstructionSettings(Struct, frozen=True):
    session_start: Annotated[str, _Instruction, _doc("Extra text for a session's briefing.")] = ""
    subagent: Annotated[str, _Instruction, _doc("Extra text for a subagent's briefing.")] = ""
    prompt: Annotated[str, _Instruction, _doc("Extra text for the first prompt.")] = ""
    failure: Annotated[str, _Instruction, _doc("Extra text for the first failure.")] = ""
    stop: Annotated[str, _Instruction, _doc("Extra text for the request to save a lesson.")] = ""


class SessionSettings(Struct, frozen=True):
    record: Annotated[bool, _doc("Keep what is said in agents' sessions, for `recall` to find.")] = True
    memory_files: Annotated[bool, _doc("Mirror hosts' own memory files as memories.")] = True
    fixes: Annotated[bool, _doc("Record how a failed command was got to work.")] = True
    corrections: Annotated[bool, _doc("Propose a rule when a prompt holds a standing instruction.")] = True
    handoff: Annotated[bool, _doc("Tell a session where the last one on its branch stopped.")] = True
    episodes: Annotated[bool, _doc("Record the files, the check and the commit that came of each request.")] = True
    share_handoff: Annotated[bool, _doc("In the user's file: send hand-offs to your other devices.")] = False
    keep_days: Annotated[
        _Days, _doc("In the user's file: days that a session is kept after its last turn came in; 0 for ever.")
    ] = 90


class SemanticSettings(Struct, frozen=True):
    enabled: Annotated[
        bool, _doc("In the user's file: search by meaning too, if the extra and the model are there.")
    ] = True
    model: Annotated[str, _doc("In the user's file: `OWNER/NAME` on Hugging Face, or the full path of a folder.")] = (
        embedding.DEFAULT
    )


class RuleSettings(Struct, frozen=True):
    per_session: Annotated[
        int, Meta(ge=0), _doc("In the user's file: how many of a session's rules become active without review.")
    ] = 5


class ReviewSettings(Struct, frozen=True):
    agents_approve: Annotated[
        tuple[Kind, ...], _doc("In the user's file: the kinds whose proposals another session's agent may decide on.")
    ] = ()
    agents_purge: Annotated[
        bool, _doc("In the user's file: let agents purge your own memories that are archived or expired.")
    ] = False
    notify: Annotated[bool, _doc("Say at a session's start, at most once a day, that something waits.")] = True
    similarity: Annotated[
        float, Meta(ge=0.3, le=1), _doc("The share of their words that duplicates have in common.")
    ] = 0.8
    ask_github: Annotated[
        bool, _doc("In the user's file: let the daemon ask `gh` whether a lifetime's pull request has closed.")
    ] = False


class DigestSettings(Struct, frozen=True):
    every_days: Annotated[
        int, Meta(ge=0, le=366), _doc("In the user's file, like all of `digests`: the model writes one this often.")
    ] = 0
    lessons: Annotated[bool, _doc("The model proposes lessons from the best moments of each finished session.")] = False
    idle_minutes: Annotated[float, Meta(ge=0), _doc("How long a session is silent before it counts as finished.")] = 60


class WatchedFolder(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    folder: str
    namespace: str = OWN_NAMESPACE


class BackupSettings(Struct, frozen=True):
    url: Annotated[str, _doc("In the user's file, like all of `backup`: the remote of `lorectl backup --init`.")] = ""
    keep: Annotated[tuple[str, ...], _doc("Scopes, or their prefixes, whose writes stay on this device.")] = ()
    sign: Annotated[tuple[str, ...], _doc("Stores, such as `personal`, that sign with your git's key.")] = ()
    interval_seconds: Annotated[float, Meta(ge=1, le=86_400), _doc("How often an idle device looks for news.")] = 300
    timeout_seconds: Annotated[float, Meta(ge=1, le=3_600), _doc("How long a remote may stay silent.")] = 30


class TeamStore(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    url: str
    read_only: bool = False
    # The store's namespaces that are read, beside `public`. Empty means all. Writes go to the first by default.
    namespaces: tuple[str, ...] = ()
    # What a person or an agent saves in these scopes, or under these prefixes, goes to this store.
    scopes: tuple[str, ...] = ()

    @property
    def grants(self) -> set[Grant]:
        return {(self.name, namespace) for namespace in (PUBLIC, *(self.namespaces or [EVERY]))}

    def namespace_for(self, own: str) -> str:
        """Map `own`, a namespace of the user's stores, to the namespace of this store that the write goes to."""
        granted = own == PUBLIC or own in self.namespaces or not self.namespaces
        return own if granted and own != OWN_NAMESPACE else next(iter(self.namespaces), PUBLIC)


class ListenerSettings(Struct, frozen=True):
    port: Annotated[
        int, Meta(ge=0, le=65_535), _doc("In the user's file: serve MCP over HTTP on this loopback port; 0 for none.")
    ] = 0
    calls_per_minute: Annotated[int, Meta(ge=1), _doc("In the user's file: the rate limit for each token.")] = 120


class UiSettings(Struct, frozen=True):
    port: Annotated[
        int, Meta(ge=1_024, le=65_535), _doc("In the user's file: the loopback port of the page, if it is free.")
    ] = 7457


class DebugSettings(Struct, frozen=True):
    payloads: Annotated[
        bool, _doc("In the user's file: record hooks' payloads, masked, in `logs/payloads.jsonl`, for a bug report.")
    ] = False


class ProviderSettings(Struct, frozen=True):
    model: Annotated[
        str,
        _doc("In the user's file, like all of `provider`: `PROVIDER/MODEL`, `claude` or `codex`; empty for none."),
    ] = ""
    key_variable: Annotated[str, _doc("The name of the variable that holds the key, never the key itself.")] = ""
    base_url: Annotated[str, _doc("The endpoint, if it is not the provider's usual one.")] = ""
    command: Annotated[str, _doc("The full path of `claude` or `codex`, if the daemon's PATH lacks it.")] = ""
    thinking: Annotated[
        Literal["none", "low", "medium", "high", "auto"],
        _doc("How much an API's model thinks. `none` is as little as it can, and `auto` leaves it to the model."),
    ] = "none"
    output_tokens: Annotated[int, Meta(ge=256), _doc("The most tokens in an API's reply, with its thinking.")] = 16_384
    context_tokens: Annotated[int, Meta(ge=1_024), _doc("The largest context that Ollama is asked for.")] = 32_768
    concurrency: Annotated[int, Meta(ge=1, le=32), _doc("The most model calls at a time.")] = 4
    timeout_seconds: Annotated[float, Meta(gt=0, le=3_600), _doc("How long one call may take.")] = 120
    daily_tokens: Annotated[int, Meta(ge=0), _doc("The cap on a day's tokens, in and out; 0 for no calls.")] = 500_000
    input_price: Annotated[float, _Price, _doc("The price of a million input tokens, to show cost.")] = 0
    output_price: Annotated[float, _Price, _doc("The price of a million output tokens, to show cost.")] = 0
    traces_url: Annotated[str, _doc("An OpenTelemetry collector (OTLP/HTTP) that gets a span for each call.")] = ""


class Defaults(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    tags: tuple[str, ...] = ()
    ttl_days: _Days | None = None


class AgentRule(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What the agents of a host, of a repository, or of both may see."""

    host: str | None = None
    repository: str | None = None
    read: tuple[str, ...] = (EVERY,)
    write: str | None = None
    labels: tuple[str, ...] = ()


class Settings(Struct, frozen=True):
    mode: Annotated[
        Mode,
        _doc("`off`: nothing is shown or recorded. `local`: writes stay on this device. `remote`: they may sync."),
    ] = "remote"
    deny: Annotated[tuple[Literal["local", "remote"], ...], _doc("Modes that no layer may choose.")] = ()
    exclude: Annotated[tuple[str, ...], _doc("Folders, or globs of folders, in which the mode is `off`.")] = ()
    scope: Annotated[str, _doc("In a repository's file: its scope, in place of the one from its remote.")] = ""
    tags: Annotated[tuple[str, ...], _doc("Tags for every new memory.")] = ()
    allowed_tags: Annotated[tuple[str, ...], _doc("If any are given, the only tags, or globs, that can be added.")] = ()
    ttl_days: Annotated[_Days, _doc("Days until a new memory expires; 0 for never.")] = 0
    defaults: Annotated[dict[str, Defaults], _doc("`tags` and `ttl_days` by scope prefix.")] = {}
    agents: Annotated[tuple[AgentRule, ...], _doc("In the user's file: namespaces by host or repository.")] = ()
    watch: Annotated[tuple[WatchedFolder, ...], _doc("In the user's file: the folders of `lorectl watch add`.")] = ()
    stores: Annotated[tuple[TeamStore, ...], _doc("In the user's file: the team stores of `lorectl store add`.")] = ()
    wiki: Annotated[bool, _doc("In the user's file: keep `wiki/` and `graph/facts.jsonl` up to date.")] = True
    map_projects: Annotated[bool, _doc("Map a project when an agent first works in it.")] = True
    rule_files: Annotated[bool, _doc("Follow a trusted repository's rule files, such as `AGENTS.md`.")] = True
    commits: Annotated[bool, _doc("Read a repository's commits as episodes.")] = True
    staleness: Annotated[bool, _doc("Compare memories with the code that they name, and notice merged branches.")] = (
        True
    )
    hooks: HookSettings = HookSettings()
    budgets: BudgetSettings = BudgetSettings()
    briefing: BriefingSettings = BriefingSettings()
    instructions: InstructionSettings = InstructionSettings()
    sessions: SessionSettings = SessionSettings()
    semantic: SemanticSettings = SemanticSettings()
    rules: RuleSettings = RuleSettings()
    review: ReviewSettings = ReviewSettings()
    digests: DigestSettings = DigestSettings()
    provider: ProviderSettings = ProviderSettings()
    backup: BackupSettings = BackupSettings()
    listener: ListenerSettings = ListenerSettings()
    ui: UiSettings = UiSettings()
    debug: DebugSettings = DebugSettings()

    def team(self, name: str) -> TeamStore | None:
        return next((store for store in self.stores if store.name == name), None)

    def default_tags(self, scope: str) -> tuple[str, ...]:
        return self.tags + tuple(tag for defaults in self._defaults_for(scope) for tag in defaults.tags)

    def default_ttl_days(self, scope: str) -> float | None:
        """Return the lifetime of a scope's new memories. The longest prefix in `defaults` that sets one wins."""
        lifetimes = [defaults.ttl_days for defaults in self._defaults_for(scope) if defaults.ttl_days is not None]
        return (lifetimes[-1] if lifetimes else self.ttl_days) or None

    def _defaults_for(self, scope: str) -> list[Defaults]:
        return [self.defaults[prefix] for prefix in sorted(self.defaults, key=len) if scopes.has_prefix(scope, prefix)]


def _leaves(shape: type[Struct], prefix: str = "") -> Iterator[tuple[str, msgspec.structs.FieldInfo]]:
    for field in msgspec.structs.fields(shape):
        if isinstance(field.default, Struct):
            yield from _leaves(type(field.default), f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field


# Each setting by its dotted name.
FIELDS = dict(_leaves(Settings))


def base_type_of(name: str) -> Any:
    """Return a setting's type without its constraints and description."""
    return get_args(FIELDS[name].type)[0]


def default_of(name: str) -> object:
    field = FIELDS[name]
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
