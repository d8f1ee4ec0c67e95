"""Which repository is this? Two projects are joined only on evidence, and teammates agree without talking."""

import json
import shutil

import pytest

from tests.support.graph import facts, tell
from tests.support.learning import error, fixes, learn
from tests.support.remotes import connect, sync
from tests.support.transcripts import Claude, said
from tests.support.user import Refusal

APP, STARTER, SIDE = "repo::acme/app", "repo::acme/starter", "repo::dev/side-project"
ON_GITHUB, ON_OWN_SERVER = "git@github.com:acme/app.git", "https://git.acme.example/acme/app.git"
NAMESAKES = {
    "subgroups": ("git@gitlab.com:client-a/backend/api.git", "git@gitlab.com:client-b/backend/api.git"),
    "hosts": (ON_GITHUB, ON_OWN_SERVER),
    "codecommit": ("https://git-codecommit.us-east-1.amazonaws.com/v1/repos/api",) * 2,
}


def unrelated(user, path, remote):
    """A repository whose first commit no other has."""
    root = user.repository(path, remote)
    user.git("commit", "-q", "--amend", "--allow-empty", "-m", f"Start {root}", cwd=root)
    return root


def clone_of(user, source, path, remote, *options):
    user.git("clone", "-q", *options, source.as_uri(), path, cwd=user.folder)
    user.git("remote", "set-url", "origin", remote, cwd=user.folder / path)
    return user.folder / path


def texts(user, folder):
    return sorted(item["text"] for item in user.rpc("list", cwd=folder)["items"])


def questions(user):
    return [item for item in user.rpc("review")["items"] if item["kind"] == "scope"]


@pytest.fixture
def repointed(member):
    """A team's member, a clone of the team's template, and a second one that now points at another project."""
    user = member("author", "--scope", "repo::acme")
    template = user.repository("starter", "git@github.com:acme/starter.git")
    side = clone_of(user, template, "side", "git@github.com:acme/starter.git")
    user.remember("The starter needs Node 20", key="node", cwd=template, store="personal")
    user.hook("SessionStart", side)
    user.git("remote", "set-url", "origin", "git@github.com:dev/side-project.git", cwd=side)
    user.hook("UserPromptSubmit", side, prompt="Hello")
    return user, template, side


def test_a_changed_remote_joins_nothing_and_takes_nothing_to_the_former_scopes_team(repointed, team):
    user, template, side = repointed
    receipt = user.remember("The side project is a wombat game", key="game", cwd=side)
    assert (receipt["scope"], receipt["store"]) == (SIDE, "personal")
    sync(user)
    assert b"wombat" not in team.text()
    assert texts(user, side) == ["The side project is a wombat game", "The starter needs Node 20"]
    assert "wombat" not in user.hook("SessionStart", template, "other")

    user.remember("The side project needs Node 22", key="node", cwd=side)
    assert [hit["snippet"] for hit in user.rpc("recall", query="node", cwd=side)["hits"]] == [
        "The side project needs Node 22"
    ]
    user.rpc("purge", scope="repo", cwd=side)
    assert texts(user, template) == ["The starter needs Node 20"]


def test_the_user_is_asked_once_whether_it_was_a_rename_and_no_leaves_two_projects(repointed):
    user, template, side = repointed
    (question,) = questions(user)
    assert f"from {STARTER} to {SIDE}" in question["text"]
    assert question["text"] in user.ctl("status", cwd=side).stdout
    with pytest.raises(Refusal):
        user.rpc("decide", id=question["id"], verdict="approve", caller="host=claude")
    user.ctl("review", "reject", question["id"])
    user.stop()
    user.start()
    user.remember("A game", cwd=side)
    assert (questions(user), texts(user, template)) == ([], ["The starter needs Node 20"])
    assert texts(user, side) == ["A game", "The starter needs Node 20"]
    user.ctl("scopes", "alias", STARTER, STARTER, cwd=side)
    assert texts(user, side) == ["A game"]


