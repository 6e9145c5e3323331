"""The blocking client."""

import os
from collections.abc import Generator, Mapping
from contextlib import closing

from ._requester import TIMEOUT, Requesters
from ._waiter import Blocking, run_blocking
from ._watch import Watcher
from ._wire import Status, Token


class Client:
    """Kept connections to the daemon, which it starts if need be. Threads and forks may share it.

    `program` and `env` are the `bearerd` to run and its whole environment. `timeout` bounds each
    wait for that program or the daemon, in seconds.
    """

    def __init__(
        self,
        *,
        program: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        self._requesters = Requesters(Blocking(), program, env, timeout)

    def token(self, account: str | None = None, *, refused: Token | str | None = None) -> str:
        """The text of a working token. Pass one that the API turned down as `refused`."""
        return self._requesters.current().blocking_token(account, refused).access_token

    def fetch(self, account: str | None = None, *, refused: Token | str | None = None) -> Token:
        """`token`, with its expiry, account and origin."""
        return self._requesters.current().blocking_token(account, refused)

    def pace(self, account: str | None, call: str) -> Token:
        """Waits for a turn in the key's call budget, and gives the token to make `call` with.

        `call` is the issuer's name for it, such as `t1102`. After `RateLimitedError`, do not send.
        """
        return run_blocking(self._requesters.current().pace(account, call))

    def is_refusal(self, token: Token, status: int, body: bytes | str) -> bool:
        """Whether a response says that `token` was refused, and so that the call did not run."""
        return run_blocking(self._requesters.current().is_refusal(token, status, body))

    def status(self) -> Status:
        """The daemon and its accounts. Starts nothing and issues nothing."""
        return run_blocking(self._requesters.current().status())

    def watch(self, account: str | None = None) -> Generator[Token, None, None]:
        """The current token, and then each new one. Only a failure that will not pass ends it."""
        with closing(Watcher(self._requesters, account)) as watcher:
            while True:
                yield run_blocking(watcher.next())

    def store(self, name: str) -> "Store":
        """The daemon's slot `name`."""
        return Store(self._requesters, name)

    def close(self) -> None:
        """Closes the kept connections. The next call opens another."""
        self._requesters.current().close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Store:
    """A slot of opaque text that all of this user's programs can reach. See `Client.store`."""

    def __init__(self, requesters: Requesters, name: str) -> None:
        self._requesters = requesters
        self._name = name

    def load(self) -> str | None:
        """The text as it was saved, or `None` if the slot is empty."""
        return run_blocking(self._requesters.current().load(self._name))

    def save(self, text: str | None) -> None:
        """Replaces the text, and returns once it is on disk. `None` empties the slot."""
        run_blocking(self._requesters.current().save(self._name, text))


shared = Client()
