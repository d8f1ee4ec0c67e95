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
from lored.system.config.provider import API_PROVIDERS, COMMAND_PROVIDERS
from lored.system.config.settings import ProviderSettings
from lored.system.home import Home

# The advice avoids Lore's package name, since a package index may have an unrelated package of that name.
INSTALL_EXTRA = "Install Lore again with the extra `llm`: `.[llm]` in a clone, or `lored[llm] @ git+URL`."
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE")
_LINE = re.compile(r"""\s*(?:export\s+)?(\w+)\s*=\s*(["']?)(.*?)\2(?:\s+#.*)?\s*""")
_KEY = re.compile(r"[!-~]+")
_SECRET_NAME = re.compile("KEY|SECRET|TOKEN")
_QUOTED_CHARACTERS = 300

_LOCAL = ("cascadia", "llamacpp", "llamafile", "lmstudio", "ollama", "vllm")
# These have no usual endpoint. Without one, the client for Databricks would send its key to OpenAI.
_NEED_BASE_URL = ("azure", "azureanthropic", "azureopenai", "databricks", "otari", "watsonx")
# The clients of these ignore an endpoint, so the text and a gateway's key would go to the provider itself.
_IGNORE_BASE_URL = ("cerebras", "cohere", "groq", "vertexai", "vertexaianthropic", "xai")
# These can use the login of a cloud's own tools. Each gets the lines of `keys.env` whose names begin in this way.
_AWS, _GOOGLE = ("AWS_",), ("GOOGLE_CLOUD_", "GOOGLE_APPLICATION_CREDENTIALS", "NO_GCE_CHECK")
CLOUD_LOGINS = {"bedrock": _AWS, "sagemaker": _AWS, "vertexai": _GOOGLE, "vertexaianthropic": _GOOGLE}
# A cloud's library would otherwise ask the metadata service for the machine's own identity, and retry uncounted.
_CLOUD_DEFAULTS = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true", "AWS_MAX_ATTEMPTS": "1"}


@dataclass(frozen=True)
class Access:
    settings: ProviderSettings
    provider: str
    model: str
    command: str
    key: str = field(repr=False)
    cloud_variables: dict[str, str] = field(repr=False)

    def quote(self, message: str) -> str:
        """Make a provider's message fit for a log: one short line, without the key, which some providers repeat."""
        secrets = [self.key, *(value for name, value in self.cloud_variables.items() if _SECRET_NAME.search(name))]
        for secret in filter(None, secrets):
            message = message.replace(secret, "[masked:key]")
        message = mask(message).text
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
        _check_endpoint(provider, settings)
        if not (settings.key_variable or settings.base_url or provider in _LOCAL or provider in CLOUD_LOGINS):
            raise Paused(
                f"{settings.model} needs a key, and none is named. Run `lorectl config set provider.key_variable "
                f"{provider.upper()}_API_KEY`, and put the line {provider.upper()}_API_KEY=... in {home.keys}."
            )
    command = _find_command(provider, settings) if provider in COMMAND_PROVIDERS else ""
    key = _find_key(home, settings.key_variable) if settings.key_variable else ""
    return Access(settings, provider, model, command, key, _cloud_variables(home, provider))


def require_extra(needed_by: str) -> None:
    if importlib.util.find_spec("any_llm") is None:
        raise Paused(f"{needed_by} needs the extra `llm`, which is not installed. {INSTALL_EXTRA}")


def _check_endpoint(provider: str, settings: ProviderSettings) -> None:
    if provider in _NEED_BASE_URL and not settings.base_url:
        raise Paused(f"{provider} has no usual endpoint. Give yours with `lorectl config set provider.base_url URL`.")
    if provider in _IGNORE_BASE_URL and settings.base_url:
        raise Paused(
            f"The client for {provider} would ignore `provider.base_url`, so it is not called. Unset that, or name "
            "the model as openai/MODEL if the endpoint is OpenAI-compatible."
        )


def _cloud_variables(home: Home, provider: str) -> dict[str, str]:
    """A cloud's region, profile or keys. Never from the environment, where they depend on who started the daemon."""
    if provider not in CLOUD_LOGINS:
        return {}
    lines = _CLOUD_DEFAULTS | _read_keys(home.keys)
    # AWS's other tools read AWS_REGION, but its Python library does not.
    if "AWS_REGION" in lines:
        lines["AWS_DEFAULT_REGION"] = lines["AWS_REGION"]
    return {name: value for name, value in lines.items() if name.startswith(CLOUD_LOGINS[provider])}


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
