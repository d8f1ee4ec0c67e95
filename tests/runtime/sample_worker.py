"""A worker for the tests of the protocol."""

import os
from concurrent.futures import Future

from msgspec import Struct

from lored.model.errors import Conflict
from lored.runtime.tasks import Task


class Counted(Struct):
    count: int
    pid: int
    text: str


class Count(Task[Counted], frozen=True):
    text: bytes = b""


class Fail(Task[None], frozen=True):
    expected: bool


class Hold(Task[int], frozen=True):
    """Is answered when the next `Count` is."""


class Counter:
    def __init__(self, start):
        self._count = int(start)
        self._held = []

    def answer(self, task: Count | Fail | Hold):
        print("a library's warning", end="", flush=True)
        if isinstance(task, Fail):
            raise Conflict("That is taken. Choose another.") if task.expected else KeyError("missing")
        if isinstance(task, Hold):
            self._held.append(Future())
            return self._held[-1]
        self._count += 1
        while self._held:
            self._held.pop().set_result(self._count)
        return Counted(self._count, os.getpid(), os.fsdecode(task.text))
