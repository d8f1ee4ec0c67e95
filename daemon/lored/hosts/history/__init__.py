"""Readers for what each host keeps on disk: its transcripts, and its own memory files."""

from collections.abc import Mapping

from lored.hosts.history.claude import ClaudeHistory
from lored.hosts.history.codex import CodexHistory
from lored.hosts.history.cursor import CursorHistory
from lored.hosts.history.opencode import OpencodeHistory
from lored.hosts.history.turns import HostHistory

HISTORIES: Mapping[str, type[HostHistory]] = {
    history.host: history for history in (ClaudeHistory, CodexHistory, CursorHistory, OpencodeHistory)
}
