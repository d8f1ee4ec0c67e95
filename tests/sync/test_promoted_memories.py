"""What becomes of a promoted memory when the team's copy is out of sight, purged, or hidden by a file."""

import pytest

from tests.support.remotes import connect, sync, traces
from tests.sync.test_sharing import KEY, promoted, served

NOT_JOINED = "a team store that this device has not joined"


def inbox(user, **fields):
    return user.rpc("review", parts=["memories"], **fields)["items"]


def test_what_you_promoted_is_read_whatever_namespaces_you_choose_later(member, team):
    author, mate = member("author", "--ns", "backend"), member("mate", "--ns", "backend")
    promoted(author, mate)
    mate.remember("Deploy on Tuesdays", key="day", store="acme")
    author.ctl("store", "add", "acme", team, "--ns", "frontend")
    assert served(author) == ["Deploy with kamal"]
    mate.rpc("revise", id=KEY, text="Deploy with kamal 2")
    sync(mate, author)
    author.ctl("reindex")
    assert served(author) == ["Deploy with kamal 2"]
    assert author.found("deploy", caller="host=claude&ns=frontend") == []
    author.ctl("archive", KEY)
    sync(author, mate)
    assert served(mate) == ["Deploy on Tuesdays"]


@pytest.mark.parametrize("command", [["archive"], ["edit", "--title", "Deploying"], ["purge", "--yes"]])
def test_a_device_that_has_not_joined_says_that_the_teams_copy_stays(member, remote, new_user, command):
    laptop, desktop = member("author"), new_user("desktop")
    connect(remote, laptop, desktop)
    laptop.remember("Never promoted", key="other")
    promoted(laptop, desktop)
    assert NOT_JOINED in desktop.ctl(*command, KEY).stdout
    assert NOT_JOINED not in desktop.ctl(*command, "global::other").stdout


def test_a_purge_names_a_copy_in_a_store_that_it_cannot_write_to(member, team):
    author = member("author")
    own, _ = promoted(author)
    assert "stays" not in author.ctl("purge", own, "--dry-run").stdout
    author.ctl("store", "add", "acme", team, "--read-only")
    assert f"The copy of {KEY} in acme stays" in author.ctl("purge", own, "--yes").stdout


def purged_by_a_teammate(member):
    author, mate = member("author"), member("mate")
    own, _ = promoted(author, mate)
    mate.ctl("purge", KEY, "--yes")
    sync(author)
    return author, mate, own


@pytest.mark.parametrize("verdict", ["approve", "reject"])
def test_what_a_teammate_purged_is_withheld_until_its_author_decides(member, verdict):
    author, mate, own = purged_by_a_teammate(member)
    assert served(author) == []
    author.ctl("reindex")
    assert served(author) == []
    assert "purged from acme" in " ".join(author.remember("Deploy with kamal", key="deploy")["notices"])
    (item,) = inbox(author)
    assert (item["memory"], item["heading"]) == (own, "Purged by the team")
    author.rpc("decide", id=item["id"], verdict=verdict)
    sync(author, mate)
    assert (served(author), inbox(author)) == ([] if verdict == "approve" else ["Deploy with kamal"], [])
    assert served(mate) == []
    author.ctl("review", "undo")
    assert (served(author), [its["id"] for its in inbox(author)]) == ([], [item["id"]])
    author.ctl("purge", own, "--yes")
    assert traces(author, "kamal") == []


def test_what_a_teammate_purged_is_withheld_on_a_device_that_joins_later(member, team, remote, new_user):
    author, _, _ = purged_by_a_teammate(member)
    connect(remote, author, desktop := new_user("desktop"))
    desktop.ctl("store", "add", "acme", team)
    assert (served(desktop), len(inbox(desktop))) == ([], 1)


def test_leaving_the_team_does_not_bring_back_what_it_purged(member):
    author, _, own = purged_by_a_teammate(member)
    author.ctl("store", "remove", "acme")
    assert (served(author), author.read(own)["status"]) == ([], "archived")


def test_purging_the_archive_spares_what_was_promoted(member):
    author, mate = member("author"), member("mate")
    promoted(author, mate)
    author.ctl("archive", author.remember("An old walrus")["id"])
    author.ctl("purge", "--archived", "--yes")
    sync(author, mate)
    assert served(author) == served(mate) == ["Deploy with kamal"]
    assert traces(author, "walrus") == []


@pytest.mark.parametrize("written_by", ["lore", "hand"])
@pytest.mark.parametrize("verdict", ["approve", "reject"])
def test_a_file_that_differs_from_the_teams_version_is_in_the_inbox(member, written_by, verdict):
    author, mate = member("author"), member("mate")
    shop = author.repository("shop", "git@github.com:acme/shop.git")
    address = "repo::acme/shop::deploy"
    author.ctl("promote", "--to", "repo", cwd=shop)
    if written_by == "lore":
        author.remember("Deploy with kamal", key="deploy", cwd=shop)
        author.ctl("promote", address, "--to", "acme", cwd=shop)
    else:
        (shop / ".lore/deploy.md").write_text("---\n---\nDeploy with kamal\n")
        author.remember("Deploy with kamal", key="deploy", store="acme", cwd=shop)
    sync(author, mate)
    author.rpc("wait")
    assert inbox(author, cwd=shop) == []

    def told():
        return [hit["snippet"] for hit in author.rpc("recall", query="deploy", cwd=shop)["hits"]]

    mate.rpc("revise", id=address, text="Deploy with kamal 2")
    sync(mate, author)
    (item,) = inbox(author, cwd=shop)
    assert [side["text"] for side in item["sides"]] == ["Deploy with kamal 2", "Deploy with kamal"]
    author.rpc("decide", id=item["id"], verdict=verdict, cwd=shop)
    assert inbox(author, cwd=shop) == []
    assert len(list(shop.glob(".lore/**/*.md"))) == 1
    assert told() == ["Deploy with kamal 2" if verdict == "approve" else "Deploy with kamal"]
    author.ctl("review", "undo", cwd=shop)
    author.rpc("wait")
    assert (told(), len(inbox(author, cwd=shop))) == (["Deploy with kamal"], 1)
