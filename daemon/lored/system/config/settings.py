"""Every setting, with its type, its default and its meaning."""

from collections.abc import Iterator
from typing import Annotated, Literal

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

API_PROVIDERS = ("openai", "anthropic", "gemini", "deepseek", "dashscope", "ollama")
COMMAND_PROVIDERS = ("claude", "codex")

Shape = Literal["hybrid", "index", "map"]


def _means(description: str) -> Meta:
    return Meta(description=description)


class Hooks(Struct, frozen=True):
    session_start: Annotated[bool, _means("Brief a session when it starts.")] = True
    subagent: Annotated[bool, _means("Brief a subagent when it starts.")] = True
    prompt: Annotated[bool, _means("Recall what clearly bears on a prompt.")] = True
    failure: Annotated[bool, _means("Recall what matches a tool's error.")] = True
    rules: Annotated[bool, _means("Send the rules for a file when it is read or edited, and those for everywhere.")] = (
        True
    )
    stop: Annotated[
        Literal["off", "friction", "always"],
        _means("When to ask for a lesson at the end of a turn, at most once a session. It costs a model call."),
    ] = "friction"


class Budgets(Struct, frozen=True):
    session_start: Annotated[int, _Budget, _means("Characters for a session's briefing.")] = 2_000
    subagent: Annotated[int, _Budget, _means("Characters for a subagent's briefing.")] = 500
    prompt: Annotated[int, _Budget, _means("Characters for one prompt.")] = 700
    failure: Annotated[int, _Budget, _means("Characters for one failure.")] = 700
    handoff: Annotated[int, _Budget, _means("Characters for a hand-off.")] = 1_200
    rules: Annotated[int, _Budget, _means("Characters for the rules at one event.")] = 2_500
    total: Annotated[int, Meta(ge=0), _means("Characters between two compactions; rules have as many again.")] = 10_000


class Briefing(Struct, frozen=True):
    shape: Annotated[
        Shape,
        _means("`hybrid`: memories, then what was left out. `index`: memories only. `map`: counts, then three."),
    ] = "hybrid"
    max_memories: Annotated[int, Meta(ge=1, le=200), _means("The most memories in a briefing.")] = 100
    branch_hint: Annotated[bool, _means("Favour memories that share words with the branch's name.")] = True
    per_loop: Annotated[int, Meta(ge=1), _means("The most memories that share a tag starting with `loop::`.")] = 1


class Instructions(Struct, frozen=True):
    session_start: Annotated[str, _Instruction, _means("Extra text for a session's briefing.")] = ""
    subagent: Annotated[str, _Instruction, _means("Extra text for a subagent's briefing.")] = ""
    prompt: Annotated[str, _Instruction, _means("Extra text for the first prompt.")] = ""
    failure: Annotated[str, _Instruction, _means("Extra text for the first failure.")] = ""
    stop: Annotated[str, _Instruction, _means("Extra text for the request to save a lesson.")] = ""


class Sessions(Struct, frozen=True):
    record: Annotated[bool, _means("Keep what is said in agents' sessions, for `recall` to find.")] = True
    memory_files: Annotated[bool, _means("Mirror hosts' own memory files as memories.")] = True
    fixes: Annotated[bool, _means("Record how a failed command was got to work.")] = True
    corrections: Annotated[bool, _means("Propose a rule when a prompt holds a standing instruction.")] = True
    handoff: Annotated[bool, _means("Tell a session where the last one on its branch stopped.")] = True
    share_handoff: Annotated[bool, _means("In the user's file: send hand-offs to your other devices.")] = False
    keep_days: Annotated[
        _Days, _means("In the user's file: days that a session is kept after its last turn came in; 0 for ever.")
    ] = 90


class Semantic(Struct, frozen=True):
    enabled: Annotated[
        bool, _means("In the user's file: search by meaning too, if the extra and the model are there.")
    ] = True
    model: Annotated[str, _means("In the user's file: `OWNER/NAME` on Hugging Face, or the full path of a folder.")] = (
        embedding.DEFAULT
    )


