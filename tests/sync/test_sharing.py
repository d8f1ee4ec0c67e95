"""A memory that is shared with a team is one memory."""

import random

import pytest

from lored.model.sharing import is_about_the_user
from tests.support.remotes import connect, sync, traces
from tests.support.transcripts import Claude
from tests.support.user import Refusal, until

KEY = "global::deploy"


def served(user, query="deploy"):
    return [hit["snippet"] for hit in user.rpc("recall", query=query)["hits"]]


def briefing(user, session):
    return user.hook("SessionStart", user.folder, session=session)


def differences(user):
    return [item for item in user.rpc("review", parts=["memories"], limit=200)["items"] if item["kind"] == "difference"]


def promoted(author, *others, text="Deploy with kamal", **fields):
    own = author.remember(text, key="deploy", **fields)["id"]
    reply = author.json("promote", KEY)
    sync(author, *others)
    return own, reply["memories"][0]


def test_a_promoted_memory_has_one_current_text(member, team):
    author, mate = member("author"), member("mate")
    author.remember("An embarrassing draft", key="deploy")
    own, receipt = promoted(author, mate)
    mate.rpc("revise", id=KEY, text="Deploy with kamal 2")
    sync(mate, author)
    assert served(author) == ["Deploy with kamal 2"]
    assert author.read(own)["id"] == receipt["id"]
    assert author.remember("Deploy with kamal 3", key="deploy", caller="host=claude")["id"] == receipt["id"]
    author.rpc("revise", id=own, text="Deploy with kamal 4")
    sync(author, mate)
    assert served(mate) == served(author) == ["Deploy with kamal 4"]
    history = author.rpc("history", id=own)["revisions"]
    assert [revision["store"] for revision in history] == ["personal"] * 3 + ["acme"] * 4
    assert "handed over to the team" in author.ctl("history", own).stdout
    assert len(mate.rpc("history", id=KEY)["revisions"]) == 4
    author.rpc("revise", id=own, action="archive")
    sync(author, mate)
    assert served(mate) == served(author) == []
    assert differences(author) == []
    assert b"embarrassing" not in team.text()
    author.ctl("reindex")
    assert served(author) == []


def test_a_pin_stays_with_whoever_promotes_and_can_be_undone(member, team):
    author, mate = member("author"), member("mate")
    own, receipt = promoted(author, mate, pinned=True)
    assert "Your pin stays your own" in " ".join(receipt["notices"])
    assert (author.read(KEY)["details"], mate.read(KEY)["details"]) == ({"pinned": True}, {})
    assert briefing(author, "one").count("pinned) ") == 1
    assert b"pinned" not in team.text()
    assert author.rpc("revise", id=own, action="unpin")["outcome"] == "unpinned"
    assert "pinned)" not in briefing(author, "two")
    assert author.read(KEY)["store"] == "acme"
    assert "pinned for everyone in acme" in author.ctl("pin", "add", own).stdout
    sync(author, mate)
    assert mate.read(KEY)["details"] == {"pinned": True}


def test_promoting_again_after_a_rejection_proposes_it_again(member):
    author, reviewer = member("author", "--review"), member("reviewer")
    promoted(author, reviewer)
    assert author.json("promote", KEY)["memories"][0]["outcome"] == "proposed"
    for verdict in ("reject", "approve"):
        assert author.read(KEY)["store"] == "personal"
        (item,) = reviewer.rpc("review")["items"]
        reviewer.rpc("decide", id=item["id"], verdict=verdict)
        sync(reviewer, author)
        outcome = author.json("promote", KEY)["memories"][0]["outcome"]
        assert outcome == {"reject": "proposed", "approve": "unchanged"}[verdict]
        sync(author, reviewer)
    assert author.read(KEY)["store"] == "acme"
    assert served(reviewer) == served(author) == ["Deploy with kamal"]


def test_one_refusal_does_not_stop_the_others_and_is_named(member):
    user = member("author")
    for key in "abc":
        user.remember(f"Text {key}" + (" <private>mine</private>" if key == "b" else ""), key=key)
    done = user.ctl("promote", "global::a", "global::b", "global::gone", "global::c", code=1)
    assert "global::b was not promoted" in done.stderr
    assert "global::gone was not promoted" in done.stderr
    assert [user.read(f"global::{key}")["store"] for key in "abc"] == ["acme", "device", "acme"]


