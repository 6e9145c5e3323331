"""Threads, tasks, loops and forks share a client, and each gets its own replies."""

import asyncio
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest

import bearerd
import bearerd.aio
from conftest import script

NAMES = [f"slot {number}" for number in range(12)]


@pytest.fixture
def client(world):
    with bearerd.Client(env=world.env) as client:
        for name in NAMES:
            client.store(name).save(name)
        yield client


def reads_its_own(client, name):
    assert {client.store(name).load() for _ in range(100)} == {name}


def test_threads(client):
    with ThreadPoolExecutor(len(NAMES)) as threads:
        list(threads.map(lambda name: reads_its_own(client, name), NAMES))


def test_forks(client):
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=reads_its_own, args=(client, name)) for name in NAMES[1:4]]
    for child in children:
        child.start()
    reads_its_own(client, NAMES[0])
    for child in children:
        child.join(60)
    assert [child.exitcode for child in children] == [0, 0, 0]


def test_a_forked_watcher_takes_nothing_from_its_parent(client):
    tokens = client.watch("ls")
    client.token("ls", refused=next(tokens))
    fresh = client.fetch("ls", refused=next(tokens))
    child = multiprocessing.get_context("fork").Process(target=next, args=(tokens,))
    child.start()
    child.join(60)
    assert (child.exitcode, next(tokens)) == (0, fresh)


@pytest.mark.usefixtures("client")
def test_tasks_on_several_loops(world):
    shared = bearerd.aio.Client(env=world.env)

    async def crowd():
        return await asyncio.gather(*(shared.store(name).load() for name in NAMES * 5))

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(lambda _: asyncio.run(crowd()), range(9))) == [NAMES * 5] * 9


@pytest.mark.usefixtures("client")
def test_a_cancelled_tasks_reply_reaches_nobody(world):
    async def scenario():
        async with bearerd.aio.Client(env=world.env) as shared:
            await shared.store(NAMES[0]).load()
            with world.frozen(), pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(shared.store(NAMES[1]).load(), 0.1)
            return await shared.store(NAMES[2]).load()

    assert asyncio.run(scenario()) == NAMES[2]


def test_a_crowd_shares_one_command_that_no_caller_can_cancel(world):
    log, gate = world.home / "runs", world.home / "gate"
    wait = f"until [ -e {gate} ]; do sleep 0.05; done"
    program = script(world.home / "slow", f'echo run >> {log}; {wait}; exec "$BEARERD_BIN" "$@"')
    shared = bearerd.aio.Client(env=world.env, program=program)

    async def crowd():
        first, *others = (asyncio.create_task(shared.token("ls")) for _ in range(200))
        await asyncio.sleep(0)
        first.cancel()
        gate.touch()
        return set(await asyncio.gather(*others))

    assert len(asyncio.run(crowd())) == 1
    assert (log.read_text(), world.counts()["issuances"]) == ("run\n", 1)
