"""Deciding what `init` and `uninstall` do: which hosts they change, with which options, and by which file edits."""

import contextlib
import functools
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from lore_client.setup.edits import FileEdit, WiringRecord
from lore_client.setup.entries import skill_edits
from lore_client.setup.host_settings import Hooks, HostSettings
from lore_client.setup.hosts import HOSTS
from lore_client.setup.versions import HostCopy, Version


class WiringPlanner:
    """Works out and makes the edits to the user's own host files, or to those of the repository at `project`."""

    def __init__(self, home: str, project: Path | None) -> None:
        self.wiring = WiringRecord(home)
        self._home = home
        self._project = project
        self._project_text = str(project) if project else None

    def installed_hosts(self) -> list[str]:
        return [name for name, host in HOSTS.items() if host.folder().is_dir() or any(map(shutil.which, host.commands))]

    def version_for(self, host: str) -> Version:
        """The oldest version of a host that may read the files being edited."""
        baseline = HOSTS[host].baseline
        versions = [copy.version or baseline for copy in copies_of(host)]
        # Nobody knows which versions a repository's other users have.
        if self._project or not versions:
            versions.append(baseline)
        return min(versions)

    def wired(self) -> list[HostSettings]:
        """The settings of each host that an earlier `init` wired, with the folder that the host had then."""
        wired = []
        for answers in self.wiring.answers.values():
            if answers["wired"] and answers["project"] == self._project_text:
                settings = self._defaults(answers["host"], Path(answers["folder"]))
                wired.append(replace(settings, hooks=answers["hooks"], by_command=answers.get("by_command", False)))
        return wired

    def earlier_approval(self, host: str) -> bool | None:
        return self._answers(host).get("approve")

    def settings_for(
        self, host: str, hooks: Hooks | None, approve: bool | None, by_command: bool | None = None
    ) -> HostSettings:
        """The settings to wire a host with. An option that is None takes the user's earlier answer, or the default."""
        earlier = self._answers(host)
        # By default, approve Lore's tools when first wiring a host, unless the user once declined. A repository's
        # settings are shared, and one person should not approve tools for everyone.
        if approve is None and not self._project and not earlier.get("wired"):
            approve = earlier.get("approve") is not False
        return replace(
            self._defaults(host, self._folder(host)),
            version=self.version_for(host),
            hooks=hooks or earlier.get("hooks", "all"),
            hooks_chosen=hooks is not None,
            by_command=earlier.get("by_command", False) if by_command is None else by_command,
            approve=approve,
        )

    def removals(self, hosts: list[str]) -> list[HostSettings]:
        """The settings that unwire these hosts, both in their present folders and in any that were wired earlier."""
        places = [(host, self._folder(host)) for host in hosts]
        places += [(settings.host, settings.folder) for settings in self.wired() if settings.host in hosts]
        return [replace(self._defaults(*place), wired=False, approve=False) for place in dict.fromkeys(places)]

    def edits(self, all_settings: list[HostSettings]) -> list[FileEdit]:
        edits = [
            edit
            for settings in all_settings
            for edit in HOSTS[settings.host].edits(settings)
            if settings.wired or self.wiring.may_hold_ours(edit)
        ]
        # Several hosts read one folder of skills, which stays for as long as any of them is wired.
        latest = {(settings.host, settings.folder): settings for settings in [*self.wired(), *all_settings]}
        in_use = {self._skills_folder(settings) for settings in latest.values() if settings.wired}
        for folder in dict.fromkeys(map(self._skills_folder, all_settings)):
            edits += skill_edits(folder, wired=folder in in_use)
        return edits

    def apply_settings(self, all_settings: list[HostSettings]) -> None:
        """Edit the hosts' files, and remember the user's answers."""
        edits = self.edits(all_settings)
        for settings in all_settings:
            key = f"{settings.host} {settings.folder}"
            if settings.wired:
                approve = self.earlier_approval(settings.host) if settings.approve is None else settings.approve
                self.wiring.answers[key] = {
                    "host": settings.host,
                    "folder": str(settings.folder),
                    "project": self._project_text,
                    "wired": True,
                    "hooks": settings.hooks,
                    "by_command": settings.by_command,
                    "approve": approve,
                }
            elif key in self.wiring.answers:
                self.wiring.answers[key]["wired"] = False
        self.wiring.apply(edits)

    def _defaults(self, host: str, folder: Path) -> HostSettings:
        return HostSettings(host, self._home, folder, for_project=bool(self._project))

    def _folder(self, host: str) -> Path:
        return self._project or HOSTS[host].folder()

    def _answers(self, host: str) -> dict[str, Any]:
        return self.wiring.answers.get(f"{host} {self._folder(host)}", {})

    def _skills_folder(self, settings: HostSettings) -> Path:
        if settings.host == "claude" and not settings.for_project:
            return settings.folder / "skills"
        return (self._project or Path.home()) / HOSTS[settings.host].skills


@functools.cache
def copies_of(host: str) -> list[HostCopy]:
    """A host's installed copies. They are cached, since some take a second to report their version."""
    return HOSTS[host].installed_copies()


def current_repository() -> Path | None:
    """The root of the git repository around the current folder. A repository at `~` does not count."""
    with contextlib.suppress(OSError):
        here = Path.cwd().resolve()
        root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), None)
        return None if root == Path.home().resolve() else root
    return None
