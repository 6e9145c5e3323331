"""Where a token may be sent."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from ._wire import Token
from .errors import BadSetupError

DEFAULT_PORTS = {"http": 80, "https": 443}


def origin_of(url: str) -> str:
    """The scheme, host and port, always spelled the same way."""
    parts = urlsplit(url.strip())
    if parts.scheme not in DEFAULT_PORTS or not parts.hostname:
        raise BadSetupError("an origin needs a scheme and a host, as in https://api.example.com")
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    return f"{parts.scheme}://{host}:{parts.port or DEFAULT_PORTS[parts.scheme]}"


class Origins:
    """A token's own origin, and those that the program's author added."""

    def __init__(self, allowed: Iterable[str]) -> None:
        urls = [allowed] if isinstance(allowed, str) else allowed
        self._allowed = {origin_of(url) for url in urls}

    def require(self, token: Token, url: str) -> None:
        """Fails unless `token` may go to `url`."""
        origin = origin_of(url)
        if origin not in self._allowed and not (token.origin and origin == origin_of(token.origin)):
            raise BadSetupError(
                f"the token is for {token.origin or 'no origin'}, so it is not sent to {origin}; "
                "correct the URL, or name that origin in allow_origins"
            )
