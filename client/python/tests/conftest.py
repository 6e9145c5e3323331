"""A sandbox and a home for each test. BEARERD_BIN names the binary to test."""

import asyncio
import inspect
import json
import os
import select
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

import bearerd
import bearerd.aio

BINARY = os.environ["BEARERD_BIN"]
ROOT = Path(__file__).parents[3]


class World:
    def __init__(self, home, variables):
        self.home = home
        self.origin = variables["LS_BASEURL"]
        self.env = variables | {"HOME": str(home), "BEARERD_HOME": str(home), "BEARERD_BIN": BINARY}

    def run(self, *arguments):
        return subprocess.run([BINARY, *arguments], env=self.env, capture_output=True, timeout=60)

    def pid(self):
        return json.loads(self.run("status", "--json").stdout)["pid"]

    def kill(self):
        pid = self.pid()
        process = os.pidfd_open(pid)
        os.kill(pid, signal.SIGKILL)
        select.select([process], [], [], 30)
        os.close(process)

    @contextmanager
    def frozen(self):
        pid = self.pid()
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def counts(self):
        return self._ask("/stats")

    def rival(self):
        form = {"appkey": self.env["LS_APPKEY"], "appsecretkey": self.env["LS_APPSECRETKEY"]}
        form |= {"grant_type": "client_credentials", "scope": "oob"}
        self._ask("/oauth2/token", urlencode(form).encode())

    def _ask(self, path, data=None):
        with build_opener(ProxyHandler({})).open(self.origin + path, data, timeout=30) as response:
            return json.load(response)


@pytest.fixture
def home():
    # pytest's own folders can be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="bd") as folder:
        yield Path(folder)


@contextmanager
def sandbox(*flags: str) -> Iterator[dict[str, str]]:
    command = [BINARY, "sandbox", "--lifetime", "3600", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={}) as process:
        lines = [process.stdout.readline().strip().removeprefix("export ") for _ in range(4)]
        try:
            yield dict(line.split("=", 1) for line in lines)
        finally:
            process.kill()


@pytest.fixture
def world(home, request):
    with sandbox(*getattr(request, "param", ())) as variables:
        world = World(home, variables)
        yield world
        world.run("stop")


class Awaited:
    """Makes an asyncio object look blocking, so that one test serves both clients."""

    def __init__(self, inner, loop):
        self.inner, self.loop = inner, loop

    def __getattr__(self, name):
        return lambda *args, **kwargs: self._settle(getattr(self.inner, name)(*args, **kwargs))

    def __next__(self):
        return self._settle(anext(self.inner))

    def _settle(self, result):
        async def wait():
            return await result

        if inspect.isawaitable(result):
            return asyncio.run_coroutine_threadsafe(wait(), self.loop).result(60)
        is_async = inspect.isasyncgen(result) or isinstance(result, bearerd.aio.Store)
        return Awaited(result, self.loop) if is_async else result


@pytest.fixture(params=["blocking", "asyncio"])
def connect(request):
    if request.param == "blocking":
        yield bearerd.Client
        return
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield lambda **options: Awaited(bearerd.aio.Client(**options), loop)
    asyncio.run_coroutine_threadsafe(loop.shutdown_asyncgens(), loop).result(60)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o700)
    return path
