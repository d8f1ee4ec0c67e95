"""Extraction by a model, with a real daemon and a scripted provider."""

import json
import shutil
from datetime import date

import pytest

from lored.graph.prompts import claims_in
from lored.model.errors import Invalid
from lored.model.graph.schema import schema_of
from tests.support.extraction import NOTHING, found, link, literally, thing
from tests.support.graph import facts, inbox, page, raw
from tests.support.provider import KEY, KEY_VARIABLE, ScriptedProvider, write_keys
from tests.support.secrets import GITHUB_TOKEN
from tests.support.transcripts import append
from tests.support.user import Refusal, until

NOTES = "# Platform\n\nToday service:api uses tool:Postgres.\n\nAlso service:api uses tool:Redis.\n"
USES = ["svc:api uses tool:postgres", "svc:api uses tool:redis"]
# The daemon looks every few seconds, and begins when it has seen the same twice.
UNASKED_SECONDS = 60


@pytest.fixture
def provider():
    with ScriptedProvider(literally) as made:
        yield made


@pytest.fixture
def named(user, provider):
    """A user who has named a model."""
    provider.configure(user)
    user.start()
    return user


def sources(user, entity):
    return {fact["sentence"]: fact["sources"] for fact in user.rpc("graph", entity=entity, view="history")["facts"]}


def journal(user, store):
    return b"".join(segment.read_bytes() for segment in user.segments(store))


def problems(user):
    return " ".join(user.rpc("status")["problems"])


def is_personal(provider, words):
    (request,) = (its for its in provider.requests if words in its.text)
    return "the user is the subject" in json.dumps(request.body)


def test_an_extracted_fact_leads_to_the_passage_that_the_model_read(named):
    raw(named, "backend/notes.md", NOTES)
    named.ctl("compile")
    (fact,) = (its for its in named.rpc("graph", entity="api")["facts"] if "redis" in its["sentence"])
    (source,) = named.rpc("graph_sources", entity="api", fact=fact["id"])["sources"]
    assert (source["origin"], source["passage"]["text"]) == ("model", "Also service:api uses tool:Redis.")


def test_no_call_is_made_until_a_model_is_named_nor_by_a_dry_run(user, provider, shop):
    variables = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{provider.url}/v1"}
    variables |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": provider.url}
    append(shop / ".env", "".join(f"{name}={value}\n" for name, value in variables.items()))
    user.env |= variables
    raw(user, "backend/notes.md", NOTES)
    assert "No model is named" in user.ctl("compile", cwd=shop).stdout
    assert user.rpc("status")["spend"] is None

    # With no tokens to spend, the daemon cannot get in before the dry run.
    provider.configure(user, daily_tokens=0, input_price=1, output_price=5)
    reply = user.json("compile", "--dry-run", cwd=shop)
    assert (reply["remaining"], reply["estimate"]["calls"], reply["paused"]) == (2, 2, None)
    assert reply["estimate"]["cost"] > 0
    assert "would take 2 calls" in user.ctl("compile", "--dry-run").stdout
    assert facts(user) == []

    user.ctl("config", "set", "mode", "off")
    user.ctl("config", "set", "provider.daily_tokens", "100000")
    with pytest.raises(Refusal, match="Lore is off"):
        user.rpc("compile", sessions=True)
    assert provider.requests == []


