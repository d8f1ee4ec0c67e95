"""The worker that runs the user's `claude` or `codex` for one prompt."""

import os
import subprocess
from pathlib import Path

from lored.providers.commands import COMMANDS, Invocation
from lored.providers.responses import UNBILLED, Response


def answer(task: Invocation) -> Response:
    command = COMMANDS[task.provider]
    (empty := Path(task.folder, "empty")).mkdir()
    # Into files, since a pipe stays open for as long as any child of the command lives.
    printed, complained = Path(task.folder, "stdout"), Path(task.folder, "stderr")
    # Claude Code would take a text that starts with a slash for a command of its own.
    text = f"Text:\n{task.prompt.text}" if task.prompt.text.lstrip().startswith("/") else task.prompt.text
    try:
        with printed.open("wb") as stdout, complained.open("wb") as stderr:
            done = subprocess.run(
                [task.command, *command.arguments(task)],
                input=text.encode(),
                stdout=stdout,
                stderr=stderr,
                cwd=empty,
                env=os.environ | {"CLAUDE_CODE_TMPDIR": task.folder},
            )
    except OSError as error:
        return Response("broken", str(error), UNBILLED)
    if response := command.read(printed.read_bytes()):
        return response
    said = (complained.read_bytes() + printed.read_bytes()).decode(errors="replace").strip()
    return command.read_notice(said or f"it ended with status {done.returncode}", failed=done.returncode != 0)