class Rules(Struct, frozen=True):
    per_session: Annotated[
        int, Meta(ge=0), _means("In the user's file: how many of a session's rules become active without review.")
    ] = 5


class Review(Struct, frozen=True):
    agents_approve: Annotated[
        tuple[Kind, ...], _means("In the user's file: the kinds whose proposals another session's agent may decide on.")
    ] = ()
    agents_purge: Annotated[
        bool, _means("In the user's file: let agents purge your own memories that are archived or expired.")
    ] = False
    notify: Annotated[bool, _means("Say at a session's start, at most once a day, that something waits.")] = True
    similarity: Annotated[
        float, Meta(ge=0.3, le=1), _means("The share of their words that duplicates have in common.")
    ] = 0.8
    ask_github: Annotated[
        bool, _means("In the user's file: let the daemon ask `gh` whether a lifetime's pull request has closed.")
    ] = False


class Digests(Struct, frozen=True):
    every_days: Annotated[
        int, Meta(ge=0, le=366), _means("In the user's file, like all of `digests`: the model writes one this often.")
    ] = 0
    lessons: Annotated[bool, _means("The model reads each finished session, and proposes lessons.")] = False
    idle_minutes: Annotated[float, Meta(ge=0), _means("How long a session is silent before it counts as finished.")] = (
        60
    )


