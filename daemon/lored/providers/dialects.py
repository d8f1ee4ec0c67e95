"""How each HTTP provider is told the schema, the limit on output, how much to think, and the size of the context."""

import re
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from lored.providers.prompts import Prompt
from lored.system.config.settings import ProviderSettings

# Any other endpoint may silently ignore a response format, so its instructions repeat the schema.
_ENFORCE_SCHEMA = ("anthropic", "deepseek", "gemini")
_ABOUT_THINKING = re.compile("reasoning|think", re.IGNORECASE)
# Ollama loads the model again whenever the size of the context changes, so one size serves all ordinary prompts.
_LEAST_CONTEXT_TOKENS = 16_384
# Prose has about four bytes in a token, and code or Chinese about three.
_BYTES_IN_A_TOKEN = 3


class Dialect(Struct, frozen=True):
    """The options that an endpoint is believed to take."""

    provider: str
    thinking: str
    enforces_schema: bool
    # any-llm sends `max_tokens` as `max_completion_tokens`, which many OpenAI-compatible servers ignore.
    takes_max_tokens: bool
    takes_schema: bool = True

    def messages(self, prompt: Prompt) -> list[Any]:
        system = prompt.instructions if self.takes_schema and self.enforces_schema else prompt.instructions_with_schema
        return [{"role": "system", "content": system}, {"role": "user", "content": prompt.text}]

    def options(self, prompt: Prompt) -> dict[str, Any]:
        """The arguments for any-llm. What it has no argument for is put straight into the request's body."""
        options: dict[str, Any] = {}
        body: dict[str, Any] = {}
        if self.takes_max_tokens:
            body["max_tokens"] = prompt.output_tokens
        else:
            options["max_tokens"] = prompt.output_tokens
        if self.takes_schema:
            shape = {"name": "reply", "strict": True, "schema": prompt.schema}
            options["response_format"] = {"type": "json_schema", "json_schema": shape}
        if self.thinking != "auto":
            if self.provider == "dashscope":
                body["enable_thinking"] = self.thinking != "none"
            elif self.provider == "openrouter":
                body["reasoning"] = {"effort": self.thinking}
            else:
                options["reasoning_effort"] = self.thinking
        if self.provider == "openrouter":
            # Otherwise OpenRouter drops the middle of a prompt that a small model has no room for.
            body["plugins"] = [{"id": "context-compression", "enabled": False}]
        return options | {"extra_body": body} if body else options

    def after_rejection(self, complaint: str, settings: ProviderSettings) -> "Dialect | None":
        """The dialect to try next, without what the endpoint may lack. None if there is nothing left to give up."""
        # A level of thinking that the user asked for is never given up in silence.
        can_change_thinking = settings.thinking == "none" and self.thinking != "auto"
        if self.takes_max_tokens and "max_completion_tokens" in complaint:
            return replace(self, takes_max_tokens=False)
        if can_change_thinking and _ABOUT_THINKING.search(complaint):
            # A model that must think takes `low`. One that cannot think takes no level at all.
            return replace(self, thinking="low" if self.thinking == "none" else "auto")
        if self.takes_schema:
            return replace(self, takes_schema=False)
        return replace(self, thinking="auto") if can_change_thinking else None


def first_dialect(provider: str, settings: ProviderSettings, *, is_openai_compatible: bool) -> Dialect:
    is_openai = provider == "openai" and not settings.base_url
    return Dialect(
        provider,
        settings.thinking,
        enforces_schema=is_openai or provider in _ENFORCE_SCHEMA,
        takes_max_tokens=is_openai_compatible and not is_openai and provider != "azureopenai",
    )


def likely_tokens(prompt: Prompt) -> int:
    return prompt.size // _BYTES_IN_A_TOKEN


def context_for(prompt: Prompt, settings: ProviderSettings) -> int:
    """The context to ask Ollama for. If the user allows, it holds a token for each byte sent, and the whole reply."""
    tokens = _LEAST_CONTEXT_TOKENS
    while tokens < prompt.size + prompt.output_tokens:
        tokens *= 2
    return min(tokens, settings.context_tokens)
