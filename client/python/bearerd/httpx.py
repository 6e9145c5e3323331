"""Authentication for httpx: `httpx.Client(auth=bearerd.httpx.Auth("ls"))`."""

import httpx

from ._auth import Flows
from ._peek import Peeked

__all__ = ["Auth"]


class _Stream(Peeked, httpx.SyncByteStream, httpx.AsyncByteStream):
    pass


class Auth(Flows, httpx.Auth):
    """Adds the account's token to calls to its origin, and resends a refused call once."""

    _library = httpx
    _peeked = _Stream
