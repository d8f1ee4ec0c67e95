"""Git never prompts or hangs, and no fault of git's needs a person."""

import http.server
import shutil
import socket
import threading

import psutil
import pytest

from tests.support.remotes import connect, document, exported, free_port, script, store_of, sync
from tests.support.user import BIN, is_gone, until

pytestmark = pytest.mark.real_processes


def children(user):
    return psutil.Process(user.rpc("status")["pid"]).children(recursive=True)


def test_over_a_git_daemon_an_outage_ends_by_itself(new_user, remote):
    laptop, desktop, port = new_user("laptop"), new_user("desktop"), free_port()
    with remote.served(port) as url:
        connect(url, laptop, desktop)
    laptop.remember("Written on the train", key="train")
    assert laptop.json("backup", code=1)["stores"][0]["failure"]["code"] == "unreachable"
    assert (store_of(laptop)["state"], store_of(laptop)["ahead"]) == ("failing", 1)
    assert any("Connection refused" in problem for problem in laptop.rpc("status")["problems"])

    with remote.served(port):
        until(lambda: store_of(laptop)["state"] == "synced", 40)
        sync(desktop)
    assert desktop.found("train") == ["train"]
    assert laptop.rpc("status")["problems"] == []


def test_a_remote_that_may_only_be_read_is_unauthorised(lore, remote):
    with remote.served(free_port(), pushing=False) as url:
        assert lore.json("backup", "--init", url, code=1)["error"]["code"] == "unauthorised"
    assert store_of(lore)["url"] is None


