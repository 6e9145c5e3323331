"""Protected MCP servers on the Python SDK 1 and FastMCP 2. Prints their URLs by name, as JSON.

servers.py SETTINGS, which is JSON: see `start` in servers.js.
"""

import asyncio
import json
import socket
import sys

import fastmcp
import uvicorn
from fastmcp.server.auth import AuthProvider, OAuthProxy, StaticTokenVerifier, TokenVerifier
from fastmcp.server.auth.auth import AccessToken
from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.fastmcp import FastMCP as SdkServer
from mcp.server.lowlevel.server import request_ctx
from mcp.shared.auth import OAuthClientInformationFull
from pydantic import AnyHttpUrl, AnyUrl
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

SETTINGS = json.loads(sys.argv[1])
REGISTRATION = ClientRegistrationOptions(enabled=True)
REVOCATION = RevocationOptions(enabled=True)


class Site:
    """A listening socket, whose origin is known before its application is made."""

    def __init__(self, name: str, host: str = "127.0.0.1", path: str = "/mcp") -> None:
        self.name = name
        self.listener = socket.create_server((host, 0))
        self.origin = f"http://{host}:{self.listener.getsockname()[1]}"
        self.url = self.origin + path

    def whoami(self) -> str:
        """Names this server, and the token that the call came with."""
        request = request_ctx.get().request
        assert isinstance(request, Request)
        token = request.headers["authorization"].removeprefix("Bearer ")
        return json.dumps({"server": self.name, "token": token})

    async def serve(self, app: Starlette) -> None:
        await uvicorn.Server(uvicorn.Config(app, log_level="warning")).serve([self.listener])


class UpstreamVerifier(TokenVerifier):
    def __init__(self, upstream: InMemoryOAuthProvider) -> None:
        super().__init__()
        self.upstream = upstream

    async def verify_token(self, token: str) -> AccessToken | None:
        found = await self.upstream.verify_token(token)
        return AccessToken(**found.model_dump(exclude_none=True)) if found else None


def provider(site: Site) -> InMemoryOAuthProvider:
    """Consents at once, and retires both tokens at each refresh."""
    return InMemoryOAuthProvider(
        site.origin, client_registration_options=REGISTRATION, revocation_options=REVOCATION
    )


def with_client(site: Site, client_id: str, secret: str, redirect: str) -> InMemoryOAuthProvider:
    """Offers no registration, and knows one client."""
    authority = InMemoryOAuthProvider(site.origin)
    authority.clients[client_id] = OAuthClientInformationFull(
        client_id=client_id,
        client_secret=secret,
        redirect_uris=[AnyUrl(redirect)],
        token_endpoint_auth_method="client_secret_post",
    )
    return authority


def fixed_token(token: str) -> AuthProvider:
    return StaticTokenVerifier({token: {"client_id": "owner", "scopes": []}})


def sdk_app(site: Site) -> Starlette:
    """The SDK's own routes. Only the store behind them is FastMCP's."""
    auth = AuthSettings(
        issuer_url=AnyHttpUrl(site.origin),
        resource_server_url=AnyHttpUrl(site.url),
        validate_token_resource=False,
        client_registration_options=REGISTRATION,
        revocation_options=REVOCATION,
    )
    # Below that level, the SDK logs a traceback when a client ends its session.
    server = SdkServer(
        site.name, auth_server_provider=provider(site), auth=auth, log_level="CRITICAL"
    )
    server.add_tool(site.whoami)
    return server.streamable_http_app()


def fastmcp_app(site: Site, auth: AuthProvider) -> Starlette:
    server = fastmcp.FastMCP(site.name, auth=auth)
    server.tool(site.whoami)
    return server.http_app(transport="sse" if site.url.endswith("/sse") else "http")


def rest_app(site: Site, token: str) -> Starlette:
    async def whoami(request: Request) -> Response:
        if request.headers.get("authorization") != f"Bearer {token}":
            return Response("a wrong token", status_code=401)
        return JSONResponse({"server": site.name, "token": token})

    return Starlette(routes=[Route("/api/whoami", whoami)])


async def main() -> None:
    sdk, memory, proxy, upstream, secret, pasted = map(
        Site, ["sdk", "memory", "proxy", "upstream", "secret", "pasted"]
    )
    sse, lan = Site("sse", path="/sse"), Site("lan", host=SETTINGS["lanAddress"])
    notes = Site("notes", path="/api")
    behind_proxy = with_client(upstream, "proxy", "proxy-secret", f"{proxy.origin}/auth/callback")
    oauth_proxy = OAuthProxy(
        upstream_authorization_endpoint=f"{upstream.origin}/authorize",
        upstream_token_endpoint=f"{upstream.origin}/token",
        upstream_client_id="proxy",
        upstream_client_secret="proxy-secret",
        token_endpoint_auth_method="client_secret_post",
        token_verifier=UpstreamVerifier(behind_proxy),
        base_url=proxy.origin,
        jwt_signing_key=b"a key for tests, of 32 bytes ...",
    )
    client = SETTINGS["client"]
    apps = {
        sdk: sdk_app(sdk),
        memory: fastmcp_app(memory, provider(memory)),
        proxy: fastmcp_app(proxy, oauth_proxy),
        upstream: Starlette(routes=behind_proxy.get_routes()),
        secret: fastmcp_app(
            secret, with_client(secret, client["id"], client["secret"], client["redirect"])
        ),
        pasted: fastmcp_app(pasted, fixed_token(SETTINGS["tokens"]["pasted"])),
        sse: fastmcp_app(sse, provider(sse)),
        lan: fastmcp_app(lan, fixed_token(SETTINGS["tokens"]["lan"])),
        notes: rest_app(notes, SETTINGS["tokens"]["notes"]),
    }
    print(json.dumps({site.name: site.url for site in apps}), flush=True)
    await asyncio.gather(*(site.serve(app) for site, app in apps.items()))


asyncio.run(main())
