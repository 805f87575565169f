"""The request path: look up, copy, forward."""

import asyncio
import re
import time
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import closing
from math import inf
from urllib.parse import unquote_to_bytes

from starlette.types import Receive, Scope, Send

from gateway import wire
from gateway.capturing.pipeline import OTHER_SOURCES, Pipeline
from gateway.capturing.recording import Recording
from gateway.capturing.remote_redactor import mask_async
from gateway.config import Config, admin_key
from gateway.core.context import NO_CONTEXT, read_context
from gateway.core.errors import Refusal
from gateway.core.labels import SOURCE_RULE, source_name
from gateway.core.logs import log_fault
from gateway.core.reasons import Skip, Skipped
from gateway.masking.call import REDIRECTS, Masked, check_maskable, for_another_body, may_fail, restorer_for
from gateway.masking.restore import Restorer
from gateway.proxy.body import SMALL_BYTES, Body, CallerLeft, model_of, too_large
from gateway.proxy.caller import Caller
from gateway.proxy.connection import UpstreamError
from gateway.proxy.guard import Guard
from gateway.proxy.headers import HOP_BY_HOP, NOT_TO_UPSTREAM, NOT_WITHOUT_BODY, crossing
from gateway.proxy.keys import Header, Keys, Presented, keys_in, parameters, without_key
from gateway.proxy.metrics import Metrics
from gateway.proxy.paths import api_of, check_path, model_in
from gateway.proxy.replies import refuse
from gateway.proxy.transport import Answer, Request
from gateway.proxy.upstreams import Upstream, Upstreams


class Proxy:
    """What the calls under one config share."""

    def __init__(self, config: Config, pipeline: Pipeline, metrics: Metrics, instance: str) -> None:
        self.config = config
        self.pipeline = pipeline
        self.keys = Keys(config, admin_key(config))
        self.guard = Guard(config)
        self.upstreams = Upstreams(config)
        self.metrics = metrics
        self.via = (b"via", b"1.1 loop-gateway-%b" % instance.encode())

    def close(self) -> None:
        for upstream in self.upstreams.named.values():
            upstream.transport.close()


