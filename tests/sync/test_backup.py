"""One user's devices and their remote."""

import shutil
import signal
import time

import psutil
import pytest

from tests.support.remotes import connect, document, exported, exported_keys, objects_in, store_of, sync, traces
from tests.support.secrets import GITHUB_TOKEN
from tests.support.terminal import in_terminal
from tests.support.user import Refusal, until


def test_two_offline_devices_each_add_a_memory_and_edit_the_same_one(laptop, desktop, remote):
    laptop.remember("Staging listens on 5433", key="staging")
    sync(laptop, desktop)
    for user, name in ((laptop, "laptop"), (desktop, "desktop")):
        user.ctl("config", "set", "backup.url", f"{remote}-away")
        user.remember(f"Written on the {name}", key=name)
        user.remember(f"Staging was moved by the {name}", key="staging")
    for user in (laptop, desktop):
        user.ctl("config", "set", "backup.url", remote)
    sync(laptop, desktop, laptop)

    assert exported(laptop) == exported(desktop)
    assert sorted(laptop.found("written")) == ["desktop", "laptop"]
    texts = {its["text"] for its in desktop.rpc("history", id="staging")["revisions"]}
    assert texts >= {"Staging was moved by the laptop", "Staging was moved by the desktop"}
    assert b"<<<<<<<" not in remote.text()

    (item,) = laptop.rpc("review")["items"]
    assert (item["kind"], item["text"]) == ("conflict", "Staging was moved by the desktop")
    assert "moved by the laptop" in item["reasons"][0]
    laptop.ctl("review", "reject", item["id"][:10])
    sync(laptop, desktop)
    assert desktop.read("staging")["text"] == "Staging was moved by the laptop"
    assert desktop.rpc("review")["items"] == []


def test_idle_devices_make_no_commits(laptop, desktop, remote):
    laptop.remember("Use pnpm")
    document(desktop, "me/notes.md", "Notes\n")
    sync(laptop, desktop, laptop)
    before = remote.commits()
    for _ in range(10):
        laptop.found("pnpm")
        sync(laptop, desktop)
    assert remote.commits() == before
    assert laptop.git("status", "--porcelain", cwd=laptop.home / "stores/personal") == ""


def test_what_a_remote_lacks_is_never_deleted(laptop, desktop, remote):
    laptop.remember("First", key="first")
    sync(laptop)
    early = remote.git("rev-parse", "HEAD")
    laptop.remember("Second", key="second")
    document(laptop, "me/notes.md", "Notes\n")
    sync(laptop, desktop)

    remote.git("update-ref", "HEAD", early)
    sync(laptop)
    assert "raw/me/notes.md" in remote.files()
    remote.git("update-ref", "-d", "HEAD")
    sync(desktop, laptop)
    clone = remote.clone("by-hand")
    shutil.rmtree(clone / "journal")
    remote.push_all(clone)
    sync(laptop, desktop)

    assert exported_keys(desktop).count("second") == 1
    assert b"Second" in b"".join(path.read_bytes() for path in remote.clone("fresh").glob("journal/*"))
    assert document(desktop, "me/notes.md").exists()


def test_a_change_travels_by_itself_and_a_session_start_fetches_it(laptop, desktop, remote):
    laptop.remember("Deploy with make ship", key="ship")
    until(lambda: b"make ship" in remote.text())
    document(laptop, "me/notes.md", "Notes\n")
    until(lambda: "raw/me/notes.md" in remote.files())
    assert desktop.found("deploy") == []
    desktop.hook("SessionStart", desktop.folder)
    until(lambda: desktop.found("deploy") == ["ship"])


def test_a_timer_fetches(laptop, desktop):
    desktop.ctl("config", "set", "backup.interval_seconds", "1")
    sync(desktop)
    laptop.remember("Deploy with make ship", key="ship")
    sync(laptop)
    until(lambda: desktop.found("deploy") == ["ship"])


@pytest.mark.real_processes
def test_waking_fetches(laptop, desktop):
    daemon = psutil.Process(desktop.rpc("status")["pid"])
    until(lambda: "Scheduling the backups" in str(desktop.rpc("status")["jobs"]))
    daemon.send_signal(signal.SIGSTOP)
    asleep = time.monotonic()
    laptop.remember("Deploy with make ship", key="ship")
    sync(laptop)
    until(lambda: time.monotonic() - asleep > 8.5)
    daemon.send_signal(signal.SIGCONT)
    until(lambda: desktop.found("deploy") == ["ship"])


def test_a_store_is_committed_without_a_remote(lore):
    lore.remember("Use pnpm")
    git_dir = lore.home / "stores/personal/.git"
    until(lambda: (git_dir / "lore/standing.json").exists())
    assert b"Use pnpm" in objects_in(lore, git_dir, reachable_only=True)
    assert store_of(lore)["state"] == "no remote"
    assert not (lore.home / "stores/device/.git").exists()


