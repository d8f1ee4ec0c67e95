"""A page's links to other pages: wikilinks, and Markdown links in the inline and the reference form."""

import posixpath
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from lored.model.graph.claims import Ref, slug

WIKILINK = re.compile(r"(?<!!)\[\[([^\[\]|#^\n]{1,200})(?:[#^][^\[\]|\n]*)?(?:\\?\|[^\[\]\n]*)?\]\]")
# The label may hold one level of brackets. A target with spaces is written between `<` and `>`.
_LABEL = r"(?<![!\[])\[(?P<label>(?:[^\[\]\n]|\[[^\[\]\n]{0,200}\]){0,300}+)\]"
_INLINE_TARGET = r"\((?:<(?P<spaced>[^<>\n]{1,500})>|(?P<target>[^()\s]{1,500}))(?: +[\"'][^\n()]{0,200})?\)"
_LINK = re.compile(rf"{WIKILINK.pattern}|{_LABEL}(?:{_INLINE_TARGET}|\[(?P<reference>[^\[\]\n]{{0,200}})\])?")
_PAGE_EXTENSION = re.compile(r"\.(?:md|markdown|mdx)$", re.IGNORECASE)
_OTHER_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{0,5}$", re.IGNORECASE)
# The files that Obsidian links like notes. Any other ending may be part of a note's name, as in `[[Node.js]]`.
_ATTACHMENT = re.compile(
    r"\.(?:png|jpe?g|gif|svg|webp|avif|bmp|pdf|mp[34]|m4a|wav|mov|webm|base|canvas)$", re.IGNORECASE
)
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
# Files with these names stand for the folder that they are in.
INDEX_NAMES = ("readme", "index")


class Link(NamedTuple):
    start: int
    end: int
    # What a reader sees of the link.
    label: str
    # None if the link leads to something other than a page, such as a web site.
    ref: Ref | None


def without_index(page: str) -> str:
    folder, _, name = page.rpartition("/")
    return folder if folder and slug(name) in INDEX_NAMES else page


def file_name_of(page: str) -> str:
    """Return the name by which links know a page: its file's, or for a README or an index its folder's."""
    return posixpath.basename(without_index(page))


def comparable_path(page: str) -> str:
    """Return a form of a path that is the same for a page and for each link to it."""
    return without_index(page).casefold()


class Links:
    """Finds the links in the texts of one page."""

    def __init__(self, page: str, definitions: Mapping[str, str]) -> None:
        self._folder = posixpath.dirname(page)
        self._definitions = definitions

    def find(self, text: str) -> list[Link]:
        links = []
        for match in _LINK.finditer(text) if "[" in text else ():
            if match[1]:
                links.append(Link(*match.span(), match[1].strip(), _wikilink_ref(match[1])))
            elif target := self._target_of(match):
                links.append(Link(*match.span(), match["label"], self.file_ref(target)))
        return links

    def refs(self, text: str) -> list[Ref]:
        return [link.ref for link in self.find(text) if link.ref]

    def as_read(self, text: str) -> str:
        """Return a text with each link replaced by its label."""
        for link in reversed(self.find(text)):
            text = text[: link.start] + link.label + text[link.end :]
        return text

    def removed(self, text: str) -> str:
        for link in reversed(self.find(text)):
            text = text[: link.start] + text[link.end :]
        return text

    def _target_of(self, match: re.Match[str]) -> str | None:
        label = match["reference"] or match["label"]
        return match["spaced"] or match["target"] or self._definitions.get(" ".join(label.split()).upper())

    def file_ref(self, target: str) -> Ref | None:
        path = unquote(re.split(r"[#?]", target)[0]).rstrip("/")
        if not path or _SCHEME.match(target):
            return None
        if _OTHER_EXTENSION.search(path) and not _PAGE_EXTENSION.search(path):
            return None
        path = _PAGE_EXTENSION.sub("", path)
        if path.startswith("/"):
            # Whether that is the root of the repository or of a web site is not known, so the folders are only a hint.
            return _wikilink_ref(without_index(path))
        page = posixpath.normpath(posixpath.join(self._folder, path))
        return Ref(file_name_of(page), page=page) if slug(file_name_of(page).strip(".")) else None


def _wikilink_ref(target: str) -> Ref | None:
    folder, _, name = _PAGE_EXTENSION.sub("", target.replace("%20", " ").rstrip("\\").strip()).rpartition("/")
    return Ref(name.strip(), folder=folder.strip("./") or None) if slug(name) and not _ATTACHMENT.search(name) else None