def test_leaving_gives_back_what_was_promoted_as_it_stands(member, team):
    author, mate = member("author"), member("mate")
    own, _ = promoted(author, mate, pinned=True)
    mate.rpc("revise", id=KEY, text="Deploy with kamal 2")
    mate.remember("Deploy on Tuesdays", key="day", store="acme")
    sync(mate)
    assert "your own again: 1 memory" in author.ctl("store", "remove", "acme").stdout
    assert served(author) == ["Deploy with kamal 2"]
    assert (author.read(KEY)["id"], author.read(KEY)["details"]) == (own, {"pinned": True})
    author.ctl("store", "add", "acme", team)
    assert author.read(own)["store"] == "acme"


def test_another_device_keeps_the_memory_until_it_joins_and_its_edit_is_not_lost(member, team, remote, new_user):
    laptop, desktop = member("author"), new_user("desktop")
    connect(remote, laptop, desktop)
    promoted(laptop, desktop)
    assert served(desktop) == ["Deploy with kamal"]
    desktop.rpc("revise", id=KEY, text="Deploy with kamal, slowly")
    sync(desktop, laptop)
    (item,) = differences(laptop)
    assert {side["text"] for side in item["sides"]} == {"Deploy with kamal", "Deploy with kamal, slowly"}


@pytest.mark.parametrize("verdict", ["approve", "reject"])
def test_a_personal_and_a_team_version_that_differ_are_both_shown(member, verdict):
    # Two memories with one key are also what the first release's `promote` left.
    author, mate = member("author"), member("mate")
    for store in ("personal", "acme"):
        author.remember("Deploy with kamal", key="deploy", store=store)
    sync(author, mate)
    assert differences(author) == []
    theirs = mate.rpc("revise", id=KEY, text="Deploy with kamal 2")["id"]
    sync(mate, author)
    (hit,) = author.rpc("recall", query="deploy")["hits"]
    assert hit["remarks"] == [f"the team's version differs: {theirs[:10]}@acme"]
    (item,) = differences(author)
    author.rpc("decide", id=item["id"], verdict=verdict)
    assert differences(author) == []
    assert served(author) == ["Deploy with kamal 2" if verdict == "approve" else "Deploy with kamal"]
    mate.rpc("revise", id=KEY, text="Deploy with kamal 3")
    sync(mate, author)
    if verdict == "approve":
        assert (served(author), differences(author)) == (["Deploy with kamal 3"], [])
    else:
        assert len(differences(author)) == 1
        assert "is served to you now" in author.ctl("archive", KEY).stdout


def test_a_private_or_local_write_of_a_promoted_key_does_not_reach_the_team(member, team):
    author = member("author")
    promoted(author)
    with pytest.raises(Refusal, match="<private> span"):
        author.remember("Deploy with <private>walrus</private>", key="deploy")
    assert author.remember("Deploy with seal", key="deploy", caller="LORE_MODE=local")["store"] == "device"
    sync(author)
    assert b"walrus" not in team.text()
    assert b"seal" not in team.text()


def test_what_lasts_until_a_promoted_task_ends_with_the_teams_task(member):
    author, mate = member("author"), member("mate")
    task, _ = promoted(author, mate, kind="task")
    author.remember("Freeze the walrus", until=f"task:{task}", key="team")
    own = author.remember("Move the seal", kind="task", key="move")["id"]
    author.remember("Feed the seal", until=f"task:{own}", key="feed")
    author.ctl("promote", own)
    sync(author, mate)
    assert author.found("feed freeze") != []
    assert author.read("global::feed")["status"] == "active"
    mate.rpc("revise", id="global::move", action="close")
    sync(mate, author)
    assert author.read("global::feed")["status"] == "expired"


@pytest.mark.parametrize("by", ["own", "team", "key"])
def test_purging_a_promoted_memory_takes_the_original_too(member, by):
    author = member("author")
    own, receipt = promoted(author, text="Deploy with walrus")
    author.ctl("purge", {"own": own, "team": receipt["id"], "key": KEY}[by], "--yes")
    assert traces(author, "walrus") == []


@pytest.mark.parametrize(
    ("text", "is_personal"),
    [
        ("The user prefers terse answers", True),
        ("User doesn't like emojis in replies.", True),
        ("Keep answers short, as the user strongly dislikes long ones", True),
        ("Prefers small pull requests", True),
        ("The user is new to Rust; explain lifetimes.", True),
        ("User preference: no summaries", True),
        ("ann wants a plan before any edit", True),
        ("The user table has a soft-delete column", False),
        ("If the user prefers dark mode, the theme cookie is set", False),
        ("User is redirected to /login when the token expires", False),
        ("User preferences live in the settings service", False),
        ("Prefer pnpm to npm", False),
        ("The checkout is in /home/ann/shop", False),
    ],
)
def test_which_notes_are_about_the_user(text, is_personal):
    assert is_about_the_user(text, "ann") == is_personal


