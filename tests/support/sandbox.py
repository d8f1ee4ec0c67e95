"""Runs a command that may not connect to anything, as in an agent's sandbox: `python sandbox.py COMMAND...`."""

import ctypes
import errno
import os
import platform
import struct
import sys

_CONNECT = {"x86_64": 42, "aarch64": 203}.get(platform.machine())
AVAILABLE = sys.platform == "linux" and _CONNECT is not None

if __name__ == "__main__":
    # Load the system call's number; if it is connect, fail with EPERM; else allow it.
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, _CONNECT), (0x06, 0, 0, 0x50000 | errno.EPERM), (0x06, 0, 0, 0x7FFF0000)]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl
    no_new_privileges, seccomp, filtered = 38, 22, 2
    assert prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    assert prctl(seccomp, ctypes.c_ulong(filtered), struct.pack("HP", len(steps), ctypes.addressof(program))) == 0
    os.execv(sys.argv[1], sys.argv[1:])
