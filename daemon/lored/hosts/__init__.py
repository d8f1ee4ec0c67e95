"""One translator for each host, between its payloads and Lore's own events."""

from collections.abc import Mapping

from lored.hosts.claude import Claude
from lored.hosts.codex import Codex
from lored.hosts.copilot import Copilot
from lored.hosts.cursor import Cursor
from lored.hosts.events import Host
from lored.hosts.gemini import Gemini
from lored.hosts.history.turns import HostHistory
from lored.hosts.opencode import Opencode
from lored.hosts.pi import Pi
from lored.hosts.qwen import Qwen

HOSTS: Mapping[str, Host] = {
    host.name: host
    for host in (
        Claude(),
        Codex(),
        Cursor(),
        Opencode(),
        Copilot(),
        Pi(),
        Qwen(),
        Gemini(),
    )
}
HISTORIES: Mapping[str, type[HostHistory]] = {name: host.history for name, host in HOSTS.items()}
