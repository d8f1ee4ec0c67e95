"""Combining the environment, the user's file and the repository's into the settings in force."""

import functools
import os
from typing import Any

import msgspec
from msgspec import Struct

from lored.model.caller import Mode
from lored.system.config.exclusions import is_excluded
from lored.system.config.reading import Layer, layer_of, merge_layers, read_layer, unreadable_layer
from lored.system.config.settings import FIELDS, AgentRule, InstructionSettings, Settings, default_of
from lored.system.config.switches import Switches, privacy_switches
from lored.system.config.workdirs import LOREKIT_FILE, REPOSITORY_FILE, Workdir, has_settings, workdir_of
from lored.system.home import Home
from lored.system.repositories import folders_above
from lored.system.trust import Trust

# Least permissive first.
MODES: tuple[Mode, ...] = ("off", "local", "remote")
_NO_REPOSITORY = Layer("repository", "")
_CUMULATIVE_LISTS = ("deny", "exclude", "tags")
# The prefixes of the settings that any repository may switch off, even one that is not trusted.
_SWITCHES = ("hooks.", "sessions.", "map_projects", "staleness", "commits", "rule_files")


class Config(Struct, frozen=True):
    settings: Settings
    # For each setting, the layer or layers that decided it.
    decided_by: dict[str, str]
    problems: tuple[str, ...]
    # The settings in the repository's file that apply only after `lorectl trust`.
    waiting_for_trust: tuple[str, ...]
    # The name of the first layer, if any, with a broken line that may have been a privacy setting.
    doubtful: str | None


def load_config(home: Home, trust: Trust, workdir: Workdir, mode: str | None, deny: str | None) -> Config:
    """Load the settings for a caller in a working directory, whose environment may give `LORE_MODE` and `LORE_DENY`."""
    user = read_layer("user", str(home.config))
    repository, outer = _folder_layers(home, workdir)
    trusted = bool(repository.values) and trust.covers(*workdir.identity)
    config = _combine(_environment_layer(mode, deny), user, repository, outer, trusted)
    for layer in (user, repository, *outer):
        if patterns := layer.values.get("exclude"):
            base = os.path.expanduser("~") if layer is user else os.path.dirname(layer.origin)
            # Only the user's patterns follow links. A repository's glob could make a hook search the whole disk.
            if is_excluded(workdir.paths, patterns, base, follow_links=layer is user):
                return with_mode(config, "off", f"{layer.name} (this folder is excluded)")
    return config


def _folder_layers(home: Home, workdir: Workdir) -> tuple[Layer, tuple[Layer, ...]]:
    """Return the layer of the repository's own file, and the outer layers, which can only switch things off.

    Outer layers are the files of the enclosing folders and of the main worktree, and the privacy settings that this
    device remembers for any of these folders (see `switches.py`).
    """
    own = _NO_REPOSITORY
    outer = []
    folders = dict.fromkeys(folder for path in workdir.paths for folder in folders_above(path))
    try:
        switches = Switches(home.state)
    except OSError as error:
        return unreadable_layer("repository", str(error.filename), error.strerror or str(error)), ()
    for folder in folders:
        remembered = switches.of(folder)
        layer = _file_layer(folder) if has_settings(folder) else None
        if layer and not layer.problems:
            switches.note_seen(folder, layer.values)
            values = remembered.commanded
        else:
            values = remembered.last_seen | remembered.commanded
        if layer and folder == workdir.root:
            own = layer
        elif layer:
            outer.append(layer)
        stated = privacy_switches(layer.values) if layer else {}
        if missing := {key: value for key, value in values.items() if stated.get(key) != value}:
            outer.append(_remembered_layer(folder, msgspec.json.encode(missing)))
    return own, tuple(outer)


def _file_layer(folder: str) -> Layer:
    layer = read_layer("repository", os.path.join(folder, REPOSITORY_FILE))
    lorekit = os.path.join(folder, LOREKIT_FILE)
    return merge_layers(read_layer("repository", lorekit), layer) if os.access(lorekit, os.F_OK) else layer


@functools.lru_cache(maxsize=64)
def _remembered_layer(folder: str, values: bytes) -> Layer:
    layer = layer_of("repository", os.path.join(folder, REPOSITORY_FILE), msgspec.json.decode(values))
    return msgspec.structs.replace(layer, is_remembered=True)


def own_config(home: Home, trust: Trust, folder: str | None = None) -> Config:
    """Load the settings for the daemon's own work, in a folder or in none."""
    return load_config(home, trust, workdir_of(folder), None, None)


def with_mode(config: Config, mode: Mode, decided_by: str) -> Config:
    settings = msgspec.structs.replace(config.settings, mode=mode)
    return msgspec.structs.replace(config, settings=settings, decided_by=config.decided_by | {"mode": decided_by})


