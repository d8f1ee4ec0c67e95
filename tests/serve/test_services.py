"""The daemon under a service manager. No test installs a real service."""

import codecs
import contextlib
import json
import os
import plistlib
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from lore_client import __version__, launch
from lore_client.setup import managers
from tests.support.installs import Install
from tests.support.user import BIN, is_gone, until

pytestmark = [
    pytest.mark.real_processes,
    pytest.mark.skipif(sys.platform != "linux", reason="the manager here is not systemd"),
]
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd's tools")
ODD = 'it\'s a $HOME; 100% "x" <&> дом'

# Stands in for the user's manager: it notes each command, and runs the unit's own command line when told to start it.
SYSTEMCTL = f"""#!{sys.executable}
import os, pathlib, shlex, subprocess, sys
home, command = pathlib.Path.home(), " ".join(sys.argv[2:])
with open(home / "systemctl.log", "a") as log:
    print(command, file=log)
if os.environ.get("REFUSE", "nothing") in command:
    sys.exit("Access denied")
if command == "show-environment":
    print("HOME=" + os.environ.get("MANAGERS_HOME", str(home)))
if command.startswith(("enable --now", "--no-block start")):
    line = (home / ".config/systemd/user/lored.service").read_text().split("ExecStart=")[1].splitlines()[0]
    subprocess.Popen(shlex.split(line), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)
"""


@pytest.fixture
def units(user):
    (systemctl := user.folder / "bin/systemctl").parent.mkdir()
    systemctl.write_text(SYSTEMCTL)
    systemctl.chmod(0o755)
    user.env["PATH"] = f"{systemctl.parent}:{user.env['PATH']}"
    return user.folder / ".config/systemd/user"


def test_init_installs_the_service_clients_start_it_through_the_manager_and_uninstall_removes_it(user, units):
    assert "lored.socket: install" in user.ctl("init", "--dry-run").stdout
    assert not units.exists()
    user.ctl("init", "--yes")
    until(lambda: user.json("start")["service"])
    assert (user.json("service", "status")["current"], user.json("init")["changes"]) == (True, [])
    user.stop()
    assert user.json("start")["service"]

    (units / "lored.service").write_text((units / "lored.service").read_text().replace("--home", "--old"))
    assert "lorectl service install" in user.ctl("doctor", code=1).stdout
    user.ctl("uninstall", "--yes")
    assert "disable --now lored.socket lored.service" in (user.folder / "systemctl.log").read_text()
    assert list(units.iterdir()) == []
    until(lambda: not user.daemons())


def test_a_service_that_was_declined_or_removed_stays_so(user, units):
    user.ctl("init", "--yes", "--no-service")
    user.ctl("init", "--yes")
    assert not units.exists()
    user.ctl("service", "install")
    user.ctl("service", "uninstall")
    user.ctl("init", "--yes")
    assert (list(units.iterdir()), user.json("service", "status", code=1)["installed"]) == ([], False)


@pytest.mark.parametrize(
    ("env", "cause"),
    [({"REFUSE": "show"}, "denied"), ({"REFUSE": "enable --now"}, "denied"), ({"MANAGERS_HOME": "/else"}, "/else")],
)
def test_without_a_willing_manager_nothing_stays_behind_and_start_on_demand_serves(user, units, env, cause):
    assert cause in user.ctl("service", "install", code=1, env=env).stderr
    assert "on demand" in user.ctl("init", "--yes", env=env).stdout
    assert (list(units.glob("*")), user.json("start", env=env)["service"]) == ([], False)


def test_a_unit_that_is_not_ours_is_left_alone(user, units):
    units.mkdir(parents=True)
    (units / "lored.service").write_text("# By hand")
    assert "there already" in user.ctl("service", "install", code=1).stderr
    user.ctl("uninstall", "--yes")
    assert (units / "lored.service").read_text() == "# By hand"


@needs_systemd
@pytest.mark.parametrize("name", ["lore", ODD])
def test_the_units_pass_systemds_own_check_and_name_the_home(user, monkeypatch, tmp_path, name):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    files = managers.Systemd().files(f"/{name}")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    env = {"XDG_RUNTIME_DIR": str(tmp_path)}
    done = user.run(["systemd-analyze", "--user", "verify", *files], env=env)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "lored" in line]) == (0, [])
    # At this level it prints the units as it has understood them.
    parsed = user.run(["systemd-analyze", "--user", "verify", *files], env=env | {"SYSTEMD_LOG_LEVEL": "debug"}).stdout
    fields = dict(line.strip().partition(": ")[::2] for line in parsed.splitlines())
    assert codecs.escape_decode(fields["ListenStream"].encode())[0].decode() == f"/{name}/run/lored.sock"
    assert (fields["Type"], fields["SocketMode"]) == ("notify", "0600")
    # A doubled dollar sign becomes one when the command is run.
    command = shlex.split(fields["Command Line"].replace("\\$\\$", "$"))
    assert command == launch.daemon_command(f"/{name}", "--service")


