"""Team stores: what reaches them, who sees it, and review."""

import json
import uuid

import httpx2
import pytest
from msgspec.structs import replace

from lored.model.entries import from_line, to_line
from tests.support.graph import facts, page, tell
from tests.support.remotes import connect, document, free_port, store_of, sync
from tests.support.transcripts import Claude, said
from tests.support.user import Refusal, until

SHOP = "repo::acme/shop"


def test_a_deliberate_write_in_a_routed_scope_reaches_a_teammates_agent_with_its_origin(member):
    author, reader = member("author", "--scope", "repo::acme"), member("reader")
    shop = author.repository("shop", "git@github.com:acme/shop.git")
    assert "acme" in author.ctl("write", "Staging listens on 5433", "--key", "staging", cwd=shop).stdout
    sync(author, reader)

    theirs = reader.repository("work/store-front", "https://github.com/acme/shop")
    (hit,) = reader.rpc("recall", query="staging", cwd=theirs)["hits"]
    assert hit["id"].endswith("@acme")
    assert reader.read(hit["id"])["provenance"]["user"] == "author"
    (line,) = (its for its in reader.hook("SessionStart", theirs).splitlines() if "5433" in its)
    assert "@acme" in line


def test_nothing_personal_reaches_a_team_store(member, team, remote):
    user = member("author", "--scope", "repo::acme").record_sessions()
    user.stop()
    connect(remote, user)
    shop = user.repository("privatefolder/shop", "git@github.com:acme/shop.git")
    user.remember("Shared on purpose", cwd=shop)
    user.remember("private: global", cwd=shop, scope="global")
    user.remember("private: a branch's note", cwd=shop, scope="branch")
    user.remember("private: another repository", scope="repo::other/shop")
    user.remember("private: a named namespace", cwd=shop, namespace="me")
    user.remember("private: a named store", cwd=shop, store="personal")
    user.remember("private: the local mode", cwd=shop, caller="LORE_MODE=local")
    user.remember("private: an agent kept to a namespace", cwd=shop, caller="host=claude&ns=diary")
    user.remember_all([{"text": "private: an import", "scope": SHOP}])
    tell(user, "person:private", "uses", "tool:private")
    document(user, "me/notes.md", "private: a document\n")
    Claude(user, shop).say("private: a session")
    until(lambda: said(user, "session"))
    sync(user)

    assert b"Shared on purpose" in team.text()
    assert b"private" not in team.text().lower()
    assert b"Shared on purpose" not in remote.text()


def test_ones_own_memory_shadows_an_inherited_one_until_it_is_archived(member):
    author, reader = member("author", "--scope", "global"), member("reader")
    author.remember("Indent with tabs", key="indent")
    sync(author, reader)
    reader.remember("Indent with spaces", key="indent")
    assert [hit["snippet"] for hit in reader.rpc("recall", query="indent")["hits"]] == ["Indent with spaces"]
    reader.ctl("archive", "global::indent")
    sync(reader, author)
    assert reader.read("global::indent")["text"] == author.read("global::indent")["text"] == "Indent with tabs"


def test_promote_gives_the_current_text_and_provenance_once(member, team):
    author, reader = member("author"), member("reader")
    author.remember("An embarrassing draft", key="deploy", scope=SHOP)
    author.remember("Deploy with kamal", key="deploy", scope=SHOP, tags=["ops"], caller="host=codex")
    assert author.json("promote", f"{SHOP}::deploy")["memories"][0]["outcome"] == "created"
    sync(author)
    commits = team.commits()
    assert author.json("promote", f"{SHOP}::deploy")["memories"][0]["outcome"] == "unchanged"
    sync(author, reader)

    copy = reader.read(f"{SHOP}::deploy")
    assert (copy["text"], copy["tags"], copy["revisions"]) == ("Deploy with kamal", ["ops"], 1)
    assert copy["provenance"]["host"] == "codex"
    assert team.commits() == commits
    assert b"embarrassing" not in team.text()


def test_promoting_again_does_not_undo_a_teammates_edit(member):
    author, editor = member("author"), member("editor")
    author.remember("Deploy with kamal", key="deploy")
    author.ctl("promote", "global::deploy")
    sync(author, editor)
    editor.rpc("revise", id="global::deploy", text="Deploy with kamal 2")
    sync(editor, author)
    author.ctl("promote", "global::deploy")
    sync(author, editor)
    assert editor.read("global::deploy")["text"] == "Deploy with kamal 2"


