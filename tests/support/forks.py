"""Servers that have modules loaded, and fork a process on request. It starts in milliseconds instead of seconds.

One pytest session has one set of servers, which its xdist workers share. A server loads nothing until it is first used.
"""

import contextlib
import gc
import importlib
import json
import os
import pkgutil
import select
import signal
import socket
import subprocess
import sys
import time
import traceback
from pathlib import Path

# What each server loads, including what the product imports only when it needs it. `.*` adds a package's modules.
SERVERS = {
    "lorectl": "lore_client.cli.* lore_client.setup.* rich.console rich.status rich.table tests.support.forked_cli",
    "lored": "lored.* git watchfiles tests.support.quick_daemon",
    "api_worker": "lored.runtime.worker_process lored.providers.api_worker any_llm.providers.openai openai.resources",
}
# Each runs when it is imported, is for another system, or brings libraries that are large or start threads.
_NOT_LOADED = ("__main__", "windows", "api_worker", "trace_worker", "encoder", "vectors", "meaning.worker")

# Where the servers listen.
folder = None
# In a forked process, its connection to whoever asked for it.
requester = None


def send(connection, message, descriptors=()):
    data = json.dumps(message).encode()
    socket.send_fds(connection, [len(data).to_bytes(4)], descriptors)
    connection.sendall(data)


def receive(connection):
    """A message and its descriptors. The message is None if the other end has gone."""
    size, descriptors, _, _ = socket.recv_fds(connection, 4, 3)
    data = b""
    while len(data) < int.from_bytes(size) and (part := connection.recv(int.from_bytes(size) - len(data))):
        data += part
    return json.loads(data or "null"), descriptors


def fork(server, main, argv, env, cwd, stdio):
    """Run the function `module:name` as a program. Returns its process id and a connection, which gets its status."""
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(f"{folder}/{server}")
    send(connection, [main, argv, env, str(cwd)], stdio)
    pid, _ = receive(connection)
    assert pid, f"the fork server for {server} has failed"
    return pid, connection


def stand_in(server, main):
    """A command that passes its arguments, environment and stdio on to a fork, and lasts as long as that does."""
    return [sys.executable, "-I", "-S", __file__, folder, server, main]


@contextlib.contextmanager
def servers_running():
    with contextlib.ExitStack() as stack:
        for server in SERVERS:
            with socket.create_server(f"{folder}/{server}", family=socket.AF_UNIX) as listener:
                code = f"from tests.support import forks; forks.serve({server!r}, {listener.fileno()})"
                options = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "pass_fds": [listener.fileno()]}
                argv, root = [sys.executable, "-c", code], Path(__file__).parents[2]
                stack.enter_context(subprocess.Popen(argv, cwd=root, start_new_session=True, **options)).wait()
        yield


def serve(server, descriptor):
    """Serve until stdin closes, as it does however the session ends."""
    global folder, requester
    # Some tests check that their process has no children.
    if os.fork():
        return
    listener, is_loaded = socket.socket(fileno=descriptor), False
    folder = os.path.dirname(listener.getsockname())
    # A fork runs in its user's folder, from which it must import nothing.
    sys.path[0] = os.getcwd()
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        if not is_loaded:
            _load(SERVERS[server].split())
            # Nobody has to reap the forks.
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            is_loaded = True
        with listener.accept()[0] as requester:
            if os.fork() == 0:
                try:
                    listener.close()
                    send(requester, _run_requested())
                finally:
                    os._exit(0)
    os._exit(0)


def _load(names):
    for name in names:
        module = importlib.import_module(name.removesuffix(".*"))
        if name.endswith(".*"):
            for found in pkgutil.walk_packages(module.__path__, name.removesuffix("*")):
                if not found.name.endswith(_NOT_LOADED):
                    importlib.import_module(found.name)
    # The collector would write to every page, which each fork would then have to copy.
    gc.freeze()


def _run_requested():
    """Become the process that was asked for, and return its exit status."""
    (main, sys.argv, env, cwd), stdio = receive(requester)
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    send(requester, os.getpid())
    for number, descriptor in enumerate(stdio):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    try:
        os.chdir(cwd)
        sys.exit(pkgutil.resolve_name(main)())
    except SystemExit as exit_:
        return exit_.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()


if __name__ == "__main__":
    folder, server, main = sys.argv[1:4]
    _, connection = fork(server, main, sys.argv[3:], dict(os.environ), os.getcwd(), [0, 1, 2])
    sys.exit(receive(connection)[0])
