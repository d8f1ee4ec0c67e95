"""A host's file while it is being edited. What Lore adds is noted, so that only that is ever taken out."""

import hashlib
from typing import Any

import tomlkit

from lore_client.setup.jsontext import JsonText, Path

Added = list[list[str | int]]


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

    def is_empty(self) -> bool:
        return "".join(self.text.split()) == "{}"


class JsonWithComments(JsonFile):
    _COMMENTS = True


class TomlFile(Document):
    def __init__(self, text: str, added: Added) -> None:
        super().__init__(text, added)
        self._document = tomlkit.parse(text)
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def table(self, group: str, name: str) -> dict[str, Any] | None:
        tables = self._document.unwrap().get(group, {})
        if not isinstance(tables, dict) or not isinstance(found := tables.get(name), dict | None):
            raise ValueError(f"`{group}.{name}` should be a table")
        return found

    def set_table(self, group: str, name: str, fields: dict[str, Any] | None) -> None:
        """Make `[group.name]` hold these fields, or remove it."""
        present = self.table(group, name)
        block = self._block(group, name, present or fields or {})
        if present is None and not isinstance(self._document.get(group), tomlkit.items.InlineTable):
            # Added and removed as text: tomlkit would put it among its siblings and move their blank lines about.
            text = self.text + (self._newline + block if self.text else block)
        elif fields is None and block in self.text and self._ends_a_table(block):
            text = self.text.replace(self._newline + block if self._newline + block in self.text else block, "", 1)
        else:
            tables: Any = self._document[group]
            if fields is None or present is None:
                tables.pop(name) if fields is None else tables.update({name: fields})
            else:
                for key in present.keys() - fields.keys():
                    del tables[name][key]
                tables[name].update({key: value for key, value in fields.items() if present.get(key) != value})
            text = tomlkit.dumps(self._document)
        self.text, self._document = text, tomlkit.parse(text)

    def _block(self, group: str, name: str, fields: dict[str, Any]) -> str:
        return tomlkit.dumps({group: {name: fields}}).replace("\n", self._newline)

    def _ends_a_table(self, block: str) -> bool:
        return self.text.partition(block)[2].lstrip()[:1] in ("", "[", "#")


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
