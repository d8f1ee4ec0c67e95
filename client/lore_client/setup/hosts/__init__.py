"""One module for each host: where its settings are, and the edits that wire Lore into them."""

from lore_client.setup.host_wiring import HostWiring
from lore_client.setup.hosts import claude, codex, copilot, cursor, gemini, opencode, pi, qwen

HOSTS: dict[str, HostWiring] = {
    "claude": claude.WIRING,
    "codex": codex.WIRING,
    "cursor": cursor.WIRING,
    "opencode": opencode.WIRING,
    "copilot": copilot.WIRING,
    "pi": pi.WIRING,
    "gemini": gemini.WIRING,
    "qwen": qwen.WIRING,
}
