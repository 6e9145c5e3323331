"""An HTTP request's turn in the call budget."""

from typing import Any

from ._exchange import Exchange
from ._wire import HttpCall, Token

LEAST_PATIENCE = 0.25
"""A caller that will not wait for a connection still gets a turn that is due."""


async def take_turn(
    exchange: Exchange, token: Token, request: Any, asked_at_ms: int, library: Any
) -> Token:
    """The token to send `request` with, at once. `library` is httpx or httpx2."""
    if token.call_headers is None:
        return token
    # The query and the other headers may hold a secret.
    headers = request.headers
    call = HttpCall(
        method=request.method,
        path=request.url.raw_path.partition(b"?")[0].decode(),
        headers={name: headers[name] for name in token.call_headers if name in headers},
    )
    # The library's own time-outs do not cover an auth. This is its one for waiting to be sent.
    patience = request.extensions.get("timeout", {}).get("pool")
    if patience is not None:
        patience = max(patience, LEAST_PATIENCE)
    try:
        return await exchange.pace_request(token.id, call, asked_at_ms, patience)
    except TimeoutError:
        message = f"no turn in the call budget within {patience:g} s, so the call was not sent"
        raise library.PoolTimeout(message, request=request) from None
