"""A home in which every kind of thing has been stored, with the answers that it gave.

Once for each new format, as root: `unshare --mount python -m tests.promises.lived_in`. A fixture is never made again.
"""

import contextlib
import json
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

from lored.model.entries import FORMAT
from tests.client.wiring import write
from tests.support.extraction import literally
from tests.support.learning import REMEDY, learn, meet
from tests.support.provider import ScriptedProvider
from tests.support.remotes import document
from tests.support.transcripts import Claude
from tests.support.user import User

FIXTURES = Path(__file__).parents[1] / "fixtures"
# Such as `state/sessions.db`, kept as text.
DUMP = ".sql"
LEFT_OUT = shutil.ignore_patterns(".git", "*.db-*", "jobs.json", "hosts.json")
QUESTIONS = [
    ("list", {"scope": "*", "all": True}),
    ("history", {"id": "global::staging"}),
    ("graph", {"entity": "Payments API", "scope": "*"}),
    ("graph", {"entity": "Ledger", "scope": "*"}),
    ("graph", {"entity": "Ledger", "scope": "*", "as_of": "2025-02-01"}),
    ("graph", {"entity": "mailer", "scope": "*"}),
    ("graph", {"entity": "k8s:east", "scope": "*"}),
    ("review", {}),
    ("recall", {"query": "capybara", "scope": "*"}),
    ("why", {"session": "kept"}),
    ("tokens", {}),
    ("config", {"key": "budgets.prompt"}),
    ("scopes", {}),
]
# These say how things are found and put, and may get better.
FREE = ("score", "snippet")


def live(user, provider):
    shop = user.repository("shop", "git@github.com:acme/shop.git")
    provider.configure(user.record_sessions())
    user.start()
    user.ctl("write", "Staging listens on 5433", "--key", "staging", "--tag", "db")
    user.ctl("write", "Staging listens on 5434", "--key", "staging")
    user.ctl("mark", "global::staging", "helpful")
    user.ctl("task", "add", "Rotate the key", "--due", "2027-03-01", cwd=shop)
    user.ctl("digest", "add", "A quiet week", cwd=shop)
    user.ctl("import", "lorekit", shutil.copytree(FIXTURES / "peers/lorekit/home", user.folder / ".lorekit"))
    learn(user, shop)
    meet(user, shop)[0].ran(REMEDY).ran("python app/report.py")
    Claude(user, shop, "kept").say("Never edit the generated client.").say("The capybara is fed.", "assistant")
    user.hook("SessionStart", shop, "kept")
    schema = json.loads((file := Path(user.rpc("schema", create=True)["path"])).read_text())
    schema["node_types"]["cluster"] = {"id_prefix": "k8s", "props": {"region": "string"}}
    write(file, json.dumps(schema))
    page = '---\ntype: service\nlang: Go\nowner: "[[payments team]] since 2025-03-01"\n---\n# Payments API\n'
    document(user, "me/payments.md", page)
    document(user, "me/east.md", "---\ntype: cluster\nregion: eu\n---\n# East\n")
    document(user, "me/mail.md", "# Mail\n\nservice:mailer uses tool:postfix since 2025-06-01\n")
    user.ctl("graph", "assert", "service:Ledger", "owner", "team:Harbor", "--since", "2025-01-01")
    user.ctl("graph", "assert", "service:Ledger", "owner", "team:Quay", "--since", "2025-07-01")
    for action in ("end", "retract", "flag"):
        user.ctl("graph", "assert", "service:Ledger", "uses", f"tool:{action}", "--since", "2025-01-01")
        fact = next(its for its in user.rpc("graph", entity="Ledger")["facts"] if action in its["sentence"])
        user.ctl("graph", action, fact["id"], "--note", "It has changed")
    user.ctl("compile")
    user.ctl("token", "create", "cloud", "--ns", "backend")
    user.ctl("trust", "--yes", cwd=shop)
    user.ctl("wait")
    user.configure("[budgets]\nprompt = 900\n")


def answers(user):
    def fixed(value):
        if isinstance(value, dict):
            return {name: fixed(its) for name, its in value.items() if name not in FREE}
        return list(map(fixed, value)) if isinstance(value, list) else value

    return [{"ask": name, "with": fields, "answer": fixed(user.rpc(name, **fields))} for name, fields in QUESTIONS]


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
    folder = FIXTURES / f"format-{FORMAT}/lived-in"
    with contextlib.closing(User("/home/dev")) as user, ScriptedProvider(literally) as provider:
        live(user, provider)
        told = {"time": time.time(), "home": str(user.home), "questions": answers(user)}
        user.stop()
        keep(user.home, folder / "home")
    write(folder / "expected.json", json.dumps(told, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
