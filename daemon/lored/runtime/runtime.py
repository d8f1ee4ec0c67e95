"""The tools that nearly every service needs, whatever its feature."""

import os
from datetime import UTC, datetime

from lored.runtime.clock import Clock
from lored.runtime.incidents import Incidents
from lored.runtime.jobs import Jobs
from lored.runtime.wall_clock import WallClock
from lored.runtime.watcher import Watcher
from lored.runtime.workers import Workers
from lored.system.build import Build
from lored.system.config.layers import Config, load_config, own_config
from lored.system.config.workdirs import workdir_of
from lored.system.home import Home
from lored.system.trust import Trust


class Runtime:
    def __init__(self, home: Home, build: Build, clock: Clock, *, inline_workers: bool = False) -> None:
        # Created first, so that it catches the warnings that the others log as they read their files.
        self.incidents = Incidents()
        self.home = home
        self.build = build
        self.started = datetime.now(UTC)
        self.trust = Trust(home)
        self.clock = clock
        self.wall_clock = WallClock(home.state / "clock")
        self.jobs = Jobs(home.state / "jobs.json")
        self.workers = Workers(clock, inline=inline_workers)
        self.watcher = Watcher()

    def config(self, folder: str | None = None) -> Config:
        """The settings from the config files, with a folder's if given. `LORE_MODE` and `LORE_DENY` are ignored."""
        return own_config(self.home, self.trust, folder)

    def network_config(self) -> Config:
        """The settings for what leaves the machine, which the daemon's own `LORE_MODE` and `LORE_DENY` restrict too."""
        mode, deny = os.environ.get("LORE_MODE"), os.environ.get("LORE_DENY")
        return load_config(self.home, self.trust, workdir_of(None), mode, deny)
