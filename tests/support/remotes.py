"""Git remotes on this machine, and looking for a text wherever git or Lore could have kept it."""

import contextlib
import json
import socket
import subprocess

from tests.support.user import User, until


class Remote:
    """A bare repository. It has a home of its own, for running git in."""

    def __init__(self, folder, name="remote.git"):
        self.owner = User(folder / "hosting")
        self.path = self.owner.folder / name
        self.owner.git("init", "-q", "--bare", name, cwd=self.owner.folder)

    def __str__(self):
        return str(self.path)

    def git(self, *arguments):
        return self.owner.git(*arguments, cwd=self.path)

    def commits(self):
        return int(self.git("rev-list", "--all", "--count"))

    def files(self):
        return self.git("ls-tree", "-r", "--name-only", "HEAD").splitlines()

    def text(self):
        """All that any ref leads to."""
        return objects_in(self.owner, self.path, reachable_only=True)

    def clone(self, name):
        self.owner.git("clone", "-q", self, name, cwd=self.owner.folder)
        return self.owner.folder / name

    def push_all(self, clone, *options):
        self.owner.git("add", "-A", cwd=clone)
        self.owner.git("commit", "-q", "--allow-empty", "-m", "By hand", cwd=clone)
        self.owner.git("push", "-q", *options, "origin", "HEAD", cwd=clone)

    @contextlib.contextmanager
    def served(self, port, *, pushing=True):
        """By a real `git daemon` on loopback."""
        program = f"{self.git('--exec-path')}/git-daemon"
        argv = [program, "--export-all", "--reuseaddr", "--listen=127.0.0.1", f"--port={port}"]
        argv += [f"--base-path={self.owner.folder}", *["--enable=receive-pack"] * pushing]
        with subprocess.Popen(argv, env=self.owner.env, stderr=subprocess.DEVNULL) as server:
            try:
                until(lambda: is_open(port))
                yield f"git://127.0.0.1:{port}/{self.path.name}"
            finally:
                server.terminate()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def objects_in(user, repository, *, reachable_only=False):
    git = ["git", "-C", repository]
    listed = subprocess.run([*git, "rev-list", "--all", "--objects"], env=user.env, capture_output=True, check=True)
    ids = b"\n".join(line.split()[0] for line in listed.stdout.splitlines())
    options = [] if reachable_only else ["--batch-all-objects"]
    return subprocess.run(
        [*git, "cat-file", "--batch", *options], input=ids, env=user.env, capture_output=True, check=True
    ).stdout


def traces(user, word):
    """The files and repositories of a home that hold a word. Git's objects count even if nothing leads to them."""
    found = [path for path, data in user.files().items() if word.encode() in data.lower() or word in path.name]
    return found + [its for its in user.home.glob("stores/*/.git") if word.encode() in objects_in(user, its).lower()]


def sync(*users):
    for user in users:
        failures = [its["failure"] for its in user.rpc("backup")["stores"] if its["failure"]]
        assert not failures


def connect(remote, *users):
    for user in users:
        user.start()
        assert user.rpc("init_backup", url=str(remote))["stores"][0]["state"] == "synced"


def store_of(user, name="personal"):
    return next(its for its in user.rpc("status")["stores"] if its["name"] == name)


def document(user, name, text=None, store="personal"):
    path = user.home / "stores" / store / "raw" / name
    if text is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def exported(user):
    return user.ctl("export").stdout


def exported_keys(user):
    """Those of the memories. An export also has documents and facts."""
    return [its["key"] for its in map(json.loads, exported(user).splitlines()) if "key" in its]


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path
