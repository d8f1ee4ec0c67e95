"""The worker that runs the user's `claude` or `codex` for one prompt."""

import os
import subprocess
from pathlib import Path

from lored.providers.commands import COMMANDS, Invocation, of_plain_output
from lored.providers.responses import UNBILLED, Response


def answer(task: Invocation) -> Response:
    command = COMMANDS[task.provider]
    empty_folder = Path(task.folder, "empty")
    empty_folder.mkdir()
    # Output goes to files, since a pipe stays open for as long as any child of the command lives.
    stdout_file, stderr_file = Path(task.folder, "stdout"), Path(task.folder, "stderr")
    # Claude Code would take a text that starts with a slash for a command of its own.
    text = f"Text:\n{task.prompt.text}" if task.prompt.text.lstrip().startswith("/") else task.prompt.text
    try:
        with stdout_file.open("wb") as stdout, stderr_file.open("wb") as stderr:
            process = subprocess.run(
                [task.command, *command.arguments(task)],
                input=text.encode(),
                stdout=stdout,
                stderr=stderr,
                cwd=empty_folder,
                env=os.environ | {"CLAUDE_CODE_TMPDIR": task.folder},
            )
    except OSError as error:
        return Response("broken", str(error), UNBILLED)
    if response := command.read(stdout_file.read_bytes()):
        return response
    output = (stderr_file.read_bytes() + stdout_file.read_bytes()).decode(errors="replace").strip()
    return of_plain_output(output or f"it ended with status {process.returncode}", failed=process.returncode != 0)
