"""The official MCP SDK's auth hooks, on a login that `bearerd login URL` made."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing

import httpx2
from mcp.client.oauth import BearerAuth, Challenge

from . import aio
from ._origin import Origins
from ._pin import Pin
from ._token_header import add_token, carries
from ._turn import RequestWaits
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
        super().__init__(self._text)

    async def _text(self) -> str:
        return self._pin.check(await self._daemon.fetch(self._account)).access_token

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        """The SDK's flow, with a hook for this request: the SDK tells its hooks nothing of one."""
        waits = RequestWaits(self._daemon._requesters.current(), request, httpx2)
        token = self._pin.check(await waits.token(self._account))
        self._origins.require(token, str(request.url))
        own_authorization = {k: v for k, v in request.headers.items() if k == "authorization"}

        async def current() -> str:
            nonlocal token
            token = await waits.token(token.id)
            return token.access_token

        async with aclosing(BearerAuth(current).async_auth_flow(request)) as flow:
            try:
                request = await anext(flow)
                while True:
                    # The token may be renewed during the wait for a turn.
                    token = await waits.turn(token)
                    # The SDK has set a bearer token, whichever header the server wants.
                    request.headers.pop("Authorization", None)
                    request.headers.update(own_authorization)
                    add_token(request, token, httpx2)
                    response = yield request
                    # The SDK's own hook hears of the first refusal only.
                    if _is_refusal(response, token):
                        await asyncio.shield(waits.requester.report(token))
                    request = await flow.asend(response)
            except StopAsyncIteration:
                return


def _is_refusal(response: httpx2.Response, token: Token) -> bool:
    # A redirect to another origin has no token, and a token that lacks a scope still works.
    if not carries(response.request, token):
        return False
    challenge = Challenge.from_response(response, str(response.request.url))
    return challenge is not None and not challenge.insufficient_scope
