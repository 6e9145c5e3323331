"""How to wait: the only difference between the blocking client and the asyncio one.

The logic is written once, as coroutines. Under `Blocking` they never suspend, so `run_blocking`
runs them with no event loop.
"""

import select
import time
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class Waiter(Protocol):
    """The three things that a client waits for."""

    async def ready(self, descriptor: int, writing: bool, seconds: float) -> None:
        """Returns when the socket can be used, or the time is up."""

    async def result(self, future: Future[T], seconds: float | None = None) -> T:
        """The outcome of another thread's work, or `TimeoutError`. The work goes on."""

    async def sleep(self, seconds: float) -> None:
        """Returns after that long."""


class Blocking:
    """Waits by holding up the calling thread."""

    async def ready(self, descriptor: int, writing: bool, seconds: float) -> None:
        # Unlike select(), poll() takes descriptors above 1023. Pipes do not come here.
        unix: Any = select
        waiting = unix.poll()
        waiting.register(descriptor, unix.POLLOUT if writing else unix.POLLIN)
        waiting.poll(seconds * 1000)

    async def result(self, future: Future[T], seconds: float | None = None) -> T:
        if not wait([future], seconds).done:
            raise TimeoutError
        return future.result()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine whose waiter is `Blocking`."""
    try:
        work.send(None)
    except StopIteration as done:
        value: T = done.value
        return value
    raise AssertionError("a blocking waiter never suspends")
