"""`BEARERD_SOCKET`: the client needs no program, starts nothing, and outlasts an outage."""

import re
import socket
import sys
import threading
import time
from pathlib import Path
from typing import Any

import pytest

import bearerd
from bearerd._connection import Connection
from bearerd.errors import BadSetupError, BusyError, UnknownAccountError


@pytest.fixture
def far(world):
    """The variables of a caller with the keys and no program, whose daemon is running."""
    assert world.run("start").returncode == 0
    given = f' "{world.home}/bearerd.sock" '
    elsewhere = {"BEARERD_BIN": "/nowhere", "BEARERD_HOME": str(world.home / "far")}
    return world.env | elsewhere | {"BEARERD_SOCKET": given}


def test_it_tries_later_and_carries_on(world, far, connect):
    client = connect(env=far)
    token = client.fetch("ls")
    watch = client.watch("ls")
    assert next(watch) == token == client.fetch()
    client.store("slot").save("text")
    world.run("stop")
    for call in (lambda: client.fetch("ls"), client.status, client.store("slot").load):
        with pytest.raises(BusyError, match=r"BEARERD_SOCKET names; try later") as caught:
            call()
        assert caught.value.retry_after == 1
    world.run("revoke", "ls")
    assert next(watch).access_token == client.token("ls") != token.access_token
    assert client.store("slot").load() == "text"
    with pytest.raises(UnknownAccountError, match="daemon's side"):
        client.fetch("ls:other")
    assert not (world.home / "far").exists()


def test_a_forwarder_that_accepts_and_closes_means_try_later(home, connect):
    def drop_all():
        try:
            while True:
                listener.accept()[0].close()
        except OSError:
            pass

    with socket.create_server(str(home / "s"), family=socket.AF_UNIX) as listener:
        threading.Thread(target=drop_all, daemon=True).start()
        with pytest.raises(BusyError, match="try later"):
            connect(env={"BEARERD_SOCKET": str(home / "s")}).fetch("ls")
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("account", ["ls", None])
def test_a_wrong_variable_is_named(far, account):
    token = bearerd.Client(env=far).fetch(account)
    gateway = {"LS_BASEURL": "http://127.0.0.1:1"}
    other_market = "real" if token.market == "virtual" else "paper"
    wrong = {"LS_MARKET": other_market, "LS_APPKEY": "other", "BEARERD_SOCKET": "a.sock"} | gateway
    for name, value in wrong.items():
        with pytest.raises(BadSetupError, match=f"^{name} "):
            bearerd.Client(env=far | {name: value}).fetch(account)
    wrapped = gateway | {"LS_APPKEY": "other", "BEARERD_STAND_INS": f"other={token.id} "}
    assert bearerd.Client(env=far | wrapped).fetch(account) == token


READ_ONLY_PROGRAM = """
import asyncio, bearerd, bearerd.aio
print(bearerd.token("ls"), asyncio.run(bearerd.aio.Client().token()), flush=True)
bearerd.Client().store("slot").load()
"""


def test_a_read_only_run_gives_a_stand_in_and_no_slot(world):
    world.env["PYTHONPATH"] = str(Path(bearerd.__file__).parents[1])
    ended = world.run("run", "--read-only", "--", sys.executable, "-c", READ_ONLY_PROGRAM)
    assert re.fullmatch(rb"(bearerd-read-only-\S+\s){2}", ended.stdout), ended.stderr
    assert re.search(rb"errors\.\w+: .*read-only", ended.stderr)


@pytest.mark.parametrize("skew", [-7200, -300, 300, 7200])
def test_a_clock_that_differs_changes_nothing(world, far, connect, monkeypatch, skew):
    now, now_ns = time.time, time.time_ns
    monkeypatch.setattr(time, "time", lambda: now() + skew)
    monkeypatch.setattr(time, "time_ns", lambda: now_ns() + skew * 10**9)
    client = connect(env=far)
    watch = client.watch("ls")
    tokens = [client.pace("ls", "CSPAT00601"), client.fetch("ls"), next(watch)]
    client.fetch("ls", refused=tokens[0])
    for token in [*tokens, next(watch)]:
        assert token.expires_at - time.time() == pytest.approx(3600, abs=200)


def test_a_sleep_before_the_reply_is_read_does_not_lengthen_the_token(far, connect, monkeypatch):
    client = connect(env=far)
    end, now, ask = client.fetch("ls").expires_at, time.time, Connection.ask

    async def ask_and_sleep(*arguments: Any) -> bytes:
        line = await ask(*arguments)
        monkeypatch.setattr(time, "time", lambda: now() + 7200)
        return line

    monkeypatch.setattr(Connection, "ask", ask_and_sleep)
    assert client.fetch("ls").expires_at <= end
