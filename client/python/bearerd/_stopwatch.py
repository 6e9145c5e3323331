"""A call's time, kept on the caller's own clock, since the daemon's may differ."""

import time

from ._wire import Token, decode, decode_token
from .errors import RateLimitedError

SHORTEST_LIMIT_MS = 5000
"""An order's. It holds for every call if the daemon is too old to state a limit."""


class Stopwatch:
    """Runs from when the caller asked. A steady clock stops while the machine sleeps, and the wall
    clock can be set back, so the one that has run further counts."""

    def __init__(self) -> None:
        self._wall, self._steady = time.time(), time.monotonic()

    def waited_ms(self) -> int:
        """The time so far."""
        return int(1000 * max(time.time() - self._wall, time.monotonic() - self._steady))

    def take(self, line: bytes) -> Token:
        """The token in a reply to `pace`, unless a frozen daemon or tunnel has made it late."""
        if self.waited_ms() <= decode(line).get("time_limit_ms", SHORTEST_LIMIT_MS):
            return decode_token(line)
        error = RateLimitedError(
            "the call's turn came too late, so it was not sent; make it again if it is still wanted"
        )
        error.retry_after = 1
        raise error
