"""Changing one setting in a config file, keeping its comments, layout and encoding."""

import tomllib
from pathlib import Path
from typing import Any, get_origin

import msgspec

from lore_client import files
from lored.model.errors import Invalid
from lored.system.config.reading import LayerName, check_name, check_setting, setting_name
from lored.system.config.settings import FIELDS, base_type_of


def set_setting(layer: LayerName, path: Path, key: str, text: str | None) -> None:
    """Set a value, given as it would be typed on a command line, or remove it with None."""
    import tomlkit  # Costs memory and start-up time, and is rarely needed.

    *tables, name = _split_key(key)
    try:
        saved = files.decode(path.read_bytes()) if path.exists() else files.DecodedText("")
        document = tomlkit.parse(saved.text)
    except ValueError as error:
        raise Invalid(f"{path} cannot be read ({error}), so it was left alone. Mend it in an editor.") from None

    table: Any = document
    for part in tables:
        part = _as_spelt(table, part)
        if part not in table:
            if text is None:
                return
            table[part] = tomlkit.table(is_super_table=part == "defaults")
        table = table[part]
        if not isinstance(table, dict):
            raise Invalid(f"`{part}` in {path} should be a table. Mend it in an editor.")
    if text is None:
        table.pop(_as_spelt(table, name), None)
    else:
        table[_as_spelt(table, name)] = _parse_value(layer, tables, name, text)
    edited = tomlkit.dumps(document)
    if edited == saved.text:
        return
    if "\r\n" in saved.text:
        edited = edited.replace("\r\n", "\n").replace("\n", "\r\n")
    files.replace(path, saved.encode(edited))


def parsed_setting(layer: LayerName, key: str, text: str) -> Any:
    """Return the value that `set_setting` would give a setting, in its proper type."""
    *tables, name = _split_key(key)
    return check_setting(layer, key, _parse_value(layer, tables, name, text))


def as_text(value: object) -> str:
    """Return a value in the form that `set_setting` takes."""
    import tomlkit  # Costs memory and start-up time, and is rarely needed.

    if not isinstance(value, list | tuple):
        return value if isinstance(value, str) else msgspec.json.encode(value).decode()
    array = tomlkit.array()
    array.extend(msgspec.to_builtins(value))
    return array.multiline(len(value) > 1).as_string()


def is_list(key: str) -> bool:
    return key in FIELDS and get_origin(base_type_of(key)) is tuple


def _split_key(key: str) -> list[str]:
    """Split a dotted name. In `defaults.PREFIX.NAME` the prefix may hold dots of its own."""
    if key.startswith("defaults.") and key.count(".") > 1:
        prefix, _, name = key.removeprefix("defaults.").rpartition(".")
        return ["defaults", prefix.strip("\"'"), setting_name(name)]
    return check_name(setting_name(key)).split(".")


def _as_spelt(table: dict[str, Any], name: str) -> str:
    """Return a name as the table spells it, which may be with capitals or hyphens."""
    return next((key for key in table if setting_name(key) == name), name)


def _parse_value(layer: LayerName, tables: list[str], name: str, text: str) -> Any:
    """Parse and check a value that was typed on a command line, and return it as it is to be written to the file."""
    is_scope_default = tables[:1] == ["defaults"]
    key = name if is_scope_default else ".".join([*tables, name])
    is_text = base_type_of(check_name(key)) is str
    try:
        value = text if is_text else tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    if is_list(key) and not isinstance(value, list | dict):
        value = [item.strip() for item in text.split(",") if item.strip()]
    if is_scope_default:
        check_setting(layer, "defaults", {tables[1]: {name: value}})
    checked = check_setting(layer, key, value)
    return checked if isinstance(checked, bool | str) else value
