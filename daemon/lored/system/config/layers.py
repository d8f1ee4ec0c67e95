"""Combining the environment, the user's file and the repository's into the settings in force."""

import fnmatch
import functools
import os
import re
from typing import Any

import msgspec
from msgspec import Struct

from lored.model.caller import Mode
from lored.system.config.reading import Layer, beneath, layer_of, read_layer
from lored.system.config.settings import FIELDS, AgentRule, Settings, default_of
from lored.system.home import Home
from lored.system.repositories import Checkout, find_checkout, folders_above
from lored.system.trust import Trust

REPOSITORY_FILE, LOREKIT_FILE = ".lore.toml", ".lorekit.json"
# Least permissive first.
MODES: tuple[Mode, ...] = ("off", "local", "remote")
_HOME = re.compile(r"\A\$(?:HOME\b|\{HOME\})")
_ADDED_UP = ("deny", "exclude", "tags")
_SWITCHES = ("hooks.", "sessions.", "map_projects", "staleness")


class Config(Struct, frozen=True):
    settings: Settings
    # For each setting, the layer or layers that decided it.
    decided_by: dict[str, str]
    problems: tuple[str, ...]
    # What the repository's file sets that waits for `lorectl trust`.
    waiting: tuple[str, ...]
    # The layer, if any, in which a setting that keeps something private cannot be read.
    doubtful: str | None


class Workdir(Struct, frozen=True):
    """A working directory, and what the file system says about it."""

    cwd: str | None
    checkout: Checkout | None
    # The folder whose `.lore.toml` applies, whether or not it has one.
    root: str | None

    @property
    def identity(self) -> tuple[str, str]:
        """What trust is given to: a repository with all its worktrees, or a plain folder."""
        return (self.checkout.common_dir, self.checkout.mark) if self.checkout else (self.root or "", "")

    @property
    def folders(self) -> list[str]:
        """The working directory and, for a linked worktree, the same place in the repository's own."""
        checkout, own = self.checkout, [self.cwd] if self.cwd else []
        if not (self.cwd and checkout) or checkout.git_dir == checkout.common_dir:
            return own
        main = checkout.common_dir.removesuffix(f"{os.sep}.git")
        return [*own, os.path.normpath(os.path.join(main, os.path.relpath(self.cwd, checkout.root)))]

    @property
    def config_file(self) -> str | None:
        return self.root and os.path.join(self.root, REPOSITORY_FILE)


def workdir_of(cwd: str | None) -> Workdir:
    if cwd is None:
        return Workdir(None, None, None)
    cwd = os.path.realpath(cwd)
    if checkout := find_checkout(cwd):
        return Workdir(cwd, checkout, checkout.root)
    folders = list(folders_above(cwd))
    configured = (
        folder
        for folder in folders
        if any(os.path.lexists(os.path.join(folder, name)) for name in (REPOSITORY_FILE, LOREKIT_FILE))
    )
    return Workdir(cwd, None, next(configured, cwd if folders else None))


def load_config(home: Home, trust: Trust, workdir: Workdir, mode: str | None, deny: str | None) -> Config:
    """The settings for a caller in a working directory, whose environment may give `LORE_MODE` and `LORE_DENY`."""
    user = read_layer("user", str(home.config))
    repository = read_layer("repository", workdir.config_file) if workdir.config_file else _NO_REPOSITORY
    if workdir.root and os.access(lorekit := os.path.join(workdir.root, LOREKIT_FILE), os.F_OK):
        repository = beneath(read_layer("repository", lorekit), repository)
    trusted = bool(repository.values) and trust.covers(*workdir.identity)
    config = _combine(_environment(mode, deny), user, repository, trusted)
    for layer, base in ((user, os.path.expanduser("~")), (repository, workdir.root or "")):
        if any(
            _covers(pattern, base, folder) for pattern in layer.values.get("exclude", ()) for folder in workdir.folders
        ):
            return with_mode(config, "off", f"{layer.name} (this folder is excluded)")
    return config


def own_config(home: Home, trust: Trust, folder: str | None = None) -> Config:
    """The settings for the daemon's own work, in a folder or in none."""
    return load_config(home, trust, workdir_of(folder), None, None)


