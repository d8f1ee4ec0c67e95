"""Lore is installed without the packages for search by meaning, and `init` adds them where they have wheels."""

import json
import shutil
import signal
import site
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from lore_client import __version__
from tests.support.installs import Install
from tests.support.meaning import MODEL, needs_model
from tests.support.remotes import free_port
from tests.support.user import until

pytestmark = pytest.mark.real_processes
SITE_PACKAGES = Path(site.getsitepackages([sys.prefix])[0])


class PlainInstall(Install):
    """One without some packages, whose pip knows only a folder of wheels."""

    def __init__(self, user, *missing):
        super().__init__(user.folder / "venv", __version__)
        self.user, self.wheels = user, user.folder / "wheels"
        self.wheels.mkdir()
        (self.packages / "borrowed.pth").unlink()
        for package in SITE_PACKAGES.iterdir():
            link = self.packages / package.name
            if not (package.name.startswith(missing) or package.suffix == ".pth" or link.exists()):
                link.symlink_to(package)
        user.env |= {"PIP_CONFIG_FILE": "/dev/null", "PIP_FIND_LINKS": str(self.wheels)}

    def ask(self, *arguments, env=None):
        done = self.user.run([*self.lorectl, *arguments, "--json"], env=env)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def init(self, *options, env=None):
        return self.ask("init", "--yes", "--no-service", *options, env=env)

    def offer_onnxruntime(self, platform):
        """A wheel that makes the tests' own onnxruntime importable."""
        tag, folder = f"py3-none-{platform}", "onnxruntime-1.99.dist-info"
        with zipfile.ZipFile(self.wheels / f"onnxruntime-1.99-{tag}.whl", "w") as wheel:
            wheel.writestr("onnxruntime/__init__.py", REDIRECT)
            wheel.writestr(f"{folder}/METADATA", "Metadata-Version: 2.1\nName: onnxruntime\nVersion: 1.99\n")
            wheel.writestr(f"{folder}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
            wheel.writestr(f"{folder}/RECORD", "")


REDIRECT = f"""import sys
sys.path.insert(0, {str(SITE_PACKAGES)!r})
del sys.modules["onnxruntime"]
import onnxruntime
"""


def test_with_no_wheel_for_this_system_init_says_so_and_search_goes_by_words(user):
    install = PlainInstall(user, "onnxruntime")
    install.offer_onnxruntime("some_other_system")
    notes = " ".join(install.init()["notes"])
    assert "Search goes by words alone" in notes
    assert "no build of onnxruntime for Python 3." in notes
    assert not (user.home / "models").exists()
    user.remember("Use pnpm", key="pnpm")
    assert (user.found("pnpm"), user.rpc("status")["problems"]) == (["pnpm"], [])


def test_an_index_out_of_reach_is_not_taken_for_a_missing_wheel(user):
    closed = {"PIP_NO_INDEX": None, "PIP_INDEX_URL": f"http://127.0.0.1:{free_port()}", "PIP_RETRIES": "1"}
    assert "index could not be reached" in " ".join(PlainInstall(user, "onnxruntime").init(env=closed)["notes"])


def test_ctrl_c_during_the_download_leaves_a_working_install_and_says_so(user):
    argv = [*PlainInstall(user, "onnxruntime").lorectl, "init", "--yes", "--no-service", "--json"]
    with socket.create_server(("127.0.0.1", 0)) as silent_index:
        silent_index.settimeout(100)
        url = f"http://127.0.0.1:{silent_index.getsockname()[1]}"
        env = user.env | {"PIP_NO_INDEX": "0", "PIP_INDEX_URL": url}
        # A shell's background job ignores this signal, and `lorectl` would inherit that.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            init = subprocess.Popen(argv, cwd=user.folder, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        finally:
            signal.signal(signal.SIGINT, before)
        with init, silent_index.accept()[0]:
            init.send_signal(signal.SIGINT)
            reply = json.load(init.stdout)
    assert (init.returncode, reply["hosts"]) == (0, ["claude"])
    assert "You stopped the download" in " ".join(reply["notes"])


@needs_model
def test_the_packages_are_announced_and_added_and_the_running_daemon_uses_them(user):
    install = PlainInstall(user, "onnxruntime")
    install.offer_onnxruntime("any")
    shutil.copytree(MODEL, user.home / "models" / MODEL.name)
    assert "adds onnxruntime" in install.init("--dry-run")["model"]
    pid = install.ask("start")["pid"]
    until(lambda: "Run `lorectl init` to add them" in str(user.rpc("status")["problems"]))
    install.init()
    assert user.rpc("wait")["semantic"]
    assert [user.rpc("status")[name] for name in ("pid", "problems")] == [pid, []]
    assert install.init()["model"] is None


def test_nothing_is_added_unasked_in_a_dry_run_or_once_it_is_declined(user):
    install = PlainInstall(user, "onnxruntime")
    install.offer_onnxruntime("any")
    assert "Add --yes" in user.run([*install.lorectl, "init", "--no-service"]).stderr
    install.init("--dry-run")
    install.init("--no-model")
    install.init()
    # With the wiring in place, there is no plan to confirm, and the packages still need a yes.
    install.ask("config", "set", "semantic.enabled", "true")
    assert "adds onnxruntime" in install.ask("init", "--no-service")["model"]
    assert not (install.packages / "onnxruntime").exists()
