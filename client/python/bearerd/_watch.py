"""Following an account's token, through passing failures and restarts of the daemon."""

import logging
import math
import os

from ._connection import Connection
from ._pin import Pin
from ._requester import START_MAY_HELP, Requesters
from ._wire import Token, decode_token, encode
from .errors import BusyError, IssuerUnavailableError, NoAnswerError, RateLimitedError

PASSING = (IssuerUnavailableError, RateLimitedError, BusyError)
# Keeps a daemon that is stopping, or crashing, from being asked in a tight loop.
PAUSE = 0.1

log = logging.getLogger("bearerd")


class Watcher:
    """One watcher, on a connection of its own."""

    def __init__(self, requesters: Requesters, account: str | None) -> None:
        self._requesters = requesters
        self._requester = requesters.current()
        self._pin = Pin("watch")
        self._account = account
        self._connection: Connection | None = None
        self._last_given: Token | None = None

    async def next(self) -> Token:
        """The current token at first, and then each new one."""
        while True:
            try:
                token = await self._read_line() or await self._fetch()
            except PASSING as error:
                log.warning("still watching: %s", error)
                if self._connection is None:
                    await self._requester.waiter.sleep(error.retry_after or 1)
                continue
            if self._last_given is None or token.access_token != self._last_given.access_token:
                self._last_given = token
                return token

    def close(self) -> None:
        """Ends the watch."""
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    async def _fetch(self) -> Token:
        requester = self._requesters.current()
        token = self._pin.check(await requester.token(self._account))
        self._requester = requester
        return token

    def _is_outdated(self) -> bool:
        return self._requesters.current() is not self._requester

    async def _read_line(self) -> Token | None:
        """The daemon's next token, or `None` if an ordinary fetch must give it or start it."""
        if self._last_given is None or self._is_outdated():
            self.close()
            return None
        request = b""
        try:
            if self._connection is None or self._connection.pid != os.getpid():
                self.close()
                self._connection = await self._requester.connect()
                request = encode("watch", account=self._last_given.id)
            token = decode_token(await self._connection.ask(request, math.inf))
            if not self._is_outdated():
                # The line may have lain unread, and only a fresh one relates the daemon's clock.
                return None if self._requester.is_given else token
        except (*START_MAY_HELP, BusyError, NoAnswerError):
            pass
        self.close()
        await self._requester.waiter.sleep(PAUSE)
        return None
