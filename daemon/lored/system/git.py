"""Running git so that it never prompts, never hangs, and heeds none of the user's hooks.

For workers only. GitPython's `Repo` keeps `git cat-file` processes, so only its command runner is used.
"""

import os
import re
import shlex
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

from lored.model.errors import Unavailable

# A credential helper may read any variable. Of git's own, `GIT_DIR` and its kin would lead it to another repository.
_PASSED_ON = re.compile(
    r"GIT_(?:CONFIG_(?:GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY_\d+|VALUE_\d+)|SSH\w*|SSL_\w+|EXEC_PATH|USER\w*|PASSW\w*|TOKEN)"
    r"|(?!GIT_|LORE|PYTHON|LISTEN_|NOTIFY_SOCKET|WATCHDOG_).+"
)
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    # Empty, it also overrides `core.askPass` and `SSH_ASKPASS`.
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
}
_OVERRIDES = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.logAllRefUpdates": "false",
    "core.fsync": "committed",
    "credential.interactive": "false",
    "log.showSignature": "false",
    "maintenance.auto": "false",
    "gc.autoDetach": "false",
    "gc.auto": "0",
}
_MOST_SAID = 20_000


def variables_for_git() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}


class GitFailed(Exception):
    """Its text is what git said."""


class Stalled(GitFailed):
    """Git is still running. The worker has to be ended, which ends all that git has started."""


class File(NamedTuple):
    mode: str
    id: str


class Git:
    def __init__(self, folder: Path, variables: Mapping[str, str] | None = None) -> None:
        try:
            import git  # It fails on import where git is not installed.
        except ImportError:
            raise Unavailable("git is not on the daemon's PATH. Install it, then run `lorectl stop`.") from None
        self._runner: Any = git.Git(folder)
        self._argv = ["git", *(part for name, value in _OVERRIDES.items() for part in ("-c", f"{name}={value}"))]
        self._variables = _NO_PROMPTS | dict(variables or {})

    def run(self, *arguments: str, stdin: bytes | None = None) -> bytes:
        status, output, said = self.attempt(*arguments, stdin=stdin)
        if status:
            raise GitFailed(said or f"git {arguments[0]} ended with status {status}")
        return output

    def line(self, *arguments: str) -> str | None:
        """What it prints, or None if it fails, as git does to say no."""
        status, output, _ = self.attempt(*arguments)
        return None if status else os.fsdecode(output.strip())

    def attempt(self, *arguments: str, stdin: bytes | None = None) -> tuple[int, bytes, str]:
        # In the store, and not in a folder that other users share.
        with tempfile.TemporaryFile(dir=self._variables.get("GIT_DIR") if stdin else None) as given:
            given.write(stdin or b"")
            given.seek(0)
            status, output, said = self._runner.execute(
                [*self._argv, *arguments],
                istream=given,
                env=self._variables,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        return status, output, said.strip()

    def call_remote(self, *arguments: str, silence: float) -> str:
        """Gives up once git has been silent for so many seconds. A large transfer reports its progress, and goes on.

        GitPython's own timeout counts from the start, is missing on Windows, and leaves locks behind.
        """
        running = self._runner.execute(
            [*self._argv, *arguments], as_process=True, env=self._variables | self._batch_ssh(silence)
        )
        process, output, said, heard = running.proc, bytearray(), bytearray(), time.monotonic()

        def listen(pipe: IO[bytes], into: bytearray) -> None:
            nonlocal heard
            with open(os.dup(pipe.fileno()), "rb", buffering=0) as own:
                while chunk := own.read(65_536):
                    into += chunk
                    heard = time.monotonic()

        pairs = ((process.stdout, output), (process.stderr, said))
        listeners = [threading.Thread(target=listen, args=pair, daemon=True) for pair in pairs]
        waiting = threading.Thread(target=process.wait, daemon=True)
        for thread in (*listeners, waiting):
            thread.start()
        while waiting.is_alive():
            waiting.join(0.2)
            if waiting.is_alive() and time.monotonic() - heard > silence:
                raise Stalled(f"it was silent for {silence:g} s")
        for listener in listeners:
            listener.join(0.5)  # A credential cache or an ssh master that git has started may hold the pipe.
        if process.returncode:
            raise GitFailed((output + said)[-_MOST_SAID:].decode(errors="replace"))
        return output.decode(errors="replace")

    def _batch_ssh(self, silence: float) -> dict[str, str]:
        """The user's own ssh command, with options added if it is OpenSSH."""
        command = os.environ.get("GIT_SSH_COMMAND") or self.line("config", "core.sshCommand")
        command = command or shlex.quote(os.environ.get("GIT_SSH", "ssh"))
        if not re.search(r"(?:^|[\s/\\'\"])ssh(?:\.exe)?(?:$|[\s'\"])", command):
            return {}
        return {"GIT_SSH_COMMAND": f"{command} -o BatchMode=yes -o ConnectTimeout={max(int(silence) - 1, 1)}"}

    def tree(self, commit: str, *within: str) -> dict[str, File]:
        rows = (row.split(b"\t", 1) for row in self.run("ls-tree", "-rz", commit, "--", *within).split(b"\0")[:-1])
        return {os.fsdecode(path): File(*about.decode().split()[::2]) for about, path in rows}

    def blobs(self, ids: Iterable[str]) -> dict[str, bytes]:
        if not (wanted := list(dict.fromkeys(ids))):
            return {}
        output, found, at = self.run("cat-file", "--batch", stdin="\n".join(wanted).encode()), {}, 0
        for id_ in wanted:
            start = output.index(b"\n", at) + 1
            if not (size := output[at:start].split()[-1]).isdigit():
                raise GitFailed(f"the object {id_} is missing")
            found[id_], at = output[start : start + int(size)], start + int(size) + 1
        return found
