"""The named pipe's handshake and framing, over a socket in its place, and the commands for Windows' shells."""

import asyncio
import contextlib
import os
import shutil
import socket
import sys

import pytest
from aiohttp import web

from lore_client import handshake, native, transport
from lore_client.shims import for_windows_shells
from lored.system.native.gate import Gate

SECRET, OTHER = b"s" * 32, b"o" * 32
REQUEST = b"POST /v1/echo HTTP/1.1\r\nHost: lored\r\nConnection: close\r\nContent-Length: 2\r\n\r\nhi"


@pytest.fixture
async def pipe():
    """Connects to an HTTP server behind a gate. `pipe.served` has the requests that got through."""

    async def echo(request):
        connect.served.append(body := await request.content.read())
        return web.Response(body=body)

    def connect():
        ours, theirs = socket.socketpair()
        ours.settimeout(20)
        accepting = loop.connect_accepted_socket(lambda: Gate(SECRET, server, connect.seconds), theirs)
        asyncio.run_coroutine_threadsafe(accepting, loop)
        return opened.enter_context(ours)

    loop, server = asyncio.get_running_loop(), web.Server(echo)
    connect.served, connect.seconds = [], 20
    with contextlib.ExitStack() as opened:
        yield connect
    await server.shutdown()


def all_of(connection):
    received = b""
    with contextlib.suppress(ConnectionError):
        while chunk := connection.recv(1 << 16):
            received += chunk
    return received


@pytest.mark.parametrize("size", [0, 3_000_000])
async def test_a_call_passes_whole_even_if_the_handshake_comes_a_byte_at_a_time(pipe, monkeypatch, size):
    def connect(home, timeout):
        end = pipe()
        handshake.greet(lambda data: [end.send(bytes([b])) for b in data], lambda _: end.recv(1), SECRET, OTHER)
        return end

    monkeypatch.setattr(native, "connect", connect)
    body = os.urandom(size)
    assert await asyncio.to_thread(transport.post, "home", "echo", body, {}, 20) == (200, body)


async def test_a_request_in_one_message_with_the_proof_is_served_and_cannot_be_played_again(pipe):
    sent, end = [], pipe()

    def send(data):
        sent.append(data + REQUEST * len(sent))
        end.sendall(sent[-1])

    await asyncio.to_thread(handshake.greet, send, end.recv, SECRET, os.urandom(32))
    assert (await asyncio.to_thread(all_of, end)).endswith(b"\r\n\r\nhi")
    (again := pipe()).sendall(b"".join(sent))
    assert len(await asyncio.to_thread(all_of, again)) == 64
    assert (pipe.served, SECRET in b"".join(sent)) == ([b"hi"], False)


async def test_a_client_without_the_secret_is_served_nothing(pipe):
    (plain := pipe()).sendall(REQUEST)
    (mirror := pipe()).sendall(handshake.GREETING + OTHER)
    mirror.sendall((await asyncio.to_thread(mirror.recv, 64, socket.MSG_WAITALL))[32:] + REQUEST)
    pipe.seconds = 0.05
    assert [await asyncio.to_thread(all_of, end) for end in (plain, mirror, pipe())] == [b""] * 3
    assert pipe.served == []


@pytest.mark.parametrize("secret", [OTHER, b""])
async def test_a_server_without_the_secret_is_sent_nothing_but_the_greeting(pipe, secret):
    sent, end = [], pipe()
    with pytest.raises(OSError, match="does not know the secret"):
        await asyncio.to_thread(
            handshake.greet, lambda data: end.sendall(sent.append(data) or data), end.recv, secret, OTHER
        )
    assert sent == [handshake.GREETING + OTHER]


@pytest.mark.parametrize("shell", [["bash", "-c"], ["pwsh", "-NoProfile", "-Command"]], ids=["bash", "powershell"])
def test_a_windows_command_runs_from_a_profile_with_a_space(user, shell):
    if not (program := shutil.which(shell[0])):
        pytest.skip(f"{shell[0]} is not installed")
    (profile := user.folder / "Zoë O'Neil (work) & co").mkdir()
    (python := profile / "python").symlink_to(sys.executable)
    argv = [python, "-c", "import sys;print(sys.argv[1:])", "--home", profile]
    command = for_windows_shells([str(word).replace("/", "\\") for word in argv])
    env = {
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
        "DOTNET_ROOT": os.environ.get("DOTNET_ROOT"),
    }
    assert user.run([program, *shell[1:], command], env=env).stdout == f"{['--home', str(profile)]}\n"


def test_a_path_that_no_quoting_suits_is_refused():
    with pytest.raises(ValueError, match="move it"):
        for_windows_shells(["C:\\100%\\python.exe"])
