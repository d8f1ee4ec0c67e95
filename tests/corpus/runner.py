"""Plays a scenario with the real tools, in a throwaway home and an environment built from scratch."""

import difflib
import getpass
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tests.corpus.scenario import Other, Session, Step, Swap, bad, cause


class Place(NamedTuple):
    """The user, home and checkout that a recording shows."""

    user: str
    home: str
    root: str


FIRST_PLACE = Place("dev", "/home/dev", "/home/dev/shop")
# Each error that has a fix is played again here, to test that Lore recognises it in another clone.
SECOND_PLACE = Place("pat", "/Users/pat", "/Users/pat/code/store")
# A long output is cut to this many characters from each end.
OUTPUT_END_LENGTH = 2500
DOWNLOADS = (
    "pip==24.3.1 setuptools==75.8.0 wheel==0.45.1 pytest==8.3.5 pytest-asyncio==0.25.3 pytest-mock==3.14.0 "
    "pyyaml==6.0.2 python-dotenv==1.0.1 python-dateutil==2.9.0.post0 jinja2==3.1.6 click==8.1.8 tabulate==0.9.0"
).split()
MADE_UP_WHEELS = [
    ("wheelhouse", "acme_core", "1.4.0", ""),
    ("wheelhouse", "acme_core", "2.1.0", ""),
    ("wheelhouse", "acme_auth", "3.0.0", "Requires-Dist: acme-core>=2\n"),
    ("wheelhouse", "acme_mail", "1.0.0", "Requires-Dist: click<8\n"),
    ("wheelhouse", "acme_tax", "4.2.0", ""),
    ("wheelhouse", "acme_tax", "5.0.0", "Requires-Python: >=3.99\n"),
    ("wheelhouse", "acme_geo", "5.0.0", "Requires-Python: >=3.99\n"),
    ("private", "acme_billing", "0.9.2", ""),
]
COMMENT_MARKERS = {".py": "#", ".toml": "#", ".js": "//", ".rs": "//", ".c": "//", ".sql": "--", "Makefile": "#"}
# Any public host that a tool names, in an address or as Cargo does, except those of manuals.
REGISTRIES = re.compile(r"(?:(?<=://)(?!docs?\.)|(?<=location searched: ))[\w.-]+\.(?:org|com|io)\b")


def run(*command: str | Path, **options) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout.strip()


def write_wheel(folder: Path, name: str, version: str, metadata: str) -> None:
    folder.mkdir(exist_ok=True)
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}/__init__.py": f'__version__ = "{version}"\n',
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name.replace('_', '-')}\nVersion: {version}\n{metadata}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: corpus\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)


