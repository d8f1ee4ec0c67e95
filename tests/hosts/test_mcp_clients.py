"""The official MCP clients for TypeScript, on both transports. Python's is tested in `tests/serve`."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.hosts import PACKAGES
from tests.support.remotes import free_port
from tests.support.user import BIN

pytestmark = pytest.mark.hosts


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(("package", "version"), [("client", "2026-07-28"), ("sdk", None)])
def test_a_typescript_client_saves_and_finds_a_memory(lore, package, version, transport):
    # Node looks for packages beside the script.
    script = shutil.copy(Path(__file__).with_name("mcp_client.mjs"), lore.folder)
    (lore.folder / "node_modules").symlink_to(PACKAGES)
    address = [BIN / "lore-mcp"]
    if transport == "http":
        lore.ctl("config", "set", "listener.port", port := free_port())
        token = lore.ctl("token", "create", "ci", "--access", "read-write", "--ns", "me").stdout.strip()
        address = [f"http://127.0.0.1:{port}/mcp", token]
    done = lore.run([PACKAGES.parent / "node", script, package, transport, *address])
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert (seen.get("version"), seen["tools"], seen["refusal"]) == (version, 8, -32602)
    assert "Deploy with kamal" in seen["found"]