def test_a_new_machine_is_restored_and_merges_what_it_has(laptop, new_user, remote):
    laptop.remember("From the laptop", key="old")
    document(laptop, "me/notes.md", "# Notes\n\nThe kiln fires on Mondays.\n")
    sync(laptop)
    new = new_user("new")
    new.ctl("write", "From the new machine", "--key", "new")
    assert "personal: synced" in new.ctl("init", "--yes", "--no-service", "--from", remote).stdout
    assert new.rpc("recall", query="kiln")["hits"][0]["source"] == "raw/me/notes.md:3"
    sync(laptop)
    assert exported(new) == exported(laptop)
    assert len(exported_keys(new)) == 2


def test_only_the_store_is_committed(laptop, remote):
    store = laptop.home / "stores/personal"
    laptop.remember("Use pnpm")
    laptop.remember("Only here", store="device")
    for stray in ("keys.env", "config.toml", "notes/stray.md", "raw/me/.env", "raw/me/.obsidian/app.json"):
        (store / stray).parent.mkdir(parents=True, exist_ok=True)
        (store / stray).write_text("stray")
    (store / "raw/me/link.md").symlink_to(laptop.home / "config.toml")
    sync(laptop)
    assert {path.partition("/")[0] for path in remote.files()} == {"journal", "store.json"}
    assert b"Only here" not in remote.text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_document_with_a_secret_is_held_back_and_named(laptop, desktop, remote, encoding):
    document(laptop, "me/deploy.md", "Deploy from the café\n".encode(encoding))
    sync(laptop)
    document(laptop, "me/deploy.md", f"Deploy from the café\nwith {GITHUB_TOKEN}\n".encode(encoding))
    said = laptop.ctl("backup").stdout
    sync(desktop)

    assert "Held back: raw/me/deploy.md: it holds a secret (github-token) on line 2; take that out" in said
    assert any("deploy.md is held back" in problem for problem in laptop.rpc("status")["problems"])
    assert GITHUB_TOKEN.encode(encoding)[2:] not in objects_in(laptop, laptop.home / "stores/personal") + remote.text()
    assert document(desktop, "me/deploy.md").read_bytes() == "Deploy from the café\n".encode(encoding)

    document(laptop, "me/deploy.md", "Deploy with the token from the vault\n")
    sync(laptop)
    assert store_of(laptop)["held_back"] == {}
    assert b"from the vault" in remote.text()


def test_a_secret_is_named_by_its_line_or_as_part_of_the_name(laptop):
    document(laptop, "me/env.md", "# Staging\r\n\r\nJWT_SECRET=supersecret\r\n")
    document(laptop, f"me/{GITHUB_TOKEN}.md", "Harmless\n")
    sync(laptop)
    assert sorted(store_of(laptop)["held_back"].values()) == [
        "it holds a secret on line 3; take that out",
        "its name holds a secret (github-token); rename it",
    ]


def test_names_that_windows_lacks_and_binary_files_are_held_back(laptop, remote):
    for name, data in (("me/CON.md", "a"), ("me/a:b.md", "a"), ("me/photo.png", b"\x89PNG\0\0"), ("me/ü ñ.md", "a")):
        document(laptop, name, data)
    sync(laptop)
    assert sorted(store_of(laptop)["held_back"]) == ["raw/me/CON.md", "raw/me/a:b.md", "raw/me/photo.png"]
    assert [path.name for path in remote.clone("look").glob("raw/me/*")] == ["ü ñ.md"]


def test_init_lists_the_repositories_and_keeps_the_chosen_on_the_device(lore, remote):
    lore.remember("Shop lesson", scope="repo::acme/shop")
    lore.remember("Hushhush lesson", scope="repo::client/hushhush", key="a")
    lore.remember("Hushhush branch note", scope="branch::client/hushhush::fix")
    lore.rpc("relate", subject="service:hushhush", relation="uses", object="tool:redis", scope="repo::client/hushhush")
    lore.remember("Hushhush lesson, revised", scope="repo::client/hushhush", key="a")
    sync(lore)

    screen = in_terminal(lore, "backup", "--init", remote, answers={"Numbers of those": "2", "Go ahead?": "y"})
    assert "1. repo::acme/shop (1 memory)" in screen
    assert "2. repo::client/hushhush (2 memories)" in screen
    assert lore.remember("Hushhush again", scope="repo::client/hushhush")["store"] == "device"
    lore.ctl("reindex")
    sync(lore)

    assert b"Shop lesson" in remote.text()
    assert b"hushhush" not in remote.text().lower()
    kept = lore.read("repo::client/hushhush::a")
    assert (kept["store"], kept["revisions"]) == ("device", 2)
    assert len(lore.rpc("graph", entity="redis", scope="repo::client/hushhush")["facts"]) == 1
    assert lore.rpc("status")["problems"] == []


def test_keeping_what_was_pushed_takes_it_off_the_remote_after_asking(laptop, desktop, remote):
    laptop.remember("Hushhush lesson", scope="repo::client/x", key="a")
    sync(laptop, desktop)
    laptop.ctl("backup", "--init", remote, "--keep", "repo::client", code=2)
    laptop.ctl("backup", "--init", remote, "--keep", "repo::client", "--yes")
    sync(desktop)
    assert b"Hushhush" not in remote.text()
    assert traces(desktop, "hushhush") == []
    assert laptop.read("repo::client/x::a")["store"] == "device"


