"""Putting a token on a request of httpx or httpx2, so that no redirect takes it elsewhere."""

from functools import cache
from typing import Any

from ._wire import Token


def add_token(request: Any, token: Token, library: Any) -> None:
    """Makes `request` carry `token`, in place of any earlier one."""
    name, value = token.header
    if token.token_header is None:
        # The library itself drops this header from a redirect to another origin.
        request.headers[name] = value
        return
    request.headers.pop(name, None)
    request.headers = _headers_with_token(library.Headers)(request.headers)
    request.headers.token = (name.encode(), value.encode())


def carries(request: Any, token: Token) -> bool:
    """Whether `request` was sent with `token`."""
    name, value = token.header
    wanted = (name.lower().encode(), value.encode())
    return any((key.lower(), text) == wanted for key, text in request.headers.raw)


@cache
def _headers_with_token(base: Any) -> Any:
    # The library would send any other header on to whatever origin a redirect names. A transport
    # sends `raw`, while a redirect copies the list beneath it, so the token is in `raw` alone.
    class HeadersWithToken(base):  # type: ignore[misc]
        token: tuple[bytes, bytes]

        @property
        def raw(self) -> list[tuple[bytes, bytes]]:
            return [*super().raw, self.token]

    return HeadersWithToken
