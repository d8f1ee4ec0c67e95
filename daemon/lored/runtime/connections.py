"""The daemon's connection to one running worker: a process, or in tests a thread."""

import asyncio
import contextlib
import itertools
import os
import sys
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple, TypeVar

import msgspec

from lored.model.errors import Unavailable
from lored.runtime.tasks import Program, Task, cause_of_death, decode_reply
from lored.system import native

R = TypeVar("R")

# A child gets only these variables, and so no key or token from the environment of whoever started the daemon.
_INHERITED = ("HOME", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONUSERBASE")
_INHERITED_ON_WINDOWS = ("SYSTEMROOT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP")
_REPLY_BYTES = 16 << 20
_GRACE_SECONDS = 1.0


class WorkerFailed(Unavailable):
    """The worker has died."""


class WorkerTimedOut(WorkerFailed):
    pass


class Launch(NamedTuple):
    """How to start a worker."""

    # `package.module` or `package.module:Class`, and the arguments for that class.
    worker: str
    arguments: tuple[str, ...] = ()
    variables: Mapping[str, str] = {}
    # On Unix, a worker runs at a low priority unless it is `urgent`.
    # A `gentle` one gets a moment to end its own children, so that git can remove its locks.
    manner: Literal["plain", "urgent", "gentle"] = "plain"


class ProcessConnection:
    """A worker in a child process, which may have several tasks at once. Once the process dies, every task fails."""

    def __init__(self, process: asyncio.subprocess.Process, launch: Launch) -> None:
        self._process = process
        self._launch = launch
        self._numbers = itertools.count()
        self._waiting: dict[bytes, asyncio.Future[bytes]] = {}
        self._reading = asyncio.create_task(self._read_replies())

    @classmethod
    async def open(cls, launch: Launch) -> "ProcessConnection":
        python = [sys.executable, "-E", "-P", "-X", "utf8", "-m", "lored.runtime.worker_process"]
        process = await spawn([*python, launch.manner, launch.worker, *launch.arguments], launch.variables)
        return cls(process, launch)

    @property
    def is_alive(self) -> bool:
        return not self._reading.done() and self._process.returncode is None

    async def ask(self, task: Task[R], *, seconds: float) -> R:
        assert self._process.stdin
        number = b"#%d" % next(self._numbers)
        line = b"%b %b\n" % (number, msgspec.json.encode(task))
        reply = self._waiting[number] = asyncio.Future[bytes]()
        try:
            if not self._reading.done():
                self._process.stdin.write(line)
            async with deadline(seconds):
                await asyncio.wait((reply, self._reading), return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._waiting[number]
        if not reply.done():
            raise WorkerFailed("it was stopped") if self._reading.cancelled() else self._reading.result()
        return decode_reply(task, reply.result())

    async def aclose(self) -> None:
        self._reading.cancel()
        await end(self._process, gently=self._launch.manner == "gentle")

    async def _read_replies(self) -> WorkerFailed:
        """Pass each reply to the `ask` that waits for it. When the process dies, return an error with the cause."""
        assert self._process.stdout
        last_printed = b""
        while line := await self._process.stdout.readline():
            number, _, reply = line.partition(b" ")
            if number in self._waiting:
                self._waiting[number].set_result(reply)
            elif line.strip() and not number.startswith(b"#"):
                last_printed = line
        return failure_of(last_printed, await self._process.wait())


class InlineConnection:
    """Runs a worker in a thread of the daemon, by the same protocol, which spares a test the start of a process.

    The worker shares the daemon's environment, and a task that has begun cannot be interrupted.
    """

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._thread = ThreadPoolExecutor(1, "worker")
        self._program: Program | None = None
        self.is_alive = True

    async def ask(self, task: Task[R], *, seconds: float) -> R:
        async with deadline(seconds):
            reply = await asyncio.wrap_future(self._thread.submit(self._run, msgspec.json.encode(task)))
        return decode_reply(task, reply)

    async def aclose(self) -> None:
        closing = self._thread.submit(self._close)
        self._thread.shutdown(wait=False)
        await asyncio.wrap_future(closing)

    def _run(self, task: bytes) -> bytes:
        replies: list[bytes] = []
        try:
            self._program = self._program or Program(self._launch.worker, self._launch.arguments)
            self._program.run(task, replies.append)
        except Exception as error:
            self.is_alive = False
            raise WorkerFailed(cause_of_death(error)) from None
        return replies[0]

    def _close(self) -> None:
        if self._program:
            self._program.close()
            self._program = None


def inherited(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


async def spawn(argv: list[str], variables: Mapping[str, str]) -> asyncio.subprocess.Process:
    """Start a child whose stderr is joined to its stdout. The caller must `end` it."""
    return await asyncio.create_subprocess_exec(
        *argv,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        limit=_REPLY_BYTES,
        cwd=os.sep,
        env=inherited(*_INHERITED, *_INHERITED_ON_WINDOWS) | dict(variables),
        **native.WORKER_OPTIONS,
    )


async def end(process: asyncio.subprocess.Process, *, gently: bool = False) -> None:
    """End a child and reap it. On Unix its own children are ended too."""
    assert process.stdin
    process.stdin.close()
    try:
        if gently:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _GRACE_SECONDS)
    finally:
        native.end_worker(process)
    await process.wait()


@contextlib.asynccontextmanager
async def deadline(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise WorkerTimedOut(f"it did not finish within {seconds:g} s") from None


def failure_of(printed: bytes, status: int | None) -> WorkerFailed:
    last_line = printed.decode(errors="replace").strip().rpartition("\n")[2]
    return WorkerFailed(last_line or f"it ended with status {status}")
