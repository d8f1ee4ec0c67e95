"""The worker that runs the user's `claude` or `codex` for one prompt."""

import os
import subprocess
import sys
from pathlib import Path

import msgspec

from lored.providers.commands import COMMANDS, Invocation
from lored.providers.responses import UNBILLED, Response
from lored.runtime.workers import become_worker


def run(job: Invocation) -> Response:
    command = COMMANDS[job.provider]
    (empty := Path(job.folder, "empty")).mkdir()
    # Into files, since a pipe stays open for as long as any child of the command lives.
    printed, complained = Path(job.folder, "stdout"), Path(job.folder, "stderr")
    # Claude Code would take a text that starts with a slash for a command of its own.
    text = f"Text:\n{job.prompt.text}" if job.prompt.text.lstrip().startswith("/") else job.prompt.text
    try:
        with printed.open("wb") as stdout, complained.open("wb") as stderr:
            done = subprocess.run(
                [job.command, *command.arguments(job)],
                input=text.encode(),
                stdout=stdout,
                stderr=stderr,
                cwd=empty,
                env=os.environ | {"CLAUDE_CODE_TMPDIR": job.folder},
            )
    except OSError as error:
        return Response("broken", str(error), UNBILLED)
    if response := command.read(printed.read_bytes()):
        return response
    said = (complained.read_bytes() + printed.read_bytes()).decode(errors="replace").strip()
    return command.read_notice(said or f"it ended with status {done.returncode}", failed=done.returncode != 0)


def main() -> None:
    for line in become_worker():
        sys.stdout.buffer.write(msgspec.json.encode(run(msgspec.json.decode(line, type=Invocation))) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
