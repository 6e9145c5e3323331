"""Looking at a short response body while leaving it for the caller to read.

httpx and httpx2 have the same interface and no common types, so theirs appear here as `Any`.
"""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from ._requester import LONGEST_REFUSAL


def media_type(response: Any) -> str:
    """The content type, without its parameters."""
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


def may_be_short(response: Any) -> bool:
    """Whether the headers leave room for a body that is short and soon over."""
    length = response.headers.get("content-length", "")
    is_long = length.isdecimal() and int(length) > LONGEST_REFUSAL
    return not is_long and media_type(response) != "text/event-stream"


class PrefixedStream:
    """A response's stream. It gives again what was taken to look at, and then the rest."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._head = b""
        self._rest: Any = None

    def peek(self) -> bytes | None:
        """The undecoded body, if it is short."""
        self._rest = iter(self._stream)
        return self._head if all(map(self._keep, self._rest)) else None

    async def apeek(self) -> bytes | None:
        """`peek`, for an asynchronous stream."""
        self._rest = aiter(self._stream)
        async for chunk in self._rest:
            if not self._keep(chunk):
                return None
        return self._head

    def abandon(self) -> None:
        """Ends the stream here. httpx reads a response to its end before it resends."""
        self._rest = None

    def __iter__(self) -> Iterator[bytes]:
        yield self._head
        if self._rest is not None:
            yield from self._rest

    async def __aiter__(self) -> AsyncIterator[bytes]:
        yield self._head
        if self._rest is not None:
            async for chunk in self._rest:
                yield chunk

    def close(self) -> None:
        """Releases the connection."""
        self._stream.close()

    async def aclose(self) -> None:
        """Releases the connection."""
        await self._stream.aclose()

    def _keep(self, chunk: bytes) -> bool:
        self._head += chunk
        return len(self._head) <= LONGEST_REFUSAL