def test_a_request_for_a_password_is_never_passed_on(user):
    class Asking(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

    asked = user.folder / "asked"
    askpass = str(script(user.folder / "askpass", f"touch {asked}; echo x"))
    user.env |= {"GIT_ASKPASS": askpass, "SSH_ASKPASS": askpass}
    user.git("config", "--global", "core.askPass", askpass, cwd=user.folder)
    with http.server.HTTPServer(("127.0.0.1", 0), Asking) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        error = user.json("backup", "--init", f"http://127.0.0.1:{server.server_port}/a.git", code=1)["error"]
        server.shutdown()
    assert error["code"] == "unauthorised"
    assert "credential helper" in error["message"]
    assert not asked.exists()


def test_the_users_ssh_command_is_kept_and_runs_in_the_daemons_environment(lore):
    log = lore.folder / "ssh.log"
    ssh = script(
        lore.folder / "bin/ssh", f'echo "$@" >{log}; echo "git@host: Permission denied (publickey)." >&2; exit 255'
    )
    lore.git("config", "--global", "core.sshCommand", f"{ssh} -i mine", cwd=lore.folder)
    terminal = {"SSH_AUTH_SOCK": str(lore.folder / "agent")}
    error = lore.json("backup", "--init", "git@host.invalid:me/lore.git", code=1, env=terminal)["error"]
    assert error["code"] == "unauthorised"
    assert "The daemon has no ssh agent" in error["message"]
    assert log.read_text().startswith("-i mine -o BatchMode=yes -o ConnectTimeout=")


def test_a_silent_remote_is_given_up_and_leaves_no_process(laptop):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        laptop.ctl("config", "set", "backup.timeout_seconds", "2")
        laptop.ctl("config", "set", "backup.url", f"http://127.0.0.1:{silent.getsockname()[1]}/a.git")
        syncing = threading.Thread(target=laptop.rpc, args=("backup",))
        syncing.start()
        helpers = until(lambda: [its for its in children(laptop) if "remote-http" in " ".join(cmdline(its))])
        assert laptop.remember("Writes go on")["outcome"] == "created"
        syncing.join()
        assert "silent for 2 s" in store_of(laptop)["failure"]["message"]
        until(lambda: all(is_gone(its.pid) for its in helpers))


def cmdline(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def test_killing_the_daemon_ends_its_git(laptop, remote):
    script(remote.path / "hooks/pre-receive", "exec sleep 60")
    laptop.remember("Use pnpm")
    until(lambda: any("sleep" in cmdline(its) for its in children(laptop)))
    started = children(laptop)
    laptop.kill()
    until(lambda: all(is_gone(its.pid) for its in started))
    (remote.path / "hooks/pre-receive").unlink()
    laptop.ctl("backup")
    assert b"Use pnpm" in remote.text()


def test_a_push_that_is_overtaken_is_merged_and_made_again(laptop, desktop, remote):
    desktop.remember("From the desktop", key="desktop")
    sync(desktop)
    theirs = remote.git("rev-parse", "HEAD")
    remote.git("update-ref", "HEAD", "HEAD~")
    # The other device's push lands between this one's fetch and its own.
    landing = f"rm $0; env -u GIT_QUARANTINE_PATH git update-ref HEAD {theirs}"
    script(remote.path / "hooks/pre-receive", landing)
    laptop.remember("From the laptop", key="laptop")
    sync(laptop)
    assert not (remote.path / "hooks/pre-receive").exists()
    assert sorted(laptop.found("from")) == ["desktop", "laptop"]
    assert b"From the laptop" in remote.text()


def test_locks_that_a_killed_git_has_left_are_removed(laptop, remote, shop):
    git_dir = laptop.home / "stores/personal/.git"
    locks = [git_dir / "index.lock", git_dir / "refs/heads/main.lock", git_dir / "config.lock"]
    for lock in [*locks, shop / ".git/index.lock"]:
        lock.touch()
    laptop.remember("Use pnpm", cwd=shop)
    sync(laptop)
    assert b"Use pnpm" in remote.text()
    assert not any(lock.exists() for lock in locks)
    assert (shop / ".git/index.lock").exists()
    assert "index.lock had been left behind" in laptop.ctl("logs").stdout


@pytest.mark.parametrize("damage", ["objects", "HEAD", "all"])
def test_a_damaged_repository_is_made_anew(laptop, desktop, remote, damage):
    laptop.remember("First", key="first")
    document(laptop, "me/notes.md", "Notes\n")
    sync(laptop)
    laptop.stop()
    git_dir = laptop.home / "stores/personal/.git"
    if damage == "all":
        shutil.rmtree(git_dir)
    for path in git_dir.glob("objects/??/*" if damage == "objects" else "HEAD"):
        path.unlink()
        path.touch()
    laptop.ctl("write", "Second", "--key", "second")
    until(lambda: laptop.rpc("backup")["stores"][0]["state"] == "synced")
    sync(desktop)
    assert exported(desktop) == exported(laptop)
    assert [path.name for path in document(laptop, "me").iterdir()] == ["notes.md"]


def test_a_segment_that_is_deleted_or_cut_short_comes_back_from_git(lore):
    lore.remember("First", key="first")
    lore.remember("Second", key="second")
    sync(lore)
    (segment,) = lore.segments()
    whole = segment.read_bytes()
    for damaged in (whole[:-30], None):
        lore.stop()
        segment.write_bytes(damaged) if damaged else segment.unlink()
        lore.ctl("backup")
        assert segment.read_bytes() == whole
        assert lore.found("second") == ["second"]
        assert lore.rpc("status")["problems"] == []


def test_the_users_git_settings_do_not_touch_the_store(user, remote, new_user):
    other = user.repository("other")
    ran = user.folder / "ran"
    for hook in ("pre-commit", "pre-push", "reference-transaction", "post-index-change"):
        script(user.folder / "hooks" / hook, f"case $PWD in *remote.git*) exit 0; esac; touch {ran}; exit 1")
    (user.folder / "ignore").write_text("*.md\n*.jsonl\n")
    (user.folder / ".gitconfig").write_text(
        f"[core]\nhooksPath = {user.folder}/hooks\nautocrlf = true\nexcludesFile = {user.folder}/ignore\n"
        "[commit]\ngpgSign = true\n[push]\ngpgSign = true\n[gpg]\nprogram = false\n[user]\nuseConfigOnly = true\n"
    )
    user.env |= {"GIT_DIR": str(other / ".git"), "GIT_INDEX_FILE": str(other / "index")}
    document(user, "me/notes.md", "one\r\ntwo\n")
    user.ctl("write", "Use pnpm")
    connect(remote, user, desktop := new_user("desktop"))

    assert document(desktop, "me/notes.md").read_bytes() == b"one\r\ntwo\n"
    assert exported(desktop) == exported(user) != ""
    assert not ran.exists()
    assert not (other / "index").exists()
    assert desktop.git("rev-list", "--all", "--count", cwd=other) == "1"


def test_memory_works_without_git(user):
    user.env["PATH"] = str(BIN)
    user.ctl("write", "Use pnpm")
    assert "git is not installed" in user.ctl("backup").stdout
    assert "git is not on the daemon's PATH" in user.ctl("backup", "--init", "/somewhere", code=1).stderr
    user.ctl("purge", "--scope", "global", "--yes")
    assert b"pnpm" not in user.written_bytes()
    assert user.rpc("status")["problems"] == []


def test_syncing_leaves_no_process_or_descriptor(laptop):
    def held():
        daemon = psutil.Process(laptop.rpc("status")["pid"])
        (git_worker,) = (its for its in daemon.children() if "lored.sync.worker:GitWorker" in cmdline(its))
        return git_worker.pid, git_worker.num_fds(), len(git_worker.children())

    def write_and_sync(times):
        for _ in range(times):
            laptop.remember("Use pnpm")
            sync(laptop)

    write_and_sync(2)
    before = until(lambda: (now := held())[2] == 0 and now)
    write_and_sync(15)
    until(lambda: held() == before)


def test_a_credential_helper_gets_the_daemons_variables(user, remote):
    user.env["CI_JOB_TOKEN"] = "made-up"
    script(remote.path / "hooks/pre-receive", 'test "$CI_JOB_TOKEN" = made-up')
    user.ctl("write", "Use pnpm")
    connect(remote, user)
    assert b"Use pnpm" in remote.text()
