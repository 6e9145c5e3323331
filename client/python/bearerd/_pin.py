"""Keeping a long-lived object on one account."""

from ._wire import Token
from .errors import BadSetupError


class Pin:
    """The account of the first token that an `Auth` or a watch got. Whoever kept that object
    takes it to be that account's, and may be wrong about which of two is the paper one."""

    def __init__(self, keeper: str) -> None:
        self._keeper = keeper
        # Of two threads that are first at once, `setdefault` lets one win.
        self._first: dict[None, str] = {}

    def check(self, token: Token) -> Token:
        """`token`, unless it is another account's."""
        first = self._first.setdefault(None, token.id)
        if token.id != first:
            raise BadSetupError(
                f"the environment now means {token.id}, but this {self._keeper} began on {first}; "
                "make a new one, or set the variables before its first use"
            )
        return token