class Toolkit:
    """What all sessions share: the tools' folders, wheels, and templates of a virtualenv and a database cluster."""

    def __init__(self, folder: Path):
        self.folder = folder
        folder.chmod(0o755)
        self.rust = run("rustc", "--print", "sysroot")
        self.postgres = run("pg_config", "--bindir")
        tool_folders = [str(Path(shutil.which(tool)).parent) for tool in "npm node git make cc bash".split()]
        self.path = os.pathsep.join(dict.fromkeys([f"{self.rust}/bin", self.postgres, *tool_folders]))
        # PostgreSQL refuses to run as root.
        self.unprivileged = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        self.venv = folder / "venv"
        self.cluster = folder / "pg" / "data"

    def prepare(self, tool: str) -> None:
        if tool in ("pip", "pytest") and not self.venv.exists():
            wheels = self.folder / "wheelhouse"
            pip = (self.venv / "bin/python", "-m", "pip", "-q")
            env = os.environ | {"HOME": str(self.folder), "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
            run(sys.executable, "-m", "venv", self.venv, env=env)
            run(*pip, "download", "-d", wheels, *DOWNLOADS, env=env)
            run(*pip, "install", "--no-index", "-f", wheels, "-U", "pip", "pytest", env=env)
            for subfolder, *wheel in MADE_UP_WHEELS:
                write_wheel(self.folder / subfolder, *wheel)
        if tool == "psql" and not self.cluster.exists():
            parent = self.cluster.parent
            parent.mkdir()
            self.give_to_unprivileged(parent)
            options = ["-U", "dev", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
            run(f"{self.postgres}/initdb", *options, self.cluster, cwd=parent, env={}, **self.unprivileged)

    def give_to_unprivileged(self, path: Path) -> None:
        if self.unprivileged:
            run("chown", "-R", "65534:65534", path)


@dataclass
class Clone:
    """One checkout in one home. Its paths lie under `sandbox`, which is cut out of every output."""

    kit: Toolkit
    tool: str
    sandbox: Path
    place: Place
    swap: Swap | None
    shell_prefix: str = ""  # Each step gets a new shell, so earlier commands that changed the shell are run first.

    def __post_init__(self):
        self.home = Path(f"{self.sandbox}{self.place.home}")
        self.root = Path(f"{self.sandbox}{self.place.root}")
        self.identity = self.kit.unprivileged if self.tool == "psql" else {}
        self.env = {
            "HOME": str(self.home),
            "USER": self.place.user,
            "LOGNAME": self.place.user,
            "PATH": f"{self.root}/.venv/bin{os.pathsep}{self.kit.path}",
            "TMPDIR": f"{self.sandbox}/tmp",
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_EDITOR": "true",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": f"{self.home}/wheelhouse",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "npm_config_offline": "true",
            "npm_config_registry": "https://registry.example.com/",
            "npm_config_audit": "false",
            "npm_config_fund": "false",
            "npm_config_update_notifier": "false",
            "CARGO_NET_OFFLINE": "true",
            "CARGO_BUILD_JOBS": "1",
            "PGHOST": f"{self.home}/.pg",
            "PGUSER": "dev",
        }

    def swapped(self, text: str) -> str:
        return text.replace(self.swap.old, self.swap.new) if self.swap else text

    def build(self, files: dict[str, str], setup: str) -> None:
        (self.sandbox / "tmp").mkdir()
        for name, text in files.items():
            path = self.root / self.swapped(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            comment = COMMENT_MARKERS.get(path.suffix or path.name)
            is_script = text.startswith("#!")
            if self.place == SECOND_PLACE and comment and not is_script:
                # A header gives the second clone's errors different line numbers.
                text = f"{comment} Part of the storefront.\n{comment} See README.md.\n\n{text}"
            path.write_text(self.swapped(text))
            path.chmod(0o755 if is_script else 0o644)
        user = self.place.user
        (self.home / ".gitconfig").write_text(
            f"[user]\nname = {user.title()}\nemail = {user}@example.com\n[init]\ndefaultBranch = main\n"
        )
        if self.tool in ("pip", "pytest"):
            self.copy_venv()
        if self.tool == "psql":
            shutil.copytree(self.kit.cluster, self.home / ".pg/data")
            with (self.home / ".pg/data/postgresql.conf").open("a") as conf:
                conf.write(f"listen_addresses = ''\nunix_socket_directories = '{self.home}/.pg'\nfsync = off\n")
            self.kit.give_to_unprivileged(self.sandbox)
        self.run_unrecorded(f"git init -q; git add -A; git commit -qm 'Start the shop'\n{setup}")

    def copy_venv(self) -> None:
        venv = self.root / ".venv"
        shutil.copytree(self.kit.venv, venv, symlinks=True, copy_function=os.link)
        for script in (venv / "bin").iterdir():
            if not script.is_symlink():
                text = script.read_text().replace(str(self.kit.venv), str(venv))
                script.unlink()
                script.write_text(text)
                script.chmod(0o755)
        for name in ("wheelhouse", "private"):
            shutil.copytree(self.kit.folder / name, self.home / name, copy_function=os.link)

    def run_unrecorded(self, script: str) -> None:
        status, _, output = self.shell(f"set -e\n{self.swapped(script)}")
        assert status == 0, f"set-up failed:\n{output}"

    def shell(self, command: str, cwd: str = "", interrupt: bool = False) -> tuple[int, bool, str]:
        """Run a command line. Return its exit status, whether any part of its last pipeline failed, and its output."""
        statuses = self.sandbox / "tmp/.statuses"
        statuses.unlink(missing_ok=True)
        script = (
            f'{self.shell_prefix}{command}\ns=("${{PIPESTATUS[@]}}"); echo "${{s[@]}}" > {statuses}; exit "${{s[-1]}}"'
        )
        with subprocess.Popen(
            ["bash", "-c", script],
            cwd=self.root / cwd,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **self.identity,
        ) as process:
            try:
                output, _ = process.communicate(timeout=5 if interrupt else 120)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGINT if interrupt else signal.SIGKILL)
                assert interrupt, f"{command} hung"
                return 130, True, self.clean(process.communicate()[0])
        parts = statuses.read_text().split() if statuses.exists() else []
        return process.returncode, process.returncode != 0 or bool(set(parts) - {"0", "141"}), self.clean(output)

    def clean(self, text: str) -> str:
        """Replace this machine's paths and names with the made-up ones, and shorten a long output."""
        text = text.replace(str(self.sandbox), "").replace(str(self.sandbox).lstrip("/") + "/", "")
        text = text.replace(self.kit.rust, f"{self.place.home}/.rustup/toolchains/stable")
        text = text.replace(str(self.kit.venv), f"{self.place.root}/.venv")
        if sys.base_prefix != "/usr":
            text = text.replace(sys.base_prefix, "/usr/local")
        user = self.place.user
        account = re.escape(getpass.getuser())
        text = re.sub(rf"\b\w+@{re.escape(socket.gethostname())}\b", f"{user}@{user}-laptop", text)
        text = re.sub(rf" {account} {account} ", f" {user} {user} ", text)
        text = REGISTRIES.sub("registry.example.com", text)
        assert self.kit.folder.name not in text, f"a scratch path remains:\n{text}"
        if len(text) > 2 * OUTPUT_END_LENGTH:
            return text[:OUTPUT_END_LENGTH] + text[-OUTPUT_END_LENGTH:]
        return text

    def play(self, step: Step) -> dict | None:
        if step.kind == "meanwhile":
            return self.run_unrecorded(step.command)
        if step.kind == "edit":
            return self.edit(step)
        command, says = self.swapped(step.command), self.swapped(step.says)
        status, failed, output = self.shell(command, step.cwd, interrupt=step.kind == "stop")
        mismatch = f"`{command}` should be {step.kind} {says!r}, and exited with {status}:\n{output}"
        assert failed == (step.kind != "ok" and not step.lenient), mismatch
        assert (status == 130) == (step.kind == "stop"), mismatch
        assert says in output, mismatch
        if step.keep:
            self.shell_prefix += f"{command}; "
        record = {"command": command, "cwd": self.clean(str(self.root / step.cwd)), "exit": status, "output": output}
        return record | ({"cause": cause(says)} if says else {})

    def edit(self, step: Step) -> dict:
        path = self.root / self.swapped(step.path)
        old, new = self.swapped(step.old), self.swapped(step.new)
        before = path.read_text() if path.exists() else ""
        assert old in before, f"{step.path} lacks {old!r}"
        after = before.replace(old, new, 1) if old else before + new
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(after)
        changes = difflib.ndiff(before.splitlines(), after.splitlines())
        return {"edit": self.clean(str(path)), "added": [line[2:] for line in changes if line.startswith("+ ")]}


@contextmanager
def checkout(kit: Toolkit, module, tool: str, session: Session, place=FIRST_PLACE, swap: Swap | None = None):
    with tempfile.TemporaryDirectory(dir=kit.folder) as sandbox:
        clone = Clone(kit, tool, Path(sandbox), place, swap)
        try:
            clone.build(module.FILES | session.files, f"{module.SETUP}\n{session.setup}")
            yield clone
        finally:
            if (clone.home / ".pg/data/postmaster.pid").exists():
                clone.shell("pg_ctl -D ~/.pg/data -m immediate stop")


def label_fixes(steps: list[Step]) -> list[dict]:
    """Turn the letters that mark each fix's error and steps into indexes."""
    fixes = []
    for error_index, error in enumerate(steps):
        if error.fix:
            needed = [index for index, step in enumerate(steps) if error.fix in step.need]
            optional = [index for index, step in enumerate(steps) if error.fix in step.opt]
            fixes.append({"error": error_index, "needed": needed, "optional": optional})
    return fixes


def record(kit: Toolkit, module, tool: str, session: Session) -> dict:
    def replay(steps: list[Step], **options) -> list[dict]:
        with checkout(kit, module, tool, session, **options) as clone:
            return [played for step in steps if (played := clone.play(step))]

    def lookalike(like: Swap | Other) -> dict:
        if isinstance(like, Swap):
            played = replay(session.steps[: error_indexes[0] + 1], swap=like)[-1]
        else:
            played = replay([Step("meanwhile", like.setup), bad(like.command, like.says)])[-1]
        assert played["cause"] not in {steps[fix["error"]]["cause"] for fix in fixes}, "the lookalike is the same"
        return {"cause": played["cause"], "output": played["output"]}

    error_indexes = [index for index, step in enumerate(session.steps) if step.fix]
    fixes = label_fixes([step for step in session.steps if step.kind != "meanwhile"])
    assert all(fix["needed"] for fix in fixes), "a fix has no steps"
    assert bool(fixes) == bool(session.like), "fixes and lookalikes go together"
    steps = replay(session.steps)
    if fixes:
        again = replay(session.steps[: error_indexes[-1] + 1], place=SECOND_PLACE)
        for fix in fixes:
            steps[fix["error"]]["again"] = again[fix["error"]]["output"]
    lookalikes = [lookalike(like) for like in session.like]
    return {"about": session.about, "root": FIRST_PLACE.root, "steps": steps, "fixes": fixes, "lookalikes": lookalikes}