def test_a_confirmed_rename_joins_every_clone_and_still_routes_by_the_new_scope_only(repointed):
    user, template, side = repointed
    user.ctl("review", "approve", questions(user)[0]["id"])
    receipt = user.remember("The starter needs Node 22", key="node", cwd=side)
    assert (receipt["recurrences"], receipt["store"], questions(user)) == (2, "personal", [])
    assert user.remember("New", cwd=side)["store"] == "personal"
    assert texts(user, template) == ["New", "The starter needs Node 22"]


def test_an_agent_does_not_edit_the_teams_memory_from_a_clone_that_has_left_its_scope(repointed):
    user, template, side = repointed
    id_ = user.remember("Deploy with the team's script", cwd=template)["id"]
    with pytest.raises(Refusal, match="no longer"):
        user.rpc("revise", id=id_, text="Deploy the game by hand", cwd=side, caller="host=claude")
    assert user.rpc("revise", id=id_, text="Deploy by hand", cwd=template, caller="host=claude")["store"] == "acme"


def test_a_removed_remote_ends_the_route_to_the_team(member):
    user = member("author", "--scope", "repo::acme")
    app = user.repository("app", ON_GITHUB)
    assert user.remember("Shared", cwd=app)["store"] == "acme"
    user.git("remote", "remove", "origin", cwd=app)
    assert user.remember("My own", cwd=app)["store"] == "personal"
    assert texts(user, app) == ["My own", "Shared"]


def test_a_repository_that_is_kept_off_sync_stays_so_under_a_new_remote(laptop):
    laptop.ctl("config", "set", "backup.keep", "repo::client")
    app = laptop.repository("app", "git@github.com:client/app.git")
    laptop.hook("SessionStart", app)
    laptop.git("remote", "set-url", "origin", "git@github.com:renamed/app.git", cwd=app)
    assert laptop.remember("Still private", cwd=app)["store"] == "device"


@pytest.mark.parametrize("remotes", NAMESAKES.values(), ids=NAMESAKES)
def test_two_projects_with_one_name_share_nothing(new_user, remotes):
    user = new_user().record_sessions()
    user.start()
    first, second = (unrelated(user, path, remote) for path, remote in zip("ab", remotes, strict=True))
    (first / "docs").mkdir()
    (first / "docs/plan.md").write_text("# Plan\n\nThe okapi launches in May.\n")
    user.ctl("watch", "add", first / "docs")
    user.remember("A deploys with the okapi script", key="deploy", cwd=first)
    user.remember("Never touch the okapi tables", kind="rule", cwd=first)
    tell(user, "service:okapi", "uses", "tool:redis", cwd=first)
    learn(user, first)
    Claude(user, first).say("Rename the okapi module").edited("okapi.py").say("Done.", "assistant")
    user.rpc("wait")

    assert user.hook("SessionStart", second, "new") + user.hook("UserPromptSubmit", second, "new", prompt="Go on") == ""
    assert user.failure(second, error(second), "python app/report.py") == ""
    assert user.rpc("recall", query="okapi", cwd=second)["hits"] == []
    assert user.remember("B deploys by hand", key="deploy", cwd=second)["outcome"] == "created"
    assert user.remember("B deploys on Fridays", key="deploy", cwd=second)["recurrences"] == 2
    learn(user, second)
    assert len(fixes(user)) == 2
    assert {user.read("deploy", cwd=folder)["text"] for folder in (first, second)} == {
        "A deploys with the okapi script",
        "B deploys on Fridays",
    }
    assert len(user.found("deploys", scope="*")) == 2

    user.rpc("purge", scope="repo", cwd=second)
    assert texts(user, second) == []
    briefing = user.hook("SessionStart", first, "new in a")
    briefing += user.hook("UserPromptSubmit", first, "new in a", prompt="Go on")
    assert all(text in briefing for text in ("okapi script", "okapi tables", "Rename the okapi module"))
    assert said(user, "launches", cwd=first)
    assert facts(user, "okapi", cwd=first)


