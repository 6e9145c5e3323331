"""The authenticated call: take a turn, add the token, and resend once after a refusal."""

import logging
from collections.abc import AsyncGenerator, Generator, Iterable
from typing import Any

from . import _blocking, aio
from ._driver import finish
from ._exchange import LONGEST_REFUSAL, Exchange, now_ms
from ._origin import Origins
from ._peek import Peeked, may_be_short, media_type
from ._pin import Pin
from ._turn import take_turn
from ._wire import Token
from .errors import Error

log = logging.getLogger("bearerd")


class Flows:
    """Both of an `Auth`'s flows, for the library that a subclass names."""

    _library: Any
    _peeked: type[Peeked]

    def __init__(
        self,
        account: str | None = None,
        *,
        client: _blocking.Client | aio.Client | None = None,
        allow_origins: Iterable[str] = (),
    ) -> None:
        self._account = account
        self._client = client
        self._origins = Origins(allow_origins)
        self._pin = Pin("Auth")

    def sync_auth_flow(self, request: Any) -> Generator[Any, Any, None]:
        """The flow of a blocking HTTP client."""
        exchange = self._exchange(_blocking.shared)
        token = finish(self._authorize(exchange, request))
        response = yield request
        raw = self._peekable(response).peek() if _wants_peek(response) else None
        if finish(self._prepare_resend(exchange, token, request, response, raw)):
            yield request

    async def async_auth_flow(self, request: Any) -> AsyncGenerator[Any, Any]:
        """The flow of an asyncio HTTP client."""
        exchange = self._exchange(aio.shared)
        token = await self._authorize(exchange, request)
        response = yield request
        raw = await self._peekable(response).apeek() if _wants_peek(response) else None
        if await self._prepare_resend(exchange, token, request, response, raw):
            yield request

    def _exchange(self, default: _blocking.Client | aio.Client) -> Exchange:
        client = self._client or default
        if not isinstance(client, type(default)):
            raise TypeError(
                "pair Client with bearerd.Client, and AsyncClient with bearerd.aio.Client"
            )
        return client._exchanges.current()

    async def _authorize(self, exchange: Exchange, request: Any) -> Token:
        """Waits for the request's turn, and puts the token on it."""
        asked_at_ms = now_ms()
        token = self._pin.check(await exchange.token(self._account))
        if not request.url.host and token.origin:
            request.url = self._library.URL(token.origin).join(request.url)
            request.headers["Host"] = request.url.netloc.decode()
        self._origins.require(token, str(request.url))
        token = await take_turn(exchange, token, request, asked_at_ms, self._library)
        # The library itself drops this header from a redirect to another origin.
        request.headers["Authorization"] = token.authorization
        return token

    def _peekable(self, response: Any) -> Peeked:
        response.stream = peeked = self._peeked(response.stream)
        return peeked

    async def _prepare_resend(
        self, exchange: Exchange, token: Token, request: Any, response: Any, raw: bytes | None
    ) -> bool:
        """Reports a refused token, and authorizes the request anew if it may be sent again."""
        if not await self._is_refusal(exchange, token, response, raw):
            return False
        await exchange.token(self._account, token)
        # Behind a redirect, it is a later request that was refused: the first may have run.
        if response.request is not request:
            return False
        if not isinstance(request.stream, self._library.ByteStream):
            return False
        self._peekable(response).abandon()
        await self._authorize(exchange, request)
        return True

    async def _is_refusal(
        self, exchange: Exchange, token: Token, response: Any, raw: bytes | None
    ) -> bool:
        if not _may_refuse(response):
            return False
        if response.request.headers.get("Authorization") != token.authorization:
            return False
        body = self._short_body(response, raw)
        if not body and not response.is_error:
            return False
        try:
            return await exchange.is_refusal(token, response.status_code, body)
        except Error as error:
            # The response may confirm an order, so no trouble of ours may hide it.
            log.warning("cannot ask whether the token was refused: %s", error)
            return False

    def _short_body(self, response: Any, raw: bytes | None) -> bytes:
        try:
            if raw is not None:
                # This undoes the content encoding.
                response = self._library.Response(200, headers=response.headers, content=raw)
            body: bytes = response.content
        except (self._library.ResponseNotRead, self._library.DecodingError):
            return b""
        return body if len(body) <= LONGEST_REFUSAL else b""


def _may_refuse(response: Any) -> bool:
    return bool(response.is_error) or media_type(response).endswith(("/json", "+json"))


def _wants_peek(response: Any) -> bool:
    return not response.is_stream_consumed and _may_refuse(response) and may_be_short(response)
