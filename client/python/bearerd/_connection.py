"""Lines to and from the daemon, and what a failure of the transport means."""

import os
import sys
import time

from ._launcher import Launcher
from ._waiter import Waiter
from ._wire import MAX_LINE_BYTES, garbled
from .errors import BadSetupError, BusyError, Error, NoAnswerError, NoDaemonError, WrongUserError

if sys.platform == "win32":
    from ._windows import Stream
else:
    from ._unix import Stream

ERROR_PIPE_BUSY = 231
RUN_AS_OWNER = "run this program as that user (in a container, with `--user UID`)"


class Connection:
    """One caller has it at a time."""

    def __init__(self, waiter: Waiter) -> None:
        self.pid = os.getpid()
        """The process that may use it. A forked child would take its parent's replies."""
        self._unread = b""
        self._sent_ahead = 0
        self._stream = Stream(waiter)

    @classmethod
    async def open(
        cls, waiter: Waiter, endpoint: str, launcher: Launcher | None = None
    ) -> "Connection":
        """Connects to a daemon of this user."""
        try:
            connection = cls(waiter)
            try:
                await connection._stream.connect(endpoint, launcher)
            except BaseException:
                connection.close()
                raise
        except OSError as error:
            raise _unreachable(endpoint, error) from None
        return connection

    def prompt_success(self, request: bytes) -> bytes | None:
        """The reply, if it is a success and comes whole and at once. If not, `ask` carries on."""
        if self._unread:
            return None
        sent, received = self._stream.exchange(request)
        if received.startswith(b'{"ok":true') and received.find(b"\n") == len(received) - 1:
            return received
        self._sent_ahead, self._unread = sent, received
        return None

    async def ask(self, request: bytes, patience: float) -> bytes:
        """Sends `request`, which may be empty, and reads the next line. A failure closes it."""
        deadline = time.monotonic() + patience
        received, request, self._sent_ahead = self._unread, request[self._sent_ahead :], 0
        try:
            await self._stream.write(request, deadline)
            while not (end := received.find(b"\n") + 1):
                if len(received) > MAX_LINE_BYTES:
                    raise garbled()
                if not (chunk := await self._stream.read(deadline)):
                    raise ConnectionResetError
                received += chunk
        except BaseException as error:
            # Its reply may still come, and must not reach the next caller.
            self.close()
            if isinstance(error, OSError):
                raise _interrupted(error, patience) from None
            raise
        self._unread = received[end:]
        return received[:end]

    def close(self) -> None:
        """Closes it, if it is open."""
        self._stream.close()

    def __del__(self) -> None:
        if hasattr(self, "_stream"):
            self.close()


def _unreachable(endpoint: str, error: OSError) -> Error:
    if isinstance(error, FileNotFoundError | ConnectionRefusedError):
        return NoDaemonError("no daemon is running; run `bearerd start`")
    if isinstance(error, PermissionError):
        return WrongUserError(
            f"{endpoint} belongs to another user; check HOME and BEARERD_HOME, or {RUN_AS_OWNER}"
        )
    is_full = isinstance(error, BlockingIOError) or getattr(error, "winerror", 0) == ERROR_PIPE_BUSY
    if is_full or isinstance(error, ConnectionError):
        return BusyError("the daemon takes no more connections; try again, or run `bearerd doctor`")
    return BadSetupError(f"cannot connect to {endpoint}: {error}; run `bearerd doctor`")


def _interrupted(error: OSError, patience: float) -> Error:
    if isinstance(error, TimeoutError):
        return NoAnswerError(
            f"the daemon did not answer within {patience:g} s; run `bearerd doctor`"
        )
    return BusyError("the daemon closed the connection; try again, or run `bearerd doctor`")