def test_a_passage_is_paid_for_once_wherever_it_goes(named, provider, new_user):
    file = raw(named, "backend/notes.md", NOTES)
    named.ctl("compile")
    assert sources(named, "api") == {USES[0]: ["raw/backend/notes.md:3"], USES[1]: ["raw/backend/notes.md:5"]}

    for command in ("compile", "reindex", "stop"):
        named.ctl(command)
        assert named.json("compile")["extracted"] == 0
    file.rename(file.with_name("renamed.md"))
    named.ctl("compile")
    file.parent.rename(file.parent.with_name("ops"))
    named.ctl("compile")
    assert sources(named, "api") == {USES[0]: ["raw/ops/renamed.md:3"], USES[1]: ["raw/ops/renamed.md:5"]}
    assert len(provider.requests) == 2

    raw(
        named,
        "ops/renamed.md",
        NOTES.replace("Today service:api uses tool:Postgres", "Now\nservice:api uses tool:Kafka"),
    )
    named.ctl("compile")
    edited = {"svc:api uses tool:kafka": ["raw/ops/renamed.md:3"], USES[1]: ["raw/ops/renamed.md:6"]}
    assert (sources(named, "api"), len(provider.requests)) == (edited, 3)

    append(named.folder / "vault/plan.md", "In private, service:skunk uses tool:Quince.")
    named.ctl("watch", "add", named.folder / "vault")
    named.ctl("compile")
    assert facts(named, "skunk") == ["svc:skunk uses tool:quince"]
    assert b"Quince" in journal(named, "device")
    assert b"Quince" not in journal(named, "personal")

    named.stop()
    provider.configure(second := new_user("second"))
    shutil.copytree(named.home / "stores/personal", second.home / "stores/personal")
    second.ctl("compile")
    assert (sources(second, "api"), facts(second), len(provider.requests)) == (edited, list(edited), 4)


def test_the_daemon_extracts_unasked_as_soon_as_it_has_the_key(user, provider):
    provider.configure(user)
    write_keys(user.home, "")
    raw(user, "backend/notes.md", NOTES)
    user.start()
    until(lambda: "Extracting facts failed" in problems(user), UNASKED_SECONDS)
    write_keys(user.home, f"{KEY_VARIABLE}={KEY}\n")
    until(lambda: facts(user) == USES and not problems(user), UNASKED_SECONDS)

    raw(user, "backend/notes.md", NOTES.replace("Redis", "Valkey"))
    until(lambda: facts(user) == [USES[0], "svc:api uses tool:valkey"], UNASKED_SECONDS)
    assert len(provider.requests) == 3


def test_only_what_the_schema_allows_is_taken_and_confidence_gates_it(named, provider):
    provider.reply = lambda _: found(
        thing("service:api", properties=[{"name": "lang", "value": "Go"}, {"name": "tier", "value": None}]),
        *(thing(f"tool:{name}", aliases=None) for name in "abcd"),
        thing("spaceship:x"),
        {"name": "typeless"},
        *(link("api", "uses", name, confidence=sure) for name, sure in zip("abc", (0.8, 0.5, 0.49), strict=True)),
        *(link("api", "uses", name) for name in ("x", "undeclared", "api", None)),
        link("a", "owns", "api"),
        link("api", "admires", "d"),
        link("api", "uses", "d", since="2025-01-01", until="2024-01-01"),
    )
    raw(named, "backend/api.md", "A paragraph about the api and its tools.")
    named.ctl("compile")
    assert facts(named) == ["svc:api lang Go", "svc:api uses tool:a", "svc:api uses tool:b"]
    assert [(kind, "tool:b" in text, "tool:c" in text) for kind, text in inbox(named)] == [
        ("flagged", True, False),
        ("quarantined", False, True),
    ]


@pytest.mark.parametrize(
    ("fields", "read"),
    [
        ({"since": 2024, "until": "present"}, (date(2024, 1, 1), None, 1)),
        ({"until": "last spring"}, (None, None, 0.5)),
        ({"since": "2025-13-45"}, (None, None, 0.5)),
        ({"confidence": 30}, (None, None, 0.3)),
        ({"confidence": "0.7", "since": None}, (None, None, 0.7)),
    ],
)
def test_a_loosely_written_relation_is_not_taken_for_a_sure_and_current_one(fields, read):
    *_, claim = claims_in(found(thing("service:a"), thing("tool:b"), link("a", "uses", "b", **fields)), schema_of())
    assert (claim.start, claim.end, claim.confidence) == read


