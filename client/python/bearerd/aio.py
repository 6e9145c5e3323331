"""The asyncio client: `await bearerd.aio.token("ls")`. The functions share one `Client`."""

import asyncio
import os
from collections.abc import AsyncGenerator, Mapping
from concurrent.futures import Future
from contextlib import closing
from typing import TypeVar

from ._requester import TIMEOUT, Requesters
from ._watch import Watcher
from ._wire import Status, Token

__all__ = ["Client", "Store", "fetch", "is_refusal", "pace", "status", "store", "token", "watch"]

T = TypeVar("T")


class _Asyncio:
    """Waits on whichever loop is running, and leaves nothing registered with it."""

    async def ready(self, descriptor: int, writing: bool, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        woken = loop.create_future()
        (loop.add_writer if writing else loop.add_reader)(descriptor, _wake, woken)
        timer = loop.call_later(seconds, _wake, woken)
        try:
            await woken
        finally:
            timer.cancel()
            (loop.remove_writer if writing else loop.remove_reader)(descriptor)

    async def result(self, future: Future[T], seconds: float | None = None) -> T:
        waiting = asyncio.wrap_future(future)
        try:
            if not (await asyncio.wait([waiting], timeout=seconds))[0]:
                raise TimeoutError
            return waiting.result()
        finally:
            waiting.cancel()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


def _wake(woken: asyncio.Future[None]) -> None:
    if not woken.done():
        woken.set_result(None)


class Client:
    """`bearerd.Client` for asyncio. Tasks, event loops, threads and forks may share it."""

    def __init__(
        self,
        *,
        program: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        self._requesters = Requesters(_Asyncio(), program, env, timeout)

    async def token(self, account: str | None = None, *, refused: Token | str | None = None) -> str:
        """The text of a working token. Pass one that the API turned down as `refused`."""
        return (await self._requesters.current().token(account, refused)).access_token

    async def fetch(
        self, account: str | None = None, *, refused: Token | str | None = None
    ) -> Token:
        """`token`, with its expiry, account and origin."""
        return await self._requesters.current().token(account, refused)

    async def pace(self, account: str | None, call: str) -> Token:
        """Waits for a turn in the key's call budget, and gives the token to make `call` with.

        `call` is the issuer's name for it, such as `t1102`. After `RateLimitedError`, do not send.
        """
        return await self._requesters.current().pace(account, call)

    async def is_refusal(self, token: Token, status: int, body: bytes | str) -> bool:
        """Whether a response says that `token` was refused, and so that the call did not run."""
        return await self._requesters.current().is_refusal(token, status, body)

    async def status(self) -> Status:
        """The daemon and its accounts. Starts nothing and issues nothing."""
        return await self._requesters.current().status()

    async def watch(self, account: str | None = None) -> AsyncGenerator[Token, None]:
        """The current token, and then each new one. Only a failure that will not pass ends it."""
        with closing(Watcher(self._requesters, account)) as watcher:
            while True:
                yield await watcher.next()

    def store(self, name: str) -> "Store":
        """The daemon's slot `name`."""
        return Store(self._requesters, name)

    def close(self) -> None:
        """Closes the kept connections. The next call opens another."""
        self._requesters.current().close()

    async def __aenter__(self) -> "Client":
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()


class Store:
    """A slot of opaque text that all of this user's programs can reach. See `Client.store`."""

    def __init__(self, requesters: Requesters, name: str) -> None:
        self._requesters = requesters
        self._name = name

    async def load(self) -> str | None:
        """The text as it was saved, or `None` if the slot is empty."""
        return await self._requesters.current().load(self._name)

    async def save(self, text: str | None) -> None:
        """Replaces the text, and returns once it is on disk. `None` empties the slot."""
        await self._requesters.current().save(self._name, text)


shared = Client()
token = shared.token
fetch = shared.fetch
pace = shared.pace
is_refusal = shared.is_refusal
status = shared.status
watch = shared.watch
store = shared.store
