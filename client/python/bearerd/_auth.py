"""The authenticated call: take a turn, add the token, and resend once after a refusal."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Generator, Iterable
from typing import Any

from . import _blocking, aio
from ._driver import finish
from ._exchange import LONGEST_REFUSAL, Exchange
from ._origin import Origins
from ._peek import Peeked, may_be_short, media_type
from ._pin import Pin
from ._turn import Waits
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
        waits = Waits(self._exchange(_blocking.shared), request, self._library)
        token = finish(self._first_turn(waits, request))
        for is_resend in False, True:
            # The library itself drops this header from a redirect to another origin.
            request.headers["Authorization"] = token.authorization
            response = yield request
            raw = self._peekable(response).peek() if _wants_peek(response) else None
            refused = finish(self._report_if_refused(waits.exchange, token, response, raw))
            if not refused or is_resend or not self._may_resend(request, response):
                return
            token = finish(self._second_turn(waits, token, response))

    async def async_auth_flow(self, request: Any) -> AsyncGenerator[Any, Any]:
        """The flow of an asyncio HTTP client."""
        waits = Waits(self._exchange(aio.shared), request, self._library)
        token = await self._first_turn(waits, request)
        for is_resend in False, True:
            request.headers["Authorization"] = token.authorization
            response = yield request
            raw = await self._peekable(response).apeek() if _wants_peek(response) else None
            # A caller that is cancelled now must not leave a dead token in service.
            report = self._report_if_refused(waits.exchange, token, response, raw)
            refused = await asyncio.shield(report)
            if not refused or is_resend or not self._may_resend(request, response):
                return
            token = await self._second_turn(waits, token, response)

    def _exchange(self, default: _blocking.Client | aio.Client) -> Exchange:
        client = self._client or default
        if not isinstance(client, type(default)):
            raise TypeError(
                "pair Client with bearerd.Client, and AsyncClient with bearerd.aio.Client"
            )
        return client._exchanges.current()

    async def _first_turn(self, waits: Waits, request: Any) -> Token:
        token = self._pin.check(await waits.token(self._account))
        if not request.url.host and token.origin:
            request.url = self._library.URL(token.origin).join(request.url)
            request.headers["Host"] = request.url.netloc.decode()
        self._origins.require(token, str(request.url))
        return await waits.turn(token)

    async def _second_turn(self, waits: Waits, refused: Token, response: Any) -> Token:
        self._peekable(response).abandon()
        if refused.call_headers is None:
            return await waits.token(refused.id)
        # A turn comes with the new token, and the daemon knows how long this call may wait for it.
        return await waits.turn(refused)

    def _peekable(self, response: Any) -> Peeked:
        response.stream = peeked = self._peeked(response.stream)
        return peeked

    def _may_resend(self, request: Any, response: Any) -> bool:
        # Behind a redirect, it is a later request that was refused: the first may have run.
        return response.request is request and isinstance(request.stream, self._library.ByteStream)

    async def _report_if_refused(
        self, exchange: Exchange, token: Token, response: Any, raw: bytes | None
    ) -> bool:
        refused = await self._is_refusal(exchange, token, response, raw)
        if refused:
            await exchange.report(token)
        return refused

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
