"""A purge finishes by itself after a death or a fault, and says so for as long as it has not."""

import contextlib
import signal
import sqlite3

import pytest

from tests.support.daemons import needs_denial, start_dying, start_unprivileged
from tests.support.remotes import connect, document, script, store_of, sync, traces
from tests.support.terminal import in_terminal
from tests.support.transcripts import Claude, said
from tests.support.user import Refusal, until

WORD = "zanzibar"


def problems(user):
    return " ".join(user.rpc("status")["problems"])


def tell_a_session(user, session="one"):
    """The ledger then quotes the words for which the memory was shown."""
    prompt = "Has the client left Zanzibar?"
    assert "Zanzibar" in user.hook("UserPromptSubmit", user.folder, session, prompt=prompt)


def remember_and_tell(user):
    user.remember("The client has left Zanzibar", key="client")
    tell_a_session(user)
    until(lambda: any(path.name.startswith("sessions.db") for path in traces(user, WORD)))


def wait_until_gone(user, remote=None):
    """Nothing is asked of the daemon but its status."""

    def is_gone():
        # Git may be in the middle of deleting what is being read.
        with contextlib.suppress(Exception):
            return not (traces(user, WORD) or problems(user) or (remote and WORD.encode() in remote.text().lower()))

    with contextlib.suppress(AssertionError):
        until(is_gone, 45, pause=0.3)
    assert (traces(user, WORD), problems(user)) == ([], "")
    assert not remote or WORD.encode() not in remote.text().lower()


@contextlib.contextmanager
def holding_the_ledger(user, statement="BEGIN IMMEDIATE"):
    with contextlib.closing(sqlite3.connect(user.home / "state/sessions.db", isolation_level=None)) as db:
        db.executescript(statement)
        yield


@pytest.mark.parametrize(
    "step",
    [
        r"os.rename .*stores/device/purges/",
        r"os.remove .*raw/me/trip.md",
        r"os.rename .*journal/\.staged-",
        r"os.rename .*\.jsonl\.purged",
        r"shutil.rmtree .*index/passages-",
        r"shutil.rmtree .*index/[0-9a-f]{12}",
    ],
)
def test_the_next_daemon_finishes_a_purge_wherever_the_last_one_died(new_user, remote, step):
    connect(remote, user := new_user().record_sessions())
    user.remember("Use pnpm", key="kept")
    remember_and_tell(user)
    trip = document(user, "me/trip.md", "A trip to Zanzibar\n")
    session = Claude(user, user.folder).say("A flight to Zanzibar").session
    until(lambda: said(user, "flight"))

    daemon = start_dying(user, step)
    with pytest.raises(ConnectionError):
        user.rpc("purge", ids=["global::client"], documents=[trip], sessions=[session])
    assert daemon.wait() == -signal.SIGKILL
    user.start()
    wait_until_gone(user, remote)
    assert user.found("pnpm") == ["kept"]


@pytest.mark.parametrize("step", [r"os.rename .*journal/\.staged-", r"shutil.rmtree .*index/[0-9a-f]{12}"])
def test_so_it_does_a_purge_that_has_arrived_by_sync(laptop, desktop, remote, step):
    remember_and_tell(desktop)
    sync(desktop, laptop)
    daemon = start_dying(desktop, step)
    laptop.rpc("purge", ids=["global::client"])
    with pytest.raises(ConnectionError):
        desktop.rpc("backup")
    assert daemon.wait() == -signal.SIGKILL
    desktop.start()
    wait_until_gone(desktop, remote)


@pytest.mark.parametrize("statement", ["BEGIN IMMEDIATE", "BEGIN; SELECT count(*) FROM items"], ids=["write", "read"])
@pytest.mark.real_processes
def test_a_purge_that_cannot_finish_says_so_and_can_be_repeated(lore, statement):
    remember_and_tell(lore)
    with holding_the_ledger(lore, statement):
        assert "sessions.db cannot be cleared" in lore.ctl("purge", "global::client", "--yes", code=1).stderr
        assert "sessions.db cannot be cleared" in problems(lore)
        lore.kill()
        lore.start()
        until(lambda: "sessions.db cannot be cleared" in problems(lore))
        again = lore.rpc("purge", ids=["global::client"])
        assert (again["records"], again["resumed"], len(again["unfinished"])) == (0, True, 1)
        assert "still on this device" in lore.ctl("purge", "global::client", code=1).stderr
    wait_until_gone(lore)
    with pytest.raises(Refusal, match="404"):
        lore.rpc("purge", ids=["global::client"])


