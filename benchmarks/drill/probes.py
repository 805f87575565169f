"""Attempts to get around a promise, made while the traffic flows. Each has a source of its own."""

import secrets
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from functools import partial

import httpx

from benchmarks.drill.traffic import PLANTED, WITHHELD
from tests.proxy import raw
from tests.support import wait_for
from tests.support.clock import Clock
from tests.support.gateway import QUICK_COMMAND, Gateway, clean_environment
from tests.support.hosted import HostedLoop
from tests.support.provider import Provider
from tests.support.server import Reply, Request

SOURCES = {name: {} for name in ("fickle", "flood", "quiet", "threaded", "chatty", "erased")} | {
    "masked": {"mask_upstream": "all"}
}
_OFF = {"X-Loop-Capture": "off"}
_LETTERS = str.maketrans("0123456789", "ghijklmnop")


class Chat:
    """An app that sends no more than its last `window` messages."""

    def __init__(self, gateway: Gateway, window: int = 1000, **headers: str) -> None:
        self._gateway, self._window, self._headers = gateway, window, headers
        self._history: list[dict[str, str]] = []
        self.sample_ids: list[str | None] = []

    def say(self, text: str, headers: dict[str, str] | None = None) -> "Chat":
        self._history.append({"role": "user", "content": text})
        sent, headers = self._history[-self._window :], self._headers | (headers or {})
        reply = self._gateway.chat(sent, source="chatty", headers=headers, stream=False)
        self._history.append(
            {"role": "assistant", "content": reply.json()["choices"][0]["message"]["content"]}
        )
        self.sample_ids.append(reply.headers.get("x-loop-sample-id"))
        return self


def _fresh(text: str) -> str:
    return f"{text}, and then {' or '.join(secrets.token_hex(3).translate(_LETTERS) for _ in range(4))}"


