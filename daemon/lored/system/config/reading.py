"""Reading one config file. What is broken is reported and left out; the rest still applies."""

import difflib
import functools
import os
import re
import stat
import tomllib
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

import msgspec
from msgspec import Struct

from lore_client import files
from lored.model import scopes
from lored.model.decoding import decode_json, describe_validation_error
from lored.model.errors import Invalid, LoreError
from lored.model.screen import check_namespace, is_clean
from lored.system.config.lorekit import translate_settings
from lored.system.config.provider import PROVIDER_SETTINGS, check_provider, is_meant_for_provider
from lored.system.config.settings import FIELDS, base_type_of
from lored.system.config.sharing import check_sharing

LayerName = Literal["environment", "user", "repository"]

_FILE_BYTES = 256 * 1024
_MOST_BROKEN_LINES = 20
_ERROR_LINE = re.compile(r"\(at line (\d+), column")
# The guards: settings that keep something private, or limit spending. If one cannot be read, a safe value is assumed.
_GUARDS = ("mode", "deny", "exclude", "agents", "sessions.record", "record", "provider", "backup", "keep")
# Put in `Layer.unreadable_guards` for a broken line or an unknown name, which may have been meant as any of the guards.
_ANY_GUARD = "any"
_AGENT_RULE_FIELD = re.compile(r"\W*(?:read|write|host|repository)\b", re.IGNORECASE)
_OFF = ("off", "of", "false", "no", "none", "disabled", "0")
_MEANT_OFF = re.compile(rf"\W*mode\W*(?:{'|'.join(_OFF)})\b", re.IGNORECASE)
_MOST_PROBLEMS = 10
_USER_ONLY = (
    *("agents", "watch", "stores", "wiki", "sessions.keep_days", "debug.payloads", *PROVIDER_SETTINGS),
    *("review.agents_approve", "review.agents_purge", "review.ask_github", "sessions.share_handoff"),
    *(name for name in FIELDS if name.startswith(("backup.", "listener.", "ui.", "digests.", "rules.", "semantic."))),
)
_NEWLINE = re.compile(r"\r\n|\r|\n")


class Layer(Struct, frozen=True, eq=False):
    """The settings from one source. Layers compare by identity, which makes them cheap as keys of caches."""

    name: LayerName
    origin: str
    values: dict[str, Any] = {}
    problems: tuple[str, ...] = ()
    unreadable_guards: frozenset[str] = frozenset()
    # Whether the values come from `switches.py`: privacy settings that still apply although the file now lacks them.
    is_remembered: bool = False


def read_layer(name: LayerName, path: str) -> Layer:
    """Read a config file. That costs microseconds, and is done for every request, so an edit applies at once."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > _FILE_BYTES:
            return unreadable_layer(name, path, "it must be a regular file of at most 256 KiB")
        is_repository_link = name == "repository" and os.path.islink(path)
        if is_repository_link and not os.path.realpath(path).startswith(os.path.dirname(path) + os.sep):
            return unreadable_layer(name, path, "it links to a file outside the repository")
        with open(path, "rb", buffering=0) as file:
            return (_parse_lorekit if path.endswith(".json") else parse_layer)(name, path, file.read())
    except (FileNotFoundError, NotADirectoryError):
        return parse_layer(name, path, b"")
    except OSError as error:
        return unreadable_layer(name, path, error.strerror or str(error))


@functools.lru_cache(maxsize=16)
def unreadable_layer(name: LayerName, path: str, reason: str) -> Layer:
    return Layer(name, path, {}, (f"{path} cannot be read: {reason}.",), frozenset(_GUARDS))


@functools.lru_cache(maxsize=64)
def parse_layer(name: LayerName, path: str, data: bytes) -> Layer:
    table, broken = _parse_leniently(data)
    errors = list(dict.fromkeys(broken.values()))[:5]
    problems = [_printable(f"{path}: {error}. That is ignored; mend it.") for error in errors]
    guards = {guard for guard in _GUARDS if any(re.match(rf"\W*{guard}\b", line, re.IGNORECASE) for line in broken)}
    if broken:
        guards.add(_ANY_GUARD)
    if "agents" in table and any(_AGENT_RULE_FIELD.match(line) for line in broken):
        guards.add("agents")
    # Any line that cannot be read may have set the provider's daily cap or its endpoint.
    if broken and "provider" in map(setting_name, table):
        guards.add("provider")
    meant_off = {"mode": "off"} if any(_MEANT_OFF.match(line) for line in broken) else {}
    layer = layer_of(name, path, dict(_flatten(table)) | meant_off)
    return Layer(name, path, layer.values, (*problems, *layer.problems), layer.unreadable_guards | guards)


@functools.lru_cache(maxsize=16)
def _parse_lorekit(name: LayerName, path: str, data: bytes) -> Layer:
    try:
        return layer_of(name, path, translate_settings(decode_json(data))[0])
    except LoreError as error:
        return unreadable_layer(name, path, _printable(str(error).partition(". Send")[0]))


@functools.lru_cache(maxsize=16)
def merge_layers(lower: Layer, upper: Layer) -> Layer:
    """Merge two files' layers into one. `upper` wins, except that the denied modes of both add up."""
    denied = tuple(mode for layer in (lower, upper) for mode in layer.values.get("deny", ()))
    return Layer(
        upper.name,
        lower.origin if lower.unreadable_guards else upper.origin,
        lower.values | upper.values | ({"deny": denied} if denied else {}),
        lower.problems + upper.problems,
        lower.unreadable_guards | upper.unreadable_guards,
    )


