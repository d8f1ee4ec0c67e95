"""The last part of `init`: it looks at what is already there, and offers to take it in.

The hosts are wired by then, so a failure or Ctrl-C here only leaves a note.
"""

import contextlib
import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import click

from lore_client.cli import findings, import_history, import_stores, output
from lore_client.cli.calls import EXPLICIT_FALSE, Failed, Reply, call, call_with_spinner
from lore_client.setup.hosts import HOSTS
from lore_client.setup.plans import current_repository
from lore_client.transport import TransportError

_DOCS_FOLDERS = ("doc", "docs", "documentation", "architecture")
_DECISION_FOLDERS = ("adr", "adrs", "decisions", "decision-records", "architecture-decisions")


@dataclass
class FirstLook:
    # The hosts whose past sessions are looked for, and those whose sessions a flag has asked for.
    hosts: list[str]
    consented_hosts: tuple[str, ...]
    # The hosts of which every session was being recorded before this run of `init`.
    followed_hosts: list[str]
    for_project: bool
    interactive: bool
    notes: list[str] = field(default_factory=list)
    # The result of each host's import.
    imported: dict[str, Reply] = field(default_factory=dict)
    was_stopped: bool = False

    def preview(self) -> None:
        """Note what `run` would look at. This counts nothing, since a dry run starts no daemon."""
        for host in self.consented_hosts:
            self.notes.append(f"init would import the past sessions of {HOSTS[host].title}.")
        if others := [HOSTS[host].title for host in self.hosts if host not in self.consented_hosts]:
            self.notes.append(f"init would count the past sessions of {', '.join(others)}, and read none unasked.")
        if root := current_repository():
            self.notes.append(f"Unless that is switched off, init would read the commits of {root}.")
            self.notes.append("It would look there for rule files and decision records, and take in none unasked.")

    def run(self) -> Reply | None:
        """Return what Lore has found, or None if that cannot be told."""
        try:
            # This comes first, since `wait` would read the whole history with no bar.
            with self._noting_failure("The repository's commits were not read"):
                _read_commits()
            status = call_with_spinner("Indexing", "wait", vectors=EXPLICIT_FALSE)
            self._offer_everything(status)
            with self._noting_failure("What Lore has found cannot be shown"):
                return None if status["mode"] == "off" else findings.gather()
        except (KeyboardInterrupt, click.Abort):
            self.was_stopped = True
            self.notes.append("You stopped init early. What it has read is kept. To go on, run `lorectl init` again.")
        return None

    def _offer_everything(self, status: Reply) -> None:
        if status["sessions"] is None:  # The caller is an agent, which may import nothing.
            self.notes.append(
                "Only a person can take in past sessions, rule files and decision records. "
                "Ask the user to run `lorectl init` in a terminal of their own."
            )
            return
        is_on = status["mode"] != "off"
        offered_hosts = self.hosts if is_on and status["sessions"]["recording"] else []
        for host in dict.fromkeys([*self.consented_hosts, *offered_hosts]):
            with self._noting_failure(f"The past sessions of {HOSTS[host].title} were not imported"):
                self._offer_sessions(host)
        with self._noting_failure("Other tools' stores were not imported"):
            self.notes += import_stores.offer(interactive=self.interactive)
        if not is_on:
            self.notes.append("Lore is off here; see `lorectl config show`. Run `lorectl init` again where it is on.")
        elif root := current_repository():
            with self._noting_failure("No rules were proposed"):
                self._offer_rules()
            with self._noting_failure("The decision records were not taken in"):
                self._offer_decisions(root, has_provider=status["spend"] is not None)
        elif not self.followed_hosts:
            self.notes.append("Run `lorectl init` in a repository too, for its commits, rules and decision records.")

    def _offer_sessions(self, host: str) -> None:
        title = HOSTS[host].title
        size = import_history.measure(host)
        if host in self.consented_hosts:
            self._import_sessions(host)
        elif import_history.has_unread_sessions(host, size, is_followed=host in self.followed_hosts):
            finding = f"{title} has {import_history.describe_size(size)} of past sessions, from any project"
            # An import reads every project's sessions, and `--project` has promised to keep to this one.
            if not self.for_project and self._agrees(f"{finding}. Import them?", default=False):
                self._import_sessions(host)
            else:
                self.notes.append(f"{finding}. To learn from them: lorectl import {host}")

    def _import_sessions(self, host: str) -> None:
        self.imported[host] = import_history.import_all(host)
        if not output.wants_json():
            import_history.report(host, self.imported[host])

    def _offer_rules(self) -> None:
        found = call_with_spinner("Looking for rules", "find_rules", dry_run=True)
        if waiting := sum(rule["status"] == "waiting" for rule in found["followed"]):
            finding = f"This repository's rule files have {output.counted(waiting, 'rule')}"
            question = "Trust it? Its rules then reach all your agents, and its .lore.toml and memory files apply too."
            if self._agrees(f"{finding}. {question}", default=False):
                call_with_spinner("Reading its rules", "trust")
                output.say("The repository is trusted, and Lore follows its rule files.")
            else:
                self.notes.append(f"{finding}. To follow them, and apply its settings too: lorectl trust")
        if not (rules := found["rules"]):
            return
        finding = f"This project's settings and instructions hold {output.counted(len(rules), 'new rule')}"
        if self._agrees(f"{finding}. Propose them for your review?", default=True):
            reply = call_with_spinner("Proposing rules", "find_rules")
            proposed = output.counted(len(reply["rules"]), "rule")
            output.say(f"Proposed {proposed}. No agent is told one until you approve it in `lorectl review`.")
            self.notes += map(output.printable, reply["faults"][: output.MAX_LISTED])
        else:
            self.notes.append(f"{finding}. To propose them for your review: lorectl rule discover")

    def _offer_decisions(self, root: Path, *, has_provider: bool) -> None:
        folders = _decision_folders(root)
        watched = [item["folder"] for item in call("watch", wait_seconds=0)["folders"]] if folders else []
        for folder, count in folders.items():
            if any(map(folder.is_relative_to, watched)):
                continue
            name = Path(os.path.relpath(folder)).as_posix()
            finding = f"{name} has {output.counted(count, 'decision record')}"
            question = "Watch that folder, so that agents find them?"
            if has_provider:
                question += " Your model provider may then be sent them."
            if self._agrees(f"{finding}. {question}", default=not has_provider):
                call_with_spinner("Reading", "watch", add=str(folder))
                output.say(f"Watching {name}.")
            else:
                self.notes.append(f"{finding}. To let agents find them: lorectl watch add {shlex.quote(name)}")

    def _agrees(self, question: str, *, default: bool) -> bool:
        """Only a person's answer counts; `--yes` does not."""
        return self.interactive and click.confirm(question, default=default, err=True)

    @contextlib.contextmanager
    def _noting_failure(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except (Failed, TransportError, OSError) as error:
            self.notes.append(output.printable(f"{consequence}: {error}"))


def _read_commits() -> None:
    """Show the progress of the daemon, which reads a repository's history whether or not anyone waits for it."""
    label = "Reading this repository's commits"
    # `remaining` is 0 until the daemon has counted the commits, and None once it has read them.
    with output.progress(label):
        while (step := call("read_commits"))["remaining"] == 0:
            pass
    if not (remaining := step["remaining"]):
        return
    with output.progress(label, step["commits"] + remaining) as advance:
        advance(step["commits"])
        while remaining:
            before, remaining = remaining, call("read_commits")["remaining"] or 0
            advance(before - remaining)


def _decision_folders(root: Path) -> dict[Path, int]:
    """Find the folders of decision records, such as docs/adr or doc/architecture/decisions, and count the records."""
    candidates = []
    for top in root.iterdir():
        candidates.append(top)
        if top.name.lower() in _DOCS_FOLDERS:
            candidates += [*top.glob("*"), *top.glob("*/*")]
    folders: dict[Path, int] = {}
    for folder in sorted(candidates):
        if folder.name.lower() not in _DECISION_FOLDERS or any(map(folder.is_relative_to, folders)):
            continue
        # A stranger may have made the repository. A link could lead out of it, and a name could steer the terminal.
        if os.path.realpath(folder) != str(folder) or not str(folder.relative_to(root)).isprintable():
            continue
        documents = [path for path in folder.rglob("*") if path.suffix.lower() in (".md", ".mdx", ".rst", ".adoc")]
        if count := sum(path.stem.lower() not in ("readme", "index", "template") for path in documents):
            folders[folder] = count
    return folders