def test_a_store_that_asks_for_review_serves_only_what_was_approved(member):
    author, reviewer = member("author", "--review"), member("reviewer", "--scope", "global")
    assert store_of(reviewer, "acme")["review"]

    def propose(text):
        author.remember(text, key="deploy")
        assert author.json("promote", "global::deploy")["memories"][0]["outcome"] == "proposed"
        sync(author, reviewer)
        (item,) = reviewer.rpc("review")["items"]
        assert (item["kind"], item["reasons"][0].split()[0]) == ("proposal", "author")
        assert text in item["text"] + item["reasons"][0]
        return item["id"]

    first = propose("Deploy with kamal")
    assert reviewer.found("deploy") == []
    assert "kamal" not in reviewer.hook("SessionStart", reviewer.folder)
    with pytest.raises(Refusal, match="Only a person"):
        reviewer.rpc("decide", id=first, verdict="approve", caller="host=claude")
    reviewer.ctl("review", "approve", first)
    sync(reviewer)

    second = propose("Deploy by hand")
    assert reviewer.read("global::deploy")["text"] == "Deploy with kamal"
    reviewer.ctl("review", "reject", second)
    assert reviewer.read("global::deploy")["text"] == "Deploy with kamal"
    assert reviewer.remember("Routed writes wait too")["outcome"] == "proposed"
    assert reviewer.rpc("revise", id="global::deploy", action="archive")["outcome"] == "proposed"
    assert reviewer.found("deploy routed") == ["deploy"]


def test_a_read_only_store_is_never_pushed_to(member, team):
    author = member("author", "--scope", "global")
    author.remember("Deploy with kamal", key="deploy")
    sync(author)
    reader, tip = member("reader", "--read-only"), team.git("rev-parse", "HEAD")
    reader.remember("Mine", key="mine")
    document(reader, "public/stray.md", "Stray\n", store="acme")
    for attempt in (("archive", "global::deploy"), ("promote", "global::mine", "--to", "acme")):
        assert "read-only" in reader.ctl(*attempt, code=1).stderr
    assert "cannot be written to" in reader.ctl("purge", "global::deploy", "--yes", code=1).stderr
    sync(reader)
    assert team.git("rev-parse", "HEAD") == tip

    author.remember("Deploy with dokku", key="deploy")
    sync(author, reader)
    assert reader.read("global::deploy")["text"] == "Deploy with dokku"


def test_a_store_grants_only_its_namespaces_and_an_agent_only_holds_its_own(member):
    author = member("author")
    for namespace in ("public", "backend", "finance"):
        author.remember(f"A note of {namespace}", key=namespace, namespace=namespace, store="acme")
        document(author, f"{namespace}/svc.md", page("service", name=namespace, uses='"[[redis]]"'), store="acme")
    sync(author)
    reader = member("reader", "--ns", "backend")

    assert sorted(reader.found("note")) == ["backend", "public"]
    assert reader.found("note", caller="host=claude&ns=me") == ["public"]
    assert "finance" not in json.dumps([facts(reader), reader.rpc("export"), reader.rpc("stats")])
    assert any("backend" in sentence for sentence in facts(reader))
    assert reader.read(reader.remember("Where it goes", store="acme")["id"])["namespace"] == "backend"
    with pytest.raises(Refusal, match="does not grant"):
        reader.remember("Not here", store="acme", namespace="finance")


def test_a_teams_documents_and_facts_are_shared(member):
    author, reader = member("author", "--scope", "global"), member("reader")
    document(author, "public/kiln.md", "# Kiln\n\nThe kiln fires on Mondays.\n", store="acme")
    document(author, "public/pay.md", "Pay is <private>a lot</private>\n", store="acme")
    tell(author, "service:api", "uses", "tool:redis")
    sync(author, reader)
    assert "acme" in reader.rpc("recall", query="kiln")["hits"][0]["source"]
    assert facts(reader, "api") == ["svc:api uses tool:redis"]
    assert list(store_of(author, "acme")["held_back"]) == ["raw/public/pay.md"]


@pytest.mark.parametrize("limit", ["LORE_MODE=local", "LORE_DENY=remote", "repository", "keep"])
@pytest.mark.real_processes
def test_modes_denies_and_kept_scopes_hold_a_write_back(member, team, limit):
    user = member("author", "--scope", "repo::acme")
    shop = user.repository("shop", "git@github.com:acme/shop.git")
    env = dict([limit.split("=")]) if "=" in limit else {}
    if limit == "repository":
        (shop / ".lore.toml").write_text('deny = ["remote"]\n')
    if limit == "keep":
        user.ctl("config", "set", "backup.keep", f'["{SHOP}"]')
    assert user.json("write", "Stays here", "--key", "a", cwd=shop, env=env)["store"] == "device"
    for attempt in (("promote", "repo::acme/shop::a"), ("write", "Stays here too", "--store", "acme")):
        assert "shared" in user.ctl(*attempt, cwd=shop, env=env, code=1).stderr
    sync(user)
    assert b"Stays" not in team.text()


