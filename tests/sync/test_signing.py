"""A remote's reason for rejecting a push is kept, and a store can sign what it pushes."""

import shutil

import pytest

from tests.client.wiring import write
from tests.support.remotes import connect, document, store_of, sync
from tests.support.user import is_gone, until

needs_ssh_keygen = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")

# As a hosting service does, it names the rule only after some lines of its own.
DEMANDS_SIGNATURES = """#!/bin/sh
while read old new ref; do
    for commit in $(git rev-list $new --not --all); do
        git verify-commit $commit 2>/dev/null && continue
        printf 'error: GH013: Repository rule violations found for %s.\\nReview all repository rules.\\n\\n' $ref
        printf -- '- Commits must have verified signatures.\\n  Found 1 violation:\\n\\n  %s\\n' $commit
        exit 1
    done
done
"""


def hook(remote, script):
    write(remote.path / "hooks/pre-receive", script).chmod(0o755)


def new_key(user, name, passphrase=""):
    key = user.folder / name
    assert user.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", key]).returncode == 0
    return key


def set_git(user, name, value):
    user.git("config", "--global", name, value, cwd=user.folder)


def demand_signatures(remote, user):
    """Give the user a key, and have the remote take only what is signed with it."""
    key = new_key(user, "key")
    for name, value in {"gpg.format": "ssh", "user.signingKey": key, "user.email": "ada@example.com"}.items():
        set_git(user, name, value)
    signers = write(remote.path / "signers", f"ada@example.com {key.with_suffix('.pub').read_text()}")
    remote.git("config", "gpg.ssh.allowedSignersFile", signers)
    hook(remote, DEMANDS_SIGNATURES)
    return key


def failure_of(user, name="personal"):
    return next(store for store in user.rpc("backup")["stores"] if store["name"] == name)["failure"]["message"]


def signatures(remote):
    return set(remote.git("log", "--format=%G? %ce").splitlines())


@pytest.mark.parametrize(
    "says",
    [
        "echo 'To push here, join the team'",
        "echo 'failed to update ref: join the team'",
        "seq 1 9000; echo 'join the team'",
        "echo 'join the team'; seq 1 300",
    ],
)
def test_the_reason_is_kept_whatever_else_the_remote_says(laptop, remote, says):
    hook(remote, f"#!/bin/sh\n{says}\nexit 1\n")
    laptop.remember("Use pnpm")
    message = failure_of(laptop)
    assert "rejects the push: [remote rejected] (pre-receive hook declined)" in message
    assert "join the team" in message
    assert "Lore keeps trying" in message


def test_a_secret_in_the_reason_is_masked(laptop, remote):
    token = "ghp_" + "Zq7Lm2Xv9Rt4" * 3
    hook(remote, f"#!/bin/sh\necho 'The token {token} has expired'\nexit 1\n")
    laptop.remember("Use pnpm")
    assert "has expired" in failure_of(laptop)
    assert token not in laptop.ctl("status").stdout + laptop.ctl("logs").stdout
    assert token.encode() not in laptop.written_bytes()


@needs_ssh_keygen
def test_a_store_signs_what_was_rejected_and_keeps_its_history(lore, remote, new_user):
    demand_signatures(remote, lore)
    for draft in ("First draft\n", "Second draft\n"):
        document(lore, "me/notes.md", draft)
        sync(lore)
    lore.remember("Use pnpm", key="pnpm")
    lore.rpc("init_backup", url=str(remote))
    assert "Commits must have verified signatures" in failure_of(lore)
    assert "`lorectl config add backup.sign personal`" in failure_of(lore)

    lore.ctl("config", "add", "backup.sign", "personal")
    sync(lore)
    first_tip = remote.git("rev-parse", "HEAD")
    lore.remember("Use ruff", key="ruff")
    sync(lore, lore)
    assert signatures(remote) == {"G ada@example.com"}
    assert remote.git("rev-parse", "HEAD~") == first_tip
    assert b"First draft" in remote.text()
    assert (store_of(lore)["state"], lore.rpc("status")["problems"]) == ("synced", [])
    connect(remote, desktop := new_user("desktop"))
    assert sorted(desktop.found("use")) == ["pnpm", "ruff"]


@needs_ssh_keygen
def test_a_history_that_a_purge_rewrites_is_signed_again(lore, remote):
    demand_signatures(remote, lore)
    lore.ctl("config", "add", "backup.sign", "personal")
    document(lore, "me/notes.md", "First draft\n")
    lore.remember("Meet in zanzibar", key="meeting")
    connect(remote, lore)
    document(lore, "me/notes.md", "Second draft\n")
    sync(lore)
    lore.ctl("purge", "--scope", "global", "--yes")
    sync(lore)
    assert b"zanzibar" not in remote.text()
    assert remote.commits() > 1
    assert (signatures(remote), store_of(lore)["unerased"]) == ({"G ada@example.com"}, None)


@needs_ssh_keygen
def test_only_the_stores_that_are_named_sign(laptop, remote, team):
    demand_signatures(team, laptop)
    laptop.ctl("config", "add", "backup.sign", "acme")
    laptop.ctl("store", "add", "acme", team)
    laptop.remember("Use pnpm")
    sync(laptop)
    assert signatures(team) == {"G ada@example.com"}
    assert "gpgsig" not in remote.git("cat-file", "commit", "HEAD")


@needs_ssh_keygen
@pytest.mark.real_processes
@pytest.mark.parametrize("fault", ["passphrase", "missing", "unknown", "hanging"])
def test_a_signer_that_asks_fails_or_hangs_loses_nothing(user, new_user, remote, fault):
    asked, started = user.folder / "asked", user.folder / "started"
    write(askpass := user.folder / "askpass", f"#!/bin/sh\ntouch {asked}\n").chmod(0o755)
    user.env |= {"SSH_ASKPASS": str(askpass), "SSH_ASKPASS_REQUIRE": "force", "DISPLAY": ":99"}
    connect(remote, user, desktop := new_user("desktop"))
    desktop.remember("From the desktop", key="desktop")
    sync(desktop)
    key = demand_signatures(remote, user)
    user.ctl("config", "add", "backup.sign", "personal")
    if fault == "hanging":
        write(signer := user.folder / "signer", f"#!/bin/sh\necho $$ >>{started}\nexec sleep 600\n").chmod(0o755)
        set_git(user, "gpg.ssh.program", signer)
        user.ctl("config", "set", "backup.timeout_seconds", "5")
    elif fault == "missing":
        set_git(user, "user.signingKey", user.folder / "no-such-key")
    else:
        set_git(user, "user.signingKey", new_key(user, "other", "made up" if fault == "passphrase" else ""))

    user.remember("From the laptop", key="laptop")
    assert ("verified signatures" if fault == "unknown" else "could not sign") in failure_of(user)
    assert sorted(user.found("from")) == ["desktop", "laptop"]
    assert "From the laptop" in user.git("log", "-p", "main", cwd=user.home / "stores/personal")
    assert not asked.exists()
    if fault == "hanging":
        until(lambda: is_gone(int(started.read_text().split()[0])))

    set_git(user, "gpg.ssh.program", "ssh-keygen")
    set_git(user, "user.signingKey", key)
    user.ctl("config", "set", "backup.timeout_seconds", "30")
    sync(user, desktop)
    assert sorted(desktop.found("from")) == ["desktop", "laptop"]
