"""A Unix socket, checked by its peer's uid before a byte is sent."""

import os
import select
import socket
import struct
import sys
import time

from ._launcher import Launcher
from ._waiter import Waiter

assert sys.platform != "win32"

CHUNK_BYTES = 16384
PROMPT_MILLISECONDS = 1
# A program that restores SIGPIPE must not die with the daemon.
NO_SIGNAL: int = getattr(socket, "MSG_NOSIGNAL", 0)


class Stream:
    """A socket that never blocks, and so belongs to no thread or event loop."""

    def __init__(self, waiter: Waiter) -> None:
        self._waiter = waiter
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.setblocking(False)
        self._readable = select.poll()
        self._readable.register(self._socket, select.POLLIN)

    async def connect(self, endpoint: str, launcher: Launcher | None) -> None:
        """Connects to a daemon of this user or of root."""
        self._socket.connect(endpoint)
        # The peer is whoever called `listen()`, which a service manager may do as root.
        if _peer_uid(self._socket) not in (os.geteuid(), 0):
            raise PermissionError

    def exchange(self, data: bytes) -> tuple[int, bytes]:
        """How much of `data` went out, and what came back at once. It blocks for a moment, and
        leaves any failure for `write` or `read` to meet."""
        sent = 0
        try:
            sent = self._socket.send(data, NO_SIGNAL)
            self._readable.poll(PROMPT_MILLISECONDS)
            return sent, self._socket.recv(CHUNK_BYTES)
        except OSError:
            return sent, b""

    async def write(self, data: bytes, deadline: float) -> None:
        """Sends all of `data`."""
        while data:
            try:
                data = data[self._socket.send(data, NO_SIGNAL) :]
            except BlockingIOError:
                await self._wait(True, deadline)

    async def read(self, deadline: float) -> bytes:
        """Some bytes, or none at the end."""
        while True:
            try:
                return self._socket.recv(CHUNK_BYTES)
            except BlockingIOError:
                pass
            await self._wait(False, deadline)

    def close(self) -> None:
        """Closes this process's descriptor. After a fork, the other's stays open."""
        self._socket.close()

    async def _wait(self, writing: bool, deadline: float) -> None:
        left = deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        # poll() refuses a time-out of more than 24 days.
        await self._waiter.ready(self._socket.fileno(), writing, min(left, 86400))


def _peer_uid(connected: socket.socket) -> int:
    if sys.platform == "linux":
        fields = connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    else:
        # SOL_LOCAL and LOCAL_PEERCRED of macOS and FreeBSD, with room for a `struct xucred`.
        fields = connected.getsockopt(0, 1, 128)
    # In both structures the uid is the second word.
    return int(struct.unpack_from("II", fields)[1])
