"""Authentication for httpx2: `httpx2.Client(auth=bearerd.httpx2.Auth("ls"))`."""

import httpx2

from ._auth import Flows
from ._peek import Peeked

__all__ = ["Auth"]


class _Stream(Peeked, httpx2.SyncByteStream, httpx2.AsyncByteStream):
    pass


class Auth(Flows, httpx2.Auth):
    """Adds the account's token to calls to its origin, and resends a refused call once."""

    _library = httpx2
    _peeked = _Stream