@pytest.mark.parametrize("reply", [[], None, {"facts": []}, {"entities": ["api"], "relations": []}])
def test_a_reply_of_another_shape_is_not_taken_for_an_empty_one(reply):
    with pytest.raises(Invalid, match="wrong shape"):
        claims_in(reply, schema_of())


def test_a_bad_reply_affects_only_its_passage_and_is_asked_for_again_only_on_request(user, provider):
    # More fail than one step of the command takes.
    provider.configure(user, concurrency=1)
    provider.reply = lambda text: (
        "Sorry." if "Redis" in text else {"facts": []} if "Filler" in text else literally(text)
    )
    raw(user, "backend/notes.md", NOTES + "".join(f"\nFiller paragraph number {n}.\n" for n in range(11)))
    user.start()
    user.rpc("compile")
    user.rpc("compile")
    user.stop()
    assert "12 passages. To ask again: lorectl compile --retry" in user.ctl("compile").stderr
    assert (facts(user), len(provider.requests)) == (USES[:1], 13)

    errors = user.json("compile", "--retry", code=1)["errors"]
    assert (len(errors), len(provider.requests)) == (12, 25)
    assert errors[0].startswith("raw/backend/notes.md:5: The model's reply is not JSON")
    provider.reply = literally
    assert user.json("compile", "--retry")["failed"] == 0
    assert (facts(user), len(provider.requests), problems(user)) == (USES, 37, "")


def test_the_users_own_notes_centre_on_them_and_join_their_profile(named, provider, shop):
    raw(named, "me/profile.md", page("person", name="The Maintainer", aliases="[me]", skills="[Go]"))
    raw(named, "me/diary.md", "This year person:me has_skill skill:Rust.")
    raw(named, "backend/notes.md", NOTES)
    append(shop / "docs/guide.md", "I wrote this guide for the whole team.")
    named.ctl("watch", "add", shop / "docs")
    named.ctl("compile")
    assert [is_personal(provider, words) for words in ("Rust", "Redis", "this guide")] == [True, False, False]
    assert facts(named, "me") == [f"person:the-maintainer has_skill skill:{name}" for name in ("go", "rust")]


def test_corrections_outlive_an_extraction_that_dates_the_facts_differently(named, provider):
    def extract(since):
        raw(named, "backend/api.md", "".join(f"service:api uses tool:{name} since {since}.\n" for name in "abcd"))
        named.ctl("compile")

    extract("2020-01-01")
    a, b, c, _ = (fact["id"] for fact in named.rpc("graph", entity="api", view="history")["facts"])
    named.ctl("graph", "retract", a)
    named.ctl("graph", "end", b, "--until", "2024-01-01")
    named.ctl("graph", "assert", "tool:e")
    named.ctl("graph", "update", c, "--object", "tool:e")
    for since in ("2021-05-01", "2019-05-01"):
        extract(since)
        assert set(facts(named, "api", "history")) == {
            f"svc:api uses tool:b from {since} until 2024-01-01",
            f"svc:api uses tool:d from {since}",
            "svc:api uses tool:e from 2020-01-01",
        }


@pytest.mark.parametrize("step", [1, -1], ids=["in order", "latest first"])
def test_only_a_single_valued_relation_is_ended_by_a_later_value_whatever_the_order(named, step):
    notes = (("A", "2026-03-01", "Postgres"), ("B", "2026-06-01", "Redis"))
    for team, since, tool in notes[::step]:
        raw(named, f"backend/{team}.md", f"team:{team} owns service:api since {since}. service:api uses tool:{tool}.")
        named.ctl("compile")
    assert facts(named, "api", as_of="2026-07-01") == ["team:b owns svc:api from 2026-06-01", *USES]
    assert facts(named, "api", as_of="2026-04-01") == ["team:a owns svc:api from 2026-03-01 until 2026-06-01", *USES]