@functools.lru_cache(maxsize=16)
def _environment_layer(mode: str | None, deny: str | None) -> Layer:
    given = {"mode": mode, "deny": deny and deny.replace(",", " ").split()}
    return layer_of("environment", "LORE_MODE or LORE_DENY", {key: value for key, value in given.items() if value})


@functools.lru_cache(maxsize=64)
def _combine(environment: Layer, user: Layer, repository: Layer, outer: tuple[Layer, ...], trusted: bool) -> Config:
    values: dict[str, Any] = {key: default_of(key) for key in FIELDS}
    decided_by = dict.fromkeys(FIELDS, "default")
    waiting = []
    for layer in (user, environment, repository, *outer):
        for key, value in layer.values.items():
            if layer.name == "repository" and not _switches_off(key, value, values[key]):
                if layer is not repository or not _trusted_repository_may_change(key, value, values[key]):
                    continue
                if not trusted:
                    waiting.append(key)
                    continue
            name = _outer_name(layer, key) if layer in outer else layer.name
            joined = _join(key, values[key], value) if decided_by[key] != "default" else None
            values[key] = value if joined is None else joined
            decided_by[key] = name if joined is None else f"{decided_by[key]} and {name}"

    layers = (environment, user, repository, *outer)
    problems = [problem for layer in layers for problem in layer.problems]
    doubtful = next((layer for layer in layers if layer.unreadable_guards - {"provider"}), None)
    problems += _assume_safe_values(values, decided_by, doubtful, user)
    # A mode that is denied is replaced by the next stricter one.
    while values["mode"] in values["deny"]:
        values["mode"] = MODES[MODES.index(values["mode"]) - 1]
        decided_by["mode"] = f"{decided_by['deny']} (by deny)"
    doubtful_name = doubtful.name if doubtful else None
    return Config(_to_settings(values), decided_by, tuple(problems), tuple(waiting), doubtful_name)


def _assume_safe_values(
    values: dict[str, Any], decided_by: dict[str, str], doubtful: Layer | None, user: Layer
) -> list[str]:
    """Put safe values in place of the privacy and spending settings that cannot be read. Returns what to report."""
    problems = []
    if doubtful:
        problems.append(
            f"Until {doubtful.origin} is mended, no session is recorded, agents cannot save, "
            "and your own new memories stay on this device."
        )
        if values["mode"] == "remote":
            values["mode"], decided_by["mode"] = "local", f"{doubtful.name} (it cannot be read)"
    if "agents" in user.unreadable_guards:
        problems.append(f"Until {user.origin} is mended, agents see only the public namespace.")
        values["agents"] = (AgentRule(read=()),)
    if "provider" in user.unreadable_guards and values["provider.model"]:
        problems.append(f"Until {user.origin} is mended, no model is called.")
        values["provider.model"], decided_by["provider.model"] = "", "user (it cannot be read)"
    return problems


def _outer_name(layer: Layer, key: str) -> str:
    folder = os.path.dirname(layer.origin)
    if layer.is_remembered:
        return f"repository (remembered for {folder}, until `lorectl config unset --repo {key}` is run there)"
    return f"repository (in {folder})"


def _switches_off(key: str, value: Any, before: Any) -> bool:
    if key == "mode":
        return MODES.index(value) < MODES.index(before)
    return key in ("deny", "exclude") or (key.startswith(_SWITCHES) and value in (False, "off"))


def _trusted_repository_may_change(key: str, value: Any, before: Any) -> bool:
    """Whether a trusted repository's value changes a setting. It can never loosen the mode, or undo an `off`."""
    is_switched_off = key.startswith(_SWITCHES) and before in (False, "off")
    return key != "mode" and value != before and not is_switched_off


def _join(key: str, before: Any, value: Any) -> Any:
    """Combine two layers' values of a cumulative setting. Returns None for a setting where the later layer wins."""
    if key in _CUMULATIVE_LISTS:
        return tuple(dict.fromkeys(before + value))
    if key.startswith("instructions."):
        return f"{value}\n{before}".strip()
    return before | value if key == "defaults" else None


def _to_settings(values: dict[str, Any]) -> Settings:
    """Build the nested settings from values by their dotted names."""
    table: dict[str, Any] = {}
    for key, value in msgspec.to_builtins(values).items():
        group, _, name = key.rpartition(".")
        (table.setdefault(group, {}) if group else table)[name] = value
    # The instructions bypass validation, since two layers' texts together may exceed the limit for one.
    instructions = InstructionSettings(**table.pop("instructions"))
    return msgspec.structs.replace(msgspec.convert(table, Settings), instructions=instructions)
