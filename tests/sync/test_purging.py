"""After a purge and a sync, the text is in no file and no git object, on any device or the remote."""

import json
import shutil

import pytest

from tests.support.extraction import literally
from tests.support.graph import derived, facts, page, tell
from tests.support.provider import ScriptedProvider
from tests.support.remotes import connect, document, exported, objects_in, store_of, sync, traces
from tests.support.terminal import in_terminal
from tests.support.transcripts import Claude, said
from tests.support.user import Refusal, until

# The stemmer leaves it as it is, so it would show in the text index too.
WORD = "zanzibar"


def assert_gone(remote, *users):
    assert WORD.encode() not in remote.text().lower()
    for user in users:
        user.rpc("wait")
        assert traces(user, WORD) == []
        assert user.rpc("status")["problems"] == []


def test_a_memory_goes_with_every_revision_and_the_rest_stays(laptop, desktop, remote):
    laptop.remember("Use pnpm", key="kept")
    document(laptop, "me/notes.md", "First draft\n")
    laptop.remember("The client is in Zanzibar", key=f"{WORD}-client", tags=[WORD])
    sync(laptop, desktop)
    document(desktop, "me/notes.md", "Second draft\n")
    desktop.remember("The client has left Zanzibar", key=f"{WORD}-client")
    assert "Zanzibar" in desktop.hook("UserPromptSubmit", desktop.folder, prompt="Has the client left Zanzibar?")
    sync(desktop)
    assert traces(desktop, WORD)

    laptop.ctl("purge", f"global::{WORD}-client", "--yes")
    assert_gone(remote, laptop)
    sync(desktop)
    assert_gone(remote, desktop)
    assert exported(laptop) == exported(desktop)
    assert desktop.found("pnpm") == ["kept"]
    assert b"First draft" in remote.text()

    commits = remote.commits()
    sync(laptop, desktop, laptop)
    assert remote.commits() == commits


def test_it_says_what_it_will_do_and_asks(laptop, remote):
    laptop.remember("The client is in Zanzibar", key="client")
    plan = laptop.ctl("purge", "global::client", "--dry-run").stdout
    assert "memory global::client in personal" in plan
    assert f"The history of {remote} is rewritten" in plan
    assert "--yes" in laptop.ctl("purge", "global::client", code=2).stderr
    with pytest.raises(Refusal, match="Only a person"):
        laptop.rpc("purge", ids=["global::client"], caller="host=claude")
    assert "Nothing is at" in laptop.ctl("purge", "global::client", "global::typo", "--yes", code=1).stderr
    assert laptop.found("client") == ["client"]
    assert "Purged 1 record" in in_terminal(laptop, "purge", "global::client", answers={"Purge?": "y"})
    assert_gone(remote, laptop)


def test_another_device_follows_and_keeps_its_unsent_writes(laptop, desktop, remote):
    laptop.remember("The client is in Zanzibar", key="client")
    document(laptop, "me/notes.md", "one\ntwo\nthree\nfour\n")
    sync(laptop, desktop)
    desktop.ctl("config", "set", "backup.url", f"{remote}-away")
    desktop.remember("Written on the train", key="train")
    desktop.remember("The client is still in Zanzibar", key="client")
    document(desktop, "me/notes.md", "one\ntwo\nthree\nFOUR\n")
    desktop.ctl("backup", code=1)
    document(laptop, "me/notes.md", "ONE\ntwo\nthree\nfour\n")
    laptop.ctl("purge", "global::client", "--yes")

    desktop.ctl("config", "set", "backup.url", remote)
    sync(desktop, laptop)
    assert_gone(remote, laptop, desktop)
    assert laptop.found("train client") == ["train"]
    assert document(laptop, "me/notes.md").read_text() == "ONE\ntwo\nthree\nFOUR\n"


