"""The two MCP servers of the guide on logins: one with OAuth, and one with a fixed token."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "token-of-the-guide"


class Handler(BaseHTTPRequestHandler):
    """Its own authorization server, whose user consents at once."""

    def do_GET(self) -> None:
        url, origin = urlsplit(self.path), f"http://{self.headers['host']}"
        if url.path == "/.well-known/oauth-authorization-server":
            names = {"authorization": "authorize", "token": "token", "registration": "register"}
            metadata = {f"{name}_endpoint": f"{origin}/{path}" for name, path in names.items()}
            methods = {"code_challenge_methods_supported": ["S256"]}
            self.reply(200, {"issuer": origin, **metadata, **methods})
        elif url.path == "/authorize":
            query = dict(parse_qsl(url.query))
            answer = urlencode({"code": "code", "state": query["state"]})
            self.reply(302, {}, location=f"{query['redirect_uri']}?{answer}")
        else:
            self.reply(404, {})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path == "/register":
            self.reply(201, {**json.loads(body), "client_id": "client"})
        elif self.path == "/token":
            lease = {"token_type": "Bearer", "expires_in": 3600}
            self.reply(200, {"access_token": TOKEN, "refresh_token": "refresh", **lease})
        elif self.headers["authorization"] == f"Bearer {TOKEN}":
            self.reply(200, {"jsonrpc": "2.0", "id": json.loads(body).get("id"), "result": {}})
        else:
            self.reply(401, {}, **{"www-authenticate": "Bearer"})

    def reply(self, status: int, body: object, **headers: str) -> None:
        self.send_response(status)
        for name, value in {"content-type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, format: str, *args: object) -> None:
        """It would mix with the report."""


def start() -> str:
    """Serves until this process ends, and gives the server's URL."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/mcp"