def layer_of(name: LayerName, origin: str, given: dict[str, Any]) -> Layer:
    """Build a layer from values by their dotted names, checking each."""
    problems: list[str] = []
    values = {}
    guards: set[str] = set()
    for key, value in given.items():
        try:
            if key in FIELDS or len(problems) < _MOST_PROBLEMS:
                values[key] = check_setting(name, key, value)
        except LoreError as error:
            problems.append(_printable(f"{origin}: {error}"))
            # A top-level guard that was written below a `[table]` header is parsed as `table.guard`.
            guards |= {key.rpartition(".")[2]} & set(_GUARDS)
            if key not in FIELDS:
                guards.update(difflib.get_close_matches(key, ["agents"], cutoff=0.8))
            elif key.startswith("sessions.") and key != "sessions.keep_days":
                guards.add("sessions.record")
            if is_meant_for_provider(key):
                guards.add("provider")
    if given.keys() - FIELDS.keys():
        guards.add(_ANY_GUARD)
    return Layer(name, origin, values, tuple(problems), frozenset(guards))


def _parse_leniently(data: bytes) -> tuple[dict[str, Any], dict[str, str]]:
    """Parse TOML, blanking each line that cannot be read. Returns those lines too, each with its complaint."""
    broken: dict[str, str] = {}
    try:
        lines = _NEWLINE.split(files.decode(data).text)
    except files.NotText as error:
        lines = _NEWLINE.split(data.decode(errors="replace"))
        broken = {line: str(error) for line in lines if "\ufffd" in line}
        lines = ["" if line in broken else line for line in lines]
    complaint = "it is nested too deeply"
    for _ in range(_MOST_BROKEN_LINES):
        try:
            return tomllib.loads("\n".join(lines) + "\n"), broken
        except RecursionError:
            break
        except ValueError as error:
            complaint = str(error)
        position = _ERROR_LINE.search(complaint)
        end = int(position[1]) if position else len(lines)
        # An unclosed list is noticed only at the end, or on an empty line; the fault is then further up.
        culprit = max((number for number, line in enumerate(lines[:end]) if line.strip()), default=None)
        if culprit is None:
            break
        broken[lines[culprit]] = complaint
        lines[culprit] = ""
    return {}, broken | dict.fromkeys(lines, complaint)


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        name = prefix + setting_name(key)
        if isinstance(value, dict) and name not in FIELDS and not prefix:
            yield from _flatten(value, f"{name}.")
        else:
            yield name, value


def _printable(problem: str) -> str:
    """Shorten a message and escape its unprintable characters, since it quotes a file that may be a stranger's."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in problem[:600])


def setting_name(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def check_name(key: str) -> str:
    if key not in FIELDS:
        near = difflib.get_close_matches(key, FIELDS, 1) or [name for name in FIELDS if key.endswith(f".{name}")]
        hint = f"Did you mean `{near[0]}`?" if near else "`lorectl config show` lists them all."
        raise Invalid(f"`{key[:80]}` is not a setting. {hint}")
    return key


def check_setting(layer: LayerName, key: str, value: Any) -> Any:
    """Return a setting's value in its proper type, or raise an error that says what is wrong with it."""
    check_name(key)
    if layer == "repository" and key in _USER_ONLY:
        raise Invalid(f"`{key}` cannot be set in the {layer}'s file. It belongs in your own.")
    if layer != "repository" and key == "scope":
        raise Invalid(f"`{key}` cannot be set in the {layer}'s file. It belongs in a repository's: add --repo.")
    value = _converted(key, value)
    if key == "scope" and scopes.kind_of(scopes.parse_scope(value)) != "repo":
        raise Invalid("`scope` must look like repo::OWNER/REPO.")
    if key in PROVIDER_SETTINGS and isinstance(value, str) and value:
        check_provider(key, value)
    _check_texts(key, value)
    check_sharing(key, value)
    if key == "watch":
        for watched in value:
            check_namespace(watched.namespace)
    elif key == "agents":
        for rule in value:
            if rule.write is not None:
                check_namespace(rule.write)
    return scopes.parse_scope(value) if key == "scope" else value


def _converted(key: str, value: Any) -> Any:
    """Convert a value to its setting's type. A single item becomes a list, and words such as `no` become `off`."""
    base_type = base_type_of(key)
    if get_origin(base_type) is tuple and isinstance(value, str | dict):
        value = [value]
    choices = get_args(base_type) if get_origin(base_type) is Literal else ()
    if choices or key == "deny":
        value = [str(item).strip().lower() for item in value] if isinstance(value, list) else str(value).strip().lower()
        value = "off" if "off" in choices and value in _OFF else value
    elif base_type is bool and isinstance(value, str):
        value = {"on": True, "yes": True, "off": False, "no": False}.get(value.lower(), value)
    try:
        return msgspec.convert(value, FIELDS[key].type, strict=False)
    except msgspec.ValidationError as error:
        expected = f"It is one of {', '.join(choices)}" if choices else describe_validation_error(error)
        raise Invalid(f"`{key}` has a wrong value. {expected}.") from None


def _check_texts(key: str, value: Any) -> None:
    """Raise if a setting's text or one of its tags fails the screen, or if a tag is empty."""
    if key == "tags":
        texts = value
    elif key == "defaults":
        texts = [tag for defaults in value.values() for tag in defaults.tags]
    else:
        texts = [value] if isinstance(value, str) else []
    if not all(map(is_clean, texts)):
        raise Invalid(f"`{key}` holds a secret or a hidden character. Remove it.")
    if key in ("tags", "defaults") and not all(text.strip() for text in texts):
        raise Invalid(f"`{key}` has an empty tag. Remove it.")
