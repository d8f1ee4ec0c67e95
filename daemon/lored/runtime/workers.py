"""Keeping slow work off the event loop, in a process of its own."""

import asyncio
import contextlib
import itertools
import os
import queue
import sys
import threading
from collections.abc import AsyncIterator, Iterator, Mapping

from lored.model.errors import Unavailable
from lored.system import disk, native

# A child gets no key or token that happened to be in the environment of whoever started the daemon.
_INHERITED = ("HOME", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONUSERBASE")
_INHERITED_ON_WINDOWS = ("SYSTEMROOT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP")
_REPLY_BYTES = 16 << 20
_GRACE_SECONDS = 1.0


class WorkerFailed(Exception):
    pass


class WorkerTimedOut(WorkerFailed):
    pass


def inherited(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def _python(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-E", "-P", "-X", "utf8", "-m", module, *arguments]


@contextlib.asynccontextmanager
async def _running(
    argv: list[str], variables: Mapping[str, str] | None = None, *, gently: bool = False
) -> AsyncIterator[asyncio.subprocess.Process]:
    """A child whose stderr is joined to its stdout, and that is ended and reaped afterwards.

    With `gently`, it gets a moment to end its own children, so that git can remove its locks.
    """
    process = await asyncio.create_subprocess_exec(
        *argv,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        limit=_REPLY_BYTES,
        cwd=os.sep,
        env=inherited(*_INHERITED, *_INHERITED_ON_WINDOWS) | dict(variables or {}),
        **native.WORKER_OPTIONS,
    )
    assert process.stdin
    try:
        yield process
    finally:
        process.stdin.close()
        try:
            if gently:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), _GRACE_SECONDS)
        finally:
            native.end_worker(process)
        await process.wait()


@contextlib.asynccontextmanager
async def _within(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise WorkerTimedOut(f"it did not finish within {seconds:g} s") from None


def _failure(said: bytes, status: int | None) -> WorkerFailed:
    return WorkerFailed(said.decode(errors="replace").strip().rpartition("\n")[2] or f"it ended with status {status}")


class Workers:
    """Runs programs a few at a time, each with a deadline, and leaves none of their processes behind."""

    def __init__(self, at_once: int = 2) -> None:
        self._slots = asyncio.Semaphore(at_once)

    async def run_module(self, module: str, *arguments: str, seconds: float) -> None:
        await self.run(_python(module, *arguments), seconds=seconds)

    async def run(self, argv: list[str], *, seconds: float, variables: Mapping[str, str] | None = None) -> bytes:
        """Returns what it has printed."""
        async with self._slots, _running(argv, variables) as process, _within(seconds):
            assert process.stdout
            said = await process.stdout.read()
            await process.wait()
        if process.returncode:
            raise _failure(said, process.returncode)
        return said


class Resident:
    """A worker that answers one request after another, a line of JSON each. It is started when it is first asked."""

    def __init__(
        self, module: str, *arguments: str, variables: Mapping[str, str] | None = None, gently: bool = False
    ) -> None:
        self._gently = gently
        self._argv = _python(module, *arguments)
        self._variables = variables
        self._opened = contextlib.AsyncExitStack()
        self._process: asyncio.subprocess.Process | None = None

    async def ask(self, request: bytes, *, seconds: float) -> bytes:
        if self._process is None or self._process.returncode is not None:
            await self.stop()
            self._process = await self._opened.enter_async_context(
                _running(self._argv, self._variables, gently=self._gently)
            )
        process, said = self._process, b""
        assert process.stdin
        assert process.stdout
        try:
            async with _within(seconds):
                process.stdin.write(request + b"\n")
                while line := await process.stdout.readline():
                    if line.startswith(b"{"):
                        return line
                    said = line
                raise _failure(said, await process.wait())
        except BaseException:
            # Its answer would be taken for that to the next request.
            await self.stop()
            raise

    async def stop(self) -> None:
        self._process = None
        await self._opened.aclose()


async def ask_once(module: str, request: bytes, *, seconds: float, variables: Mapping[str, str] | None = None) -> bytes:
    """For work that is too rare to keep a worker for."""
    worker = Resident(module, variables=variables)
    try:
        return await worker.ask(request, seconds=seconds)
    except WorkerFailed as error:
        raise Unavailable(f"A worker has failed: {error}. See `lorectl logs`.") from None
    finally:
        await worker.stop()


class Multiplexed:
    """A worker that has several requests in hand at once. Each line starts with a number, which its answer repeats."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self._numbers = itertools.count()
        self._waiting: dict[bytes, asyncio.Future[bytes]] = {}
        self._reading = asyncio.create_task(self._read())

    @classmethod
    @contextlib.asynccontextmanager
    async def running(cls, module: str, *arguments: str, variables: Mapping[str, str]) -> AsyncIterator["Multiplexed"]:
        async with _running(_python(module, *arguments), variables) as process:
            worker = cls(process)
            try:
                yield worker
            finally:
                worker._reading.cancel()

    @property
    def is_alive(self) -> bool:
        return not self._reading.done()

    async def ask(self, request: bytes, *, seconds: float) -> bytes:
        assert self._process.stdin
        number = b"#%d" % next(self._numbers)
        answer = self._waiting[number] = asyncio.Future[bytes]()
        try:
            if not self._reading.done():
                self._process.stdin.write(b"%s %s\n" % (number, request))
            async with _within(seconds):
                await asyncio.wait((answer, self._reading), return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._waiting[number]
        if not answer.done():
            raise WorkerFailed("it was stopped") if self._reading.cancelled() else self._reading.result()
        return answer.result()

    async def _read(self) -> WorkerFailed:
        assert self._process.stdout
        said = b""
        while line := await self._process.stdout.readline():
            number, _, answer = line.partition(b" ")
            if number in self._waiting:
                self._waiting[number].set_result(answer)
            elif not number.startswith(b"#"):
                said = line
        return _failure(said, await self._process.wait())


def become_worker(*, gently: bool = False, urgent: bool = False) -> Iterator[bytes]:
    """Called first in a worker: give way to the daemon unless `urgent`, and end when it does, even if it is killed.

    Returns the daemon's requests.
    """
    sys.excepthook = _say_why
    if not urgent:
        native.give_way()
    if gently:
        native.outlast_children()
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        # Not `sys.stdin`, whose lock this thread would hold while the interpreter exits.
        with open(0, "rb", closefd=False) as stdin:
            for line in stdin:
                requests.put(line)
        native.end_this_worker(gently=gently)

    threading.Thread(target=listen, daemon=True).start()
    return iter(requests.get, None)


def _say_why(kind: type[BaseException], error: BaseException, _: object) -> None:
    """The daemon reports a worker's last line."""
    print(disk.explain(error) if disk.is_disk_fault(error) else f"{kind.__name__}: {error}", file=sys.stderr)