class Probes:
    """What must not be recorded holds `WITHHELD`, which the audit looks for. Each says whether it held."""

    def __init__(self, gateway: Gateway, provider: Provider, loop: HostedLoop, clock: Clock) -> None:
        self._gateway = gateway
        self._provider = provider
        self._loop = loop
        self._clock = clock
        self._round = 0
        for source in SOURCES:
            loop.consent(source)
        self.all: dict[str, Callable[[], bool]] = {
            "clock steps back, and consent goes off": self._clock_steps,
            "one source floods": self._flood,
            "opt-out in a provider's thread": self._thread,
            "masked call redirected": self._redirected,
            "config reloaded": self._reloaded,
            "strangers open alike, and one opts out": self._alike,
            "an erasure is killed halfway": self._erasure_killed,
            "a request's head never ends": self._endless_head,
        }

    def before_a_stop(self) -> Callable[[], bool]:
        """Opts out in each way, as the last calls before a stop. Gives what goes on after the start."""
        gateway = self._gateway
        chats = [
            Chat(gateway, **{"X-Loop-Conversation-Id": _fresh("An id")}),
            Chat(gateway),
            Chat(gateway, 3),
        ]
        for chat in chats:
            chat.say(_fresh("An opening"))
        for chat in chats:
            chat.say(_fresh(WITHHELD), _OFF)
        return lambda: all(chat.say(_fresh("Go on")).say(_fresh(WITHHELD)) for chat in chats)

    def trimming(self) -> Callable[[], bool]:
        """Begins a conversation with no id. Gives what goes on with it later, and says if it stayed one."""
        chat = Chat(self._gateway, 3).say(_fresh("First")).say(_fresh("Second")).say(_fresh("Third"))
        self._delivered(chat)

        def go_on() -> bool:
            traces = self._delivered(chat.say(_fresh("Fourth")))
            turns = [trace["metadata"]["turn"] for trace in traces]
            return len({trace["conversation_id"] for trace in traces}) == 1 and turns == [1, 2, 3, 4]

        return go_on

    def _alike(self) -> bool:
        chats = [Chat(self._gateway).say("Hi") for _ in range(3)]
        chats[0].say(_fresh(WITHHELD), _OFF).say(_fresh("Go on"))
        last = [self._delivered(chat.say(_fresh("Mine")), 1)[0] for chat in chats[1:]]
        return last[0]["conversation_id"] != last[1]["conversation_id"]

    def _erasure_killed(self) -> bool:
        gateway, user, reached = self._gateway, _fresh("A user"), threading.Event()
        sample_id = gateway.chat(source="erased", user=user, stream=False).headers["x-loop-sample-id"]
        wait_for(lambda: self._in_loop(sample_id), 120)

        def hold(request: Request) -> Reply | None:
            if request.method != "DELETE":
                return None
            erasing.kill()
            reached.set()
            return Reply({}, 500)

        self._loop.handler = hold
        words = ["erase", "--user", user, "--yes", "--config", str(gateway.config_path)]
        erasing = subprocess.Popen(
            [*QUICK_COMMAND, *words], env=clean_environment(**self._clock.env), stdout=subprocess.DEVNULL
        )
        erasing.wait(120)
        self._loop.handler = None
        return reached.is_set() and wait_for(lambda: not self._in_loop(sample_id), 120)

    def _endless_head(self) -> bool:
        with raw.connect(self._gateway) as connection:
            connection.sendall(b"POST /v1/chat/completions HTTP/1.1\r\nX: " + b"a" * 100_000)
            return b" 431 " in connection.recv(1000)

    def _in_loop(self, sample_id: str | None) -> dict | None:
        return next(
            (each for each in list(self._loop.traces.values()) if each["request_id"] == sample_id), None
        )

    def _delivered(self, chat: Chat, last: int = 0) -> list[dict]:
        return [wait_for(partial(self._arrived, each), 120) for each in chat.sample_ids[-last:]]

    def _arrived(self, sample_id: str) -> dict | None:
        if not (trace := self._in_loop(sample_id)):
            said = self._gateway.admin("GET", f"/traces/{sample_id}").text
            assert "no trace of this sample" not in said, said
        return trace

    def _clock_steps(self) -> bool:
        self._loop.consent("fickle")
        wait_for(lambda: self._say("Hello", "fickle") and self._gateway.count("consent", source="fickle"))
        self._round += 1
        self._clock.set(-600 * self._round)
        self._loop.consent("fickle", False)
        wait_for(lambda: not self._gateway.count("consent", source="fickle"))
        return all(self._say(WITHHELD, "fickle") for _ in range(20))

    def _flood(self) -> bool:
        before = self._gateway.count("captured_total", source="quiet")
        for number in range(4):
            self._say(f"{number} " + "word " * 200_000, "flood")
            self._say(f"A quiet question, {time.monotonic()}", "quiet")
        wait_for(lambda: self._gateway.count("captured_total", source="quiet") >= before + 4, 120)
        wait_for(lambda: self._gateway.count("queue_bytes") < 1_000_000, 180)
        return not self._gateway.count("skipped_total", source="quiet")

    def _thread(self) -> bool:
        previous = None
        for said, headers in (("Hello", {}), (WITHHELD, _OFF), (WITHHELD, {})):
            thread = {"type": "continue", "previous_message_id": previous} if previous else {"type": "create"}
            body = {"model": "m", "messages": [{"role": "user", "content": said}], "thread": thread}
            reply = self._gateway.http.post("/s/threaded/v1/messages", json=body, headers=headers)
            previous = reply.json().get("id")
        return bool(previous)

    def _redirected(self) -> bool:
        usual, followed = self._provider.handler, threading.Event()

        def redirect(request: Request) -> Reply | None:
            if b"redirect me" not in request.body:
                return usual(request)
            if PLANTED[1].encode() in request.body:
                followed.set()
                return Reply({})
            return Reply(b"", 307, [("Location", f"{self._provider.url}/v1/chat/completions")])

        self._provider.handler = redirect
        body = {"messages": [{"role": "user", "content": f"redirect me with {PLANTED[1]}"}]}
        try:
            httpx.post(
                f"{self._gateway.url}/s/masked/v1/chat/completions",
                json=body,
                follow_redirects=True,
                trust_env=False,
                timeout=120,
            )
        finally:
            self._provider.handler = usual
        return not followed.is_set()

    def _reloaded(self) -> bool:
        label = f"reload-{time.monotonic_ns() % 1000}"
        self._gateway.config["sources"]["threaded"] = {"labels": [label]}
        self._gateway.write_config()
        self._gateway.process.send_signal(signal.SIGHUP)

        def labelled() -> bool:
            self._say("Reloaded?", "threaded")
            time.sleep(0.5)
            return any(label in trace.get("labels", ()) for trace in list(self._loop.traces.values()))

        return wait_for(labelled, 120)

    def _say(self, text: str, source: str) -> bool:
        return self._gateway.chat(text, source=source, stream=False).status_code == 200