def test_an_agents_note_about_the_user_stays_personal_in_a_routed_scope(member, team):
    user = member("author", "--scope", "global")
    receipt = user.remember("The user prefers terse answers", caller="host=claude")
    assert (receipt["store"], "about the user" in receipt["notices"][-1]) == ("personal", True)
    assert user.remember("Knapp antworten, bitte terse", entities=["me"], caller="host=claude")["store"] == "personal"
    user.rpc("relate", subject="person:me", relation="prefers", object="preference:terse", caller="host=claude")
    assert user.remember("Staging listens on 5433", caller="host=claude")["store"] == "acme"
    sync(user)
    assert b"terse" not in team.text()


def test_a_person_can_hand_a_branch_to_a_colleagues_agent(member, team):
    author, mate = member("author").record_sessions(), member("mate")
    author.stop()
    author.start()
    shops = [user.repository("shop", "git@github.com:acme/shop.git") for user in (author, mate)]
    for user, shop in zip((author, mate), shops, strict=True):
        user.git("switch", "-q", "-c", "refunds", cwd=shop)
    assert "No session has left a hand-off" in author.ctl("promote", "--handoff", cwd=shops[0], code=1).stderr
    Claude(author, shops[0]).say("Add refunds to the checkout, with partial amounts", gitBranch="refunds")
    until(lambda: "Add refunds" in author.hook("SessionStart", shops[0], session=str(random.random())))
    sync(author, mate)
    assert b"refunds" not in team.text()
    assert "Request: Add refunds" in author.ctl("promote", "--handoff", cwd=shops[0]).stdout
    sync(author, mate)
    told = mate.hook("SessionStart", shops[1])
    assert "(claude, handed over by author" in told
    assert told.count("Add refunds to the checkout") == 1
    mate.git("switch", "-q", "-c", "other", cwd=shops[1])
    assert "Add refunds" not in mate.hook("SessionStart", shops[1], session="two")


def simulate(users, steps, seed):
    """Promote, edit, archive, pin and sync at random. Texts with the word "diary" are never meant for the team."""
    chance = random.Random(seed)
    keys = [f"topic{number}" for number in range(8)]
    for step in range(steps):
        user, key = chance.choice(users), chance.choice(keys)
        address, text = f"global::{key}", f"About {key}, version {step}"
        action = chance.choice(["write", "own", "promote", "promote", "edit", "archive", "restore", "pin", "unpin"])
        try:
            if chance.random() < 0.2:
                sync(user)
            elif action == "write":
                user.remember(text, key=key)
            elif action == "own":
                user.remember(f"A diary note {step}", key=f"own{step % 3}", pinned=step % 2 == 0)
                user.remember(f"The user prefers a diary {step}", key=f"me{step % 3}", caller="host=claude")
                if step % 4 == 0:
                    user.remember(text, key=key, store="personal")
            elif action == "promote":
                user.rpc("promote", ids=[address])
            else:
                user.rpc("revise", id=address, action=action, text=text if action == "edit" else None)
        except Refusal as refusal:
            if refusal.status not in (404, 409):
                raise
    sync(*users, *users)
    return keys


def check_convergence(users, team, keys):
    """Each agent is told the team's text, or its user's inbox has the difference. Returns how many it has."""

    def told(user, key, **filters):
        items = user.rpc("list", key=key, caller="host=claude", **filters)["items"]
        return [item["text"] for item in items if not item["shadowed_by"]]

    shown = 0
    for key in keys:
        copies = [user.rpc("list", key=key, store="acme", all=True)["items"] for user in users]
        assert len({tuple((item["text"], item["status"]) for item in items) for items in copies}) == 1
        for user, (copy,) in ((user, items) for user, items in zip(users, copies, strict=True) if items):
            if told(user, key) != ([copy["text"]] if copy["status"] == "active" else []):
                assert any(item["source"].endswith(f"::{key}") for item in differences(user)), (key, copy)
                shown += 1
    assert b"diary" not in team.text()
    return shown


@pytest.mark.parametrize("seed", [1])
def test_three_homes_converge_or_show_the_difference(member, team, seed):
    users = [member("ann", "--scope", "repo::acme"), member("bo"), member("cy")]
    keys = simulate(users, 500, seed)
    check_convergence(users, team, keys)
    for user in users:
        for item in differences(user):
            user.rpc("decide", id=item["id"], verdict="approve")
    assert check_convergence(users, team, keys) == 0


