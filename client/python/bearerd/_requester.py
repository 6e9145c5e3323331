"""What a client does to get an answer, written once for both waiters.

A connection leaves the pool for a whole request and returns only after its reply. So callers never
read each other's replies, and one that is cancelled takes its connection with it. There is no lock
for a fork to leave held: each step on shared state is one operation of a list or a dict.
"""

import logging
import math
import os
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar, cast

from . import _given
from ._connection import Connection
from ._environment import Environment
from ._launcher import Launcher
from ._stopwatch import Stopwatch
from ._waiter import Waiter, run_blocking
from ._wire import HttpCall, Rejection, Reply, Status, Token, decode, decode_token, encode, take
from .errors import (
    BadCredentialsError,
    BusyError,
    Error,
    NoAnswerError,
    NoDaemonError,
    UnknownAccountError,
)

T = TypeVar("T")
Request = bytes | Callable[[], bytes]
"""A line, or what makes it anew for each try."""

log = logging.getLogger("bearerd")

TIMEOUT = 35.0
"""Longer than the daemon and the command wait, so that their own error arrives first."""
STATUS_TIMEOUT = 5.0
REPORT_PATIENCE = 0.25
"""The daemon acts on a report at once, but its reply comes only with the next token."""
LONGEST_REFUSAL = 4096
LONGEST_PAUSE = 0.25
MAX_IDLE_CONNECTIONS = 8
START_MAY_HELP = (NoDaemonError, UnknownAccountError, BadCredentialsError)


class Requesters:
    """A client's requester. A change to the variables may change the daemon and what each name
    means, so it begins a new one. A call that is under way ends on the old."""

    def __init__(
        self,
        waiter: Waiter,
        program: str | os.PathLike[str] | None,
        env: Mapping[str, str] | None,
        timeout: float,
    ) -> None:
        if not 0 < timeout < math.inf:
            raise ValueError("timeout must be a positive number of seconds")
        self._given = None if env is None or env is os.environ else dict(env)
        self._begin = partial(Requester, waiter, program, timeout=timeout)
        self._latest = self._begin(Environment(self._given))

    def current(self) -> "Requester":
        """The one for the variables as they are now."""
        requester = self._latest
        if not requester.environment.is_current():
            requester.close()
            self._latest = requester = self._begin(Environment(self._given))
        return requester


