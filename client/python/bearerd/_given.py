"""What differs at the endpoint that `BEARERD_SOCKET` names, where no program is run."""

import hashlib
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ._connection import RUN_AS_OWNER
from ._wire import Token, decode
from .errors import (
    BadCredentialsError,
    BadSetupError,
    BusyError,
    Error,
    NoAnswerError,
    NoDaemonError,
    UnknownAccountError,
    WrongUserError,
)

VARIABLE = "BEARERD_SOCKET"
OUTAGE_PATIENCE = 1.0
"""How long a request outlasts an endpoint that is down, as one is while its daemon is replaced."""
CLOCK_TOLERANCE = 2
"""Seconds within which the daemon's clock is taken to be ours."""
PIPE_PREFIX = "\\\\.\\pipe\\"
REAL_WORDS = ("real", "prod", "production", "live")
VIRTUAL_WORDS = ("virtual", "paper", "mock", "sandbox", "test")
KEY = "APP_?KEY|CLIENT_ID"
BASE_URL = "BASE_?URL"


def is_given(variables: Mapping[str, str]) -> bool:
    """Whether the variable has a value, right or wrong."""
    return bool(_tidy(variables.get(VARIABLE, "")))


def endpoint(variables: Mapping[str, str]) -> str:
    """The socket or pipe that the variable names."""
    path = _tidy(variables[VARIABLE])
    if sys.platform == "win32" and not path.lower().startswith(PIPE_PREFIX):
        raise BadSetupError(f"{VARIABLE} must be a pipe's name, as in {PIPE_PREFIX}NAME")
    if not Path(path).is_absolute():
        raise BadSetupError(
            f"{VARIABLE} must be an absolute path (`~` and variables are not expanded)"
        )
    # `Path.is_dir` would raise under a folder that is another user's.
    if sys.platform != "win32" and os.path.isdir(path):  # noqa: PTH112
        raise BadSetupError(f"{VARIABLE} names a folder; set it to the socket itself")
    return path


def explain(variables: Mapping[str, str], error: Error) -> Error:
    """`error`, with a remedy that works from this side of the endpoint."""
    place = f"{_tidy(variables[VARIABLE])}, which {VARIABLE} names"
    if isinstance(error, NoDaemonError | BusyError | NoAnswerError):
        error = (NoAnswerError if isinstance(error, NoAnswerError) else BusyError)(
            f"no daemon answers at {place}; "
            "try later, or check the daemon and whatever forwards its socket"
        )
        error.retry_after = 1
    elif isinstance(error, WrongUserError):
        error.args = (f"{place}, is another user's; {RUN_AS_OWNER}",)
    elif isinstance(error, UnknownAccountError | BadCredentialsError):
        error.args = (f"{error} (on the daemon's side of {VARIABLE})",)
    return error


def on_own_clock(token: Token, line: bytes, asked_at: float) -> Token:
    """The `token` of a `line`, with its end on this machine's clock. Counted from the line's
    arrival, a sleep since `asked_at` would lengthen its life."""
    if not isinstance(left := decode(line).get("expires_in"), int):
        return token
    own = int(asked_at) + left
    is_off = abs(own - token.expires_at) > CLOCK_TOLERANCE
    return replace(token, expires_at=own) if is_off else token


def resolve(variables: Mapping[str, str], account: str | None) -> str | None:
    """What to ask the daemon for. A stand-in key means its own account."""
    if account is None or _is_id(account):
        return account and _tidy(account)
    name = _tidy(account).lower()
    keys = _settings(variables, name, KEY).values()
    return next((behind for key, behind in _stand_ins(variables) if key in keys), name)


def check(variables: Mapping[str, str], account: str | None, token: Token) -> None:
    """Fails unless `token` fits the key, market and base URL that are set for the name `account`.
    The daemon's account of that name may be a real one where the caller means paper."""
    if "/" in token.id or (account is not None and _is_id(account)):
        return
    issuer = token.id.partition("@")[0]
    name = None if account is None else _tidy(account)
    wrapped = [key for key, behind in _stand_ins(variables) if behind == token.id]
    words = VIRTUAL_WORDS if token.market == "virtual" else REAL_WORDS

    def settings(role: str) -> dict[str, str]:
        return _settings(variables, name or issuer, role, any_suffix=name is None)

    def is_its_key(key: str) -> bool:
        digest = hashlib.sha256(os.fsencode(f"{issuer}\0{token.origin}\0{key}")).hexdigest()
        return key in wrapped or token.id == f"{issuer}@{digest[:16]}"

    # `run` points the base URL at its gateway.
    urls = {} if wrapped else settings(BASE_URL) or _settings(variables, issuer, BASE_URL)
    misfits = [
        *(it for it, key in settings(KEY).items() if not is_its_key(key)),
        *(it for it, word in settings("MARKET").items() if word.lower() not in words),
        *(it for it, url in urls.items() if not f"{url.lower()}/".startswith(f"{token.origin}/")),
    ]
    if misfits:
        raise BadSetupError(
            f"{misfits[0]} is not known to fit {token.id}, the daemon's account of that name; "
            f"correct or unset {misfits[0]}, or ask by id"
        )


def _settings(
    variables: Mapping[str, str], name: str, role: str, any_suffix: bool = False
) -> dict[str, str]:
    """The variables of the account `name` that have `role`, as `ACME_MARKET_B` is of `acme:b`."""
    issuer, colon, rest = name.partition(":")
    suffix = r"(_[\w-]+)?" if any_suffix else re.escape(colon and f"_{rest}")
    # The variables' first word may be longer than the issuer's name.
    pattern = f"{re.escape(issuer.replace('-', '_'))}[A-Z]*_({role}){suffix}"
    named = (it for it in variables if re.fullmatch(pattern, it, re.IGNORECASE))
    return {it: value for it in named if (value := _tidy(variables[it]))}


def _stand_ins(variables: Mapping[str, str]) -> list[tuple[str, str]]:
    return re.findall(r"(\S*?)=(\S+)", variables.get("BEARERD_STAND_INS", ""))


def _is_id(account: str) -> bool:
    return "@" in account or "/" in account


def _tidy(value: str) -> str:
    value = value.lstrip("\ufeff").strip()
    is_quoted = value[:1] + value[1:][-1:] in ('""', "''", "\u201c\u201d", "\u2018\u2019")
    return value[1:-1].strip() if is_quoted else value
