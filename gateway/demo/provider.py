"""The scripted provider: an HTTP server on loopback that reads out its lines. There is no model in it."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from gateway.core.values import Json
from gateway.demo import answers
from gateway.demo.script import JUDGE, VERDICTS, Conversation, Step

#: Names the line to read. The gateway forwards it like any other header.
CUE_HEADER = "X-Demo-Cue"

_OFF_SCRIPT = Step("", "This is the demo's scripted provider. It has no model, so it always says this.")
_WRITERS = {
    "/v1/chat/completions": answers.chat,
    "/v1/messages": answers.messages,
    "/v1/responses": answers.responses,
}


def cue(conversation: Conversation, number: int) -> str:
    return f"{conversation.id}/{number}"


@contextmanager
def scripted_provider(script: Sequence[Conversation]) -> Iterator[str]:
    """Gives its base URL."""
    with _Server(script) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


class _Server(ThreadingHTTPServer):
    def __init__(self, script: Sequence[Conversation]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.lines = {cue(each, n): (step, n) for each in script for n, step in enumerate(each.steps)}

    def handle_error(self, *_: Any) -> None:
        """A caller that hangs up is not worth a traceback."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        try:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            streams, model = map(json.loads(body).get, ("stream", "model"))
        except (ValueError, AttributeError):
            return self._refuse(400, "Send a JSON object, with its Content-Length.")
        if not (write := _WRITERS.get(self.path.partition("?")[0])):
            return self.do_GET()
        step, number = self.server.lines.get(self.headers.get(CUE_HEADER, ""), (_OFF_SCRIPT, 0))
        step = _verdict(body) if model == JUDGE["model"] else step
        answer = write(step, number, answers.estimate_tokens(body))
        if streams:
            return self._send(200, "text/event-stream", [_frame(event) for event in answer.events])
        return self._send(200, "application/json", [json.dumps(answer.whole)])

    def do_GET(self) -> None:
        self._refuse(404, f"The scripted provider answers only POST {', '.join(_WRITERS)}.")

    def log_message(self, *_: Any, **__: Any) -> None:
        """The terminal is for the demo's own account."""

    def _refuse(self, status: int, message: str) -> None:
        self._send(status, "application/json", [json.dumps({"error": {"message": message}})])

    def _send(self, status: int, media_type: str, pieces: list[str]) -> None:
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(sum(map(len, pieces))))  # json.dumps writes ASCII.
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece.encode())


def _verdict(request: str) -> Step:
    answer = request.rpartition('\\"answer_to_judge\\"')[2]
    score, reason = next(verdict for words, verdict in VERDICTS.items() if words in answer)
    return Step("", json.dumps({"scores": {"careful": score}, "reason": reason}))


def _frame(event: Json | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
