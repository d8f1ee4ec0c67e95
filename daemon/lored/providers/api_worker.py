"""The worker that calls HTTP providers, through any-llm. It makes several calls at once."""

import asyncio
import os
import re
import threading
import time
from concurrent.futures import Future
from typing import Any

from any_llm import AnyLLM
from any_llm.types.completion import ChatCompletion

from lored.providers.channels import KEY_VARIABLE, CallModel, Ping
from lored.providers.prompts import MOST_OUTPUT_TOKENS, Prompt
from lored.providers.responses import UNBILLED, Response, Usage, of_error, of_reply, seconds_to_wait

# Gemini has no `Retry-After` header, and gives the delay in the body of its error.
_RETRY_DELAY = re.compile(r"retryDelay\W+([\d.]+)s")
# Exceptions are matched by name, since the providers' libraries do not share one HTTP client.
_NOT_CONNECTED = {"ConnectError", "ConnectTimeout", "ConnectionError", "ClientConnectorError", "ProxyError"}


class Client:
    def __init__(self, provider: str, model: str, base_url: str, timeout: str) -> None:
        self._seconds = float(timeout)
        key = os.environ.get(KEY_VARIABLE)
        options: dict[str, Any] = {"timeout": self._seconds + 1}
        if provider == "ollama":
            options["headers"] = {"Authorization": f"Bearer {key}"} if key else {}
        else:
            # The daemon retries, and counts each attempt.
            options["max_retries"] = 0
        # The libraries insist on a key, even for an endpoint that takes none.
        self._llm = AnyLLM.create(provider, key or "none", base_url or None, unified_exceptions=True, **options)
        self._model = model
        compatible = provider == "dashscope" or (provider == "openai" and bool(base_url))
        # These endpoints may silently ignore a response format, so the instructions repeat the schema.
        self._may_ignore_schema = compatible or provider == "ollama"
        self._takes_schema = True
        # any-llm sends `max_tokens` as `max_completion_tokens`, which many OpenAI-compatible servers ignore.
        self._takes_max_tokens = compatible
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def answer(self, task: CallModel | Ping) -> Future[Response] | None:
        if isinstance(task, Ping):
            return None
        return asyncio.run_coroutine_threadsafe(self._call(task.prompt), self._loop)

    async def _call(self, prompt: Prompt) -> Response:
        try:
            async with asyncio.timeout(self._seconds):
                return await self._negotiate(prompt)
        except TimeoutError:
            return Response("timed_out", f"it did not finish within {self._seconds:g} s")

    async def _negotiate(self, prompt: Prompt) -> Response:
        """Send a prompt. If it is rejected, which is not billed, retry without options that the endpoint may lack."""
        schema, max_tokens = self._takes_schema, self._takes_max_tokens
        while (response := await self._request(prompt, schema, max_tokens)).kind == "rejected":
            if max_tokens and "max_completion_tokens" in response.detail:
                max_tokens = False
            elif schema:
                schema = False
            else:
                return response
        if response.kind == "answered":
            self._takes_schema &= schema
            self._takes_max_tokens &= max_tokens
        return response

    async def _request(self, prompt: Prompt, schema: bool, max_tokens: bool) -> Response:
        limit = {"max_tokens": MOST_OUTPUT_TOKENS}
        options: dict[str, Any] = {"extra_body": limit} if max_tokens else limit
        if schema:
            shape = {"name": "reply", "strict": True, "schema": prompt.schema}
            options["response_format"] = {"type": "json_schema", "json_schema": shape}
        system = prompt.instructions if schema and not self._may_ignore_schema else prompt.instructions_with_schema
        messages: list[Any] = [{"role": "system", "content": system}, {"role": "user", "content": prompt.text}]
        try:
            completion = await self._llm.acompletion(self._model, messages, **options)
            assert isinstance(completion, ChatCompletion)
            return _of_completion(completion)
        except Exception as error:
            return _of_exception(error)


def _of_completion(completion: ChatCompletion) -> Response:
    usage = None
    if (used := completion.usage) and used.prompt_tokens > 0:
        # Some providers count thinking only in the total.
        usage = Usage(used.prompt_tokens, max(used.completion_tokens, used.total_tokens - used.prompt_tokens, 0))
    choice = completion.choices[0] if completion.choices else None
    if choice is None or choice.finish_reason == "content_filter" or choice.message.refusal:
        return Response("refused", usage=usage)
    if choice.finish_reason == "length":
        return Response("truncated", usage=usage)
    return of_reply(choice.message.content or "", usage)


def _of_exception(error: Exception) -> Response:
    causes: list[BaseException] = [error]
    while causes[-1].__cause__ is not None:
        causes.append(causes[-1].__cause__)
    message = str(getattr(error, "message", error)) or type(error).__name__
    if any(type(cause).__name__ in _NOT_CONNECTED for cause in causes):
        return Response("unreachable", message, UNBILLED)
    headers = (getattr(getattr(cause, "response", None), "headers", None) or {} for cause in causes)
    waits = [*(header.get("retry-after") for header in headers), *_RETRY_DELAY.findall(message)]
    status = getattr(error, "status_code", None)
    wait = seconds_to_wait(next(filter(None, waits), None), time.time())
    return of_error(status if status and status >= 300 else None, message, wait)
