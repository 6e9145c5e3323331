"""A warm fetch through the Python client, beside a bare round trip to the same daemon. Linux only.

BEARERD_BIN=target/release/bearerd PYTHONPATH=client/python python3 bench/clients/python.py
"""

import asyncio
import json
import os
import random
import socket
import subprocess
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from statistics import median
from time import perf_counter_ns

import bearerd
import bearerd.aio

ROUNDS, FETCHES = 101, 200
# A reply ends with the seconds that are left.
CHANGING_END = len(b"99999}\n")

Batch = Callable[[], Awaitable[float]]


@contextmanager
def daemon() -> Iterator[dict[str, str]]:
    """The environment of a daemon that has a token, and no sandbox left to issue another."""
    binary = os.environ["BEARERD_BIN"]
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "BEARERD_HOME": home, "BEARERD_BIN": binary}
        command = [binary, "sandbox", "--lifetime", "3600"]
        try:
            with subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=env
            ) as sandbox:
                try:
                    assert sandbox.stdout
                    lines = [sandbox.stdout.readline().split()[1] for _ in range(4)]
                    env.update(line.partition("=")[::2] for line in lines)
                    bearerd.Client(env=env).token("ls")
                finally:
                    sandbox.kill()
            yield env
        finally:
            subprocess.run([binary, "stop"], env=env, capture_output=True, check=False)


def blocking(fetch: Callable[[], object], expected: object) -> Batch:
    """Gives the median time of a fetch, in nanoseconds."""

    async def batch() -> float:
        times = []
        for _ in range(FETCHES):
            began = perf_counter_ns()
            got = fetch()
            times.append(perf_counter_ns() - began)
            assert got == expected
        return median(times)

    return batch


def awaited(fetch: Callable[[], Awaitable[object]], expected: object) -> Batch:
    """The same for a coroutine."""

    async def batch() -> float:
        times = []
        for _ in range(FETCHES):
            began = perf_counter_ns()
            got = await fetch()
            times.append(perf_counter_ns() - began)
            assert got == expected
        return median(times)

    return batch


async def compare(name: str, bare: Batch, client: Batch) -> None:
    """Prints one row."""
    times: dict[Batch, list[float]] = {bare: [], client: []}
    order = random.Random(1)
    for _ in range(ROUNDS):
        for batch in order.sample([bare, client], 2):
            times[batch].append(await batch())
    ratio = median(ours / theirs for ours, theirs in zip(times[client], times[bare], strict=True))
    print(
        f"{name}: bare {median(times[bare]) / 1000:.1f} µs, "
        f"client {median(times[client]) / 1000:.1f} µs, ratio {ratio:.2f}"
    )


async def measure(env: dict[str, str]) -> None:
    """Compares both clients."""
    client, aio = bearerd.Client(env=env), bearerd.aio.Client(env=env)
    token, endpoint = client.fetch("ls"), client.status()["endpoint"]
    request = json.dumps({"v": 1, "op": "token", "account": token.id}).encode() + b"\n"
    loop = asyncio.get_running_loop()
    with socket.socket(socket.AF_UNIX) as plain, socket.socket(socket.AF_UNIX) as looped:
        plain.connect(endpoint)
        looped.connect(endpoint)
        looped.setblocking(False)

        def round_trip() -> bytes:
            plain.sendall(request)
            return plain.recv(4096)[:-CHANGING_END]

        async def awaited_round_trip() -> bytes:
            await loop.sock_sendall(looped, request)
            return (await loop.sock_recv(looped, 4096))[:-CHANGING_END]

        reply, text = round_trip(), token.access_token
        assert json.dumps(text).encode() in reply
        rows = [
            ("blocking", blocking(round_trip, reply), blocking(lambda: client.token("ls"), text)),
            ("asyncio", awaited(awaited_round_trip, reply), awaited(lambda: aio.token("ls"), text)),
        ]
        for row in rows:
            await compare(*row)


if __name__ == "__main__":
    # The daemon inherits this.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with daemon() as environment:
        asyncio.run(measure(environment))
