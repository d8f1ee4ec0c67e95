"""Keeping slow work off the event loop: in a process of its own, or in slices."""

import asyncio
import contextlib
import os
import signal
import sys
import threading
import time

# A child gets no key or token that happened to be in the environment of whoever started the daemon.
_INHERITED = ("HOME", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONUSERBASE")
# A hook needs a few turns of the loop, and waits for one slice at each.
_SLICE_SECONDS = 0.002


class WorkerFailed(Exception):
    pass


class Workers:
    """Runs programs a few at a time, each with a deadline, and leaves none of their processes behind."""

    def __init__(self, at_once: int = 2) -> None:
        self._slots = asyncio.Semaphore(at_once)

    async def run_module(self, module: str, *arguments: str, seconds: float) -> None:
        await self.run([sys.executable, "-E", "-P", "-m", module, *arguments], seconds=seconds)

    async def run(self, argv: list[str], *, seconds: float) -> None:
        async with self._slots:
            process = await asyncio.create_subprocess_exec(
                *argv,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
                cwd="/",
                env={name: os.environ[name] for name in _INHERITED if name in os.environ},
                start_new_session=True,
            )
            assert process.stdin
            assert process.stderr
            try:
                async with asyncio.timeout(seconds):
                    complaint = await process.stderr.read()
                    await process.wait()
            except TimeoutError:
                raise WorkerFailed(f"it did not finish within {seconds:g} s") from None
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.stdin.close()
                await process.wait()
        if process.returncode:
            last_line = complaint.decode(errors="replace").strip().rpartition("\n")[2]
            raise WorkerFailed(last_line or f"it ended with status {process.returncode}")


def become_worker() -> None:
    """Called first in a worker: give way to the daemon, and end when it does, even if it is killed."""
    os.nice(10)

    def leave_when_stdin_closes() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=leave_when_stdin_closes, daemon=True).start()


class Pacer:
    """Awaited between the small steps of a long job on the event loop, so that hooks get their turn."""

    def __init__(self) -> None:
        self._since = time.monotonic()

    async def breathe(self) -> None:
        if time.monotonic() - self._since > _SLICE_SECONDS:
            await asyncio.sleep(0)
            self._since = time.monotonic()
