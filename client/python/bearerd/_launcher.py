"""Runs the `bearerd` command, which alone knows the variables, the paths and how to start."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar

from ._environment import Environment
from .errors import BadRequestError, BadSetupError, NoAnswerError

T = TypeVar("T")

PROGRAM = "bearerd.exe" if sys.platform == "win32" else "bearerd"
# A console program started by a windowed one would flash a window.
NO_WINDOW: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class Launcher:
    """Callers that need the same command at the same time share one run of it."""

    def __init__(
        self, program: str | os.PathLike[str] | None, environment: Environment, timeout: float
    ) -> None:
        self._program = program
        self._environment = environment
        self._timeout = timeout
        self._running: dict[object, Future[bytes]] = {}

    def run(self, *arguments: str, line: str = "") -> Future[bytes]:
        """The reply line that the command prints, given `line` on stdin."""
        # A forked child has none of its parent's threads to wait for.
        key = (os.getpid(), arguments, line)

        def work() -> bytes:
            try:
                return self._output(arguments, line)
            finally:
                del self._running[key]

        ours: Future[bytes] = _uncancellable()
        future = self._running.setdefault(key, ours)
        if future is ours:
            try:
                in_thread(work, ours)
            except RuntimeError as no_thread:
                self._running.pop(key).set_exception(no_thread)
        return future

    def _output(self, arguments: tuple[str, ...], line: str) -> bytes:
        named = self._environment.variables.get("BEARERD_BIN", "")
        program = os.fspath(self._program or named.strip().strip("\"'") or shipped() or PROGRAM)
        try:
            # Under an MCP host, stdin and stdout carry the protocol: the child gets neither.
            ended = subprocess.run(
                [program, *arguments],
                input=f"{line}\n".encode(),
                capture_output=True,
                env=self._environment.for_child(),
                timeout=self._timeout,
                creationflags=NO_WINDOW,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise NoAnswerError(
                f"`{program}` did not answer within {self._timeout:g} s; run `bearerd doctor`"
            ) from None
        except OSError as error:
            raise BadSetupError(
                f"cannot run `{program}`: {error.strerror}; "
                "put bearerd on PATH, or set BEARERD_BIN to it"
            ) from None
        except ValueError:
            raise BadRequestError("a name has a NUL or a lone surrogate; remove it") from None
        if not ended.stdout.lstrip().startswith(b"{"):
            said = ended.stderr.decode(errors="replace").strip()[:500]
            said = "".join(letter if letter.isprintable() else " " for letter in said)
            raise BadSetupError(
                f"`{program}` gave no reply (exit status {ended.returncode}); "
                f"check that it is a recent bearerd. {said}".strip()
            )
        return ended.stdout


def shipped() -> Path | None:
    """The program that was installed with this package. MCP hosts leave its folder off PATH."""
    from importlib.metadata import distributions  # Slow to import, and needed once.

    packages = Path(__file__).parent.parent
    for distribution in distributions(name="bearerd", path=[str(packages)]):
        recorded = [packages / file for file in distribution.files or () if file.name == PROGRAM]
        # `pip install --target` moves the program here after recording it.
        for candidate in (*recorded, packages / "bin" / PROGRAM):
            if candidate.is_file():
                return candidate.resolve()
    return None


def in_thread(work: Callable[[], T], future: Future[T] | None = None) -> Future[T]:
    """Starts `work` on a thread that holds up neither an event loop's end nor the program's."""
    outcome = future or _uncancellable()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="bearerd", daemon=True).start()
    return outcome


def _uncancellable() -> Future[T]:
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    return future
