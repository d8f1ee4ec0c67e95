"""Checking the `provider` settings. No message quotes a value, since that may be a key pasted in the wrong place."""

import os
import re
from urllib.parse import urlsplit

from lored.model.errors import Invalid
from lored.system.config.settings import FIELDS

# Every provider of any-llm that can chat. They are listed here since the library is too large to load in the daemon.
API_PROVIDERS = (
    "anthropic atlascloud azure azureanthropic azureopenai bedrock cascadia cerebras cohere dashscope databricks "
    "deepinfra deepseek edenai fireworks gemini github gmi groq huggingface inception kenari liner llama llamacpp "
    "llamafile lmstudio meta minimax mistral moonshot mzai nebius neosantara ollama openai openrouter otari ovhcloud "
    "perplexity portkey qiniu requesty sagemaker sambanova telnyx together vertexai vertexaianthropic vllm watsonx "
    "xai zai"
).split()
COMMAND_PROVIDERS = ["claude", "codex"]
PROVIDER_SETTINGS = tuple(name for name in FIELDS if name.startswith("provider."))

_MODEL = re.compile(rf"(?:{'|'.join(API_PROVIDERS + COMMAND_PROVIDERS)})/[^\s-]\S*|{'|'.join(COMMAND_PROVIDERS)}")
# A variable's name is short words in capitals. An API key does not match: it has lower case or a very long word.
_VARIABLE = re.compile(r"(?!\d)[A-Z\d]{1,19}(?:_+[A-Z\d]{1,19}){0,7}")


def is_meant_for_provider(key: str) -> bool:
    """Whether a name seems to mean a `provider` setting, even if it is misspelt or under the wrong table."""
    return key.startswith("provider") or f"provider.{key.rpartition('.')[2]}" in PROVIDER_SETTINGS


def check_provider(key: str, value: str) -> None:
    if key == "provider.model" and not _MODEL.fullmatch(value):
        raise Invalid(
            f"`{key}` names no provider. Write PROVIDER/MODEL with one of {', '.join(API_PROVIDERS)}; "
            "or claude or codex, with or without /MODEL."
        )
    if key == "provider.key_variable" and not _VARIABLE.fullmatch(value):
        raise Invalid(
            f"`{key}` takes the name of a variable, in capitals, such as OPENAI_API_KEY, and never the key itself. "
            "Put the key in `keys.env` in Lore's home."
        )
    if key.endswith("_url") and not _is_endpoint(value):
        raise Invalid(f"`{key}` is no endpoint. Write http://HOST/PATH or https://HOST/PATH, with no user or query.")
    if key == "provider.command" and not os.path.isabs(os.path.expanduser(value)):
        raise Invalid(f"`{key}` is not a full path. Give the one that `which claude` or `which codex` prints.")


def _is_endpoint(value: str) -> bool:
    try:
        url = urlsplit(value)
        is_http = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False
    return is_http and "@" not in url.netloc and not re.search(r"[\s?#]", value)