class Requester:
    """The kept connections, and what the command has told us, for one state of the variables.

    A `deadline` is a time of `time.monotonic`, at which every wait ends with `NoAnswerError`.
    """

    def __init__(
        self,
        waiter: Waiter,
        program: str | os.PathLike[str] | None,
        environment: Environment,
        timeout: float,
    ) -> None:
        self.waiter = waiter
        self.environment = environment
        self._launcher = Launcher(program, environment, timeout)
        self.is_given = _given.is_given(environment.variables)
        self._timeout = timeout
        self._endpoint: str | None = None
        self._idle: list[Connection] = []
        # Once a name has meant an account, it means that account here for good: its id and request.
        self._pinned: dict[str | None, tuple[str, bytes]] = {}

    def blocking_token(self, account: str | None, refused: Token | str | None) -> Token:
        """`token` for a blocking waiter. A prompt success skips the coroutines, which would add
        half a round trip's time."""
        pinned = None if refused or self.is_given else self._pinned.get(account)
        connection = self._take_idle() if pinned else None
        if pinned and connection and (line := connection.prompt_success(pinned[1])):
            self._keep(connection)
            return decode_token(line)
        return run_blocking(self.token(account, refused, begun=connection))

    async def token(
        self,
        account: str | None,
        refused: Token | str | None = None,
        deadline: float = math.inf,
        begun: Connection | None = None,
    ) -> Token:
        """A working token, from the socket if possible and else from the command. `begun` is a
        connection on which the request has met no prompt success."""
        if isinstance(refused, Token):
            refused = refused.access_token
        pinned = self._pinned.get(account)
        if pinned is None:
            return await self._first_token(account, refused, deadline)
        account_id, request = pinned
        if refused:
            request = encode("token", account=account_id, refused=refused)
        try:
            return await self._call(request, decode_token, self._timeout, deadline, begun)
        except START_MAY_HELP:
            pass
        return await self._launch(account_id, refused, deadline)

    async def report(self, refused: Token) -> None:
        """Reports a refused token, and does not wait for a slow issuer to replace it."""
        try:
            await self.token(refused.id, refused, time.monotonic() + REPORT_PATIENCE)
        except Error as error:
            # Whoever next needs a token meets this failure, if it lasts.
            log.debug("no token yet in place of a refused one: %s", error)

    async def pace(self, account: str | None, call: str) -> Token:
        """The token, once it is the call's turn."""
        stopwatch = Stopwatch()
        pinned = self._pinned.get(account)
        account_id = pinned[0] if pinned else (await self.token(account)).id
        return await self.turn(account_id, call, stopwatch)

    async def turn(
        self,
        account_id: str,
        call: str | HttpCall,
        stopwatch: Stopwatch,
        deadline: float = math.inf,
        after_too_fast: bool = False,
    ) -> Token:
        """`pace` for a call that is named, or a request that the daemon names."""

        def request() -> bytes:
            return encode(
                "pace",
                account=account_id,
                call=call if isinstance(call, str) else "",
                request=None if isinstance(call, str) else call,
                waited_ms=stopwatch.waited_ms(),
                after_too_fast=after_too_fast or None,
            )

        return await self._call_about(account_id, request, stopwatch.take, deadline)

    async def is_refusal(self, token: Token, status: int, body: bytes | str) -> bool:
        """Whether the daemon reads this response as a refusal of the token."""
        return await self.judge(token, status, body) is Rejection.REFUSED_TOKEN

    async def judge(self, token: Token, status: int, body: bytes | str) -> Rejection | None:
        """`None` unless this response says that the call did not run."""
        data = body.encode(errors="replace") if isinstance(body, str) else body
        text = data.decode(errors="replace") if len(data) <= LONGEST_REFUSAL else ""
        request = encode("judge", account=token.id, status=status, body=text)
        verdict = await self._call_about(token.id, request, decode)
        if take(verdict, "refused", bool):
            return Rejection.REFUSED_TOKEN
        return Rejection.TOO_FAST if verdict.get("too_fast") is True else None

    async def status(self) -> Status:
        """The daemon's status. Starts nothing."""
        if self._endpoint is None and not self.is_given:
            reply = decode(await self._command("status", "--json"))
            self._locate(reply)
        else:
            reply = await self._call(encode("status"), decode, min(self._timeout, STATUS_TIMEOUT))
        return cast(Status, reply)

    async def load(self, name: str) -> str | None:
        """A slot's text."""
        reply = await self._call_slot(name, encode("store_load", name=name))
        return cast(str | None, take(reply, "text", str, type(None)))

    async def save(self, name: str, text: str | None) -> None:
        """Replaces a slot's text, or empties the slot."""
        op = "store_clear" if text is None else "store_save"
        await self._call_slot(name, encode(op, name=name, text=text))

    async def connect(self) -> Connection:
        """A connection that is not from the pool."""
        if self.is_given:
            return await Connection.open(self.waiter, _given.endpoint(self.environment.variables))
        if self._endpoint is None:
            raise NoDaemonError("no daemon is known yet; run `bearerd start`")
        return await Connection.open(self.waiter, self._endpoint, self._launcher)

    def close(self) -> None:
        """Closes the kept connections. The next request opens another."""
        while connection := self._take_idle():
            connection.close()

    async def _first_token(
        self, account: str | None, refused: str | None, deadline: float
    ) -> Token:
        token = await self._launch(account, refused, deadline)
        pinned = (token.id, encode("token", account=token.id))
        self._pinned[token.id] = pinned
        if self._pinned.setdefault(account, pinned) != pinned:
            return await self.token(account, refused, deadline)
        return token

    async def _launch(self, account: str | None, refused: str | None, deadline: float) -> Token:
        if self.is_given:
            variables = self.environment.variables
            request = encode("token", account=_given.resolve(variables, account), refused=refused)
            token = await self._call(request, decode_token, self._timeout, deadline)
            _given.check(variables, account, token)
            return token
        flags = ["--refused"] if refused else []
        names = [] if account is None else ["--", account]
        line = await self._command(
            "token", "--json", *flags, *names, line=refused or "", deadline=deadline
        )
        self._locate(decode(line))
        return decode_token(line)

    async def _call_about(
        self,
        account_id: str,
        request: Request,
        read: Callable[[bytes], T],
        deadline: float = math.inf,
    ) -> T:
        try:
            return await self._call(request, read, self._timeout, deadline)
        except START_MAY_HELP:
            pass
        await self._launch(account_id, None, deadline)
        return await self._call(request, read, self._timeout, deadline)

    async def _call_slot(self, name: str, request: bytes) -> Reply:
        try:
            return await self._call(request, decode, self._timeout)
        except NoDaemonError:
            pass
        # Unlike `start`, this does not fail over a mistake in a broker's variables.
        decode(await self._command("store", "load", "--json", "--", name))
        self._locate(decode(await self._command("status", "--json")))
        return await self._call(request, decode, self._timeout)

    async def _command(self, *arguments: str, line: str = "", deadline: float = math.inf) -> bytes:
        seconds = None if deadline == math.inf else deadline - time.monotonic()
        try:
            return await self.waiter.result(self._launcher.run(*arguments, line=line), seconds)
        except TimeoutError:
            raise NoAnswerError("`bearerd` has not answered yet; try again") from None

    def _locate(self, reply: Reply) -> None:
        endpoint = take(reply, "endpoint", str)
        if endpoint != self._endpoint:
            self._endpoint = endpoint
            self.close()

    async def _call(
        self,
        request: Request,
        read: Callable[[bytes], T],
        patience: float,
        deadline: float = math.inf,
        begun: Connection | None = None,
    ) -> T:
        """Sends one request, connecting again for as long as the daemon drops the connection."""
        pause, give_up_at = 0.0, None
        while True:
            try:
                connection, begun = begun or self._take_idle() or await self.connect(), None
                asked = request if isinstance(request, bytes) else request()
                asked_at = time.time()
                line = await connection.ask(asked, min(patience, deadline - time.monotonic()))
                # After `busy` the daemon has closed it, and the handler below drops it.
                self._keep(connection)
                answer = read(line)
                if self.is_given and isinstance(answer, Token):
                    return cast(T, _given.on_own_clock(answer, line, asked_at))
                return answer
            except Error as failure:
                error, outage = failure, patience
                if self.is_given:
                    # A forwarder whose far end is down drops every connection.
                    error = _given.explain(self.environment.variables, failure)
                    outage = min(patience, _given.OUTAGE_PATIENCE)
                # After a line that is no reply, nobody knows whose the next one is.
                if isinstance(error, BusyError | NoAnswerError):
                    self.close()
                give_up_at = give_up_at or time.monotonic() + outage
                if not isinstance(error, BusyError) or time.monotonic() > min(give_up_at, deadline):
                    raise error from None
            await self.waiter.sleep(pause)
            pause = min(pause * 2 + 0.005, LONGEST_PAUSE)

    def _keep(self, connection: Connection) -> None:
        if len(self._idle) < MAX_IDLE_CONNECTIONS:
            self._idle.append(connection)
        else:
            connection.close()

    def _take_idle(self) -> Connection | None:
        try:
            while (connection := self._idle.pop()).pid != os.getpid():
                connection.close()
        except IndexError:
            return None
        return connection
