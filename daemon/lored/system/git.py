"""Running git so that it never prompts, never hangs, and runs none of the user's hooks.

`Git` is for worker processes only. It uses just GitPython's command runner, since a `Repo` keeps processes open.
"""

import io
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

# The environment variables that are passed to git: most, since a credential helper may need any. Of the `GIT_` ones,
# only those for config and transport are, since `GIT_DIR` and the like would point git at another repository.
_PASSED_ON = re.compile(
    r"GIT_(?:CONFIG_(?:GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY_\d+|VALUE_\d+)|SSH\w*|SSL_\w+|EXEC_PATH|USER\w*|PASSW\w*|TOKEN)"
    r"|(?!GIT_|LORE|PYTHON|LISTEN_|NOTIFY_SOCKET|WATCHDOG_).+"
)
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    # The empty value also overrides `core.askPass` and `SSH_ASKPASS`.
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    # Or gpg would ask for a passphrase in the terminal from which the daemon was once started.
    "GPG_TTY": "",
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
_MOST_ERROR_BYTES = 20_000


def variables_for_git() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}


class GitFailed(Exception):
    """Git has failed. The message is git's own output."""


class Stalled(GitFailed):
    """Git has gone silent, but is still running. End the worker, which also ends git and its children."""


class TreeEntry(NamedTuple):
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
        status, output, stderr = self.attempt(*arguments, stdin=stdin)
        if status:
            raise GitFailed(stderr or f"git {arguments[0]} ended with status {status}")
        return output

    def line(self, *arguments: str) -> str | None:
        """Run git and return its stripped output, or None if it fails, which is how many commands answer no."""
        status, output, _ = self.attempt(*arguments)
        return None if status else os.fsdecode(output.strip())

    def attempt(self, *arguments: str, stdin: bytes | None = None) -> tuple[int, bytes, str]:
        """Run git, and return its exit status, output and error output."""
        # The input goes through a file in the store, and not in a temporary folder that other users share.
        with tempfile.TemporaryFile(dir=self._variables.get("GIT_DIR") if stdin else None) as input_file:
            input_file.write(stdin or b"")
            input_file.seek(0)
            status, output, stderr = self._runner.execute(
                [*self._argv, *arguments],
                istream=input_file,
                env=self._variables,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        return status, output, stderr.strip()

    def call_remote(self, *arguments: str, silence: float) -> str:
        """Run a command that contacts a remote. See `run_guarded`."""
        return self.run_guarded(*arguments, silence=silence, variables=self._batch_ssh(silence))

    def run_guarded(self, *arguments: str, silence: float, variables: dict[str, str]) -> str:
        """Run a command that may hang, and raise `Stalled` if it prints nothing for `silence` seconds.

        A large transfer reports its progress, and so is not cut off. GitPython's own timeout counts from the start,
        is missing on Windows, and leaves locks behind.
        """
        running = self._runner.execute([*self._argv, *arguments], as_process=True, env=self._variables | variables)
        process = running.proc
        output, stderr = bytearray(), bytearray()
        last_output_time = time.monotonic()

        def listen(pipe: IO[bytes], buffer: bytearray) -> None:
            nonlocal last_output_time
            with open(os.dup(pipe.fileno()), "rb", buffering=0) as reader:
                while chunk := reader.read(65_536):
                    buffer.extend(chunk)
                    last_output_time = time.monotonic()

        pairs = ((process.stdout, output), (process.stderr, stderr))
        listeners = [threading.Thread(target=listen, args=pair, daemon=True) for pair in pairs]
        waiter = threading.Thread(target=process.wait, daemon=True)
        for thread in (*listeners, waiter):
            thread.start()
        while waiter.is_alive():
            waiter.join(0.2)
            if waiter.is_alive() and time.monotonic() - last_output_time > silence:
                raise Stalled(f"it was silent for {silence:g} s")
        for listener in listeners:
            listener.join(0.5)  # A credential cache or an ssh master that git has started may hold the pipe.
        if process.returncode:
            # Each is cut by itself, so that a long report of progress cannot displace the verdict on a push.
            raise GitFailed((output[-_MOST_ERROR_BYTES:] + stderr[-_MOST_ERROR_BYTES:]).decode(errors="replace"))
        return output.decode(errors="replace")

    def _batch_ssh(self, silence: float) -> dict[str, str]:
        """Return the variable that keeps the user's ssh command from prompting or hanging, if that is OpenSSH."""
        command = os.environ.get("GIT_SSH_COMMAND") or self.line("config", "core.sshCommand")
        command = command or shlex.quote(os.environ.get("GIT_SSH", "ssh"))
        if not re.search(r"(?:^|[\s/\\'\"])ssh(?:\.exe)?(?:$|[\s'\"])", command):
            return {}
        return {"GIT_SSH_COMMAND": f"{command} -o BatchMode=yes -o ConnectTimeout={max(int(silence) - 1, 1)}"}

    def tree(self, commit: str, *within: str) -> dict[str, TreeEntry]:
        rows = (row.split(b"\t", 1) for row in self.run("ls-tree", "-rz", commit, "--", *within).split(b"\0")[:-1])
        return {os.fsdecode(path): TreeEntry(*mode_type_id.decode().split()[::2]) for mode_type_id, path in rows}

    def blobs(self, ids: Iterable[str]) -> dict[str, bytes]:
        """Return the contents of git objects, by their ids."""
        unique_ids = list(dict.fromkeys(ids))
        if not unique_ids:
            return {}
        # For each object, git prints a line that ends in its size, and then the content and a newline.
        output = io.BytesIO(self.run("cat-file", "--batch", stdin="\n".join(unique_ids).encode()))
        contents = {}
        for id_ in unique_ids:
            size = output.readline().split()[-1]
            if not size.isdigit():
                raise GitFailed(f"the object {id_} is missing")
            contents[id_] = output.read(int(size))
            output.read(1)
        return contents
