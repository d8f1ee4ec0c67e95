"""Hosts' JSON, TOML and other files, edited in memory. Lore notes what it adds, so that it removes only that."""

import contextlib
import hashlib
import json
import tomllib
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from lore_client import files
from lore_client.setup.jsontext import JsonPath, JsonText

# Notes of what Lore has added to a file. A note is the path of a JSON member, or has one of these forms:
#   []                                      Lore created the file.
#   ["wired", event]                        Lore put a hook on this event.
#   ["digest", digest]                      The digest of the text that Lore wrote to an `OwnFile`.
#   ["white space", "file", text]           The file held only this white space.
#   ["white space", "inside", *path, text]  The object or list at this path held only this white space.
Added = list[list[str | int]]
WHOLE_FILE: JsonPath = ()
_SPACE = "white space"


class HostFile:
    """A file's text, Lore's notes on it, and a description of each change. Bad content raises ValueError."""

    def __init__(self, text: str, added: Added) -> None:
        self.text = text
        self.added = added
        self.changes: list[str] = []

    def finish(self) -> None:
        """Tidy up after an edit, by removing the objects and lists that Lore added and that are now empty."""

    def is_empty(self) -> bool:
        return not self.text.strip()

    def note_change(self, what: str, before: object, after: object) -> None:
        if not after:
            self.changes.append(f"remove {what}")
        else:
            self.changes.append(f"update {what}" if before else f"add {what}")

    def note_added(self, path: JsonPath) -> None:
        if list(path) not in self.added:
            self.added.append(list(path))

    def disown(self, path: JsonPath) -> bool:
        """Drop the note that Lore added something, and return whether there was such a note."""
        if added := list(path) in self.added:
            self.added.remove(list(path))
        return added


class JsonFile(JsonText, HostFile):
    _COMMENTS = False

    def __init__(self, text: str, added: Added) -> None:
        HostFile.__init__(self, text, added)
        JsonText.__init__(self, text if text.strip() else "{}\n", comments=self._COMMENTS)
        if not isinstance(self.get(), dict):
            raise ValueError("it should hold a JSON object")
        self._blank = None if text.strip() else text

    def set(self, path: JsonPath, value: object) -> None:
        # Adding the first member overwrites the white space in an empty file, object or list. Note it, to restore it.
        if self._blank is not None:
            self._note_space(("file",), self._blank)
            self._blank = None
        elif self.get(*path[:-1]) in ({}, []) and (space := self.inside(path[:-1])).isspace():
            self._note_space(("inside", *path[:-1]), space)
        super().set(path, value)

    def _note_space(self, where: JsonPath, space: str) -> None:
        self.added[:] = [note for note in self.added if note[:-1] != [_SPACE, *where]]
        self.note_added((_SPACE, *where, space))

    def container(self, path: JsonPath, empty: dict[str, Any] | list[Any]) -> Any:
        """Return the object or list at a path, first adding it and its parents if they are missing."""
        parent = self.container(path[:-1], {}) if len(path) > 1 else self.get()
        if parent.get(path[-1]) is None:
            self.set(path, empty)
            self.note_added(path)
        if not isinstance(value := self.get(*path), type(empty)):
            raise ValueError(f"`{'.'.join(map(str, path))}` should be {'a list' if empty == [] else 'an object'}")
        return value

    def finish(self) -> None:
        for path in sorted(self.added, key=len, reverse=True):
            if path and self.get(*path) in ({}, []):
                self.remove(tuple(path))
                self.added.remove(path)
        # Restore the white space of whatever is empty again.
        for note in [note for note in self.added if note[:1] == [_SPACE]]:
            _, kind, *path, space = note
            if kind == "file" and self.is_empty():
                self.text = str(space)
            elif kind == "inside" and self.get(*path) in ({}, []):
                self.fill(tuple(path), str(space))
            else:
                continue
            self.added.remove(note)

    def is_empty(self) -> bool:
        return "".join(self.text.split()) in ("{}", "")


class JsonWithComments(JsonFile):
    _COMMENTS = True


def read_leniently(path: Path) -> JsonFile:
    """Read a JSON or TOML file for looking values up. A file that is missing or malformed reads as empty."""
    try:
        text = files.decode(path.read_bytes()).text
        return JsonWithComments(json.dumps(tomllib.loads(text), default=str) if path.suffix == ".toml" else text, [])
    except (OSError, ValueError, RecursionError):
        return JsonFile("", [])


class TomlFile(HostFile):
    def __init__(self, text: str, added: Added) -> None:
        super().__init__(text, added)
        self._value = tomllib.loads(text)
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def table(self, group: str, name: str) -> dict[str, Any] | None:
        tables = self._value.get(group, {})
        if not isinstance(tables, dict) or not isinstance(table := tables.get(name), dict | None):
            raise ValueError(f"`{group}.{name}` should be a table")
        return table

    def set_table(self, group: str, name: str, fields: dict[str, Any] | None) -> None:
        """Make `[group.name]` hold these fields, or remove it if they are None."""
        others = {key: value for key, value in self._value.get(group, {}).items() if key != name}
        wanted = self._value | {group: others | ({} if fields is None else {name: fields})}
        # TOML can write one table in many ways, so an edit is kept only if the result parses to the wanted value.
        for edit in (self._edited_as_text, self._edited_as_tree):
            with contextlib.suppress(ValueError, TOMLKitError):
                text = edit(group, name, fields)
                value = tomllib.loads(text)
                if _canonical({group: {}} | value) == _canonical(wanted):
                    self.text, self._value = text, value
                    return
        raise ValueError(
            f"`{group}` is spelt in a way that Lore cannot change safely; give each its own [{group}.NAME]"
        )

    def _edited_as_text(self, group: str, name: str, fields: dict[str, Any] | None) -> str:
        """Append or replace the table's text. This is tried first, since tomlkit moves other tables' blank lines."""
        old, new = (
            "" if table is None else tomlkit.dumps({group: {name: table}}).replace("\n", self._newline)
            for table in (self.table(group, name), fields)
        )
        if not old:
            return self.text + self._newline + new if self.text else new
        if old not in self.text:
            raise ValueError("the table is no longer as Lore wrote it")
        before, _, after = self.text.partition(old)
        # Also remove the line break that Lore put before the table, unless that would join two lines.
        if not new and (not after or before.endswith(self._newline * 2)):
            before = before.removesuffix(self._newline)
        return before + new + after

    def _edited_as_tree(self, group: str, name: str, fields: dict[str, Any] | None) -> str:
        document = tomlkit.parse(self.text)
        present = self.table(group, name)
        tables: Any = document[group]
        if fields is None:
            del tables[name]
        elif present is None:
            tables[name] = fields
        else:
            for key in present.keys() - fields.keys():
                del tables[name][key]
            tables[name].update({key: value for key, value in fields.items() if present.get(key) != value})
        return tomlkit.dumps(document)


def _canonical(value: object) -> str:
    # Values are compared as text, since `nan` is not equal to itself.
    return json.dumps(value, sort_keys=True, default=str)


class OwnFile(HostFile):
    """A file that Lore writes whole, such as a skill. Once the user has edited it, Lore leaves it alone."""

    def put(self, text: str, what: str) -> None:
        """Set the file's text, unless the user has edited it. "" removes the file. `what` names it in messages."""
        untouched = not self.text or ["digest", _digest(self.text)] in self.added
        if text != self.text and untouched:
            self.note_change(what, self.text, text)
            self.text = text
        if self.text == text:
            self.added[:] = [list(WHOLE_FILE)]
            if text:
                self.note_added(("digest", _digest(text)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
