"""The HTTP auths, with the real daemon: over the sandbox, and over a scripted API."""

import asyncio
import gzip
import json
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.streamable_http import streamable_http_client
from mcp.server.mcpserver import Context, MCPServer

import bearerd.aio
import bearerd.httpx
import bearerd.httpx2
import bearerd.mcp
from bearerd import errors
from conftest import World

REFUSAL = b'{"rsp_cd":"IGW00121"}'
TOO_FAST = b'{"rsp_cd":"IGW00201"}'
JSON = {"content-type": "application/json"}
QUOTE = {"headers": {"tr_cd": "t1102"}, "json": {"t1102InBlock": {"shcode": "005930"}}}
ORDER = {"headers": {"tr_cd": "CSPAT00601"}, "content": b"order"}
REFUSED = (500, JSON, [REFUSAL])


class Api(BaseHTTPRequestHandler):
    """Gives the scripted answers in turn. A body is a list of bytes, or of things to do."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.calls.append((self.headers["authorization"], body))
        status, headers, parts = (
            self.server.answers.pop(0) if self.server.answers else (204, {}, [])
        )
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        for part in parts:
            part() if callable(part) else self.wfile.write(part)

    def do_GET(self):
        self.do_POST()


@pytest.fixture
def serve():
    servers = []

    def start(*answers):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Api)
        server.answers, server.calls = list(answers), []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(params=["httpx", "httpx async", "httpx2", "httpx2 async"])
def post(request, world):
    """Sends a POST, calls `on_headers` before it reads the body, and gives the response."""
    is_second, is_async = "2" in request.param, "async" in request.param
    library, auths = (httpx2, bearerd.httpx2) if is_second else (httpx, bearerd.httpx)
    client = cache(lambda: (bearerd.aio if is_async else bearerd).Client(env=world.env))

    def post(url, allow=(), on_headers=lambda: None, pieces=(), **options):
        auth = auths.Auth("ls", client=client(), allow_origins=allow)
        settings = {"auth": auth, "trust_env": False, "follow_redirects": True}

        async def later():
            for piece in pieces:
                yield piece

        async def send():
            async with (
                library.AsyncClient(timeout=20, **settings) as http,
                http.stream("POST", url, **options) as response,
            ):
                on_headers()
                await response.aread()
                return response

        if pieces:
            options["content"] = later() if is_async else iter(pieces)
        if is_async:
            return asyncio.run(send())
        with (
            library.Client(timeout=20, **settings) as http,
            http.stream("POST", url, **options) as response,
        ):
            on_headers()
            response.read()
            return response

    return post


def test_a_rivals_issuance_costs_one_resend(world, post):
    assert post("/stock/market-data", **QUOTE).json()["rsp_cd"] == "00000"
    world.rival()
    assert post(f"{world.origin}/stock/market-data", **QUOTE).json()["rsp_cd"] == "00000"
    assert (world.counts()["data_calls"], world.counts()["issuances"]) == (3, 3)


@pytest.mark.parametrize("world", [["--limits"]], indirect=True)
def test_forty_calls_and_a_resend_stay_within_the_limit(world: World, post: Callable) -> None:
    def code(_: int) -> str:
        return post("/stock/market-data", **QUOTE).json()["rsp_cd"]

    with ThreadPoolExecutor(10) as pool:
        assert list(pool.map(code, range(40))) == ["00000"] * 40
    world.rival()
    assert code(0) == "00000"
    # A delay after a turn can still make a call too fast, and that one takes another turn.
    too_fast = world.counts()["too_fast"]
    calls = bearerd.Client(env=world.env).status()["accounts"][0]["calls"]
    assert (calls["granted"], calls["too_fast"]) == (42 + too_fast, too_fast)


def test_a_call_that_came_too_fast_is_resent_unless_it_is_an_order(
    post: Callable, serve: Callable
) -> None:
    too_fast = (500, JSON, [TOO_FAST])
    api = serve(too_fast, (500, JSON, [REFUSAL]), too_fast)
    assert (post(api.url, api.url, **QUOTE).status_code, len(api.calls)) == (204, 4)
    api = serve(too_fast)
    order = post(api.url, api.url, headers={"tr_cd": "CSPAT00601"})
    assert (order.content, len(api.calls)) == (TOO_FAST, 1)


def test_a_call_that_times_out_or_is_cancelled_in_the_queue_is_never_sent(world: World) -> None:
    (world.home / "config.toml").write_text("[limits.ls]\nt1102 = 0.25")
    auth = bearerd.httpx.Auth("ls", client=bearerd.aio.Client(env=world.env))

    async def scenario() -> None:
        async with httpx.AsyncClient(auth=auth, trust_env=False, timeout=20) as http:
            await http.post("/stock/market-data", **QUOTE)
            with pytest.raises(httpx.PoolTimeout, match="not sent"):
                await http.post("/stock/market-data", timeout=0.1, **QUOTE)
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(http.post("/stock/market-data", **QUOTE), 0.1)
            await http.post("/stock/market-data", **QUOTE)

    asyncio.run(scenario())
    assert world.counts()["data_calls"] == 2


def test_a_refusal_in_any_dress_is_resent_only_once(post, serve):
    zipped = (200, JSON | {"content-encoding": "gzip"}, [gzip.compress(REFUSAL)])
    api = serve(zipped, (500, JSON, [REFUSAL]), (403, {}, [REFUSAL[:5], REFUSAL[5:]]))
    assert post(api.url, api.url, content=b"order").content == REFUSAL
    [(first, body), (second, again)] = api.calls
    assert (first != second, body, again) == (True, b"order", b"order")
    assert post(api.url, api.url).status_code == 204


def test_nothing_else_is_resent(world, post, serve):
    padded = REFUSAL + b" " * 5000
    for answer in (500, {}, [b"oops"]), (401, JSON, [b"{}"]), (500, JSON, [padded]):
        api = serve(answer)
        assert (post(api.url, api.url).content, len(api.calls)) == (answer[2][0], 1)
    assert world.counts()["issuances"] == 1


def test_a_streamed_or_redirected_call_is_reported_and_not_resent(world, post, serve):
    api = serve((500, JSON, [REFUSAL]), (303, {"location": "/done"}, []), (500, JSON, [REFUSAL]))
    streamed = post(api.url, api.url, pieces=[b"order"], headers={"content-length": "5"})
    assert streamed.content == post(api.url, api.url).content == REFUSAL
    world.run("token")
    assert (len(api.calls), world.counts()["issuances"]) == (3, 3)


def grant(token: str, *before: Callable[[], object]) -> tuple:
    body = json.dumps({"access_token": token, "token_type": "Bearer", "expires_in": 3600})
    return 200, JSON, [*before, body.encode()]


@pytest.fixture
def broker(world: World, serve: Callable) -> ThreadingHTTPServer:
    """A scripted issuer and API in the sandbox's place."""
    server = serve()
    world.env["LS_BASEURL"] = server.url
    return server


