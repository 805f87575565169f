"""One model, through Chat Completions on a configured upstream. No tap sees these calls."""

import asyncio
import os
import re
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple

import httpx
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from gateway import wire
from gateway.config import Config
from gateway.core.errors import UserError
from gateway.core.network import retry_after
from gateway.core.prices import Prices
from gateway.core.reasons import Skipped
from gateway.core.values import Json
from gateway.proxy.connection import UpstreamError
from gateway.proxy.transport import Request
from gateway.proxy.upstreams import Upstream, Upstreams
from gateway.wire import Message

_PATHS = {
    "gemini": b"/v1beta/openai/chat/completions",
    "azure": b"/openai/v1/chat/completions",
    "bedrock": b"/openai/v1/chat/completions",
}
#: Where the config holds no key, because apps send their own. A variable only goes to its provider's host.
_KEY_VARIABLES = {
    "api.openai.com": "OPENAI_API_KEY",
    "api.anthropic.com": "ANTHROPIC_API_KEY",
    "generativelanguage.googleapis.com": "GEMINI_API_KEY",
}
_ATTEMPTS = 6
_FIRST_WAIT_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 300
_REPLY_BYTES = 4 << 20


class Usage(NamedTuple):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    #: In US dollars. None if it is unknown.
    cost: float | None = 0.0
    seconds: float = 0.0
    calls: int = 0

    def plus(self, other: "Usage") -> "Usage":
        sums: list[Any] = [None if None in both else sum(both) for both in zip(self, other, strict=True)]
        return Usage(*sums)


class Reply(NamedTuple):
    answer: Message
    #: Whether the length limit ended it.
    cut: bool
    usage: Usage


class CallFailed(Exception):
    """This call got no answer, though others may. The message holds none of the upstream's words."""

    def __init__(
        self, message: str, status: int | None = None, wait: float | None = None, reason: str = ""
    ) -> None:
        super().__init__(message)
        self.status = status
        self.wait = wait
        #: Why an answer that came could not be used, as a skip reason.
        self.reason = reason

    @property
    def may_pass(self) -> bool:
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500


class UpstreamUnusable(UserError):
    """No call will get an answer for now, so the run stops."""