def with_mode(config: Config, mode: Mode, decided_by: str) -> Config:
    settings = msgspec.structs.replace(config.settings, mode=mode)
    return msgspec.structs.replace(config, settings=settings, decided_by=config.decided_by | {"mode": decided_by})


_NO_REPOSITORY = Layer("repository", "")


@functools.lru_cache(maxsize=16)
def _environment(mode: str | None, deny: str | None) -> Layer:
    given = {"mode": mode, "deny": deny and deny.replace(",", " ").split()}
    return layer_of("environment", "LORE_MODE or LORE_DENY", {key: value for key, value in given.items() if value})


@functools.lru_cache(maxsize=64)
def _combine(environment: Layer, user: Layer, repository: Layer, trusted: bool) -> Config:
    values = {key: default_of(key) for key in FIELDS}
    decided_by = dict.fromkeys(FIELDS, "default")
    waiting = []
    for layer in (user, environment, repository):
        for key, value in layer.values.items():
            if layer is repository and not _switches_off(key, value, values[key]):
                if (
                    key == "mode"
                    or value == values[key]
                    or (key.startswith(_SWITCHES) and values[key] in (False, "off"))
                ):
                    continue  # A repository never switches on what the user has switched off.
                if not trusted:
                    waiting.append(key)
                    continue
            joined = _join(key, values[key], value) if decided_by[key] != "default" else None
            values[key] = value if joined is None else joined
            decided_by[key] = layer.name if joined is None else f"{decided_by[key]} and {layer.name}"

    layers = (environment, user, repository)
    problems = [problem for layer in layers for problem in layer.problems]
    if doubtful := next((layer for layer in layers if layer.unreadable_guards - {"provider"}), None):
        problems.append(f"Until {doubtful.origin} is mended, new memories stay on this device.")
        if values["mode"] == "remote":
            values["mode"], decided_by["mode"] = "local", f"{doubtful.name} (it cannot be read)"
    if "agents" in user.unreadable_guards:
        problems.append(f"Until {user.origin} is mended, agents see only the public namespace.")
        values["agents"] = (AgentRule(read=()),)
    if "provider" in user.unreadable_guards and values["provider.model"]:
        problems.append(f"Until {user.origin} is mended, no model is called.")
        values["provider.model"], decided_by["provider.model"] = "", "user (it cannot be read)"
    denied: Any = values["deny"]
    # A denied mode gives way to a stricter one, never to a looser.
    while values["mode"] in denied:
        values["mode"] = MODES[MODES.index(values["mode"]) - 1]
        decided_by["mode"] = f"{decided_by['deny']} (by deny)"
    return Config(_nest(values), decided_by, tuple(problems), tuple(waiting), doubtful.name if doubtful else None)


def _switches_off(key: str, value: Any, before: Any) -> bool:
    if key == "mode":
        return MODES.index(value) < MODES.index(before)
    return key in ("deny", "exclude") or (key.startswith(_SWITCHES) and value in (False, "off"))


def _join(key: str, before: Any, value: Any) -> Any:
    """Two layers' values together, for the settings that add up. None for those where the later layer wins."""
    if key in _ADDED_UP:
        return tuple(dict.fromkeys(before + value))
    if key.startswith("instructions."):
        return f"{value}\n{before}".strip()
    return before | value if key == "defaults" else None


def _nest(values: dict[str, Any]) -> Settings:
    table: dict[str, Any] = {}
    for key, value in msgspec.to_builtins(values).items():
        group, _, name = key.rpartition(".")
        (table.setdefault(group, {}) if group else table)[name] = value
    # Not `convert`: two layers' instructions may add up to more than one file is allowed.
    instructions = type(Settings().instructions)(**table.pop("instructions"))
    return msgspec.structs.replace(msgspec.convert(table, Settings), instructions=instructions)


def _covers(pattern: str, base: str, cwd: str) -> bool:
    """Whether a folder, or a glob of folders, is `cwd` or holds it."""
    if not pattern.strip() or "\0" in pattern:
        return False
    folder = os.path.realpath(os.path.join(base, os.path.expanduser(_HOME.sub("~", pattern).removesuffix("/**"))))
    inside = cwd + os.sep
    return inside.startswith(os.path.join(folder, "")) or fnmatch.fnmatch(inside, os.path.join(folder, "*"))