@pytest.mark.real_processes
def test_a_purge_made_offline_reaches_the_remote_later(laptop, desktop, remote):
    laptop.remember("The client is in Zanzibar", key="client")
    sync(laptop, desktop)
    away = remote.path.rename(remote.path.with_name("away"))
    assert "The remote still has it" in laptop.ctl("purge", "global::client", "--yes", code=1).stderr
    assert traces(laptop, WORD) == []
    laptop.kill()
    away.rename(remote.path)
    desktop.remember("Meanwhile", key="meanwhile")
    sync(desktop)
    laptop.start()
    sync(laptop, desktop)
    assert_gone(remote, laptop, desktop)
    assert laptop.found("meanwhile") == ["meanwhile"]


@pytest.mark.parametrize("how", ["force", "merge", "copied home"])
def test_a_stale_clone_does_not_bring_it_back(laptop, remote, new_user, how):
    laptop.remember("The client is in Zanzibar", key="client")
    document(laptop, "me/trip.md", "A trip to Zanzibar\n")
    sync(laptop)
    clone, copy = remote.clone("stale"), new_user("copy")
    laptop.stop()
    shutil.copytree(laptop.home, copy.home, ignore=shutil.ignore_patterns("run"))
    laptop.ctl("purge", "global::client", "--document", document(laptop, "me/trip.md"), "--yes")

    if how == "copied home":
        copy.start()
        sync(copy)
    elif how == "merge":
        remote.owner.git("pull", "-q", "--no-rebase", "--allow-unrelated-histories", "-Xours", cwd=clone)
        remote.push_all(clone)
    else:
        remote.push_all(clone, "--force")
    sync(laptop)
    assert_gone(remote, laptop, *[copy] * (how == "copied home"))


def test_an_import_does_not_bring_it_back_but_the_key_can_start_afresh(laptop, desktop, remote):
    plain = json.dumps({"text": "Zanzibar has no key"})
    laptop.ctl("import", "memories", "-", stdin=plain)
    laptop.remember("The client is in Zanzibar", key="client")
    backup = exported(laptop)
    laptop.ctl("purge", "--scope", "global", "--yes")
    sync(desktop)
    for user in (laptop, desktop):
        assert "purged" in user.ctl("import", "memories", "-", stdin=backup + plain).stdout
    sync(laptop, desktop)
    assert_gone(remote, laptop, desktop)

    assert desktop.remember("A new client", key="client")["outcome"] == "created"
    sync(desktop, laptop)
    assert (laptop.read("global::client")["text"], laptop.read("global::client")["revisions"]) == ("A new client", 1)


def test_a_document_goes_with_its_earlier_names_facts_extractions_and_wiki(new_user, remote):
    laptop, desktop = new_user("laptop"), new_user("desktop")
    with ScriptedProvider(literally) as provider:
        provider.configure(laptop)
        connect(remote, laptop, desktop)
        document(laptop, "me/other.md", "Today service:api uses tool:Redis.\n")
        body = "Filler that stays the same, so that git sees a renamed file. " * 5
        first = document(laptop, "me/draft.md", f"{body}\n\nOnce service:api uses tool:Zanzibar1.\n")
        laptop.ctl("compile")
        sync(laptop)
        first.unlink()
        path = document(
            laptop, "me/plan.md", page("service", f"{body}\n\nNow service:api uses tool:Zanzibar2.\n", name=WORD)
        )
        laptop.ctl("compile")
    sync(laptop, desktop)
    assert f"svc:api uses tool:{WORD}2" in facts(desktop, "api")
    assert f"svc-{WORD}.md" in derived(desktop)

    laptop.ctl("purge", "--document", path, "--yes")
    sync(desktop)
    assert_gone(remote, laptop, desktop)
    assert facts(desktop, "api") == ["svc:api uses tool:redis"]

    document(desktop, "me/plan.md", "A new plan\n")
    sync(desktop, laptop)
    assert path.read_text() == "A new plan\n"


def test_a_watched_file_stays_as_it_is_and_is_not_read_again(lore):
    (vault := lore.folder / "vault").mkdir()
    (vault / "trip.md").write_text("A trip to Zanzibar\n")
    (vault / "kiln.md").write_text("The kiln fires on Mondays\n")
    lore.ctl("watch", "add", vault)
    lore.rpc("wait")
    (hit,) = lore.rpc("recall", query="trip")["hits"]
    assert "never altered" in lore.ctl("purge", hit["id"], "--yes").stdout
    lore.ctl("reindex")
    lore.rpc("wait")
    assert (vault / "trip.md").read_text() == "A trip to Zanzibar\n"
    assert traces(lore, WORD) == []
    assert lore.found("kiln")


