"""Finding each installed copy of a host, and its version.

All copies of a host read the same settings, and an old copy may ignore a whole file if it does not know one entry.
So the oldest copy decides what Lore may write.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from lore_client.setup.state import read_state

Version = tuple[int, ...]

_NUMBER = re.compile(r"(\d+)\.(\d+)\.(\d+)(-(?:alpha|beta|rc|pre|dev))?")
_SECONDS_TO_ANSWER = 10


class HostCopy(NamedTuple):
    path: Path
    # None if the version could not be found out.
    version: Version | None


def version_in(text: str) -> Version | None:
    """The first version number in a text. A pre-release sorts just before its release, as it may lack features."""
    if not (match := _NUMBER.search(text)):
        return None
    major, minor, patch, prerelease = match.groups()
    return int(major), int(minor), int(patch), -1 if prerelease else 0


def release(number: str) -> Version:
    version = version_in(number)
    assert version is not None, f"{number} is not a version number"
    return version


def describe(version: Version) -> str:
    return ".".join(map(str, version[:3]))


def programs_named(name: str) -> list[Path]:
    """Each program of this name on the PATH, and in the usual folders that another terminal may have on its PATH."""
    home = Path.home()
    # A relative entry would name a program of whichever repository the user is in.
    folders = [Path(entry) for entry in os.get_exec_path() if os.path.isabs(entry)]
    folders += [home / ".local/bin", *sorted(home.glob(".nvm/versions/node/*/bin"))]
    programs = []
    for folder in folders:
        program = shutil.which(name, path=folder)
        # On Windows, `which` also looks in the current folder.
        if program and Path(program).parent == folder:
            programs.append(Path(program))
    return programs


def editor_extensions(identifier: str) -> Iterator[Path]:
    """The folders of an extension in VS Code, its remote servers, and the editors that are built on it."""
    for extension in sorted(Path.home().glob(f".*/extensions/{identifier}-[0-9]*")):
        # An editor lists a version that it has replaced as obsolete, and deletes it only later.
        obsolete = read_state(extension.with_name(".obsolete"))
        if not obsolete.get(extension.name):
            yield extension


def probe_versions(programs: Iterable[Path], folder_variable: str) -> list[HostCopy]:
    """Run each program with `--version`. `folder_variable` is the variable that sets the host's settings folder."""
    distinct: dict[str, Path] = {}
    for program in programs:
        if program.is_file():
            distinct.setdefault(os.path.realpath(program), program)
    return [HostCopy(program, _probe_version(program, folder_variable)) for program in distinct.values()]


def _probe_version(program: Path, folder_variable: str) -> Version | None:
    # Even `--version` makes some hosts write into their folder of settings, so they are given a throwaway one.
    # The answer goes to a file, because a pipe would stay open for as long as any process that a wrapper has started.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, tempfile.TemporaryFile() as output:
        try:
            subprocess.run(
                [program, "--version"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                cwd=scratch,
                env=os.environ | {folder_variable: scratch},
                timeout=_SECONDS_TO_ANSWER,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return None
        output.seek(0)
        lines = output.read().decode(errors="replace").splitlines()
    # A wrapper may print lines of its own, such as the version of Node.js. Take the last that names the program.
    return next((version_in(line) for line in reversed(lines) if program.stem.lower() in line.lower()), None)
