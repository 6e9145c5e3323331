"""Bearer tokens from the bearerd daemon: `bearerd.token("ls")`.

These functions belong to one shared `Client`. `bearerd.aio` has the same for asyncio.
"""

from ._blocking import Client, Store
from ._blocking import shared as _shared
from ._wire import AccountStatus, Status, Token
from .errors import Error

token = _shared.token
fetch = _shared.fetch
pace = _shared.pace
is_refusal = _shared.is_refusal
status = _shared.status
watch = _shared.watch
store = _shared.store

__all__ = [
    "AccountStatus",
    "Client",
    "Error",
    "Status",
    "Store",
    "Token",
    "fetch",
    "is_refusal",
    "pace",
    "status",
    "store",
    "token",
    "watch",
]