def test_status_and_diff_say_what_is_ahead_and_behind(laptop, desktop, remote):
    laptop.remember("From the laptop", key="theirs")
    document(laptop, "me/theirs.md", "Notes\n")
    sync(laptop)
    hook = remote.path / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho closed for the holidays >&2\nexit 1\n")
    hook.chmod(0o755)
    desktop.stop()
    desktop.configure(f'mode = "local"\n[backup]\nurl = "{remote}"\n')
    assert "paused" in desktop.ctl("diff").stdout
    desktop.configure(f'[backup]\nurl = "{remote}"\n')
    desktop.remember("From the desktop", key="ours")

    said = desktop.ctl("backup", code=1)
    assert "closed for the holidays" in said.stderr
    assert "failing, 1 change ahead" in desktop.ctl("status").stdout
    assert "  > global::ours" in desktop.ctl("diff", code=1).stdout
    hook.unlink()
    sync(desktop)

    said = laptop.ctl("diff").stdout
    assert "1 change behind" in said
    assert "  < global::ours" in said


@pytest.mark.parametrize("setting", ['mode = "local"', 'mode = "off"', 'deny = ["remote"]'])
def test_no_remote_is_called_unless_the_mode_is_remote(laptop, remote, setting):
    laptop.configure(f'{setting}\n[backup]\nurl = "{remote}"\n')
    document(laptop, "me/notes.md", "Notes\n")
    assert "The mode is" in laptop.ctl("backup", code=1).stderr
    until(lambda: b"Notes" in objects_in(laptop, laptop.home / "stores/personal"))
    assert store_of(laptop)["state"] == "paused"
    assert remote.files() == ["store.json"]


def test_a_remote_that_is_not_a_personal_store_gets_nothing(lore, remote):
    lore.remember("Private")
    (clone := remote.clone("code")).joinpath("main.py").write_text("print()")
    remote.push_all(clone)
    assert "files that are not a store's" in lore.ctl("backup", "--init", remote, code=1).stderr
    (clone / "store.json").write_text('{"kind": "team"}')
    remote.push_all(clone)
    assert "a team store, not a personal one" in lore.ctl("backup", "--init", remote, code=1).stderr
    assert store_of(lore)["url"] is None
    assert b"Private" not in remote.text()


def test_a_new_repository_with_a_readme_serves_on_its_own_branch(lore, remote):
    remote.git("symbolic-ref", "HEAD", "refs/heads/trunk")
    (clone := remote.clone("web")).joinpath("README.md").write_text("My notes")
    remote.push_all(clone)
    lore.remember("Use pnpm")
    connect(remote, lore)
    assert remote.git("branch", "--format=%(refname:short)") == "trunk"
    assert "README.md" in remote.files()
    assert len(remote.files()) == 3


@pytest.mark.parametrize(
    "url", [f"https://{GITHUB_TOKEN}@example.invalid/a.git", "https://me:sesame@example.invalid/a", "--upload-pack=x"]
)
def test_an_address_with_a_password_or_an_option_is_refused(lore, url):
    with pytest.raises(Refusal) as refusal:
        lore.rpc("init_backup", url=url)
    assert refusal.value.code == "invalid"
    assert url.encode() not in lore.written_bytes()


def test_keeping_a_scope_loses_no_edit_of_another_device(laptop, desktop, remote):
    for key in ("pushed", "unsent"):
        laptop.remember("Hushhush lesson", scope="repo::client/x", key=key)
    sync(laptop, desktop)
    desktop.remember("Hushhush, pushed", scope="repo::client/x", key="pushed")
    sync(desktop)
    desktop.ctl("config", "set", "backup.url", f"{remote}-away")
    desktop.remember("Hushhush, unsent", scope="repo::client/x", key="unsent")
    laptop.ctl("backup", "--init", remote, "--keep", "repo::client", "--yes")
    desktop.ctl("config", "set", "backup.url", remote)
    sync(desktop, laptop)

    for user, key in ((laptop, "pushed"), (desktop, "unsent")):
        kept = user.read(f"repo::client/x::{key}")
        assert (kept["store"], kept["text"]) == ("device", f"Hushhush, {key}")
    assert b"Hushhush" not in remote.text()


def test_a_conflict_on_the_longest_name_is_kept_like_any_other(laptop, desktop):
    for user in (laptop, desktop):
        document(user, f"me/{'語' * 75}.md", f"From {user.folder.name}\n")
    sync(laptop, desktop, laptop)
    assert sorted(path.read_text() for path in document(laptop, "me").iterdir()) == ["From desktop\n", "From laptop\n"]


def test_a_folder_that_is_put_behind_a_link_is_not_deleted_elsewhere(laptop, desktop):
    document(laptop, "me/notes.md", "Notes\n")
    sync(laptop, desktop)
    document(laptop, "me").symlink_to(document(laptop, "me").rename(laptop.folder / "vault"))
    sync(laptop, desktop)
    assert "behind a link" in store_of(laptop)["held_back"]["raw/me/notes.md"]
    assert document(desktop, "me/notes.md").exists()
