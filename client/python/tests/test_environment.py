"""A client follows the process's variables, and what was kept never changes account."""

import asyncio
import os
from collections.abc import Callable, Iterator

import httpx
import httpx2
import pytest

import bearerd.httpx
import bearerd.mcp
from bearerd import errors
from conftest import World, sandbox

QUOTE = {"headers": {"tr_cd": "t1102"}, "json": {"t1102InBlock": {"shcode": "005930"}}}


@pytest.fixture
def paper(world: World) -> Iterator[World]:
    """The daemon has a real account, this process no keys, and here is a second sandbox."""
    world.env["LS_MARKET"] = "real"
    world.run("token")
    saved = os.environ.copy()
    for name in [name for name in saved if name.startswith("LS_")]:
        del os.environ[name]
    os.environ["BEARERD_HOME"] = str(world.home)
    with sandbox() as variables:
        yield World(world.home, variables)
    os.environ.clear()
    os.environ.update(saved)


@pytest.mark.parametrize("name", ["ls", None])
def test_keys_that_are_added_or_changed_count_at_once(
    world: World, paper: World, connect: Callable, name: str | None
) -> None:
    client = connect()
    real = client.fetch(name)
    os.environ.update(paper.env)
    assert client.pace(name, "t1102").origin == client.fetch(name).origin == paper.origin
    os.environ.update(world.env)
    assert client.fetch(name) == real
    for variable in [variable for variable in world.env if variable.startswith("LS_")]:
        del os.environ[variable]
    with pytest.raises(errors.AmbiguousAccountError):
        client.fetch(name)


@pytest.mark.parametrize("variable", ["LS_MARKET", "LS_BASEURL"])
def test_a_market_or_base_url_set_later_binds(
    paper: World, connect: Callable, variable: str
) -> None:
    client = connect()
    real = client.fetch("ls")
    os.environ[variable] = paper.env[variable]
    for name in "ls", real.id, None:
        with pytest.raises(errors.BadSetupError, match=variable):
            client.fetch(name)


def test_another_home_is_another_daemon(world: World, paper: World, connect: Callable) -> None:
    client = connect()
    client.store("notes").save("here")
    os.environ["BEARERD_HOME"] = str(world.home / "other")
    with pytest.raises(errors.NoDaemonError):
        client.status()


def test_a_kept_auth_sends_on_neither_account(world: World, paper: World) -> None:
    def send(auth: httpx.Auth) -> httpx.Response:
        return httpx.Client(auth=auth, trust_env=False).post("/stock/market-data", **QUOTE)

    async def send_to_mcp() -> None:
        async with httpx2.AsyncClient(auth=hooks, trust_env=False) as http:
            await http.post(f"{world.origin}/stock/market-data", **QUOTE)

    kept, unused, hooks = bearerd.httpx.Auth("ls"), bearerd.httpx.Auth("ls"), bearerd.mcp.Auth("ls")
    asyncio.run(send_to_mcp())
    os.environ["UNRELATED"] = "1"
    assert send(kept).is_success
    os.environ.update(paper.env)
    for call in lambda: send(kept), lambda: asyncio.run(send_to_mcp()):
        with pytest.raises(errors.BadSetupError, match="this Auth began on"):
            call()
    assert (world.counts()["data_calls"], paper.counts()["data_calls"]) == (2, 0)
    assert send(unused).is_success
    assert paper.counts()["data_calls"] == 1


def test_a_watch_keeps_to_its_account(paper: World, connect: Callable) -> None:
    client = connect()
    tokens = client.watch("ls")
    first = next(tokens)
    os.environ["UNRELATED"] = "1"
    assert client.fetch("ls", refused=first) == next(tokens)
    os.environ.update(paper.env)
    with pytest.raises(errors.BadSetupError, match="this watch began on"):
        next(tokens)