def test_the_plist_parses(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    ((path, content),) = managers.Launchd(501, tmp_path).files(f"/{ODD}").items()
    job = plistlib.loads(content)
    assert (path, job["KeepAlive"]) == (tmp_path / "Library/LaunchAgents/lored.plist", {"SuccessfulExit": False})
    assert job["ProgramArguments"] == launch.daemon_command(f"/{ODD}", "--service")
    with pytest.raises(managers.ServiceManagerError, match="HOME is"):
        managers.Launchd(501, Path("/else")).check_available()


@contextlib.contextmanager
def started(user, argv, **options):
    with subprocess.Popen(list(map(str, argv)), env=user.env, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@needs_systemd
def test_it_answers_under_socket_activation_tells_of_its_health_and_leaves_the_socket(user, shop):
    launch.make_folder(str(user.home), "run")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0lore-test-{os.getpid()}")
        manager.settimeout(30)
        activate = ["systemd-socket-activate", "-l", user.socket, "-E", f"NOTIFY_SOCKET=@lore-test-{os.getpid()}"]
        with started(user, [*activate, *launch.daemon_command(str(user.home), "--service")]) as daemon:
            inode = until(lambda: user.socket.exists() and user.socket.stat().st_ino)
            assert user.json("status", code=1)["running"] is False
            assert user.json("start")["pid"] == daemon.pid
            assert [manager.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            user.rpc("import_conversation", lines=["{}"])
            (worker,) = psutil.Process(daemon.pid).children()
            assert not [name for name in worker.environ() if name.startswith(("NOTIFY", "LISTEN"))]
            user.stop()
            assert (daemon.wait(20), user.socket.stat().st_ino) == (0, inode)


@contextlib.contextmanager
def held_socket(user):
    """The socket as systemd holds it, and a way to start a daemon on it."""
    launch.make_folder(str(user.home), "run")
    user.socket.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as held:
        held.bind(str(user.socket))
        held.listen()
        script = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null'
        lored = ["-m", "lored", "--home", user.home, "--service"]
        yield lambda python: started(user, ["sh", "-c", script, "sh", python, *lored], stdin=held)


def test_an_upgraded_service_asks_to_be_restarted_and_the_call_waits_in_the_socket(user, tmp_path):
    install = Install(tmp_path / "venv", __version__)
    with held_socket(user) as start, start(install.python) as old:
        user.rpc("status")
        install.put("10.0.0")
        with started(user, [*install.lorectl, "write", "Kept", "--json"], stdout=subprocess.PIPE) as client:
            assert old.wait(30) == 75
            with start(install.python) as new:
                assert json.load(client.stdout)["outcome"] == "created"
                assert [user.rpc("status")[name] for name in ("pid", "version")] == [new.pid, "10.0.0"]


def test_a_service_is_not_restarted_for_a_newer_lore_elsewhere(user):
    with held_socket(user) as start, start(sys.executable):
        assert user.post("status", "", {"Lore-Version": "10.0"})[0] == 200
        assert "lorectl service install" in user.rpc("status")["problems"][0]


def test_a_daemon_that_was_started_on_demand_gives_way_to_the_service(lore):
    pid = lore.rpc("status")["pid"]
    with held_socket(lore) as start, start(sys.executable) as activated:
        assert (lore.rpc("status")["pid"], until(lambda: is_gone(pid))) == (activated.pid, True)
    lore.socket.unlink()
    pid = lore.start()
    with started(lore, launch.daemon_command(str(lore.home), "--service")) as launched:
        until(lambda: is_gone(pid) and launch.is_listening(str(lore.home)))
        assert lore.rpc("status")["pid"] == launched.pid


def test_a_lasting_fault_does_not_make_a_manager_start_it_for_ever(user):
    user.home.write_text("a file")
    done = user.run([BIN / "lored", "--service"])
    assert (done.returncode, "Cannot use" in done.stderr) == (0, True)
