"""One translator for each host, between its payloads and Lore's own events."""

from collections.abc import Mapping

from lored.hosts.claude import Claude
from lored.hosts.events import Host

HOSTS: Mapping[str, Host] = {host.name: host for host in (Claude(),)}
