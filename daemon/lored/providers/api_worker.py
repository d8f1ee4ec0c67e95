"""The worker that calls HTTP providers, through any-llm. It makes several calls at once."""

import asyncio
import json
import os
import re
import threading
import time
from concurrent.futures import Future
from typing import Any

import httpx
import msgspec
from any_llm import AnyLLM, exceptions
from any_llm.providers.openai.base import BaseOpenAIProvider
from any_llm.types.completion import ChatCompletion

from lored.model.errors import Invalid, Unavailable
from lored.providers.access import CLOUD_LOGINS
from lored.providers.channels import KEY_VARIABLE, CallModel, Ping
from lored.providers.dialects import Dialect, context_for, first_dialect, likely_tokens
from lored.providers.prompts import Prompt
from lored.providers.responses import UNBILLED, Response, Usage, of_error, of_reply, seconds_to_wait
from lored.system.config.settings import ProviderSettings

# Gemini has no `Retry-After` header, and gives the delay in the body of its error.
_RETRY_DELAY = re.compile(r"retryDelay\W+([\d.]+)s")
# Exceptions are matched by name, since the providers' libraries do not share one HTTP client.
_NOT_CONNECTED = {
    *("ConnectError", "ConnectTimeout", "ConnectionError", "ClientConnectorError", "ProxyError"),
    *("EndpointConnectionError", "ConnectTimeoutError", "ProxyConnectionError"),
}
_NO_LOGIN = {"NoCredentialsError", "DefaultCredentialsError", "RefreshError", "TokenRetrievalError"}
# What an error without an HTTP status amounts to. any-llm raises some itself, and some providers do not speak HTTP.
_STATUSES: dict[type[Exception], int] = {
    exceptions.UnsupportedParameterError: 400,
    exceptions.InvalidRequestError: 400,
    NotImplementedError: 400,
    exceptions.AuthenticationError: 401,
    exceptions.InsufficientFundsError: 402,
    exceptions.ModelNotFoundError: 404,
    exceptions.RateLimitError: 429,
}


class Client:
    def __init__(self, settings: str) -> None:
        self._settings = msgspec.json.decode(settings, type=ProviderSettings)
        self._provider, _, self._model = self._settings.model.partition("/")
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def answer(self, task: CallModel | Ping) -> Future[Response] | None:
        if isinstance(task, CallModel):
            return asyncio.run_coroutine_threadsafe(self._call(task.prompt), self._loop)
        try:
            self._llm = _create(self._provider, self._settings.base_url)
        except ImportError as error:
            raise Unavailable(str(error.__cause__ or error)) from None
        except Exception as error:
            raise Invalid(str(error)) from None
        # The clients of Fireworks and Otari descend from OpenAI's, but chat through libraries of their own.
        compatible = isinstance(self._llm, BaseOpenAIProvider) and self._provider not in ("fireworks", "otari")
        self._dialect = first_dialect(self._provider, self._settings, is_openai_compatible=compatible)
        return None

    async def _call(self, prompt: Prompt) -> Response:
        seconds = self._settings.timeout_seconds
        try:
            async with asyncio.timeout(seconds):
                if self._provider == "ollama":
                    return await self._call_ollama(prompt)
                return await self._negotiate(prompt)
        except TimeoutError:
            return Response("timed_out", f"it did not finish within {seconds:g} s")

    async def _call_ollama(self, prompt: Prompt) -> Response:
        """Ask for a context that is large enough, and check it here too, since an old Ollama cuts input in silence."""
        context = context_for(prompt, self._settings)
        if (tokens := likely_tokens(prompt)) >= context:
            return Response("too_long", f"about {tokens:,} tokens do not fit in {context:,}", UNBILLED)
        response = await self._negotiate(prompt, num_ctx=context)
        if response.usage and response.usage.tokens >= context:
            return Response("too_long", f"the prompt and the reply filled all its {context:,} tokens", response.usage)
        return response

    async def _negotiate(self, prompt: Prompt, **options: Any) -> Response:
        """Send a prompt. If it is rejected, which is not billed, retry without options that the endpoint may lack."""
        dialect = self._dialect
        # "This model does not support ..." may be said of an option as well as of the model.
        while (response := await self._request(prompt, dialect, options)).kind in ("rejected", "unknown_model"):
            if (plainer := dialect.after_rejection(response.detail, self._settings)) is None:
                return response
            dialect = plainer
        if response.kind in ("answered", "truncated"):
            self._dialect = dialect
        return response

    async def _request(self, prompt: Prompt, dialect: Dialect, options: dict[str, Any]) -> Response:
        options = options | dialect.options(prompt)
        if self._llm.TIMEOUT_SUPPORT != "unsupported":
            options["timeout"] = self._settings.timeout_seconds + 1
        try:
            completion = await self._llm.acompletion(self._model, dialect.messages(prompt), **options)
            assert isinstance(completion, ChatCompletion)
            return _of_completion(completion, prompt.output_tokens)
        except Exception as error:
            return _of_exception(error)