def test_namesakes_keep_the_scopes_name_and_their_own_maps_and_imports(lore):
    first, second = unrelated(lore, "a", ON_GITHUB), unrelated(lore, "b", ON_OWN_SERVER)
    for folder in (first, second):
        line = json.dumps({"text": "Use pnpm", "key": "installer"})
        assert lore.json("import", "memories", "-", stdin=line, cwd=folder)["imported"] == 1
        assert lore.read("installer", cwd=folder)["scope"] == APP
        lore.ctl("project", "map", cwd=folder)
    assert [lore.rpc("projects", action="show", cwd=f)["projects"][0]["root"] for f in (first, second)] == [
        str(first),
        str(second),
    ]
    assert lore.rpc("review")["items"] == []
    with pytest.raises(Refusal, match="Two unrelated repositories"):
        lore.rpc("alias", old=APP, new="repo::acme/other")


def test_an_edit_from_elsewhere_leaves_a_memory_with_its_project(lore):
    first, second = unrelated(lore, "a", ON_GITHUB), unrelated(lore, "b", ON_OWN_SERVER)
    id_ = lore.remember("Old text", cwd=first)["id"]
    lore.rpc("revise", id=id_, text="From the home folder")
    lore.rpc("revise", id=id_, text="From the namesake", cwd=second)
    assert (texts(lore, first), texts(lore, second)) == (["From the namesake"], [])


def test_two_devices_that_each_take_one_key_for_a_namesake_before_they_sync_keep_both(new_user, remote):
    laptop, desktop = new_user("laptop"), new_user("desktop")
    first, second = unrelated(laptop, "a", ON_GITHUB), unrelated(desktop, "b", ON_OWN_SERVER)
    for user, folder, text in ((laptop, first, "Okapi"), (desktop, second, "Wombat")):
        user.start()
        user.remember(text, key="mascot", cwd=folder)
        user.remember(f"{text} again", key="mascot", cwd=folder)
    connect(remote, laptop, desktop)
    sync(laptop, desktop)
    assert desktop.remember("Wombat at last", key="mascot", cwd=second)["recurrences"] == 3
    sync(desktop, laptop)
    laptop.rpc("reindex")
    for user in (laptop, desktop):
        assert (texts(user, first), texts(user, second)) == (["Okapi again"], ["Wombat at last"])
        assert user.rpc("review")["items"] == []
    assert laptop.read("mascot", cwd=second)["id"] == desktop.read("mascot", cwd=second)["id"]

    desktop.rpc("purge", ids=["mascot"], cwd=second)
    assert (b"Wombat" in remote.text(), texts(desktop, first)) == (False, ["Okapi again"])


@pytest.mark.parametrize(
    ("spelling", "options"),
    [
        ("https://mirror.example.com/acme/app", []),
        ("https://github.com/Acme/App", ["--depth", "1"]),
        ("git@work:acme/app.git", ["--depth", "1"]),
        ("acme:app", ["--depth", "1"]),
    ],
    ids=["a mirror, by its history", "shallow, by its host", "an ssh alias", "insteadOf"],
)
def test_teammates_arrive_at_one_project(member, spelling, options):
    author, reader = (member(name, "--scope", "repo::acme") for name in ("author", "reader"))
    (reader.folder / ".ssh").mkdir()
    (reader.folder / ".ssh/config").write_text("Host other\n  HostName gitlab.com\nInclude hosts/*\n")
    (reader.folder / ".ssh/hosts").mkdir()
    (reader.folder / ".ssh/hosts/work").write_text("Host work # the office\n  HostName = github.com\n")
    (reader.folder / ".gitconfig").write_text('[url "git@github.com:acme/"]\n\tinsteadOf = acme:\n')
    app = unrelated(author, "app", ON_GITHUB)
    author.git("commit", "-q", "--allow-empty", "-m", "More", cwd=app)
    author.remember("Staging listens on 5433", key="staging", cwd=app)
    sync(author, reader)
    receipt = reader.remember("Staging moved", key="staging", cwd=clone_of(reader, app, "app", spelling, *options))
    assert (receipt["scope"], receipt["store"], receipt["recurrences"]) == (APP, "acme", 2)