def tokens_sent(broker: ThreadingHTTPServer) -> list[str]:
    return [header.removeprefix("Bearer ") for header, _ in broker.calls if header]


@pytest.mark.parametrize(
    ("timeout", "error"),
    [(2, (httpx.PoolTimeout, httpx2.PoolTimeout)), (None, errors.RateLimitedError)],
)
def test_an_order_does_not_outwait_its_time_for_a_new_token(
    world: World, broker: ThreadingHTTPServer, post: Callable, timeout: int | None, error: type
) -> None:
    issue = threading.Event()
    broker.answers += grant("first"), REFUSED, grant("second", issue.wait)
    world.run("token")
    with pytest.raises(error):
        post("/stock/order", timeout=timeout, **ORDER)
    issue.set()
    assert (world.run("token").stdout, tokens_sent(broker)) == (b"second\n", ["first"])


def test_a_late_refusal_of_an_order_is_reported_and_not_resent(
    world: World, broker: ThreadingHTTPServer, post: Callable
) -> None:
    broker.answers += (
        grant("first"),
        (500, JSON, [partial(time.sleep, 5), REFUSAL]),
        grant("second"),
    )
    with pytest.raises(errors.RateLimitedError):
        post("/stock/order", **ORDER)
    assert (world.run("token").stdout, tokens_sent(broker)) == (b"second\n", ["first"])


def test_the_wait_for_a_first_token_ends_with_the_time_out(
    world: World, broker: ThreadingHTTPServer, post: Callable
) -> None:
    issue = threading.Event()
    broker.answers.append(grant("first", issue.wait))
    world.run("start")
    with pytest.raises((httpx.PoolTimeout, httpx2.PoolTimeout), match="not sent"):
        post("/stock/order", timeout=0.5, **ORDER)
    issue.set()
    assert (world.run("token").stdout, tokens_sent(broker)) == (b"first\n", [])


def test_a_second_refusal_is_reported_without_waiting_for_the_issuer(
    world: World, broker: ThreadingHTTPServer, post: Callable
) -> None:
    issue = threading.Event()
    broker.answers += grant("first"), REFUSED, grant("second"), REFUSED, grant("third", issue.wait)
    assert post("/stock/market-data", **QUOTE).content == REFUSAL
    issue.set()
    assert (world.run("token").stdout, tokens_sent(broker)) == (b"third\n", ["first", "second"])


