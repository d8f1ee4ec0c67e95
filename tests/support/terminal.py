"""Running `lorectl` on a pseudo-terminal."""

import contextlib
import os
import pty
import subprocess
import termios

from tests.support.user import BIN


def in_terminal(user, *arguments, answers=(), env=None, cwd=None):
    """Return all that is drawn. Each answer is typed once its question has appeared."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    waiting, screen = dict(answers), b""
    env = user.env | {"TERM": "xterm-256color"} | (env or {})
    argv = [BIN / "lorectl", *map(str, arguments)]
    with subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs, env=env, cwd=cwd or user.folder):
        os.close(theirs)
        with contextlib.suppress(OSError):  # The far end closing is an error on Linux.
            while chunk := os.read(ours, 4096):
                screen += chunk
                for question in [question for question in waiting if question.encode() in screen]:
                    os.write(ours, waiting.pop(question).encode() + b"\n")
    os.close(ours)
    assert not waiting, screen.decode()
    return screen.decode()
