"""Whether the README's install resolves from wheels alone, for each system and Python: `tests/run --platforms`.

It prints a table, and fails if a package has no wheel and is not known to need a compiler. It needs a package index.
"""

import os
import re
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

from tests.docs.examples import README, blocks

PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")
# Each system's name for uv, and for a Mac its version.
SYSTEMS = {
    "macOS 13, Intel": ("x86_64-apple-darwin", "13.0"),
    "macOS 15, Intel": ("x86_64-apple-darwin", "15.0"),
    "macOS 13, Apple silicon": ("aarch64-apple-darwin", "13.0"),
    "macOS 14, Apple silicon": ("aarch64-apple-darwin", "14.0"),
    "Windows, x86-64": ("x86_64-pc-windows-msvc", ""),
    "Linux with glibc 2.28, x86-64": ("x86_64-manylinux_2_28", ""),
    "Linux with glibc 2.28, Arm": ("aarch64-manylinux_2_28", ""),
    "Linux with musl, x86-64": ("x86_64-unknown-linux-musl", ""),
    "Linux with musl, Arm": ("aarch64-unknown-linux-musl", ""),
}
# The package that a system is known to build from its source archive, as the README's limits say.
COMPILED = {"Linux with musl, Arm": "tree-sitter"}
PROJECT = tomllib.loads((README.parent / "pyproject.toml").read_text())["project"]


def failure_of(uv, requirements, system, python, *options):
    """Why the requirements do not resolve, or "" if they do."""
    target, macos = SYSTEMS[system]
    argv = [uv, "pip", "compile", "-", "--quiet", "--python", sys.executable, "--python-version", python]
    done = subprocess.run(
        [*argv, "--python-platform", target, "--only-binary", ":all:", *options],
        input="\n".join(requirements),
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": macos or "13.0"},
        capture_output=True,
        text=True,
    )
    assert not done.returncode or "No solution found" in done.stderr, done.stderr
    return " ".join(done.stderr.split()) if done.returncode else ""


def outcome(uv, system, python):
    required, note = PROJECT["dependencies"], ""
    failure = failure_of(uv, required, system, python)
    if failure and (compiled := COMPILED.get(system)):
        required = [line for line in required if re.split(r"[^\w-]", line)[0] != compiled]
        failure, note = failure_of(uv, required, system, python), f", compiles {compiled}"
    if failure:
        print(f"{system}, Python {python}: {failure}", file=sys.stderr)
        return "FAILS"
    # As `init` asks for them, without their markers.
    added = [line.partition(";")[0] for line in PROJECT["optional-dependencies"]["semantic"]]
    return ("words" if failure_of(uv, required + added, system, python) else "meaning") + note


def main(uv):
    assert "pip install . " in blocks(README, "sh")[0], "The README no longer installs Lore without extras."
    with ThreadPoolExecutor(8) as pool:
        rows = {system: [pool.submit(outcome, uv, system, python) for python in PYTHONS] for system in SYSTEMS}
        print("| System |", " | ".join(PYTHONS), "|")
        print("|---" * (len(PYTHONS) + 1) + "|")
        for system, cells in rows.items():
            print(f"| {system} |", " | ".join(cell.result() for cell in cells), "|", flush=True)
    return any(cell.result() == "FAILS" for cells in rows.values() for cell in cells)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