def test_a_caller_that_is_cancelled_after_a_refusal_still_reports_it(world: World) -> None:
    client = bearerd.aio.Client(env=world.env)

    def refuse(_: httpx.Request) -> httpx.Response:
        asyncio.current_task().cancel()
        return httpx.Response(500, headers=JSON, content=REFUSAL)

    async def scenario() -> None:
        first = await client.token("ls")
        auth = bearerd.httpx.Auth("ls", client=client)
        http = httpx.AsyncClient(auth=auth, transport=httpx.MockTransport(refuse))
        with pytest.raises(asyncio.CancelledError):
            await asyncio.create_task(http.post("/stock/market-data", **QUOTE))
        while await client.token("ls") == first:
            await asyncio.sleep(0.01)

    asyncio.run(asyncio.wait_for(scenario(), 30))
    assert world.counts()["issuances"] == 2


def test_an_event_stream_or_a_long_body_is_not_waited_for(post, serve):
    for headers, start in ({"content-type": "text/event-stream"}, b":"), (JSON, b" " * 5000):
        returned = threading.Event()
        api = serve((500, headers, [start, returned.wait, b"end"]))
        assert post(api.url, api.url, on_headers=returned.set).content == start + b"end"


def test_the_token_stays_with_its_origin(world, post, serve):
    other = serve((500, JSON, [REFUSAL]))
    with pytest.raises(errors.BadSetupError, match="allow_origins"):
        post(other.url)
    api = serve((307, {"location": other.url}, []))
    post(api.url, [api.url.upper() + "/"])
    assert (other.calls, world.counts()["issuances"]) == ([(None, b"")], 1)


def test_trouble_with_the_daemon_hides_no_response(world, serve):
    program = world.home / "link"
    program.symlink_to(world.env["BEARERD_BIN"])
    api = serve((200, JSON, [world.kill, program.unlink, b'{"order":1}']))
    client = bearerd.Client(env=world.env, program=program)
    auth = bearerd.httpx.Auth("ls", client=client, allow_origins=[api.url])
    assert httpx.post(api.url, auth=auth, trust_env=False).json() == {"order": 1}


def test_the_mcp_hooks_replace_a_refused_token_once(world, serve):
    challenge = (401, {"www-authenticate": 'Bearer error="invalid_token"'}, [])
    api, other = serve(challenge, (200, {}, []), challenge, challenge), serve()
    client = bearerd.aio.Client(env=world.env)
    auth = bearerd.mcp.Auth("ls", client=client, allow_origins=[api.url])

    async def scenario():
        async with httpx2.AsyncClient(auth=auth, trust_env=False) as http:
            assert (await http.post(api.url)).status_code == 200
            assert api.calls[0][0] != api.calls[1][0] == f"Bearer {await client.token('ls')}"
            with pytest.raises(AuthorizationRequiredError):
                await http.post(api.url)
            assert api.calls[3][0] != f"Bearer {await client.token('ls')}"
            with pytest.raises(errors.BadSetupError):
                await http.post(other.url)

    asyncio.run(scenario())
    assert (len(api.calls), other.calls) == (4, [])


def test_the_mcp_auth_resends_no_order_late_and_keeps_a_token_that_lacks_a_scope(
    world: World, broker: ThreadingHTTPServer
) -> None:
    no_scope = (401, {"www-authenticate": 'Bearer error="insufficient_scope"'}, [])
    broker.answers += (
        grant("first"),
        no_scope,
        (401, {}, []),
        grant("second", partial(time.sleep, 5)),
    )
    auth = bearerd.mcp.Auth("ls", client=bearerd.aio.Client(env=world.env))

    async def scenario() -> None:
        async with httpx2.AsyncClient(auth=auth, trust_env=False, timeout=30) as http:
            with pytest.raises(OAuthError):
                await http.post(broker.url)
            with pytest.raises(errors.RateLimitedError):
                await http.post(f"{broker.url}/stock/order", **ORDER)

    asyncio.run(scenario())
    assert (world.run("token").stdout, tokens_sent(broker)) == (b"second\n", ["first", "first"])


def test_the_official_client_brings_the_token_to_an_official_server(world):
    server, url = MCPServer("echo"), f"{world.origin}/mcp"

    @server.tool()
    def bearer(context: Context) -> str:
        return context.headers["authorization"]

    transport = httpx2.ASGITransport(server.streamable_http_app(json_response=True))
    auth = bearerd.mcp.Auth("ls", client=bearerd.aio.Client(env=world.env))

    async def scenario():
        async with (
            server.session_manager.run(),
            httpx2.AsyncClient(auth=auth, transport=transport) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            return (await client.call_tool("bearer")).content[0].text

    assert asyncio.run(scenario()) == f"Bearer {world.run('token').stdout.decode().strip()}"