def test_a_key_that_is_written_again_meanwhile_stays_and_its_old_words_go(lore):
    remember_and_tell(lore)
    with holding_the_ledger(lore):
        lore.ctl("purge", "global::client", "--yes", code=1)
        lore.remember("A new client", key="client")
    wait_until_gone(lore)
    assert lore.read("global::client")["text"] == "A new client"


def test_the_ledger_is_back_in_its_file_once_a_fault_has_passed(lore):
    remember_and_tell(lore)
    with holding_the_ledger(lore):
        lore.hook("SessionStart", lore.folder, "locked out")
        tell_a_session(lore, "still answered")
    tell_a_session(lore, "afterwards")
    with contextlib.closing(sqlite3.connect(lore.home / "state/sessions.db")) as db:
        until(lambda: db.execute("SELECT 1 FROM sessions WHERE id = 'afterwards'").fetchall())
    lore.ctl("purge", "global::client", "--yes")
    assert traces(lore, WORD) == []


def test_bookmarks_that_were_locked_at_the_start_are_used_once_they_are_free(user, shop):
    user.record_sessions().start()
    user.stop()
    bookmarks = user.home / "state/bookmarks.db"
    with contextlib.closing(sqlite3.connect(bookmarks, isolation_level=None)) as db:
        db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        user.start()
    Claude(user, shop).say("The kiln fires on Mondays")
    assert user.rpc("wait")["problems"] == []
    assert said(user, "kiln")
    with contextlib.closing(sqlite3.connect(bookmarks)) as db:
        assert db.execute("SELECT count(*) FROM transcripts").fetchone() == (1,)


def test_a_passing_error_of_the_server_is_not_kept_as_a_refusal(laptop, remote):
    laptop.remember("The client is in Zanzibar", key="client")
    sync(laptop)
    hook = remote.path / "hooks/pre-receive"
    hook.write_text('#!/bin/sh\nrm "$0"\necho "internal server error" >&2\nexit 1\n')
    hook.chmod(0o755)
    assert "internal server error" in laptop.rpc("purge", ids=["global::client"])["stores"][0]["unerased"]
    wait_until_gone(laptop, remote)


def test_purging_again_goes_on_while_the_remote_still_has_the_text(laptop, remote):
    laptop.remember("The client is in Zanzibar", key="client")
    sync(laptop)
    remote.git("config", "receive.denyNonFastForwards", "true")
    for _ in range(2):
        assert "still in the remote's history" in laptop.ctl("purge", "global::client", "--yes", code=1).stdout
    remote.git("config", "receive.denyNonFastForwards", "false")
    wait_until_gone(laptop, remote)
    assert store_of(laptop)["unerased"] is None


@needs_denial
@pytest.mark.parametrize("folder", ["index/0123456789ab", "index/passages-0", "stores/personal/.git-damaged"])
def test_a_folder_that_cannot_be_removed_is_reported_until_it_can(user, folder):
    start_unprivileged(user.record_sessions()).remember("The client is in Zanzibar", key="client")
    session = Claude(user, user.folder).say("A flight to Zanzibar").session
    until(lambda: said(user, "flight"))
    (stuck := user.home / folder / "stuck").mkdir(parents=True)
    (stuck / "copy").write_text("Zanzibar")
    stuck.chmod(0o500)
    user.ctl("purge", "global::client", "--session", session, "--yes", code=1)
    assert f"permission is denied for {stuck}/copy" in problems(user)
    stuck.chmod(0o700)
    wait_until_gone(user)


@needs_denial
def test_a_file_that_cannot_be_deleted_holds_up_nothing_else(laptop, remote):
    shop = start_unprivileged(laptop).repository("shop", "git@github.com:acme/shop.git")
    laptop.ctl("promote", "--to", "repo", cwd=shop)
    laptop.remember("The client is in Zanzibar", key="client", cwd=shop)
    sync(laptop)
    (file,) = shop.rglob("client.md")
    file.parent.chmod(0o500)
    assert f"permission is denied for {file}" in laptop.ctl("purge", "client", "--yes", cwd=shop, code=1).stderr
    assert WORD.encode() not in remote.text().lower()
    file.parent.chmod(0o700)
    wait_until_gone(laptop, remote)
    assert not file.exists()