def _create(provider: str, base_url: str) -> AnyLLM:
    key = os.environ.get(KEY_VARIABLE) or None
    options: dict[str, Any] = {}
    if AnyLLM.get_provider_class(provider).MAX_RETRIES_SUPPORT != "unsupported":
        # The daemon retries, and counts each attempt.
        options["max_retries"] = 0
    if provider == "ollama":
        options |= {"headers": {"Authorization": f"Bearer {key}"} if key else {}, "auth": _forbid_cutting}
    if provider not in CLOUD_LOGINS:
        # The libraries insist on a key, even for an endpoint that takes none.
        key = key or "none"
    return AnyLLM.create(provider, key, base_url or None, unified_exceptions=True, **options)


def _forbid_cutting(request: httpx.Request) -> httpx.Request:
    """Have Ollama refuse a prompt that does not fit. Its library lacks these fields, but `auth` may edit a request."""
    body = json.loads(request.content) | {"truncate": False, "shift": False}
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    return httpx.Request(request.method, request.url, headers=headers, json=body, extensions=request.extensions)


def _of_completion(completion: ChatCompletion, limit: int) -> Response:
    usage = None
    if (used := completion.usage) and used.prompt_tokens > 0:
        # Some providers count thinking only in the total.
        usage = Usage(used.prompt_tokens, max(used.completion_tokens, used.total_tokens - used.prompt_tokens, 0))
    choice = completion.choices[0] if completion.choices else None
    if choice is None or choice.finish_reason == "content_filter" or choice.message.refusal:
        return Response("refused", usage=usage)
    # OpenRouter and DeepSeek report a failure in the middle of a reply with status 200.
    if str(choice.finish_reason) in ("error", "insufficient_system_resource"):
        return Response("failing", str(getattr(choice, "error", choice.finish_reason)), usage)
    response = of_reply(choice.message.content or "", usage)
    # Not every server says why it stopped.
    is_at_limit = response.kind == "not_json" and usage is not None and usage.output_tokens >= limit
    if choice.finish_reason == "length" or is_at_limit:
        return Response("truncated", f"it needs more than {limit:,} tokens to think and reply", usage)
    return response


def _of_exception(error: Exception) -> Response:
    causes: list[BaseException] = [error]
    while causes[-1].__cause__ is not None:
        causes.append(causes[-1].__cause__)
    message = str(getattr(error, "message", error)) or type(error).__name__
    # OpenAI's library leaves the code out of the message, and only the code tells a lack of credit from throttling.
    if (code := getattr(error, "code", None) or getattr(error, "error_type", None)) and str(code) not in message:
        message = f"{message.rstrip('.')} ({code})"
    names = {type(cause).__name__ for cause in causes}
    if names & _NOT_CONNECTED:
        return Response("unreachable", message, UNBILLED)
    if names & _NO_LOGIN:
        return Response("unauthorised", message, UNBILLED)
    headers = (getattr(getattr(cause, "response", None), "headers", None) or {} for cause in causes)
    waits = [*(header.get("retry-after") for header in headers), *_RETRY_DELAY.findall(message)]
    wait = seconds_to_wait(next(filter(None, waits), None), time.time())
    return of_error(_status_of(error), message, wait)


def _status_of(error: Exception) -> int | None:
    status: int | None = getattr(error, "status_code", None)
    # any-llm does not find the status in an error of AWS's library.
    match getattr(error.__cause__, "response", None):
        case {"ResponseMetadata": {"HTTPStatusCode": int(aws_status)}}:
            status = aws_status
    return status if status and status >= 300 else _STATUSES.get(type(error))
