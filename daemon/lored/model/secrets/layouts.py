"""Finds secrets by a document's layout: passwords in a table, and the data of a Kubernetes Secret."""

import re
from collections.abc import Iterator

from lored.model.secrets.common import SECRET, SecretSpan, Subject
from lored.model.secrets.english import is_common_word
from lored.model.secrets.names import Holds, Name, classify_name
from lored.model.secrets.values import is_placeholder, looks_like_key, looks_like_password

_ROW = re.compile(r"\n([^\n]{1,2000}+)")
_END_OF_HEADING = re.compile(r"[ *`]{0,200}+(?:[|,\t\n]|$)")
_NEXT_CELL = re.compile(r"[*` ]{0,200}+\| {0,200}+`?(?P<value>[^\s|`]{1,200}+)`? {0,200}+\|")
_HEADING = re.compile(r"[\w *`#/()-]{0,40}")
_SECRET_DOCUMENT = re.compile(r"""kind: ["']?Secret\b""")
_DATA = re.compile(r"^(?P<indent> {0,40}+)(?:data|stringData):[ \t]*+(?P<fields>(?:\n(?P=indent) [^\n]*+)++)", re.M)
_FIELD = re.compile(r"""^ ++[\w.-]++: ["']?(?P<value>[^\s"']{4,}+)["']?$""", re.MULTILINE)


class TableScanner:
    """Finds the secrets in Markdown, CSV and tab-separated tables."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        # Each row is read once, however many of the table's cells hold a name.
        self._searched_to = 0

    def secrets_under(self, name: Name) -> Iterator[SecretSpan]:
        """If `name` is in a table's heading row, yield the secrets in every column of the rows below."""
        if name.start < self._searched_to or name.holds is Holds.DOUBTFUL:
            return
        if not _END_OF_HEADING.match(self._subject.text, name.end):
            return
        before = self._subject.line_before(name.start)
        after = self._subject.line_after(name.end)
        divider = after.lstrip(" *`")[:1] or before.rstrip()[-1:]
        if divider not in ("|", ",", "\t"):
            return
        # Skip the other names on this line, which would lead to the same table.
        position = self._searched_to = name.end + len(after)
        headings = f"{before}{name.text}{after}".split(divider)
        # A comma-separated list in prose or in code is not a CSV heading.
        is_list = divider == "," and (", " in before + after or "(" in before or after.endswith(","))
        if is_list or not all(map(_HEADING.fullmatch, headings)):
            return
        columns = [classify_name(heading) for heading in headings]
        while (row := _ROW.match(self._subject.text, position)) and row[1].count(divider) == len(headings) - 1:
            position = self._searched_to = row.end()
            start = row.start(1)
            for holds, cell in zip(columns, row[1].split(divider), strict=True):
                value = cell.strip(' `"')
                if _is_secret_cell(holds, value):
                    value_start = start + cell.index(value)
                    yield SecretSpan(value_start, value_start + len(value), name.kind)
                start += len(cell) + 1


def secret_in_next_cell(subject: Subject, name: Name) -> SecretSpan | None:
    """Find a secret in the table cell to the right of its name: `| Password | … |`."""
    cell = _NEXT_CELL.match(subject.text, name.end)
    if cell and name.holds is not Holds.DOUBTFUL and name.could_hold(cell["value"]):
        return SecretSpan(*cell.span("value"), name.kind)
    return None


def _is_secret_cell(holds: Holds | None, value: str) -> bool:
    if holds is Holds.PASSWORD:
        is_word = len(value) >= 6 and value.isalpha() and value.islower()
        return looks_like_password(value) or (is_word and not is_common_word(value) and not is_placeholder(value))
    return holds in (Holds.SECRET, Holds.PERHAPS_SECRET) and looks_like_key(value)


def secrets_in_manifests(subject: Subject) -> Iterator[SecretSpan]:
    """Yield the values under `data` and `stringData` in Kubernetes Secrets."""
    if not _SECRET_DOCUMENT.search(subject.text):
        return
    offset = 0
    for document in subject.text.split("\n---"):
        if _SECRET_DOCUMENT.search(document):
            for data in _DATA.finditer(document):
                for field in _FIELD.finditer(document, *data.span("fields")):
                    if not is_placeholder(field["value"]):
                        yield SecretSpan(offset + field.start("value"), offset + field.end("value"), SECRET)
        offset += len(document) + len("\n---")