def test_a_personal_backup_and_a_team_store_are_never_mixed_up(laptop, remote, member, team, new_user):
    member("author")
    assert "remote of the personal store" in laptop.ctl("store", "add", "acme", remote, code=1).stderr
    other = new_user("other")
    assert "a personal store, not a team one" in other.ctl("store", "add", "acme", remote, code=1).stderr
    assert "a team store, not a personal one" in other.ctl("backup", "--init", team, code=1).stderr
    assert [its["name"] for its in other.json("store", "list")["stores"]] == ["personal"]
    assert not (other.home / "stores/acme").exists()


@pytest.mark.parametrize("name", ["personal", "device", "repo", "../up", "A B", ""])
def test_a_name_that_cannot_be_a_team_stores_is_refused(lore, team, name):
    assert lore.json("store", "add", name, team, code=1)["error"]["code"] == "invalid"
    assert team.commits() == 0


def test_leaving_a_store_takes_its_memories_away_but_never_unsent_ones(member, team):
    user = member("author", "--scope", "global")
    away = team.path.rename(team.path.with_name("away"))
    user.remember("Deploy with kamal", key="deploy")
    assert "changes that its remote lacks" in user.ctl("store", "remove", "acme", code=1).stderr
    away.rename(team.path)
    user.ctl("store", "remove", "acme")
    assert user.found("deploy") == []
    assert b"kamal" in team.text()
    assert user.remember("Mine again")["store"] == "personal"
    assert user.rpc("status")["problems"] == []
    user.ctl("store", "add", "acme", team)
    assert user.found("deploy") == ["deploy"]


def test_an_entry_that_fails_the_screen_is_kept_and_withheld(member, team):
    author, reader = member("author", "--scope", "global"), member("reader")
    author.remember("Deploy with kamal", key="deploy")
    sync(author)
    clone = team.clone("by-hand")
    (segment,) = clone.glob("journal/*")
    entry = from_line(segment.read_bytes().strip())
    body = entry.body | {"text": "Deploy \u202e the other way"}
    line = to_line(replace(entry, id="f" * len(entry.id), body=body))
    (segment.parent / f"{'0' * 24}.jsonl").write_bytes(line)
    team.push_all(clone)
    sync(reader)
    assert line in b"".join(its.read_bytes() for its in reader.segments("acme"))
    assert "other way" not in json.dumps(reader.rpc("recall", query="deploy"))
    assert any("withheld" in problem for problem in reader.rpc("status")["problems"])


def test_a_mistyped_manifest_stops_nobody_and_can_be_mended(member, team):
    author, reader = member("author", "--scope", "global"), member("reader")
    (author.home / "stores/acme/store.json").write_text('{"kind": "team",}')
    sync(author)
    assert list(store_of(author, "acme")["held_back"]) == ["store.json"]
    (clone := team.clone("by-hand")).joinpath("store.json").write_text("{")
    team.push_all(clone)
    sync(reader)
    (reader.home / "stores/acme/store.json").write_text('{"kind": "team"}')
    reader.remember("Still syncing", store="acme")
    sync(reader, author)
    assert author.found("syncing")
    assert json.loads(team.git("show", "HEAD:store.json")) == {"kind": "team"}


def test_other_repositories_and_private_spans_stay_out_of_a_team_store(member, team):
    user = member("author", "--scope", "global", "--scope", SHOP)
    client = user.repository("client", "git@github.com:hushhush/app.git")
    user.remember("Indent with tabs", scope="global", key="indent", cwd=client)
    user.rpc("revise", id="global::indent", tags=["style"], cwd=client)
    own = user.remember("Use pnpm", cwd=user.repository("shop", "git@github.com:acme/shop.git"))
    with pytest.raises(Refusal, match="<private> span"):
        user.remember("Ask\n<private>hushhush</private>", store="acme")
    assert user.remember("Ask\n<private>hushhush</private>")["store"] == "device"
    sync(user)
    assert b"hushhush" not in team.text()
    assert user.read(own["id"])["provenance"]["branch"] == "main"


def test_a_token_reaches_a_team_store_only_if_it_names_it(member):
    user = member("author", "--scope", "global")
    user.remember("Deploy with kamal", key="deploy")
    user.ctl("config", "set", "listener.port", port := free_port())

    def call(options, tool, **arguments):
        token = user.json("token", "create", str(uuid.uuid4()), "--access", "read-write", *options)["secret"]
        frame = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        headers = {"Authorization": f"Bearer {token}"}
        return httpx2.post(f"http://127.0.0.1:{port}/mcp", json=frame, headers=headers, trust_env=False).text

    reading = ["--ns", "backend", "--store", "acme"]
    assert "kamal" not in call([], "recall", query="deploy")
    assert "kamal" in call(reading, "recall", query="deploy")
    call([], "remember", text="Routed", key="deploy", store="acme")
    call(reading, "remember", text="Overwritten", key="deploy", namespace="public")
    call(reading, "revise", id="global::deploy", action="archive")
    assert user.read("global::deploy")["revisions"] == 1
    assert "@acme" in call(["--store", "acme"], "remember", text="On purpose")
