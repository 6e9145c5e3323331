"""A login whose server wants the bare token in a header of its own."""

import asyncio
import subprocess
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import httpx2
import pytest

import bearerd.aio
import bearerd.httpx
import bearerd.mcp
from conftest import BINARY, World

Seen = list[tuple[str, str | None, str | None]]


@pytest.fixture
def login(world: World) -> Iterator[tuple[str, Seen]]:
    """The URL of a server that redirects to another origin, and the headers that arrive."""
    seen: Seen = []

    class Server(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            seen.append((self.path, self.headers["X-API-Key"], self.headers["Authorization"]))
            self.send_response(307 if self.path == "/mcp" else 204)
            self.send_header("location", f"http://localhost:{server.server_port}/other")
            self.end_headers()

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(202)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/mcp"
        (world.home / "config.toml").write_text(f"[server.'{url}']\ntoken_header = 'X-API-Key'")
        paste = [BINARY, "login", "--with-token", url]
        subprocess.run(paste, env=world.env, input=b"pasted", timeout=60, check=True)
        seen.clear()
        yield url, seen
        server.shutdown()


def test_the_auths_use_it_and_no_redirect_does(world: World, login: tuple[str, Seen]) -> None:
    url, seen = login
    auth = bearerd.httpx.Auth(url, client=bearerd.Client(env=world.env))
    with httpx.Client(auth=auth, follow_redirects=True, trust_env=False) as http:
        http.get(url)

    async def by_the_sdk() -> None:
        auth = bearerd.mcp.Auth(url, client=bearerd.aio.Client(env=world.env))
        async with httpx2.AsyncClient(auth=auth, follow_redirects=True, trust_env=False) as http:
            await http.get(url)

    asyncio.run(by_the_sdk())
    assert seen == [("/mcp", "pasted", None), ("/other", None, None)] * 2
