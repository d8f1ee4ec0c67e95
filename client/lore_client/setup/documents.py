"""A host's file while it is being edited. What Lore adds is noted, so that only that is ever taken out."""

import contextlib
import hashlib
import json
import tomllib
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from lore_client.setup.jsontext import JsonText, Path

Added = list[list[str | int]]
_SPACE = "white space"


class Document:
    """Raises ValueError for a text that cannot be edited."""

    text: str

    def __init__(self, text: str, added: Added) -> None:
        self.text = text
        self.added = added
        self.changes: list[str] = []

    def finish(self) -> None:
        """Remove what Lore added only to hold something that is now gone."""

    def is_empty(self) -> bool:
        return not self.text.strip()

    def note_added(self, path: Path) -> None:
        if list(path) not in self.added:
            self.added.append(list(path))

    def take_back(self, path: Path) -> bool:
        """Whether Lore added this. From now on it is no longer Lore's."""
        if added := list(path) in self.added:
            self.added.remove(list(path))
        return added


class JsonFile(JsonText, Document):
    _COMMENTS = False

    def __init__(self, text: str, added: Added) -> None:
        Document.__init__(self, text, added)
        JsonText.__init__(self, text if text.strip() else "{}\n", comments=self._COMMENTS)
        if not isinstance(self.get(), dict):
            raise ValueError("it should hold a JSON object")
        self._blank = None if text.strip() else text

    def set(self, path: Path, value: object) -> None:
        # The first member takes the place of the space in an empty object or list, so that has to be noted.
        if self._blank is not None:
            self._note_space(("file",), self._blank)
            self._blank = None
        elif self.get(*path[:-1]) in ({}, []) and (space := self.inside(path[:-1])).isspace():
            self._note_space(("inside", *path[:-1]), space)
        super().set(path, value)

    def _note_space(self, where: Path, space: str) -> None:
        self.added[:] = [note for note in self.added if note[:-1] != [_SPACE, *where]]
        self.note_added((_SPACE, *where, space))

    def container(self, path: Path, empty: dict[str, Any] | list[Any]) -> Any:
        """The object or list at a path, added if it is not there."""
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


class TomlFile(Document):
    def __init__(self, text: str, added: Added) -> None:
        super().__init__(text, added)
        self._value = tomllib.loads(text)
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def table(self, group: str, name: str) -> dict[str, Any] | None:
        tables = self._value.get(group, {})
        if not isinstance(tables, dict) or not isinstance(found := tables.get(name), dict | None):
            raise ValueError(f"`{group}.{name}` should be a table")
        return found

    def set_table(self, group: str, name: str, fields: dict[str, Any] | None) -> None:
        """Make `[group.name]` hold these fields, or remove it."""
        others = {key: value for key, value in self._value.get(group, {}).items() if key != name}
        wanted = self._value | {group: others | ({} if fields is None else {name: fields})}
        # TOML has many spellings of one table. An edit is kept only if it changes the meaning just as asked.
        for edit in (self._edited_as_text, self._edited_as_tree):
            with contextlib.suppress(ValueError, TOMLKitError):
                value = tomllib.loads(text := edit(group, name, fields))
                if _canonical({group: {}} | value) == _canonical(wanted):
                    self.text, self._value = text, value
                    return
        raise ValueError(
            f"`{group}` is spelt in a way that Lore cannot change safely; give each its own [{group}.NAME]"
        )

    def _edited_as_text(self, group: str, name: str, fields: dict[str, Any] | None) -> str:
        """Tried first, since tomlkit would put a table among its siblings and move their blank lines about."""
        old, new = (
            "" if table is None else tomlkit.dumps({group: {name: table}}).replace("\n", self._newline)
            for table in (self.table(group, name), fields)
        )
        if not old:
            return self.text + self._newline + new if self.text else new
        before, found, after = self.text.partition(old)
        if not found:
            raise ValueError("the table is no longer as Lore wrote it")
        # The line break that came with the table goes with it, unless it now ends a line that has another after it.
        if not new and (not after or before.endswith(self._newline * 2)):
            before = before.removesuffix(self._newline)
        return before + new + after

    def _edited_as_tree(self, group: str, name: str, fields: dict[str, Any] | None) -> str:
        document, present = tomlkit.parse(self.text), self.table(group, name)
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
    # Compared as text, since `nan` is not equal to itself.
    return json.dumps(value, sort_keys=True, default=str)


class OwnFile(Document):
    """A file that is Lore's altogether, until the user edits it."""

    def put(self, text: str, what: str) -> None:
        """Make the file hold this text. An empty one removes it."""
        untouched = not self.text or ["digest", _digest(self.text)] in self.added
        if text != self.text and untouched:
            self.changes.append(f"{'remove' if not text else 'update' if self.text else 'add'} {what}")
            self.text = text
        if self.text == text:
            self.added[:] = [[]]
            if text:
                self.note_added(("digest", _digest(text)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
