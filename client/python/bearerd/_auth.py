"""The authenticated call: take a turn, add the token, and resend only what did not run."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Generator, Iterable
from typing import Any

from . import _blocking, aio
from ._origin import Origins
from ._pin import Pin
from ._requester import LONGEST_REFUSAL, Requester
from ._short_body import PrefixedStream, may_be_short, media_type
from ._token_header import add_token, carries
from ._turn import RequestWaits
from ._waiter import run_blocking
from ._wire import Rejection, Token
from .errors import Error

log = logging.getLogger("bearerd")


class AuthFlows:
    """Both of an `Auth`'s flows, for the library that a subclass names."""

    _library: Any
    _prefixed_stream: type[PrefixedStream]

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
        waits = RequestWaits(self._requester(_blocking.shared), request, self._library)
        token: Token | None = run_blocking(self._first_turn(waits, request))
        rejections: list[Rejection] = []
        while token:
            add_token(request, token, self._library)
            response = yield request
            raw = self._wrap_stream(response).peek() if _wants_peek(response) else None
            rejection = run_blocking(self._judge_and_report(waits.requester, token, response, raw))
            if rejection is None or not self._may_resend(request, response):
                return
            rejections.append(rejection)
            token = run_blocking(self._resend_turn(waits, token, response, rejections))

    async def async_auth_flow(self, request: Any) -> AsyncGenerator[Any, Any]:
        """The flow of an asyncio HTTP client."""
        waits = RequestWaits(self._requester(aio.shared), request, self._library)
        token: Token | None = await self._first_turn(waits, request)
        rejections: list[Rejection] = []
        while token:
            add_token(request, token, self._library)
            response = yield request
            raw = await self._wrap_stream(response).apeek() if _wants_peek(response) else None
            # A caller that is cancelled now must not leave a dead token in service.
            report = self._judge_and_report(waits.requester, token, response, raw)
            rejection = await asyncio.shield(report)
            if rejection is None or not self._may_resend(request, response):
                return
            rejections.append(rejection)
            token = await self._resend_turn(waits, token, response, rejections)

    def _requester(self, default: _blocking.Client | aio.Client) -> Requester:
        client = self._client or default
        if not isinstance(client, type(default)):
            raise TypeError(
                "pair Client with bearerd.Client, and AsyncClient with bearerd.aio.Client"
            )
        return client._requesters.current()

    async def _first_turn(self, waits: RequestWaits, request: Any) -> Token:
        token = self._pin.check(await waits.token(self._account))
        if not request.url.host and token.origin:
            request.url = self._library.URL(token.origin).join(request.url)
            request.headers["Host"] = request.url.netloc.decode()
        self._origins.require(token, str(request.url))
        return await waits.turn(token)

    async def _resend_turn(
        self, waits: RequestWaits, token: Token, response: Any, rejections: list[Rejection]
    ) -> Token | None:
        """The token to send the request again with, or `None` if the program gets `response`."""
        if rejections[-1] is Rejection.TOO_FAST:
            if token.call_headers is None:
                return None
            try:
                token = await waits.turn(token, after_too_fast=True)
            except (Error, self._library.PoolTimeout):
                # The daemon gives no such turn to an order, or once the call's time is over.
                return None
            self._wrap_stream(response).abandon()
            return token
        if rejections.count(Rejection.REFUSED_TOKEN) > 1:
            return None
        self._wrap_stream(response).abandon()
        if token.call_headers is None:
            return await waits.token(token.id)
        # A turn comes with the new token, and the daemon knows how long this call may wait for it.
        return await waits.turn(token)

    def _wrap_stream(self, response: Any) -> PrefixedStream:
        response.stream = stream = self._prefixed_stream(response.stream)
        return stream

    def _may_resend(self, request: Any, response: Any) -> bool:
        # Behind a redirect, it is a later request that was refused: the first may have run.
        return response.request is request and isinstance(request.stream, self._library.ByteStream)

    async def _judge_and_report(
        self, requester: Requester, token: Token, response: Any, raw: bytes | None
    ) -> Rejection | None:
        if not _may_refuse(response):
            return None
        if not carries(response.request, token):
            return None
        body = self._short_body(response, raw)
        if not body and not response.is_error:
            return None
        try:
            rejection = await requester.judge(token, response.status_code, body)
        except Error as error:
            # The response may confirm an order, so no trouble of ours may hide it.
            log.warning("cannot ask whether the token was refused: %s", error)
            return None
        if rejection is Rejection.REFUSED_TOKEN:
            await requester.report(token)
        return rejection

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