@needs_denial
def test_a_document_that_cannot_be_deleted_holds_up_nothing_and_no_new_one_is_taken(laptop, desktop, remote):
    start_unprivileged(laptop).remember("The client is in Zanzibar", key="client")
    first = document(laptop, "me/x/a.md", "Zanzibar in May\n")
    stuck = document(laptop, "me/x/locked/b.md", "Zanzibar in June\n")
    edited = document(laptop, "me/x/locked/c.md", "Zanzibar in July\n")
    sync(laptop, desktop)
    stuck.parent.chmod(0o500)
    done = laptop.ctl("purge", "global::client", "--document", first.parent, "--yes", code=1)
    assert "The purge of 1 record, 3 documents is not finished." in done.stdout
    assert "Purged" not in done.stdout
    assert f"permission is denied for {stuck.parent}" in done.stderr
    assert (laptop.found("client"), first.exists()) == ([], False)

    for path in (first, edited):
        path.write_text(f"A new {path.name}\n")
    laptop.remember("Use pnpm", key="later")
    sync(laptop, desktop)
    assert desktop.found("pnpm") == ["later"]
    assert WORD.encode() not in remote.text().lower()

    stuck.parent.chmod(0o700)
    wait_until_gone(laptop, remote)
    sync(laptop, desktop)
    for user in (laptop, desktop):
        left = sorted(path.read_text() for path in document(user, "").rglob("*.md"))
        assert left == ["A new a.md\n", "A new c.md\n"]


@needs_denial
@pytest.mark.parametrize("fault", ["file", "folder", "damaged"])
def test_a_plan_that_cannot_be_read_is_reported_until_it_can(user, fault):
    user.start()
    trip = document(user, "me/trip.md", "A trip to Zanzibar\n")
    daemon = start_dying(user, r"os.remove .*raw/me/trip.md")
    with pytest.raises(ConnectionError):
        user.rpc("purge", documents=[trip])
    daemon.wait()
    (plan,) = (user.home / "state/purges").glob("*.json")
    whole, denied = plan.read_bytes(), plan.parent if fault == "folder" else plan
    if fault == "damaged":
        plan.write_bytes(whole[:20])
    else:
        denied.chmod(0o300)

    start_unprivileged(user)
    cause = f"{plan} is damaged" if fault == "damaged" else f"permission is denied for {denied}"
    until(lambda: cause in problems(user))
    plan.write_bytes(whole)
    denied.chmod(0o700)
    wait_until_gone(user)


def test_taking_up_an_earlier_purge_takes_nothing_that_has_arrived_since(laptop, remote):
    laptop.remember("The client is in Zanzibar", key="client")
    sync(laptop)
    remote.git("config", "receive.denyNonFastForwards", "true")
    assert "Purged 1" not in laptop.ctl("purge", "global::client", "--yes", code=1).stdout
    plan = laptop.rpc("purge", ids=["global::client"], dry_run=True)
    assert (plan["records"], plan["resumed"]) == (0, True)
    laptop.remember("A new client", key="client")
    with pytest.raises(Refusal, match="has changed since it was listed"):
        laptop.rpc("purge", ids=["global::client"], expected=plan["digest"])
    assert laptop.read("global::client")["text"] == "A new client"


def test_what_arrives_while_a_person_is_asked_is_not_purged(lore):
    lore.remember("The client is in Zanzibar", key="client", scope="repo::acme/shop")

    def write_and_agree():
        lore.remember("Use pnpm", key="pnpm", scope="repo::acme/shop")
        return "y"

    screen = in_terminal(lore, "purge", "--scope", "repo::acme/shop", answers={"Purge?": write_and_agree})
    assert "nothing new was purged" in screen
    assert lore.read("repo::acme/shop::pnpm")["text"] == "Use pnpm"


@needs_denial
def test_a_team_store_that_cannot_be_deleted_is_not_said_to_be(member):
    user = start_unprivileged(member("author"))
    stuck = document(user, "public/trip.md", "A trip to Zanzibar\n", store="acme").parent
    stuck.chmod(0o500)
    assert "could not be deleted" in user.ctl("store", "remove", "acme", code=1).stderr
    stuck.chmod(0o700)
    user.ctl("store", "remove", "acme", "--force", "--yes")
    assert traces(user, WORD) == []


def test_a_document_leaves_the_local_history_though_git_fails_right_after_the_remotes_is_replaced(laptop, remote):
    trip = document(laptop, "me/trip.md", "A trip to Zanzibar\n")
    sync(laptop)
    script(remote.path / "hooks/post-receive", f"rm $0; touch {laptop.home}/stores/personal/.git/refs/heads/main.lock")
    laptop.rpc("purge", documents=[trip])
    laptop.rpc("backup")
    assert not (remote.path / "hooks/post-receive").exists()
    sync(laptop)
    assert traces(laptop, WORD) == []
    assert WORD.encode() not in remote.text().lower()
