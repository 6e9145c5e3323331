"""What link-in-order's traced programs talk to: a broker, and an MCP server of both transports.

Usage: trace_server.py CERTIFICATE_AND_KEY. Prints its plain and its TLS origin, on loopback.
"""

import json
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue

# The reply to a request for a token, and to any call.
TOKEN = {"access_token": "t" * 400, "token_type": "Bearer", "expires_in": 36000}
RESULT = {"protocolVersion": "2025-11-25", "capabilities": {}, "text": "매수 호가\n" * 20}
EVENT_STREAM = "text/event-stream"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    events: Queue[str] = Queue()

    def reply(self, status: int, body: str = "", kind: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self) -> None:
        if self.path != "/sse":
            self.reply(405)
            return
        events = Handler.events = Queue()
        events.put("event: endpoint\ndata: /messages\n\n")
        self.send_response(200)
        self.send_header("Content-Type", EVENT_STREAM)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        while event := events.get().encode():
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/sse":
            self.reply(405)
        elif self.path not in ("/mcp", "/messages"):
            self.reply(200, json.dumps(TOKEN))
        elif "id" not in (request := json.loads(body)):
            self.reply(202)
        else:
            message = {"jsonrpc": "2.0", "id": request["id"], "result": RESULT}
            event = f"event: message\ndata: {json.dumps(message, ensure_ascii=False)}\n\n"
            if self.path == "/mcp":
                self.reply(200, event, EVENT_STREAM)
            else:
                self.reply(202)
                Handler.events.put(event)


plain, secure = (ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(sys.argv[1])
secure.socket = context.wrap_socket(secure.socket, server_side=True)
threading.Thread(target=plain.serve_forever, daemon=True).start()
print(f"http://127.0.0.1:{plain.server_port} https://127.0.0.1:{secure.server_port}", flush=True)
secure.serve_forever()
