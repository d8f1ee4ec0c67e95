"""Makes the fixture of this release: a home in which all that it adds has been stored, with the answers that it gave.

Run it as root: `unshare --mount python -m tests.promises.lived_in`. It replaces the fixture, so run it only until the
release is out. The user's folder is an empty /home/dev that only this process sees, so no path of the machine gets in.
"""

import contextlib
import json
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

from lore_client import __version__
from tests.client.wiring import write
from tests.promises import habits
from tests.support.inboxes import items
from tests.support.remotes import Remote
from tests.support.user import User

FIXTURES = Path(__file__).parents[1] / "fixtures"
# Such as `state/sessions.db`, kept as text.
DUMP = ".sql"
LEFT_OUT = shutil.ignore_patterns(".git", "*.db-*", "jobs.json", "hosts.json")
QUESTIONS = [
    ("list", {"scope": "*", "all": True}),
    ("history", {"id": "repo::acme/shop::deploy"}),
    ("history", {"id": "repo::acme/shop::logs"}),
    ("recall", {"query": "nightly dump", "scope": "*"}),
    ("recall", {"query": "whole cents", "scope": "*", "kind": "episode"}),
    ("graph", {"view": "at", "scope": "*"}),
    ("review", {}),
    ("why", {"session": "told"}),
]
# These change the home, so they are asked after it has been kept.
CHANGES = [("undo", {}), ("review", {})]
# These say how things are found and put, and may get better.
FREE = ("score", "snippet", "remarks", "why", "reasons", "doubts", "heading", "label", "effect", "fate")


def live(user):
    shop = user.repository("shop", "git@github.com:acme/shop.git")
    user.record_sessions().start()
    user.ctl("store", "add", "acme", Remote(user.folder))
    habits.write_what_release_0_2_changes(user, shop)
    habits.use_release_0_2(user, shop)
    user.hook("SessionStart", shop, "told")
    user.ctl("trust", cwd=shop)
    user.ctl("config", "set", "--repo", "mode", "off", cwd=user.repository("diary", "git@github.com:dev/diary.git"))
    (doubted,) = (item for item in items(user) if item["fact"])
    user.rpc("decide", id=doubted["id"], verdict="approve")
    # The team's remote is not kept.
    user.ctl("config", "set", "mode", "local")
    user.ctl("wait")


def answers(user, questions, free=FREE):
    def fixed(value):
        if isinstance(value, dict):
            return {name: fixed(its) for name, its in value.items() if name not in free}
        return list(map(fixed, value)) if isinstance(value, list) else value

    return [{"ask": name, "with": fields, "answer": fixed(user.rpc(name, **fields))} for name, fields in questions]


def as_far_as(expected, value):
    """A later release may say more."""
    if isinstance(expected, dict) and isinstance(value, dict):
        return {name: as_far_as(expected[name], its) for name, its in value.items() if name in expected}
    if isinstance(expected, list) and isinstance(value, list) and len(expected) == len(value):
        return list(map(as_far_as, expected, value))
    return value


def keep(home, folder):
    for name in ("stores", "state"):
        shutil.copytree(home / name, folder / name, ignore=LEFT_OUT)
    shutil.copy(home / "config.toml", folder)
    for path in folder.rglob("*.db"):
        with contextlib.closing(sqlite3.connect(path)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            write(path.with_suffix(f".db{DUMP}"), "\n".join([*db.iterdump(), f"PRAGMA user_version = {version};\n"]))
        path.unlink()


def restore(folder, home):
    shutil.copytree(folder, home)
    for path in home.rglob(f"*.db{DUMP}"):
        with contextlib.closing(sqlite3.connect(path.with_suffix(""))) as db:
            db.executescript(path.read_text(encoding="utf-8"))
        path.unlink()


def main():
    subprocess.run(["mount", "-t", "tmpfs", "fixture", "/home"], check=True)
    folder = FIXTURES / f"release-{__version__.rpartition('.')[0]}/lived-in"
    with contextlib.closing(User("/home/dev")) as user:
        user.env["LOGNAME"] = "dev"
        live(user)
        told = {"time": time.time(), "home": str(user.home), "questions": answers(user, QUESTIONS)}
        user.stop()
        shutil.rmtree(folder, ignore_errors=True)
        keep(user.home, folder / "home")
        user.start()
        user.rpc("wait")
        told["questions"] += answers(user, CHANGES)
    write(folder / "expected.json", json.dumps(told, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