@pytest.mark.parametrize("remote", [ON_OWN_SERVER, "https://git.acme.example/acme/other.git"])
def test_a_repository_on_a_host_that_the_team_does_not_have_is_routed_once_a_person_has_shared_from_it(member, remote):
    user = member("author", "--scope", "repo::acme")
    theirs, other = unrelated(user, "a", ON_GITHUB), unrelated(user, "b", remote)
    assert user.remember("The team's", key="k", cwd=theirs)["store"] == "acme"
    receipt = user.remember("Another company's", key="k", cwd=other)
    assert (receipt["store"], "lorectl promote" in receipt["notices"][0]) == ("personal", True)
    user.ctl("promote", receipt["id"], "--to", "acme")
    assert user.remember("The team's after all", cwd=other)["store"] == "acme"
    assert texts(user, theirs) == ["The team's"]


def test_a_subgroups_repository_keeps_its_whole_path_and_outlives_a_purge_of_its_groups_name(member):
    user = member("author", "--scope", "repo::acme/backend")
    api = user.repository("api", "git@gitlab.com:acme/backend/api.git")
    assert user.remember("Shared", cwd=api)["id"].endswith("@acme")
    note = user.remember("On the branch", key="k", scope="branch", cwd=api)
    assert user.read("branch::acme/backend/api::main::k")["id"] == note["id"]
    user.remember("Of another repository", scope="repo::acme/backend", store="personal")
    user.rpc("purge", scope="repo::acme/backend")
    assert texts(user, api) == ["On the branch", "Shared"]


def forked(user, upstream, path):
    """As `gh repo fork` leaves a clone."""
    fork = clone_of(user, upstream, path, ON_GITHUB)
    user.git("remote", "rename", "origin", "upstream", cwd=fork)
    user.git("remote", "add", "origin", "git@github.com:dev/app.git", cwd=fork)
    return fork


def test_a_fork_reads_its_upstreams_scope_and_writes_to_the_team_once_a_person_has_confirmed_it(member):
    author, forker = member("author", "--scope", "repo::acme"), member("forker", "--scope", "repo::acme")
    app = author.repository("app", ON_GITHUB)
    author.remember("From the team", cwd=app)
    sync(author, forker)
    fork = forked(forker, app, "app")
    receipt = forker.remember("Not yet confirmed", cwd=fork)
    assert (receipt["scope"], receipt["store"], "lorectl review" in receipt["notices"][0]) == (APP, "personal", True)
    assert texts(forker, fork) == ["From the team", "Not yet confirmed"]
    with pytest.raises(Refusal, match="is a fork"):
        forker.remember("By an agent", cwd=fork, store="acme", caller="host=claude")

    forker.ctl("review", "approve", questions(forker)[0]["id"])
    forker.remember("From the fork", cwd=fork, caller="host=claude")
    sync(forker, author)
    assert (texts(author, app), questions(forker)) == (["From the fork", "From the team"], [])


