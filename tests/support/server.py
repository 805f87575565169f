"""A small threaded HTTP/1.1 server whose replies a test controls to the byte."""

import json
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class HangUp(Exception):
    """Raise it in a handler, or in a reply's chunks, to drop the connection."""


@dataclass
class Request:
    method: str
    target: str
    headers: object
    body: bytes
    connection: socket.socket

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    #: Bytes are sent with a length, an iterable of bytes in chunks, and anything else as JSON.
    body: object = b""
    status: int = 200
    headers: list = field(default_factory=list)
    content_type: str = "application/json"


class Server:
    """Answers with `self.handler(request)` where a test has set one, else with `self.answer(request)`."""

    def __init__(self, tls=None, port=0):
        """Give a `free_port()` if it is to close and `listen` again."""
        self.requests = []
        self.reset()
        self._connections = set()
        self._tls = tls
        self.listen(port)

    def reset(self):
        self.requests.clear()
        self.handler = None

    def listen(self, port):
        tls = self._tls
        self._http = _Listener(("127.0.0.1", port), _Handler)
        self._http.owner = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.port = self._http.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._http.serve_forever, daemon=True).start()

    def answer(self, request):
        return Reply({"error": "not found"}, 404)

    def close(self):
        with suppress(OSError):  # This wakes its thread, which would otherwise have to poll.
            self._http.socket.shutdown(socket.SHUT_RDWR)
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class _Listener(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._serve
        raise AttributeError(name)

    def handle(self):
        self.server.owner._connections.add(self.connection)
        with suppress(OSError, HangUp):
            super().handle()
        self.server.owner._connections.discard(self.connection)

    def _serve(self):
        owner = self.server.owner
        request = Request(
            self.command, self.requestline.split()[1], self.headers, self._body(), self.connection
        )
        owner.requests.append(request)
        if len(request.body) < int(self.headers.get("Content-Length", 0)):
            raise HangUp  # The sender has gone.
        reply = (owner.handler and owner.handler(request)) or owner.answer(request)
        body = json.dumps(reply.body).encode() if isinstance(reply.body, dict) else reply.body
        chunked = isinstance(body, Iterable) and not isinstance(body, bytes)
        self.send_response_only(reply.status)
        framing = ("Transfer-Encoding", "chunked") if chunked else ("Content-Length", len(body))
        for name, value in (("Content-Type", reply.content_type), *reply.headers, framing):
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            for chunk in body if chunked else ():
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n" if chunked else body)

    def _body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        parts = []
        while size := int(self.rfile.readline() or b"0", 16):
            parts.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(parts)

    def log_message(self, *_):
        pass