def test_a_session_is_never_recorded_or_imported_again(user, shop):
    user.record_sessions().start()
    doomed, other = Claude(user, shop).say("A trip to Zanzibar"), Claude(user, shop).say("The kiln fires on Mondays")
    until(lambda: said(user, "trip") and said(user, "kiln"))
    assert f"session {doomed.session} of claude" in user.ctl("purge", "--session", doomed.session, "--yes").stdout
    assert traces(user, WORD) == []

    doomed.say("More on Zanzibar")
    other.say("The glaze is blue")
    until(lambda: said(user, "glaze"))
    user.ctl("import", "claude")
    user.ctl("reindex")
    user.rpc("wait")
    assert traces(user, WORD) == []
    assert said(user, "kiln")


def test_a_scope_takes_its_branches_facts_and_sessions_along(new_user, remote):
    connect(remote, laptop := new_user("laptop").record_sessions(), desktop := new_user("desktop"))
    root = laptop.repository("client", "git@github.com:client/app.git")
    laptop.remember("A lesson of Zanzibar", cwd=root)
    laptop.remember("A branch's note of Zanzibar", cwd=root, scope="branch")
    laptop.rpc("revise", id=laptop.remember("Archived in Zanzibar", cwd=root)["id"], action="archive")
    tell(laptop, f"service:{WORD}", "uses", "tool:redis", cwd=root, scope="repo")
    laptop.remember("A neighbour", key="neighbour", scope="repo::client/app2")
    Claude(laptop, root).say("A trip to Zanzibar")
    until(lambda: said(laptop, "trip"))
    sync(laptop, desktop)

    laptop.ctl("purge", "--scope", "repo", "--yes", cwd=root)
    sync(desktop)
    assert_gone(remote, laptop, desktop)
    assert desktop.found("neighbour", scope="*") == ["neighbour"]


def test_a_promoted_copy_and_a_published_file_go_too(member, team):
    author, reader = member("author"), member("reader", "--read-only")
    shop = author.repository("shop", "git@github.com:acme/shop.git")
    author.ctl("promote", "--to", "repo", cwd=shop)
    author.remember("The client is in Zanzibar", key="client", cwd=shop)
    author.ctl("promote", "repo::acme/shop::client", "--to", "acme")
    sync(author, reader)
    assert traces(reader, WORD)

    assert "the copy of" in author.ctl("purge", "repo::acme/shop::client", "--yes", cwd=shop).stdout
    sync(reader)
    assert_gone(team, author, reader)
    assert list(shop.rglob("*.md")) == []


def test_a_teams_part_of_a_scope_goes_only_if_the_store_is_named(member, team):
    user = member("author")
    user.remember("Mine", key="mine")
    user.remember("The team is in Zanzibar", key="theirs", store="acme")
    user.ctl("purge", "--scope", "global", "--yes")
    assert user.found("mine team") == ["theirs"]
    user.ctl("purge", "--scope", "global", "--store", "acme", "--yes")
    assert_gone(team, user)


def test_a_remote_that_refuses_a_rewrite_is_reported_and_syncing_goes_on(laptop, desktop, remote):
    laptop.remember("The client is in Zanzibar", key="client")
    sync(laptop, desktop)
    remote.git("config", "receive.denyNonFastForwards", "true")
    assert "still in the remote's history" in laptop.ctl("purge", "global::client", "--yes", code=1).stdout
    laptop.remember("Later", key="later")
    sync(laptop, desktop)
    assert desktop.found("later client") == ["later"]
    assert any("remote's history" in problem for problem in desktop.rpc("status")["problems"])

    remote.git("config", "receive.denyNonFastForwards", "false")
    sync(laptop, desktop)
    assert_gone(remote, laptop, desktop)


