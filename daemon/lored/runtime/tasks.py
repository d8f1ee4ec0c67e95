"""The protocol between the daemon and its workers.

A worker is a module or a class with a function `answer(task)`. The daemon names it by a string, and so never imports
its libraries. Both sides import the tasks, each of which is a `Task` that names the type of its reply.

On the wire a task is the line `#NUMBER JSON`. Its reply is `#NUMBER ok JSON`, or `#NUMBER failed JSON` if `answer` has
raised a `LoreError`. Any other line is something that a library has printed. Any other exception ends the worker.
"""

import json
import pkgutil
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Generic, TypeVar, get_args, get_type_hints

import msgspec
from msgspec import Struct

from lored.model import errors
from lored.model.decoding import replace_surrogates
from lored.model.errors import LoreError
from lored.system import disk

R = TypeVar("R")


class Task(Struct, Generic[R], frozen=True, tag=True):
    """Something that a worker is asked to do. `R` is the type of the reply."""


class Program:
    """The worker's side of the protocol."""

    def __init__(self, name: str, arguments: Sequence[str]) -> None:
        """`name` is `package.module`, or `package.module:Class` for a class that is made with the arguments."""
        named = pkgutil.resolve_name(name)
        self._worker = named(*arguments) if isinstance(named, type) else named
        self._decoder = msgspec.json.Decoder(get_type_hints(self._worker.answer)["task"])

    def run(self, task: bytes, send: Callable[[bytes], object]) -> None:
        """Answer a task. A worker that has several tasks in hand at once returns a `Future` of the reply."""
        try:
            reply = self._worker.answer(self._decoder.decode(task))
        except LoreError as error:
            send(b"failed " + encode([type(error).__name__, str(error)]))
            return
        if isinstance(reply, Future):
            reply.add_done_callback(lambda future: send(b"ok " + encode(future.result())))
        else:
            send(b"ok " + encode(reply))

    def close(self) -> None:
        """Release what an inline worker holds. A process is simply ended."""
        if hasattr(self._worker, "close"):
            self._worker.close()


def decode_reply(task: Task[R], line: bytes) -> R:
    """Return the worker's reply, or raise its `LoreError` again."""
    outcome, _, body = line.partition(b" ")
    if outcome == b"failed":
        kind, message = msgspec.json.decode(body)
        raise getattr(errors, kind, LoreError)(message)
    task_type: Any = type(task)
    (reply_type,) = get_args(task_type.__orig_bases__[0])
    reply: R = msgspec.json.decode(body, type=reply_type)
    return reply


def encode(reply: object) -> bytes:
    """Encode as JSON, even if a path in it is not valid UTF-8."""
    try:
        return msgspec.json.encode(reply)
    except UnicodeEncodeError:
        return replace_surrogates(json.dumps(msgspec.to_builtins(reply), ensure_ascii=False)).encode()


def cause_of_death(error: BaseException) -> str:
    return disk.explain(error) if disk.is_disk_fault(error) else f"{type(error).__name__}: {error}"
