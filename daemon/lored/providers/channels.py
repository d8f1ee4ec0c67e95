"""The daemon's side of a call: handing a prompt to the worker that makes it."""

import contextlib
import functools
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable

import msgspec

from lored.model.errors import Invalid, Unavailable
from lored.providers.access import INSTALL_EXTRA, Access, network_variables
from lored.providers.commands import COMMANDS, Invocation
from lored.providers.prompts import Paused, Prompt
from lored.providers.responses import Response, Usage
from lored.runtime.connections import Launch, ProcessConnection, WorkerFailed, WorkerTimedOut, inherited
from lored.runtime.tasks import Task

Call = Callable[[Prompt], Awaitable[Response]]

KEY_VARIABLE = "LORE_PROVIDER_KEY"
# An allowance for roles, separators, and what a provider adds to explain a schema.
_FRAMING_TOKENS = 500
# Loading can be slow: a worker has a low priority, and its libraries are large.
_LOADING_SECONDS = 120
# The worker enforces the timeout, so that it can hang up on the provider. After this much more, it counts as stuck.
_GRACE_SECONDS = 10
# The variables by which a command finds the user's login. None of them holds a secret.
_LOGIN = ("USER", "LOGNAME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")


class CallModel(Task[Response], frozen=True):
    prompt: Prompt


class Ping(Task[None], frozen=True):
    """Has the worker load its provider's client. It raises `Unavailable` if that is not installed, else `Invalid`."""


def most_usage(provider: str, prompt: Prompt) -> Usage:
    """The most tokens that a call can use: one per byte, with the schema both in the instructions and as a format."""
    sent = prompt.size + len(msgspec.json.encode(prompt.schema)) + _FRAMING_TOKENS
    return COMMANDS[provider].most_usage(sent) if provider in COMMANDS else Usage(sent, prompt.output_tokens)


@contextlib.asynccontextmanager
async def open_channel(access: Access) -> AsyncIterator[Call]:
    if access.command:
        yield functools.partial(_call_command, access)
        return
    settings = access.settings
    arguments = (msgspec.json.encode(settings).decode(),)
    variables = network_variables() | access.cloud_variables | {KEY_VARIABLE: access.key}
    async with contextlib.AsyncExitStack() as stack:
        try:
            worker = await ProcessConnection.open(Launch("lored.providers.api_worker:Client", arguments, variables))
            stack.push_async_callback(worker.aclose)
            # Wait until the worker has loaded, so that a failure to start does not count against the daily cap.
            await worker.ask(Ping(), seconds=_LOADING_SECONDS)
        except (WorkerFailed, OSError) as error:
            raise Paused(
                f"The client for {access.provider} did not start: {access.quote(str(error))}. {INSTALL_EXTRA}"
            ) from None
        except Unavailable as error:
            package = f"'any-llm-sdk[{access.provider}]'"
            raise Paused(
                f"The client for {access.provider} is not installed ({access.quote(str(error))}). Add {package} to "
                f"Lore's environment, as with `pipx inject lored {package}` or uv's `--with {package}`."
            ) from None
        except Invalid as error:
            raise Paused(
                f"The client for {access.provider} cannot be set up: {access.quote(str(error))}. "
                "Check the `provider` settings, and put any variable that it needs in `keys.env` in Lore's home."
            ) from None
        seconds = settings.timeout_seconds + _GRACE_SECONDS
        yield lambda prompt: _response(worker.ask(CallModel(prompt), seconds=seconds))


async def _call_command(access: Access, prompt: Prompt) -> Response:
    """Run `claude` or `codex` through a worker, which ends the command even if the daemon is killed."""
    settings = access.settings
    variables = network_variables() | inherited(*_LOGIN) | COMMANDS[access.provider].variables(access)
    # A command that npm installed needs `node`, which is often beside it.
    variables["PATH"] = os.pathsep.join((os.environ.get("PATH", os.defpath), os.path.dirname(access.command)))
    launch = Launch("lored.providers.command_worker", variables=variables | {"LORE_MODE": "off"})
    with tempfile.TemporaryDirectory(prefix="lore-model-", ignore_cleanup_errors=True) as folder:
        has_key = bool(access.key)
        job = Invocation(access.provider, access.command, access.model, settings.base_url, has_key, folder, prompt)
        return await _response(_run_command(launch, job, settings.timeout_seconds))


async def _run_command(launch: Launch, job: Invocation, seconds: float) -> Response:
    async with contextlib.aclosing(await ProcessConnection.open(launch)) as worker:
        return await worker.ask(job, seconds=seconds)


async def _response(reply: Awaitable[Response]) -> Response:
    try:
        return await reply
    except WorkerTimedOut as error:
        return Response("timed_out", str(error))
    except (WorkerFailed, OSError, ValueError) as error:
        return Response("broken", str(error))
