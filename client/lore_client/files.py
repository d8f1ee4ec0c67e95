"""File helpers: decoding text in any Unicode encoding, replacing a file atomically, and removing a folder."""

import codecs
import contextlib
import os
import re
import shutil
import stat
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from lore_client import native

# A temporary file that `replace` has left for longer than this counts as abandoned.
ABANDONED_AFTER_SECONDS = 5
# Byte order marks. UTF-32's come first, since its little-endian mark starts with UTF-16's.
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)

# The block that `lorectl rule export` writes into a file. The daemon skips it when reading that file.
EXPORTED_RULES = re.compile(r"<!-- lore:rules.*?<!-- /lore:rules -->", re.DOTALL)
# The file in a Markdown export that holds the memories' history and the facts.
EXPORTED_JOURNAL = "lore-journal.jsonl"


class NotText(ValueError):
    pass


class DecodedText(NamedTuple):
    """A file's text, with the encoding and byte order mark needed to save it in the same form."""

    text: str
    encoding: str = "utf-8"
    bom: bytes = b""

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.encoding)


def decode(data: bytes) -> DecodedText:
    bom, encoding = next((pair for pair in _BOMS if data.startswith(pair[0])), (b"", "utf-8"))
    # UTF-16 without a byte order mark is recognised by the zero byte in its first character.
    if not bom and data[:2].count(0) == 1:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    try:
        return DecodedText(data[len(bom) :].decode(encoding), encoding, bom)
    except UnicodeDecodeError as error:
        # No legacy code page is tried, since a wrong guess would silently change some letters.
        line = data.count(b"\n", 0, error.start) + 1
        raise NotText(f"line {line} is not valid {encoding.upper()}; save the file as UTF-8") from None


def clear_leftovers(folder: Path) -> None:
    """Remove the temporary files that interrupted calls of `replace` have left in a folder and below it."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in names if re.fullmatch(r"\..+\.[0-9a-f]{8}\.tmp", name)):
            with contextlib.suppress(OSError):
                if abs(time.time() - path.stat().st_mtime) > ABANDONED_AFTER_SECONDS:
                    path.unlink()


def remove_folder(folder: Path) -> None:
    """Remove a folder, if it exists. After a failure, carry on with the other files and then raise the first error."""
    failures: list[OSError] = []

    def try_again(function: Callable[..., object], path: str, exc_info: tuple[Any, BaseException, Any]) -> None:
        try:
            if function not in (os.unlink, os.rmdir) or not isinstance(exc_info[1], PermissionError):
                raise exc_info[1]
            # Windows refuses to remove what is read-only, as git's objects are.
            if not os.path.islink(path):
                os.chmod(path, os.stat(path).st_mode | stat.S_IWRITE)
            function(path)
        except FileNotFoundError:
            pass
        except OSError as error:
            error.filename = path
            failures.append(error)

    shutil.rmtree(folder, onerror=try_again)
    if failures:
        raise failures[0]


def replace(path: Path, data: bytes) -> None:
    """Write a file atomically. An existing file keeps its mode and owner, and a symbolic link stays a link."""
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            with contextlib.suppress(FileNotFoundError, PermissionError):
                before = target.stat()
                os.chmod(temporary, before.st_mode & 0o7777)
                native.copy_owner(str(temporary), before.st_uid, before.st_gid)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)
