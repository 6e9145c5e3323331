"""Authentication for httpx2: `httpx2.Client(auth=bearerd.httpx2.Auth("ls"))`."""

import httpx2

from ._auth import AuthFlows
from ._short_body import PrefixedStream

__all__ = ["Auth"]


class _Stream(PrefixedStream, httpx2.SyncByteStream, httpx2.AsyncByteStream):
    pass


class Auth(AuthFlows, httpx2.Auth):
    """Adds the account's token to calls to its origin, and resends a refused call once."""

    _library = httpx2
    _prefixed_stream = _Stream