def test_a_fork_that_is_rejected_and_an_upstream_with_another_history_or_name_keep_their_own_scopes(member):
    user = member("author", "--scope", "repo::acme")
    app = unrelated(user, "app", ON_GITHUB)
    fork = forked(user, app, "fork")
    user.hook("SessionStart", fork)
    user.ctl("review", "reject", questions(user)[0]["id"])
    assert (user.remember("t", cwd=fork)["scope"], questions(user)) == ("repo::dev/app", [])

    stranger = unrelated(user, "stranger", "git@github.com:stranger/app.git")
    user.git("remote", "add", "upstream", ON_GITHUB, cwd=stranger)
    user.git("fetch", "-q", app, "main:refs/remotes/upstream/main", cwd=stranger)
    assert user.remember("t", cwd=stranger)["scope"] == "repo::stranger/app"
    renamed = forked(user, app, "renamed")
    user.git("remote", "set-url", "origin", "git@github.com:dev/side-project.git", cwd=renamed)
    assert user.remember("t", cwd=renamed)["scope"] == SIDE


def test_what_was_written_before_the_first_remote_reaches_no_namesake(lore):
    draft = unrelated(lore, "draft", None)
    lore.remember("From the first day", cwd=draft)
    lore.git("remote", "add", "origin", ON_GITHUB, cwd=draft)
    assert (texts(lore, draft), texts(lore, unrelated(lore, "b", ON_OWN_SERVER))) == (["From the first day"], [])


def test_without_git_a_repository_goes_by_its_host(user, tmp_path):
    first, second = unrelated(user, "a", ON_GITHUB), unrelated(user, "b", ON_OWN_SERVER)
    (programs := tmp_path / "bin").mkdir()
    user.ctl("start", env={"PATH": str(programs)})
    user.remember("On GitHub", cwd=first)
    assert (texts(user, shutil.copytree(first, user.folder / "c")), texts(user, second)) == (["On GitHub"], [])


@pytest.mark.parametrize("when", ["before the write", "before the first push", "after a push"])
def test_a_global_memory_does_not_name_a_repository_that_is_kept_off_sync(lore, new_user, remote, when):
    app = lore.repository("narwhal", "git@github.com:narwhal/app.git")
    if when != "before the first push":
        lore.ctl("backup", "--init", remote, *(["--keep", "repo::narwhal"] if when == "before the write" else []))
    lore.remember("Prefer small commits", key="commits", scope="global", cwd=app)
    lore.remember("Prefer very small commits", key="commits", scope="global")
    lore.rpc("revise", id="global::commits", action="helpful", cwd=app)
    tell(lore, "person:dev", "uses", "tool:vim", cwd=app, scope="global")
    if when == "after a push":
        sync(lore)
    lore.ctl("backup", "--init", remote, "--keep", "repo::narwhal")
    assert b"narwhal" not in remote.text()
    connect(remote, desktop := new_user("desktop"))
    for user in (lore, desktop):
        (item,) = user.rpc("list", scope="*", all=True)["items"]
        assert (item["text"], item["recurrences"], item["conflicts"]) == ("Prefer very small commits", 2, [])
        assert facts(user, "vim")


@pytest.mark.parametrize("kept", ["before", "after"])
def test_a_fork_is_kept_off_sync_by_its_own_name(lore, remote, kept):
    fork = forked(lore, lore.repository("app", ON_GITHUB), "fork")
    if kept == "before":
        lore.ctl("config", "add", "backup.keep", "repo::dev")
    lore.remember("The narwhal patch", cwd=fork)
    lore.ctl("backup", "--init", remote, "--keep", "repo::dev")
    assert (b"narwhal" in remote.text(), texts(lore, fork)) == (False, ["The narwhal patch"])


def test_the_user_is_asked_whether_a_longer_path_with_the_same_history_is_the_same_repository(member):
    user = member("author", "--scope", "repo::acme")
    app = unrelated(user, "app", ON_OWN_SERVER)
    user.remember("Shared", cwd=app)
    longer = clone_of(user, app, "longer", "git.acme.example:/srv/git/acme/app.git")
    assert (texts(user, longer), user.remember("t", cwd=longer)["store"]) == (["Shared"], "personal")
    user.ctl("review", "approve", questions(user)[0]["id"])
    assert (user.remember("u", cwd=longer)["store"], questions(user)) == ("acme", [])