class WatchedFolder(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    folder: str
    namespace: str = OWN_NAMESPACE


class Backup(Struct, frozen=True):
    url: Annotated[str, _means("In the user's file, like all of `backup`: the remote of `lorectl backup --init`.")] = ""
    keep: Annotated[tuple[str, ...], _means("Scopes, or their prefixes, whose writes stay on this device.")] = ()
    interval_seconds: Annotated[float, Meta(ge=1, le=86_400), _means("How often an idle device looks for news.")] = 300
    timeout_seconds: Annotated[float, Meta(ge=1, le=3_600), _means("How long a remote may stay silent.")] = 30


class TeamStore(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    url: str
    read_only: bool = False
    # Those of its namespaces that are read, beside `public`; none means all. The first is the one written to.
    namespaces: tuple[str, ...] = ()
    # The scopes, or their prefixes, whose deliberate writes go to it.
    scopes: tuple[str, ...] = ()

    @property
    def grants(self) -> set[Grant]:
        return {(self.name, namespace) for namespace in (PUBLIC, *(self.namespaces or [EVERY]))}

    def namespace_for(self, own: str) -> str:
        """Where in this store something goes that would otherwise be in the namespace `own`."""
        granted = own == PUBLIC or own in self.namespaces or not self.namespaces
        return own if granted and own != OWN_NAMESPACE else next(iter(self.namespaces), PUBLIC)


class Listener(Struct, frozen=True):
    port: Annotated[
        int, Meta(ge=0, le=65_535), _means("In the user's file: serve MCP over HTTP on this loopback port; 0 for none.")
    ] = 0
    calls_per_minute: Annotated[int, Meta(ge=1), _means("In the user's file: the rate limit for each token.")] = 120


class Ui(Struct, frozen=True):
    port: Annotated[
        int, Meta(ge=1_024, le=65_535), _means("In the user's file: the loopback port of the page, if it is free.")
    ] = 7457


class Debug(Struct, frozen=True):
    payloads: Annotated[
        bool, _means("In the user's file: record hooks' payloads, masked, in `logs/payloads.jsonl`, for a bug report.")
    ] = False


class Provider(Struct, frozen=True):
    model: Annotated[
        str,
        _means("In the user's file, like all of `provider`: `PROVIDER/MODEL`, `claude` or `codex`; empty for none."),
    ] = ""
    key_variable: Annotated[str, _means("The name of the variable that holds the key, never the key itself.")] = ""
    base_url: Annotated[str, _means("The endpoint, if it is not the provider's usual one.")] = ""
    command: Annotated[str, _means("The full path of `claude` or `codex`, if the daemon's PATH lacks it.")] = ""
    concurrency: Annotated[int, Meta(ge=1, le=32), _means("The most model calls at a time.")] = 4
    timeout_seconds: Annotated[float, Meta(gt=0, le=3_600), _means("How long one call may take.")] = 120
    daily_tokens: Annotated[int, Meta(ge=0), _means("The cap on a day's tokens, in and out; 0 for no calls.")] = 500_000
    input_price: Annotated[float, _Price, _means("The price of a million input tokens, to show cost.")] = 0
    output_price: Annotated[float, _Price, _means("The price of a million output tokens, to show cost.")] = 0
    traces_url: Annotated[str, _means("An OpenTelemetry collector (OTLP/HTTP) that gets a span for each call.")] = ""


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
        _means("`off`: nothing is shown or recorded. `local`: writes stay on this device. `remote`: they may sync."),
    ] = "remote"
    deny: Annotated[tuple[Literal["local", "remote"], ...], _means("Modes that no layer may choose.")] = ()
    exclude: Annotated[tuple[str, ...], _means("Folders, or globs of folders, in which the mode is `off`.")] = ()
    scope: Annotated[str, _means("In a repository's file: its scope, in place of the one from its remote.")] = ""
    tags: Annotated[tuple[str, ...], _means("Tags for every new memory.")] = ()
    allowed_tags: Annotated[
        tuple[str, ...], _means("If any are given, the only tags, or globs, that can be added.")
    ] = ()
    ttl_days: Annotated[_Days, _means("Days until a new memory expires; 0 for never.")] = 0
    defaults: Annotated[dict[str, Defaults], _means("`tags` and `ttl_days` by scope prefix.")] = {}
    agents: Annotated[tuple[AgentRule, ...], _means("In the user's file: namespaces by host or repository.")] = ()
    watch: Annotated[tuple[WatchedFolder, ...], _means("In the user's file: the folders of `lorectl watch add`.")] = ()
    stores: Annotated[tuple[TeamStore, ...], _means("In the user's file: the team stores of `lorectl store add`.")] = ()
    wiki: Annotated[bool, _means("In the user's file: keep `wiki/` and `graph/facts.jsonl` up to date.")] = True
    map_projects: Annotated[bool, _means("Map a project when an agent first works in it.")] = True
    staleness: Annotated[bool, _means("Compare memories with the code that they name, and notice merged branches.")] = (
        True
    )
    hooks: Hooks = Hooks()
    budgets: Budgets = Budgets()
    briefing: Briefing = Briefing()
    instructions: Instructions = Instructions()
    sessions: Sessions = Sessions()
    semantic: Semantic = Semantic()
    rules: Rules = Rules()
    review: Review = Review()
    digests: Digests = Digests()
    provider: Provider = Provider()
    backup: Backup = Backup()
    listener: Listener = Listener()
    ui: Ui = Ui()
    debug: Debug = Debug()

    def team(self, name: str) -> TeamStore | None:
        return next((store for store in self.stores if store.name == name), None)

    def default_tags(self, scope: str) -> tuple[str, ...]:
        return self.tags + tuple(tag for defaults in self._defaults_for(scope) for tag in defaults.tags)

    def default_ttl_days(self, scope: str) -> float | None:
        """The longest prefix that names a lifetime decides."""
        named = [defaults.ttl_days for defaults in self._defaults_for(scope) if defaults.ttl_days is not None]
        return (named[-1] if named else self.ttl_days) or None

    def _defaults_for(self, scope: str) -> list[Defaults]:
        return [self.defaults[p] for p in sorted(self.defaults, key=len) if scopes.has_prefix(scope, p)]


def _leaves(shape: type[Struct], prefix: str = "") -> Iterator[tuple[str, msgspec.structs.FieldInfo]]:
    for field in msgspec.structs.fields(shape):
        if isinstance(field.default, Struct):
            yield from _leaves(type(field.default), f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field


# Each setting by its dotted name.
FIELDS = dict(_leaves(Settings))


def default_of(name: str) -> object:
    field = FIELDS[name]
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