def test_secrets_and_private_text_reach_neither_the_provider_nor_the_journal(named, provider):
    provider.reply = lambda _: found(thing("service:api", properties=[{"name": "summary", "value": GITHUB_TOKEN}]))
    text = f"# Deploy {GITHUB_TOKEN}\n\nThe walrus has {GITHUB_TOKEN} "
    text += "<private>quince\n\nand a persimmon tree</private> for it.\n"
    raw(named, "backend/deploy.md", f"---\ntoken: {GITHUB_TOKEN}\nnote: <private>medlar</private>\n---\n{text}")
    raw(named, f"backend/{GITHUB_TOKEN}.txt", "A file whose name is its only title.")
    named.ctl("compile")
    sent = json.dumps([request.body for request in provider.requests])
    assert [word for word in ("walrus", "only title") if word not in sent] == []
    assert [word for word in (GITHUB_TOKEN, "quince", "persimmon", "medlar") if word in sent] == []
    assert b"summary" in journal(named, "personal")
    assert GITHUB_TOKEN.encode() not in journal(named, "personal")


def test_the_cap_survives_a_restart_and_recall_works_at_it(named, provider):
    raw(named, "backend/notes.md", NOTES)
    named.ctl("compile")
    provider.configure(named, daily_tokens=110)
    raw(named, "backend/more.md", "The walrus says service:api uses tool:Kafka.")
    named.stop()
    assert "cap of 110 tokens is reached: 110 are spent" in named.ctl("compile", code=1).stderr
    assert "110 of 110 tokens today" in named.ctl("status").stdout
    assert named.rpc("recall", query="walrus")["hits"][0]["source"] == "raw/backend/more.md:1"
    assert (facts(named), len(provider.requests)) == (USES, 2)
    provider.configure(named, daily_tokens=100_000)
    named.ctl("compile")
    assert len(facts(named)) == len(provider.requests) == 3


def test_a_limit_given_as_ordinary_text_keeps_the_batch_and_is_not_tried_again(user, provider):
    provider.configure(user, concurrency=1)
    provider.reply = lambda _: "Usage limit reached. Try again at 5pm."
    raw(user, "backend/notes.md", NOTES)
    for _ in range(2):
        reply = user.json("compile", code=1)
        assert (reply["remaining"], reply["errors"], reply["failed"]) == (2, [], 0)
        assert "usage limit is reached" in reply["paused"]
    until(lambda: "usage limit is reached" in problems(user), UNASKED_SECONDS)
    assert len(provider.requests) == 1

    provider.reply = literally
    user.stop()
    user.ctl("compile")
    assert (facts(user), problems(user)) == (USES, "")


def test_sessions_are_extracted_only_on_request_and_in_bounded_parts(named, provider):
    huge = " ".join(f"Line {n} of a long log." for n in range(6_000))
    turns = [("user", f"Mind, service:api uses tool:Postgres. {GITHUB_TOKEN} <private>quince</private>")]
    turns += [("assistant", "I prefer tabs, if you ask me."), ("assistant", huge)]
    lines = [
        json.dumps({"session": "s", "id": str(n), "speaker": speaker, "time": "2026-01-01T00:00:00Z", "text": text})
        for n, (speaker, text) in enumerate(turns)
    ]
    assert named.rpc("import_conversation", lines=lines, scope="global")["errors"] == []
    named.ctl("compile")
    calls = named.json("compile", "--sessions", "--dry-run")["estimate"]["calls"]
    assert provider.requests == []

    provider.reply = lambda text: literally(text) if "Mind" in text else NOTHING
    for _ in range(2):
        named.ctl("compile", "--sessions")
        assert len(provider.requests) == calls
    assert max(map(len, provider.texts)) < 5_000
    assert len(huge) < sum(map(len, provider.texts)) < 1.2 * len(huge)
    assert [word for word in (GITHUB_TOKEN, "quince") if word in "".join(provider.texts)] == []
    assert [is_personal(provider, words) for words in ("Mind", "tabs")] == [True, False]
    named.ctl("reindex")
    ((source,),) = sources(named, "api").values()
    assert source.startswith("conversation")
    assert (facts(named), journal(named, "personal")) == (USES[:1], b"")
