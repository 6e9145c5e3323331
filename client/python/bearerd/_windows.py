"""A named pipe. Any user may create a pipe of any name, so the command vouches for it.

`bearerd status` checks the pipe's owner and gives the daemon's pid. A connection is used only if
the process at its other end has that pid. With no command to run, the pipe's owner is checked here.
"""

import _winapi
import ctypes
import sys
import time
from ctypes import wintypes

from ._launcher import Launcher, in_thread
from ._waiter import Waiter
from ._wire import decode, take
from .errors import BusyError

assert sys.platform == "win32"

CHUNK_BYTES = 16384
# SECURITY_SQOS_PRESENT and SECURITY_IDENTIFICATION: the server may identify us, not act as us.
IDENTIFY_ONLY = 0x00110000
# A cancelled task leaves its thread waiting for no longer than this.
SLICE_MILLISECONDS = 1000
SE_KERNEL_OBJECT, OWNER_SECURITY_INFORMATION, TOKEN_QUERY, TOKEN_USER = 6, 1, 8, 1


class Stream:
    """An overlapped pipe, since no other kind has a time-out."""

    def __init__(self, waiter: Waiter) -> None:
        self._waiter = waiter
        self._pipe = _winapi.NULL

    async def connect(self, endpoint: str, launcher: Launcher | None) -> None:
        """Connects to a daemon of this user."""
        access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
        flags = _winapi.FILE_FLAG_OVERLAPPED | IDENTIFY_ONLY
        self._pipe = _winapi.CreateFile(
            endpoint, access, 0, _winapi.NULL, _winapi.OPEN_EXISTING, flags, _winapi.NULL
        )
        if launcher is None:
            if not _is_ours(self._pipe):
                raise PermissionError
            return
        status = decode(await self._waiter.result(launcher.run("status", "--json")))
        if take(status, "pid", int) != self._server_pid():
            raise BusyError(
                f"the daemon is not at the other end of {endpoint}; run `bearerd doctor`"
            )

    def exchange(self, data: bytes) -> tuple[int, bytes]:
        """Sends and reads nothing: a pipe has no quicker way than `write` and `read`."""
        return 0, b""

    async def write(self, data: bytes, deadline: float) -> None:
        """Sends all of `data`."""
        while data:
            operation, _ = _winapi.WriteFile(self._pipe, data, overlapped=True)
            data = data[await self._complete(operation, deadline) :]

    async def read(self, deadline: float) -> bytes:
        """Some bytes. The end is a `BrokenPipeError`."""
        operation, _ = _winapi.ReadFile(self._pipe, CHUNK_BYTES, overlapped=True)
        await self._complete(operation, deadline)
        return operation.getbuffer() or b""

    def close(self) -> None:
        """Closes the pipe, if it is open."""
        pipe, self._pipe = self._pipe, _winapi.NULL
        if pipe != _winapi.NULL:
            _winapi.CloseHandle(pipe)

    async def _complete(self, operation: "_winapi.Overlapped", deadline: float) -> int:
        def is_pending(milliseconds: int = SLICE_MILLISECONDS) -> bool:
            waited = _winapi.WaitForSingleObject(operation.event, milliseconds)
            return waited == _winapi.WAIT_TIMEOUT

        try:
            # Most replies come sooner than a thread can start.
            pending = is_pending(1)
            while pending:
                if time.monotonic() >= deadline:
                    raise TimeoutError
                pending = await self._waiter.result(in_thread(is_pending))
        except BaseException:
            operation.cancel()
            raise
        return operation.GetOverlappedResult(True)[0]

    def _server_pid(self) -> int:
        pid = wintypes.ULONG()
        ask = ctypes.windll.kernel32.GetNamedPipeServerProcessId
        if not ask(wintypes.HANDLE(self._pipe), ctypes.byref(pid)):
            raise ctypes.WinError()
        return pid.value


def _is_ours(pipe: int) -> bool:
    security, kernel, at = ctypes.windll.advapi32, ctypes.windll.kernel32, ctypes.byref
    token, owner, descriptor = wintypes.HANDLE(), wintypes.LPVOID(), wintypes.LPVOID()
    # A TOKEN_USER begins with a pointer to its SID, which follows it.
    user, size = (wintypes.LPVOID * 32)(), wintypes.DWORD()
    process = wintypes.HANDLE(_winapi.GetCurrentProcess())
    asked = (wintypes.HANDLE(pipe), SE_KERNEL_OBJECT, OWNER_SECURITY_INFORMATION)
    try:
        if code := security.GetSecurityInfo(*asked, at(owner), None, None, None, at(descriptor)):
            raise ctypes.WinError(code)
        if not (
            security.OpenProcessToken(process, TOKEN_QUERY, at(token))
            and security.GetTokenInformation(token, TOKEN_USER, user, ctypes.sizeof(user), at(size))
        ):
            raise ctypes.WinError()
        return bool(owner and security.EqualSid(owner, wintypes.LPVOID(user[0])))
    finally:
        kernel.CloseHandle(token)
        kernel.LocalFree(descriptor)