def test_a_decision_on_a_difference_can_be_edited_and_undone(member):
    author, mate = member("author"), member("mate")
    author.remember("Deploy with kamal", key="deploy", store="acme")
    author.remember("Deploy by hand", key="deploy", store="personal", paths=["ops"])
    (item,) = differences(author)
    assert item["reasons"][0] == "Your version and that of acme differ in text and paths."
    author.rpc("decide", id=item["id"], verdict="approve", text="Deploy with kamal, by hand")
    sync(author, mate)
    assert served(author) == served(mate) == ["Deploy with kamal, by hand"]
    author.ctl("review", "undo")
    sync(author, mate)
    assert (served(author), served(mate)) == (["Deploy by hand"], ["Deploy with kamal"])
    assert [its["id"] for its in differences(author)] == [item["id"]]


def test_the_inboxs_way_to_give_the_team_your_version_works_for_one_that_was_promoted(member, remote, new_user, team):
    laptop, desktop, mate = member("author"), new_user("desktop"), member("mate")
    connect(remote, laptop, desktop)
    own, _ = promoted(laptop, desktop, mate)
    mate.rpc("revise", id=KEY, text="Deploy with kamal 2")
    # This leaves what the first release did: an original that is served, and is just as it was when it was promoted.
    for action in ("pin", "unpin"):
        desktop.rpc("revise", id=KEY, action=action)
    sync(mate, desktop, laptop)
    (item,) = differences(laptop)
    assert f"reject this and then run `lorectl promote {own[:10]} --to acme`" in item["reasons"][1]
    laptop.ctl("review", "reject", item["id"])
    laptop.ctl("promote", own[:10], "--to", "acme")
    sync(laptop, mate)
    assert served(mate) == served(laptop) == ["Deploy with kamal"]


def test_promoting_does_not_replace_a_read_only_memory(member):
    author, mate = member("author"), member("mate")
    _, receipt = promoted(author, mate, pinned=True, read_only=True)
    assert "It is read-only for your teammates too." in receipt["notices"]
    mate.remember("Deploy by hand", key="deploy", store="personal")
    assert "is read-only" in mate.ctl("promote", KEY, code=1).stderr
    sync(mate, author)
    assert (served(author), served(mate)) == (["Deploy with kamal"], ["Deploy by hand"])


def test_a_promoted_memory_keeps_its_use_and_is_not_met_again(member):
    author = member("author")
    author.remember("Deploy with kamal", key="deploy")
    assert "kamal" in briefing(author, "one")
    author.ctl("promote", KEY)
    assert author.read(KEY)["deliveries"] == 1
    assert author.rpc("list", unused=True)["items"] == []
    assert "met again" not in author.ctl("history", KEY).stdout


def test_a_repositorys_file_that_hides_the_teams_version_is_named(member):
    author = member("author")
    shop = author.repository("shop", "git@github.com:acme/shop.git")
    own = author.remember("Deploy with kamal", key="deploy", cwd=shop)["id"]
    author.ctl("promote", own, "--to", "repo", cwd=shop)
    for command in (("promote", own, "--to", "acme"), ("archive", own), ("restore", own)):
        assert "The repository has a file for this key" in author.ctl(*command, cwd=shop).stdout
    (shop / ".lore/repo/acme/shop/deploy.md").unlink()
    until(lambda: [hit["store"] for hit in author.rpc("recall", query="deploy", cwd=shop)["hits"]] == ["acme"])


def test_a_hand_off_reaches_the_team_without_the_users_folders(member, team):
    author = member("author").record_sessions()
    author.stop()
    author.start()
    shop = author.repository("shop", "git@github.com:acme/shop.git")
    author.git("switch", "-q", "-c", "refunds", cwd=shop)
    Claude(author, shop).say(f"Add refunds to {shop}/pay.py as in {shop}-old/pay.py", gitBranch="refunds")
    until(lambda: "Add refunds" in author.hook("SessionStart", shop, session=str(random.random())))
    assert "Add refunds to ./pay.py as in ~/shop-old/pay.py" in author.ctl("promote", "--handoff", cwd=shop).stdout
    sync(author)
    assert bytes(author.folder) not in team.text()


def test_words_that_were_edited_out_do_not_reach_the_team_in_the_key(member, team):
    author, mate = member("author"), member("mate")
    own = author.remember("Globex insists that we deploy with kamal", tags=["release"])["id"]
    author.rpc("revise", id=own, text="We deploy with kamal")
    (receipt,) = author.json("promote", own)["memories"]
    sync(author, mate)
    assert b"globex" not in team.text().lower()
    assert served(mate) == served(author) == ["We deploy with kamal"]
    assert mate.read(receipt["id"])["tags"] == ["release"]
    mate.rpc("revise", id=receipt["id"], text="We deploy with kamal 2")
    sync(mate, author)
    assert (served(author), differences(author)) == (["We deploy with kamal 2"], [])
