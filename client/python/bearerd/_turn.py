"""An HTTP request's waits for a token and for its turn in the call budget."""

import math
import time
from collections.abc import Awaitable
from typing import Any

from ._requester import Requester
from ._stopwatch import Stopwatch
from ._wire import HttpCall, Token
from .errors import NoAnswerError

LEAST_PATIENCE = 0.25
"""A caller that will hardly wait still gets a token that is at hand, and a turn that is due."""


class RequestWaits:
    """Holds one request, and its resends, to the time that began when the program made it.

    The time-outs of `library`, which is httpx or httpx2, do not cover an auth by themselves.
    """

    def __init__(self, requester: Requester, request: Any, library: Any) -> None:
        self.requester = requester
        self._request = request
        self._library = library
        self._stopwatch = Stopwatch()
        timeouts = request.extensions.get("timeout", {})
        # `pool` is how long the program will queue, and `read` how long it waits for a server.
        pool, read = timeouts.get("pool"), timeouts.get("read")
        longest = max((limit for limit in (pool, read) if limit is not None), default=math.inf)
        self._deadline = time.monotonic() + max(longest, LEAST_PATIENCE)
        self._queue_patience = math.inf if pool is None else max(pool, LEAST_PATIENCE)

    async def token(self, account: str | None) -> Token:
        """A working token."""
        work = self.requester.token(account, deadline=self._deadline)
        return await self._by(self._deadline, work, "token")

    async def turn(self, token: Token, after_too_fast: bool = False) -> Token:
        """The token to send the request with, at once."""
        if token.call_headers is None:
            return token
        # The query and the other headers may hold a secret.
        headers = self._request.headers
        call = HttpCall(
            method=self._request.method,
            path=self._request.url.raw_path.partition(b"?")[0].decode(),
            headers={name: headers[name] for name in token.call_headers if name in headers},
        )
        deadline = min(self._deadline, time.monotonic() + self._queue_patience)
        # A later turn is for a resend, which waits for a new token or for the broker: for a server.
        self._queue_patience = math.inf
        work = self.requester.turn(token.id, call, self._stopwatch, deadline, after_too_fast)
        return await self._by(deadline, work, "token or turn in the call budget")

    async def _by(self, deadline: float, work: Awaitable[Token], wanted: str) -> Token:
        try:
            token = await work
            # A busy event loop may read the reply long after it came.
            if time.monotonic() < deadline:
                return token
        except NoAnswerError:
            if time.monotonic() < deadline:
                raise
        message = f"no {wanted} within the request's time-out, so it was not sent"
        raise self._library.PoolTimeout(message, request=self._request)
