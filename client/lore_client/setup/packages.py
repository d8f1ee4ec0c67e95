"""Adding the packages of the `semantic` extra to Lore's own environment.

Lore is installed without them, because onnxruntime has no wheel for some systems, and a requirement's markers cannot
name those: they do not tell musl from glibc. So `init` asks an installer, which knows what this system can run.
"""

import importlib
import importlib.util
import platform
import re
import shutil
import subprocess
import sys

from lore_client.embedding import FetchError

_TIMEOUT_SECONDS = 900
# How pip and uv say that no wheel fits. pip says the same when it could not reach the index, after these warnings.
_NO_WHEEL = re.compile(r"No matching distribution|ResolutionImpossible|No solution found")
_NO_INDEX = re.compile(r"Retrying|Could not fetch URL|network was disabled")


def add_semantic_extra() -> None:
    """Install the extra's packages, from wheels only. If one has no wheel, the installer changes nothing."""
    requirements = _semantic_requirements()
    argv = [*_installer(), "--quiet", "--only-binary", ":all:", *requirements]
    try:
        # In the environment's own folder, so that no file of the current project can choose the index or the code.
        process = subprocess.run(
            argv,
            cwd=sys.prefix,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except OSError as error:
        raise FetchError(f"the installer could not be run ({error.strerror})") from None
    except subprocess.TimeoutExpired:
        raise FetchError("the installer did not finish") from None
    if process.returncode:
        raise FetchError(_explain(process.stderr, requirements))
    importlib.invalidate_caches()


def _semantic_requirements() -> list[str]:
    """The extra's requirements without their markers, so that a wheel that is newer than this release is found too."""
    from importlib import metadata

    try:
        declared = metadata.requires("lored") or []
    except metadata.PackageNotFoundError:
        raise FetchError("this copy of Lore was not put here by an installer") from None
    return [line.partition(";")[0].strip() for line in declared if re.search(r"extra == .semantic.", line)]


def _installer() -> list[str]:
    if sys.prefix == sys.base_prefix:
        raise FetchError("Lore is not in a virtual environment, so install it again with its `semantic` extra")
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip", "install", "--disable-pip-version-check", "--no-input"]
    # The environments that uv makes have no pip.
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--python", sys.executable]
    raise FetchError("Lore's environment has no pip, and uv is not on the PATH")


def _explain(complaint: str, requirements: list[str]) -> str:
    if _NO_INDEX.search(complaint):
        return "the package index could not be reached"
    if not _NO_WHEEL.search(complaint):
        # An index's address may hold a password.
        words = re.sub(r"://\S*@", "://", complaint).split()
        return f"the installer failed ({' '.join(words)[-300:]})"
    names = [re.split(r"[^\w.-]", requirement)[0] for requirement in requirements]
    named = [name for name in names if name in complaint]
    lacking = min(named, key=complaint.index, default="one of them")
    return f"the package index has no build of {lacking} for Python {platform.python_version()} on {_system()}"


def _system() -> str:
    if release := platform.mac_ver()[0]:
        return f"macOS {release} ({platform.machine()})"
    if sys.platform == "linux":
        library, version = platform.libc_ver()
        libc = f"glibc {version}" if library == "glibc" else "musl"
        return f"Linux with {libc} ({platform.machine()})"
    return f"{platform.system()} ({platform.machine()})"