class ProxiedCall:
    """One call, from its arrival to the end of its answer."""

    def __init__(self, proxy: Proxy, scope: Scope, receive: Receive, path: re.Match[bytes]) -> None:
        self._proxy = proxy
        self._scope = scope
        self._caller: Caller = scope["state"]["caller"]
        self._source_in_path, self._path = path["source"], path["path"]
        self._headers: dict[bytes, bytes] = dict(scope["headers"])
        endpoint = self._endpoint = wire.recognise(scope["method"], scope["path"])
        self._route = endpoint.route if endpoint and endpoint.captured else None
        self._encoding = self._headers.get(b"content-encoding", b"").decode("latin-1")
        self._api = self._caller.api = api_of(scope["method"], path, self._headers, proxy.upstreams.apis)
        self._query: bytes = scope["query_string"]
        self._context = read_context(scope["headers"]) if endpoint else NO_CONTEXT
        self._body = Body(receive)
        self._source: str | None = None
        self._upstream: Upstream | None = None
        self._recording: Recording | None = None
        self._masked: Masked | None = None
        self._counted = self._answering = False

    async def run(self, send: Send) -> None:
        metrics = self._proxy.metrics
        metrics.open_calls += 1
        began = time.monotonic()
        try:
            await self._forward(send, began)
        except CallerLeft:
            self._end(Skip.REJECTED if self._caller.refusal else Skip.INCOMPLETE)
        except asyncio.CancelledError:
            self._end(Skip.INCOMPLETE)
            if not self._caller.left:
                raise
        except Exception as error:
            await self._fail(send, error)
        finally:
            self._caller.call = None
            self._body.start = b""
            metrics.open_calls -= 1
            metrics.duration.observe(time.monotonic() - began)

    async def _forward(self, send: Send, began: float) -> None:
        request = await self._prepare()
        assert self._upstream
        with closing(await self._upstream.transport.send(request)) as answer:
            del request  # A large body need not outlive its sending.
            self._body.start = b""
            self._caller.release()
            self._proxy.metrics.first_byte.observe(time.monotonic() - began)
            await self._relay(send, answer)
        if self._recording:
            self._recording.finish()

    async def _relay(self, send: Send, answer: Answer) -> None:
        status, recording = answer.status, self._recording
        headers = crossing(answer.headers, NOT_WITHOUT_BODY if status in (204, 304) else HOP_BY_HOP)
        chunks: AsyncIterable[bytes] = answer
        if masked := self._masked:
            named = dict(headers)
            # Clients differ on which redirects keep the body, so only "see other" is safe.
            if 300 <= status < 400 and status != 303 and b"location" in named:
                raise UpstreamError(REDIRECTS)
            if restorer := restorer_for(self._endpoint, masked, named, self._proxy.config):
                headers, chunks = for_another_body(headers), _restored(answer, restorer)
                if may_fail(masked, named.get(b"content-type", b"").decode("latin-1")):
                    chunks = _at_once(b"".join([chunk async for chunk in chunks]))
                    status = restorer.failed_as or status
        if recording and (sample_id := recording.respond(status, headers)):
            headers.append((b"x-loop-sample-id", sample_id.encode()))
        if chunks is answer and (whole := answer.whole()):
            if self._caller.answer_at_once(send, status, headers, whole):
                if recording:
                    recording.response(whole)
                return
            chunks = _at_once(whole)
        await send({"type": "http.response.start", "status": status, "headers": headers})
        self._answering = True
        if chunks is answer:
            answer.offer_to(self._caller.shortcut(send, recording.response if recording else None))
        async for chunk in chunks:
            if recording:  # First, because a caller may hang up as soon as it has this chunk.
                recording.response(chunk)
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body", "body": b""})

    async def _prepare(self) -> Request:
        proxy, scope, body = self._proxy, self._scope, self._body
        presented = self._admit()
        settings = proxy.config.source(self._source or "")
        headers = crossing(scope["headers"], NOT_TO_UPSTREAM)
        model = model_in(self._api, self._path)
        routed = proxy.upstreams.by_model and not settings.upstream and not model
        routed = routed and bool(self._endpoint or b"json" in self._headers.get(b"content-type", b""))
        await self._read_body(whole=routed or bool(settings.mask_upstream))
        if routed and body.start:
            model = await model_of(body.start, self._encoding, proxy.config.limits.body_bytes)
        # A GET has nothing to mask, but may fetch an answer that is to be restored.
        has_text = body.start or (self._endpoint and scope["method"] == "GET")
        if settings.mask_upstream and has_text and await self._mask():
            headers = for_another_body(headers)
        upstream = self._upstream = proxy.upstreams.choose(settings, self._api, self._path, model)
        if presented.admin and not upstream.key:
            fix = f"Set `upstreams.{upstream.name}.api_key`, or call with the provider's own key."
            raise Refusal(401, "admin_key_not_forwarded", f"The admin key is never sent upstream. {fix}")
        headers += [upstream.key] if upstream.key else presented.foreign
        headers += [proxy.via, *self._framing()]
        query = without_key(self._query, self._api) if upstream.key else self._query
        self._begin_recording()
        target = upstream.target(self._path, query)
        return Request(scope["method"], target, headers, body.to_send(self._recording, self._request_ended))

    async def _read_body(self, *, whole: bool) -> None:
        """As much as must be known before forwarding. An opt-out holds even if its call then fails."""
        body, opted_out = self._body, bool(self._route) and self._context.opted_out
        if self._route or whole:
            body.limit = self._proxy.config.limits.body_bytes
            if int(self._headers.get(b"content-length", 0)) > body.limit:
                if opted_out:
                    await body.read(SMALL_BYTES)
                raise too_large(body.limit)
        if refusal := self._caller.refusal:
            await body.read(SMALL_BYTES)
            raise refusal
        await body.read(inf if whole or opted_out else SMALL_BYTES)
        if whole or opted_out:
            self._caller.watch()
        elif body.more:
            self._caller.release(passing_on=True)

    def _request_ended(self) -> None:
        self._caller.watch()
        if self._recording:
            self._recording.request_ended()

    def _admit(self) -> Presented:
        """Settle the source, or refuse the call."""
        proxy, headers, scope = self._proxy, self._headers, self._scope
        proxy.guard.check(headers)
        if wire.is_signed(headers, self._query):
            fix = "Use a Bedrock API key (AWS_BEARER_TOKEN_BEDROCK), or `capture()` in the app."
            raise Refusal(400, "sigv4_unsupported", f"A SigV4 signature can't survive a proxy. {fix}")
        presented = self._read_keys()
        if presented.reviewer:
            raise Refusal(403, "reviewer_key", "A reviewer's key can't make model calls. Use the app's key.")
        if proxy.keys.required:
            if not presented.source:
                raise Refusal(401, "invalid_api_key", "This gateway needs a source's key as the API key.")
            self._source = presented.source
        elif self._source_in_path:
            self._source = source_name(unquote_to_bytes(self._source_in_path).decode("latin-1"))
            if not self._source:
                raise Refusal(404, "invalid_source", f"The path's source is not a name; {SOURCE_RULE}.")
        elif named := headers.get(b"x-loop-pipeline", b"").partition(b",")[0].strip():
            self._source = source_name(named.decode("latin-1"))
        else:
            self._source = proxy.config.default_source
        check_path(self._path)
        if self._query and proxy.keys.ours(value for _, value in parameters(self._query)):
            raise Refusal(400, "key_in_query", "A gateway key goes in a header, never in the query.")
        if b"upgrade" in headers and b"websocket" in headers[b"upgrade"].lower():
            raise Refusal(426, "websocket_unsupported", "WebSockets are not proxied. Use HTTP streaming.")
        if b"via" in headers and any(
            name == b"via" and proxy.via[1] in value for name, value in scope["headers"]
        ):
            raise Refusal(508, "upstream_loop", "An upstream's `base_url` leads back to this gateway.")
        return presented

    def _read_keys(self) -> Presented:
        keys, headers = self._proxy.keys, self._scope["headers"]
        if self._query and (ours := keys.ours(keys_in(self._query, self._api))):
            self._query = without_key(self._query, self._api)
            return keys.read([*headers, *ours])
        return keys.read(headers)

    async def _mask(self) -> bool:
        """Whether the body changed. The copy is of what the model answers, unless its answer is restored."""
        pipeline, source, body = self._proxy.pipeline, str(self._source), self._body
        check_maskable(self._headers, self._query)
        masked = await mask_async(pipeline, source, self._endpoint, body.start, self._encoding, self._context)
        self._masked, self._context = masked._replace(body=None), masked.context
        if masked.stand_ins is not None:
            self._begin_recording()
        if masked.body is not None:
            body.start, self._encoding = masked.body, ""
        return masked.body is not None

    def _framing(self) -> list[Header]:
        length = self._headers.get(b"content-length")
        if self._body.more:
            return [(b"content-length", length) if length else (b"transfer-encoding", b"chunked")]
        needed = length or self._body.start or self._scope["method"] in ("POST", "PUT", "PATCH")
        return [(b"content-length", b"%d" % len(self._body.start))] if needed else []

    def _begin_recording(self) -> None:
        if self._route and not self._counted:
            self._counted = True
            pipeline, route, path = self._proxy.pipeline, self._route, self._scope["path"]
            try:
                self._recording = pipeline.begin(self._source, route, path, self._context, self._encoding)
                if self._recording:
                    self._recording.request(self._body.start)
            except Exception as error:
                log_fault("opening a copy", error)
                pipeline.count_skip(OTHER_SOURCES, route, Skip.INTERNAL_ERROR, None)

    def _end(self, reason: Skip) -> None:
        self._begin_recording()  # If it was never forwarded, its opt-out still holds and it is still counted.
        if self._recording and self._answering:
            self._recording.finish()
        elif self._recording:
            self._recording.skip(reason)

    async def _fail(self, send: Send, error: Exception) -> None:
        if isinstance(error, Refusal):
            reason, refusal = Skip.REJECTED, error
        elif isinstance(error, UpstreamError) and self._upstream:
            cause = f"Upstream {self._upstream.name}: {error}"
            reason, refusal = Skip.UPSTREAM_ERROR, Refusal(error.status, error.code, cause)
        else:
            log_fault("forwarding", error)
            reason, refusal = Skip.INTERNAL_ERROR, Refusal(502, "internal_error", "It failed; see the log.")
        if self._route and not self._source and not self._counted:
            self._proxy.pipeline.count_skip(OTHER_SOURCES, self._route, reason, None)
        else:
            self._end(reason)
        # Otherwise the answer is left unfinished, and the server breaks the connection: half an answer
        # must never look whole.
        if not self._answering:
            await refuse(send, refusal, self._api)


async def _at_once(body: bytes) -> AsyncIterator[bytes]:
    yield body


async def _restored(stream: Answer, restorer: Restorer) -> AsyncIterator[bytes]:
    try:
        async for chunk in stream:
            if chunk := restorer.feed(chunk):
                yield chunk
        yield restorer.finish()
    except Skipped as error:
        raise UpstreamError(f"Its answer can't be restored ({error}).") from None
