"""The protocol's lines, and what they mean. No I/O."""

import json
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import Any, TypedDict

from .errors import BadRequestError, Error, NoAnswerError

MAX_LINE_BYTES = 1 << 20

Reply = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Token:
    """A working token. Ask again for each use, since another may replace it at any time."""

    access_token: str = field(repr=False)
    token_type: str
    expires_at: int
    """When it stops being served, in Unix seconds on this machine's clock."""
    id: str
    """The account that it belongs to."""
    origin: str
    """The origin that it is for."""
    market: str | None = None
    call_headers: tuple[str, ...] | None = None
    """The headers by which the issuer names a call. `None` if its calls are not paced."""
    token_header: str | None = None
    """The header that takes the bare token, if the server wants no `Authorization: Bearer`."""

    @property
    def authorization(self) -> str:
        """The value of an `Authorization` header."""
        return f"{self.token_type} {self.access_token}"

    @property
    def header(self) -> tuple[str, str]:
        """The name and the value of the header that carries it."""
        if self.token_header:
            return self.token_header, self.access_token
        return "Authorization", self.authorization


class HttpCall(TypedDict):
    """As much of a request as the daemon needs to name it."""

    method: str
    path: str
    headers: dict[str, str]


class AccountStatus(TypedDict):
    """One account. Its key and token are masked."""

    id: str
    names: list[str]
    market: str | None
    origin: str
    key: str | None
    state: str
    token: str | None
    expires_at: int | None
    renews_at: int | None
    issuances: int
    fetches: int
    calls: dict[str, int] | None
    last_error: dict[str, Any] | None


class Status(TypedDict):
    """The daemon and its accounts, as `bearerd status --json` prints them."""

    version: str
    pid: int
    mode: str
    started_at: int
    program: str
    endpoint: str
    holders: list[int]
    warnings: list[str]
    accounts: list[AccountStatus]


class Rejection(Enum):
    """Why the API did not run a call, as the daemon reads its response."""

    REFUSED_TOKEN = auto()
    TOO_FAST = auto()


def encode(op: str, **fields: str | int | HttpCall | None) -> bytes:
    """The line for a request, without the fields that are `None`."""
    request = {"v": 1, "op": op} | {
        name: value for name, value in fields.items() if value is not None
    }
    try:
        line = json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode()
    except UnicodeEncodeError:
        raise BadRequestError("the text has a lone surrogate; encode such data as base64") from None
    if len(line) >= MAX_LINE_BYTES:
        raise BadRequestError("a request holds at most 1 MiB, and a slot 128 KiB; send less")
    return line + b"\n"


def decode(line: bytes) -> Reply:
    """The fields of a success. A failure is raised."""
    try:
        reply: Reply = json.loads(line)
        if reply["ok"] is True:
            return reply
        error = _failure(reply["error"])
    except (ValueError, LookupError, TypeError, RecursionError):
        error = garbled()
    # Raised out here, since the parser's own exception holds the line.
    raise error


def take(reply: Reply, name: str, *kinds: type) -> Any:
    """A field that the reply must have."""
    if name not in reply or not isinstance(reply[name], kinds):
        raise garbled()
    return reply[name]


# The daemon sends the same line many times, and parsing costs a third of a round trip.
@lru_cache(maxsize=32)
def decode_token(line: bytes) -> Token:
    """The token in a reply line."""
    reply = decode(line)
    call_headers = reply.get("call_headers")
    return Token(
        access_token=take(reply, "access_token", str),
        token_type=take(reply, "token_type", str),
        expires_at=take(reply, "expires_at", int),
        id=take(reply, "id", str),
        origin=reply.get("origin", ""),
        market=reply.get("market"),
        call_headers=tuple(call_headers) if isinstance(call_headers, list) else None,
        token_header=reply.get("token_header"),
    )


def garbled() -> Error:
    """The error for a line that is no reply."""
    return NoAnswerError("the daemon's reply cannot be read; run `bearerd restart`")


def _failure(fields: Reply) -> Error:
    error = Error.by_code.get(fields["code"], Error)(fields["message"])
    error.code = fields["code"]
    error.retry_after = fields.get("retry_after")
    error.issuer_code = fields.get("issuer_code")
    return error
