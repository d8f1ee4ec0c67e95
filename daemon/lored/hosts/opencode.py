"""Translates opencode's hook payloads. opencode has no command hooks, so Lore's own plugin sends them."""

from lored.hosts.history.opencode import OpencodeHistory
from lored.hosts.script_host import ScriptHost


class Opencode(ScriptHost):
    name = "opencode"
    history = OpencodeHistory
    marker = "OPENCODE"
    our_tools = ("lore_",)
