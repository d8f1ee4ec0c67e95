"""Finding what the settings name on this machine: a provider, its key, and its command."""

import importlib.util
import os
import re
import shutil
import stat
from dataclasses import dataclass, field
from pathlib import Path

from lore_client import files
from lored.model.secrets import mask
from lored.providers.prompts import Paused
from lored.runtime.connections import inherited
from lored.system import native
from lored.system.config.settings import API_PROVIDERS, COMMAND_PROVIDERS, ProviderSettings
from lored.system.home import Home

# The advice avoids Lore's package name, since a package index may have an unrelated package of that name.
INSTALL_EXTRA = "Install Lore again from its clone, as `.[semantic,llm]`."
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE")
_LINE = re.compile(r"""\s*(?:export\s+)?(\w+)\s*=\s*(["']?)(.*?)\2(?:\s+#.*)?\s*""")
_KEY = re.compile(r"[!-~]+")
_QUOTED_CHARACTERS = 300


@dataclass(frozen=True)
class Access:
    settings: ProviderSettings
    provider: str
    model: str
    command: str
    key: str = field(repr=False)

    def quote(self, message: str) -> str:
        """Make a provider's message fit for a log: one short line, without the key, which some providers repeat."""
        message = mask(message.replace(self.key, "[masked:key]") if self.key else message).text
        return "".join(filter(str.isprintable, " ".join(message.split())))[:_QUOTED_CHARACTERS].rstrip(".")


def network_variables() -> dict[str, str]:
    return inherited(*_PROXIES, *map(str.lower, _PROXIES), *_CERTIFICATES)


def find_access(home: Home, settings: ProviderSettings) -> Access:
    """Find the key and the command, or raise `Paused` if something is missing. No process or request is started."""
    provider, _, model = settings.model.partition("/")
    if provider not in API_PROVIDERS + COMMAND_PROVIDERS:
        raise Paused("No model is named. Choose one with `lorectl config set provider.model PROVIDER/MODEL`.")
    if provider in API_PROVIDERS:
        require_extra(settings.model)
        if not (settings.key_variable or settings.base_url or provider == "ollama"):
            raise Paused(
                f"{settings.model} needs a key, and none is named. Run `lorectl config set provider.key_variable "
                f"{provider.upper()}_API_KEY`, and put the line {provider.upper()}_API_KEY=... in {home.keys}."
            )
    command = _find_command(provider, settings) if provider in COMMAND_PROVIDERS else ""
    key = _find_key(home, settings.key_variable) if settings.key_variable else ""
    return Access(settings, provider, model, command, key)


def require_extra(needed_by: str) -> None:
    if importlib.util.find_spec("any_llm") is None:
        raise Paused(f"{needed_by} needs the extra `llm`, which is not installed. {INSTALL_EXTRA}")


def _find_command(provider: str, settings: ProviderSettings) -> str:
    if path := shutil.which(os.path.expanduser(settings.command) or provider):
        return os.path.abspath(path)
    cause = f"{settings.command} is not a program" if settings.command else f"`{provider}` is not on the daemon's PATH"
    raise Paused(f"{cause}. Give the full path of `{provider}` with `lorectl config set provider.command PATH`.")


def _find_key(home: Home, name: str) -> str:
    # The file comes first: it can be changed while the daemon runs, and does not depend on who started the daemon.
    key = _read_keys(home.keys).get(name) or os.environ.get(name, "").strip()
    if not key:
        raise Paused(
            f"{name} is not set for the daemon, which lacks your terminal's variables when a service or an agent "
            f"starts it. Put the line {name}=... in {home.keys}, with mode 0600."
        )
    if not _KEY.fullmatch(key):
        raise Paused(f"{name} holds a space or a character that no key has. Put the key alone in {home.keys}.")
    return key


def _read_keys(path: Path) -> dict[str, str]:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or not native.is_private(status):
            raise Paused(f"{path} is not a file that only you can read, so it is not used. Run `chmod 600` on it.")
        text = files.decode(path.read_bytes()).text
    except FileNotFoundError:
        return {}
    except (OSError, files.NotText) as error:
        raise Paused(f"{path} cannot be read: {error}. Write it again, as NAME=value lines.") from None
    return {line[1]: line[3] for line in map(_LINE.fullmatch, text.splitlines()) if line}
