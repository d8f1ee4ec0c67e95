"""Installing the service on macOS, against a stand-in for `launchctl`. No test installs a real service."""

import os
import plistlib

import pytest

from lore_client.setup.managers import Launchd, ServiceManagerError
from lore_client.setup.services import Service
from tests.client.wiring import write

# Each `bootstrap` exits with the next status in ~/statuses, and succeeds once there is none.
LAUNCHCTL = """#!/bin/sh
[ "$1" = bootstrap ] || exit 0
echo bootstrap >>~/log
read status rest <~/statuses
echo $rest >~/statuses
[ -z "$status" ] || echo "Bootstrap failed: $status" >&2
exit ${status:-0}
"""


@pytest.fixture
def service(tmp_path, monkeypatch):
    write(tmp_path / "bin/launchctl", LAUNCHCTL).chmod(0o755)
    write(tmp_path / "statuses", "\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}/bin")
    return Service(str(tmp_path / "lore"), Launchd(501, tmp_path))


@pytest.fixture
def plist(tmp_path):
    return tmp_path / "Library/LaunchAgents/lored.plist"


def test_the_job_gets_the_shells_path_and_homebrews_but_no_projects(service, plist, tmp_path, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", "/shop/.venv")
    monkeypatch.setenv("PATH", f"/shop/.venv/bin:/shop/node_modules/.bin:.::{tmp_path}/bin:/R&D <x>/bin:/usr/bin")
    service.install(lambda: None)
    folders = plistlib.loads(plist.read_bytes())["EnvironmentVariables"]["PATH"].split(":")
    assert folders[:5] == [f"{tmp_path}/bin", "/R&D <x>/bin", "/usr/bin", "/opt/homebrew/bin", "/usr/local/bin"]
    assert service.state().current


def test_another_shells_path_does_not_make_the_service_outdated_but_having_none_does(service, plist, monkeypatch):
    service.install(lambda: None)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/later/bin")
    assert service.state().current
    service.install(lambda: None)
    assert "/later/bin" in plist.read_text()
    for content in (plistlib.dumps({"Label": "lored"}), b"<?xml version", b""):
        plist.write_bytes(content)
        assert not service.state().current


def test_loading_is_tried_again_while_the_old_job_unloads(service, tmp_path):
    service.install(lambda: None)
    write(tmp_path / "statuses", "5 37\n")
    service.install(lambda: None)
    assert (service.state().current, len((tmp_path / "log").read_text().split())) == (True, 4)


def test_any_other_refusal_is_final(service, plist, tmp_path):
    write(tmp_path / "statuses", "125\n")
    with pytest.raises(ServiceManagerError, match="Bootstrap failed: 125"):
        service.install(lambda: None)
    assert not plist.exists()