@pytest.mark.parametrize("branch", ["snapshot", "snapshot-{1}"])
def test_another_branch_of_the_remote_is_named_and_left(laptop, remote, branch):
    laptop.remember("The client is in Zanzibar", key="client")
    sync(laptop)
    remote.git("branch", branch)
    assert f"refs/heads/{branch}" in laptop.ctl("purge", "global::client", "--yes", code=1).stdout
    assert WORD.encode() not in objects_in(laptop, laptop.home / "stores/personal").lower()
    sync(laptop)
    assert f"refs/heads/{branch}" in store_of(laptop)["unerased"]
    remote.git("branch", "-D", branch)
    sync(laptop)
    assert_gone(remote, laptop)


def test_two_devices_purge_at_once(laptop, desktop, remote):
    for key in ("first", "second", "kept"):
        laptop.remember("Use pnpm" if key == "kept" else f"The {key} is in Zanzibar", key=key)
    sync(laptop, desktop)
    away = remote.path.rename(remote.path.with_name("away"))
    laptop.ctl("purge", "global::first", "--yes", code=1)
    desktop.ctl("purge", "global::second", "--yes", code=1)
    away.rename(remote.path)
    sync(laptop, desktop, laptop)
    assert_gone(remote, laptop, desktop)
    assert [json.loads(line)["key"] for line in exported(laptop).splitlines()] == ["kept"]


def test_a_key_takes_every_copy_of_ones_own(laptop, remote):
    shop = laptop.repository("shop", "git@github.com:acme/shop.git")
    laptop.ctl("promote", "--to", "repo", cwd=shop)
    for key in ("edited", "twice"):
        laptop.remember("The client is in Zanzibar", key=key, cwd=shop)
    laptop.remember("Zanzibar, on this device", key="twice", cwd=shop, store="device")
    file = shop / ".lore/repo/acme/shop/edited.md"
    file.write_text(file.read_text().replace("client", "customer"))
    until(lambda: laptop.read("edited", cwd=shop)["store"] == "repo")
    laptop.ctl("purge", laptop.read("edited", cwd=shop)["id"], "twice", "--yes", cwd=shop)
    assert_gone(remote, laptop)
    assert list(shop.rglob("*.md")) == []


@pytest.mark.parametrize("stale", ["edited under its old name", "without its repository"])
def test_an_earlier_version_of_a_document_does_not_come_back(laptop, desktop, remote, stale):
    text = "A trip to Zanzibar\n" + "".join(f"Day {number}\n" for number in range(20))
    draft = document(laptop, "me/draft.md", text)
    sync(laptop, desktop)
    desktop.stop()
    draft.rename(plan := document(laptop, "me/plan.md")).write_text(f"{text}Home\n")
    laptop.ctl("purge", "--document", plan, "--yes")
    if stale == "without its repository":
        shutil.rmtree(desktop.home / "stores/personal/.git")
    else:
        document(desktop, "me/draft.md", f"{text}More\n")
    desktop.start()
    sync(desktop, laptop)
    assert_gone(remote, laptop, desktop)


def test_a_folder_takes_what_was_deleted_from_it_and_copies_are_named(laptop, desktop, remote):
    deleted = document(laptop, "me/trips/old.md", "Zanzibar in May\n")
    for name in ("me/trips/new.md", "me/copy.md"):
        document(laptop, name, "Zanzibar in June\n")
    document(laptop, "me/trips-and-more.md", "Stays\n")
    sync(laptop, desktop)
    deleted.unlink()
    assert "No document is or was" in laptop.ctl("purge", "--document", f"{deleted}x", "--yes", code=1).stderr
    assert "me/copy.md" in laptop.ctl("purge", "--document", deleted.parent, "--yes").stdout
    sync(desktop)
    assert_gone(remote, laptop, desktop)
    assert [path.name for path in document(desktop, "me").rglob("*.md")] == ["trips-and-more.md"]


def test_a_new_document_at_a_purged_path_keeps_its_history_through_a_later_purge(laptop, remote):
    laptop.ctl("purge", "--document", document(laptop, "me/plan.md", "Zanzibar\n"), "--yes")
    for text in ("First draft\n", "Second draft\n"):
        document(laptop, "me/plan.md", text)
        sync(laptop)
    laptop.ctl("purge", laptop.remember("Zanzibar")["id"], "--yes")
    assert b"First draft" in remote.text()
