"""Following an account's token, through passing failures and restarts of the daemon."""

import logging
import math
import os

from ._connection import Connection
from ._exchange import START_MAY_HELP, Exchanges
from ._pin import Pin
from ._wire import Token, decode_token, encode
from .errors import BusyError, IssuerUnavailableError, NoAnswerError, RateLimitedError

PASSING = (IssuerUnavailableError, RateLimitedError, BusyError)
# Keeps a daemon that is stopping, or crashing, from being asked in a tight loop.
PAUSE = 0.1

log = logging.getLogger("bearerd")


class Following:
    """One watcher, on a connection of its own."""

    def __init__(self, exchanges: Exchanges, account: str | None) -> None:
        self._exchanges = exchanges
        self._exchange = exchanges.current()
        self._pin = Pin("watch")
        self._account = account
        self._connection: Connection | None = None
        self._told: Token | None = None

    async def next(self) -> Token:
        """The current token at first, and then each new one."""
        while True:
            try:
                token = await self._hear() or await self._fetch()
            except PASSING as error:
                log.warning("still watching: %s", error)
                if self._connection is None:
                    await self._exchange.driver.sleep(error.retry_after or 1)
                continue
            if self._told is None or token.access_token != self._told.access_token:
                self._told = token
                return token

    def close(self) -> None:
        """Ends the watch."""
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    async def _fetch(self) -> Token:
        exchange = self._exchanges.current()
        token = self._pin.check(await exchange.token(self._account))
        self._exchange = exchange
        return token

    def _is_outdated(self) -> bool:
        return self._exchanges.current() is not self._exchange

    async def _hear(self) -> Token | None:
        """The daemon's next token, or `None` if an ordinary fetch must give it or start it."""
        if self._told is None or self._is_outdated():
            self.close()
            return None
        request = b""
        try:
            if self._connection is None or self._connection.pid != os.getpid():
                self.close()
                self._connection = await self._exchange.connect()
                request = encode("watch", account=self._told.id)
            token = decode_token(await self._connection.ask(request, math.inf))
            if not self._is_outdated():
                return token
        except (*START_MAY_HELP, BusyError, NoAnswerError):
            pass
        self.close()
        await self._exchange.driver.sleep(PAUSE)
        return None
