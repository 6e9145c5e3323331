"""Authentication for httpx: `httpx.Client(auth=bearerd.httpx.Auth("ls"))`."""

import httpx

from ._auth import AuthFlows
from ._short_body import PrefixedStream

__all__ = ["Auth"]


class _Stream(PrefixedStream, httpx.SyncByteStream, httpx.AsyncByteStream):
    pass


class Auth(AuthFlows, httpx.Auth):
    """Adds the account's token to calls to its origin, and resends a refused call once."""

    _library = httpx
    _prefixed_stream = _Stream
