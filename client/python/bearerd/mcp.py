"""The official MCP SDK's auth hooks, on a login that `bearerd login URL` made."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing

import httpx2
from mcp.client.oauth import BearerAuth

from . import aio
from ._origin import Origins

__all__ = ["Auth"]


class Auth(BearerAuth):
    """The SDK's `BearerAuth`, with the daemon's token for `account`: usually the server's URL."""

    def __init__(
        self, account: str, *, client: aio.Client | None = None, allow_origins: Iterable[str] = ()
    ) -> None:
        self._daemon = daemon = client or aio.shared
        self._account = account
        self._origins = Origins(allow_origins)
        super().__init__(
            lambda: daemon.token(account),
            on_unauthorized=lambda refused: daemon.token(account, refused=refused),
        )

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        """The SDK's flow, for the token's own origin only: its hooks are not told the URL."""
        self._origins.require(await self._daemon.fetch(self._account), str(request.url))
        async with aclosing(super().async_auth_flow(request)) as flow:
            try:
                request = await anext(flow)
                while True:
                    request = await flow.asend((yield request))
            except StopAsyncIteration:
                return
