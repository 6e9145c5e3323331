"""The official MCP SDK's auth hooks, on a login that `bearerd login URL` made."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing

import httpx2
from mcp.client.oauth import BearerAuth

from . import aio
from ._exchange import now_ms
from ._origin import Origins
from ._pin import Pin
from ._turn import take_turn
from ._wire import Token

__all__ = ["Auth"]


class Auth(BearerAuth):
    """The SDK's `BearerAuth`, with the daemon's token for `account`: usually the server's URL."""

    def __init__(
        self, account: str, *, client: aio.Client | None = None, allow_origins: Iterable[str] = ()
    ) -> None:
        self._daemon = client or aio.shared
        self._account = account
        self._origins = Origins(allow_origins)
        self._pin = Pin("Auth")
        super().__init__(self._text, on_unauthorized=self._text)

    async def _fetch(self, refused: str | None = None) -> Token:
        return self._pin.check(await self._daemon.fetch(self._account, refused=refused))

    async def _text(self, refused: str | None = None) -> str:
        return (await self._fetch(refused)).access_token

    async def _in_turn(self, request: httpx2.Request, token: Token) -> httpx2.Request:
        if token.call_headers is not None:
            exchange = self._daemon._exchanges.current()
            token = await take_turn(exchange, token, request, now_ms(), httpx2)
            # It may have been renewed during the wait.
            request.headers["Authorization"] = token.authorization
        return request

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        """The SDK's flow, for the token's own origin only: its hooks are not told the URL."""
        token = await self._fetch()
        self._origins.require(token, str(request.url))
        async with aclosing(super().async_auth_flow(request)) as flow:
            try:
                request = await anext(flow)
                while True:
                    request = await flow.asend((yield await self._in_turn(request, token)))
            except StopAsyncIteration:
                return
