"""The client's platform code for Linux and macOS, where the daemon listens on a socket in a private folder."""

import _socket
import _thread
import posix
import sys
import time

assert sys.platform != "win32"

# The built-in module behind `os`, which itself is slow to import.
calls = posix
exit_now = posix._exit
copy_owner = posix.chown
Connection = _socket.socket

# `sun_path` holds 107 bytes on Linux and 103 on macOS.
_SOCKET_PATH_BYTES = 103
_PARENT_CHECK_SECONDS = 2.0


def variable(name: str) -> str | None:
    value = posix.environ.get(name.encode())
    return None if value is None else value.decode(sys.getfilesystemencoding(), "surrogateescape")


def address(home: str) -> str:
    """The socket's path. It depends on the home alone, since hosts may strip `TMPDIR` and `XDG_RUNTIME_DIR`."""
    path = f"{home}/run/lored.sock"
    if len(encoded := path.encode(sys.getfilesystemencoding(), "surrogateescape")) <= _SOCKET_PATH_BYTES:
        return path
    digest = 0xCBF29CE484222325  # The FNV-1a hash, since hashlib is slow to import.
    for byte in encoded:
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return f"/tmp/lored-{posix.getuid()}-{digest:016x}/lored.sock"


def check_private(folder: str) -> None:
    """Raise OSError if another user could have put a socket in this folder. Anyone can make a folder in /tmp."""
    status = posix.lstat(folder)
    if status.st_uid != posix.getuid() or status.st_mode & 0o170022 != 0o040000:
        raise OSError(
            f"{folder} must be a folder that only you own and can write to, since it holds the daemon's socket. "
            "Remove it, or set LORED_HOME to a home of your own."
        )


def connect(home: str, timeout: float) -> Connection:
    path = address(home)
    check_private(path.rpartition("/")[0])
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        connection.settimeout(timeout)
        connection.connect(path)
    except OSError:
        connection.close()
        raise
    return connection


def exit_with_parent() -> None:
    """Exit when the host dies. Stdin may not close then, since the host's other children may have inherited it."""

    def watch(parent: int) -> None:
        # Compare with the original parent, since an orphan is not always adopted by process 1.
        while posix.getppid() == parent:
            time.sleep(_PARENT_CHECK_SECONDS)
        exit_now(0)

    _thread.start_new_thread(watch, (posix.getppid(),))


def spawn(argv: list[str], environment: dict[str, str], stderr: int) -> None:
    """Start a detached process by forking twice, so that it survives when a host ends its own process tree."""
    import subprocess

    if (child := posix.fork()) == 0:
        try:
            nowhere = subprocess.DEVNULL
            subprocess.Popen(
                argv, stdin=nowhere, stdout=nowhere, stderr=stderr, cwd="/", env=environment, start_new_session=True
            )
        except OSError as error:
            posix.write(stderr, str(error).encode())
        finally:
            posix._exit(0)
    posix.waitpid(child, 0)


def open_locks(home: str, *, create: bool) -> list[int]:
    """Open the two things that a daemon locks: `run/lock`, because NFS cannot lock a folder, and the home folder
    itself, because deleting `run/` would otherwise let a second daemon in."""
    folder = posix.open(home, posix.O_RDONLY)
    try:
        return [folder, posix.open(f"{home}/run/lock", posix.O_RDWR | (posix.O_CREAT if create else 0), 0o600)]
    except OSError:
        if not create:
            return [folder]
        posix.close(folder)
        raise


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    """Lock a file, or return False if another process holds the lock. Closing the descriptor or exiting releases it."""
    import fcntl
    import stat

    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        if not stat.S_ISDIR(posix.fstat(descriptor).st_mode):
            raise
    return True


def shell_command(argv: list[str]) -> str:
    import shlex

    return shlex.join(argv)


def enable_styles(terminal: int) -> bool:
    return True