class Model:
    """Use it on one event loop."""

    def __init__(self, config: Config, name: str, upstream: str | None = None) -> None:
        self.name = name
        self.upstream = _choose(config, name, upstream)
        #: Of every call that was answered.
        self.usage = Usage()
        self._prices = Prices(config.prices)
        self._bounds = wire.Bounds(_REPLY_BYTES, config.limits.json_depth, _REPLY_BYTES)
        self._quiet_until = 0.0
        self._renamed: dict[str, str | None] = {}

    async def ask(self, messages: Sequence[Message], tools: Sequence[Json] = (), **settings: Any) -> Reply:
        """Raises CallFailed or UpstreamUnusable."""
        request = {"model": self.name, "messages": list(map(_as_sent, messages)), "tools": tools, **settings}
        retrying = AsyncRetrying(
            retry=retry_if_exception(lambda error: isinstance(error, CallFailed) and error.may_pass),
            wait=self._wait,
            stop=stop_after_attempt(_ATTEMPTS),
            reraise=True,
        )
        try:
            return await retrying(self._call, request)
        except CallFailed as error:
            if error.status in (401, 402, 403, 404) or (error.may_pass and error.status != 500):
                raise UpstreamUnusable(f"{error} {self._advice(error.status)}") from None
            raise

    def close(self) -> None:
        self.upstream.transport.close()

    def _wait(self, state: RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        assert isinstance(error, CallFailed)
        seconds = _FIRST_WAIT_SECONDS * 2.0 ** (state.attempt_number - 1) * (4 if error.status == 429 else 1)
        if error.wait is not None:
            if error.wait > _LONGEST_WAIT_SECONDS:
                raise UpstreamUnusable(f"{error} It asks for a pause of {error.wait / 60:.0f} minutes.")
            seconds = error.wait
        if error.wait is not None or error.status == 429:  # It speaks for the other calls too.
            self._quiet_until = max(self._quiet_until, time.monotonic() + seconds)
        return seconds

    async def _call(self, request: Json) -> Reply:
        while (pause := self._quiet_until - time.monotonic()) > 0:
            await asyncio.sleep(pause)
        named = ((self._renamed.get(name, name), value) for name, value in request.items())
        body = {name: value for name, value in named if name and value not in (None, [], ())}
        began = time.monotonic()
        status, headers, data = await self._post(wire.dumps(body))
        if status == 400 and self._adapt(body, data):
            return await self._call(request)
        if not 200 <= status < 300:
            wait = retry_after(headers.get("retry-after", ""))
            raise CallFailed(f"{self} answered {status}.", status, wait)
        encoding, kind = (headers.get(name, "") for name in ("content-encoding", "content-type"))
        try:
            answer = wire.read_answer("chat", wire.Prompt(self.name, []), data, encoding, kind, self._bounds)
        except Skipped as skipped:
            why = skipped.reason
            raise CallFailed(f"{self} gave no usable answer ({why}).", 200, reason=why) from None
        tokens = answer.prompt_tokens, answer.completion_tokens
        cost = self._prices.cost(
            self.name, *tokens, answer.cached_tokens, answer.cache_write_tokens, version=answer.model
        )
        usage = Usage(tokens[0] or 0, tokens[1] or 0, cost, time.monotonic() - began, 1)
        self.usage = self.usage.plus(usage)
        message = {"role": "assistant", "content": answer.completion, "tool_calls": answer.tool_calls}
        return Reply(_as_sent(message), answer.finish_reason == "length", usage)

    async def _post(self, body: bytes) -> tuple[int, httpx.Headers, bytes]:
        upstream, data = self.upstream, bytearray()
        target = upstream.target(_PATHS.get(upstream.api, b"/v1/chat/completions"), b"")
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        try:
            answer = await upstream.transport.send(Request("POST", target, headers + _key(upstream), body))
            with closing(answer):
                async for chunk in answer:
                    data += chunk
                    if len(data) > _REPLY_BYTES:
                        raise CallFailed(f"{self} gave an answer of over {_REPLY_BYTES >> 20} MiB.", 200)
        except UpstreamError:
            raise CallFailed(f"{self} could not be reached.") from None
        return answer.status, httpx.Headers(answer.headers), bytes(data)

    def _adapt(self, sent: Json, refusal: bytes) -> bool:
        """Reasoning models refuse `temperature`, and know `max_tokens` by another name."""
        for name, instead in (("temperature", None), ("max_tokens", "max_completion_tokens")):
            if name in sent and name.encode() in refusal and re.search(rb"(?i)supported|deprecated", refusal):
                self._renamed[name] = instead
                return True
        return False

    def _advice(self, status: int | None) -> str:
        key = f"upstreams.{self.upstream.name}"
        if status in (401, 402, 403):
            variable = _KEY_VARIABLES.get(str(self.upstream.url.hostname))
            return f"Check `{key}.api_key`{f', or set {variable}' if variable else ''}."
        if status == 404:
            return f"Check the model's name, and `{key}.base_url`."
        if status == 429:
            return "Check its quota, or lower --concurrency."
        return f"Check `{key}`, and that it runs."

    def __str__(self) -> str:
        return f"{self.name} on {self.upstream.name}"


def _choose(config: Config, model: str, name: str | None) -> Upstream:
    named = Upstreams(config).named
    if name is None:
        api = "anthropic" if model.startswith("claude") else "openai"
        return max(named.values(), key=lambda each: (each.lists(model), each.api == api))
    if name not in named:
        raise UserError(f"No such upstream. Use one of: {', '.join(named)}; or add it under `upstreams`.")
    return named[name]


def _key(upstream: Upstream) -> list[tuple[bytes, bytes]]:
    variable = _KEY_VARIABLES.get(str(upstream.url.hostname), "") if upstream.url.scheme == "https" else ""
    header, key = upstream.key or (b"", os.environ.get(variable, "").strip().encode())
    if header in (b"", b"x-goog-api-key"):  # Google's Chat Completions route reads only this header.
        header, key = b"authorization", key and b"Bearer " + key
    return [(header, key)] if key else []


def _as_sent(message: Message) -> Message:
    """Strict servers refuse any other field, and an empty list of calls."""
    more = {name: message[name] for name in ("tool_calls", "tool_call_id") if message.get(name)}
    return {"role": message["role"], "content": message.get("content") or "", **more}
