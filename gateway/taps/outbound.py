"""One outgoing call that may be to a model: recognise it, mask it, and copy it."""

import asyncio
from contextvars import ContextVar
from typing import Any

from gateway import wire
from gateway.capturing.remote_redactor import mask, mask_async
from gateway.core.context import NO_CONTEXT, Context, read_context
from gateway.core.errors import Refusal
from gateway.core.logs import log, log_fault
from gateway.core.reasons import Skip
from gateway.masking.call import REDIRECTS, Masked, check_maskable, for_another_body, may_fail, restorer_for
from gateway.proxy.keys import Header
from gateway.proxy.replies import error_reply
from gateway.taps import model_calls, proxies
from gateway.taps.exchange import TappedExchange, contained, issued_id
from gateway.taps.exits import drain_at_exit
from gateway.taps.scope import Scope
from gateway.taps.streams import library_of, restored, tee_class

#: The call that a transport is sending. An app that is called in process takes its context from here.
sending: ContextVar["OutgoingCall | None"] = ContextVar("loop_gateway_sending", default=None)

#: A redirect sends the same body to a path that may not look like a model's, with the same extensions.
_REDIRECTED = "loop_gateway.redirected"


def may_matter(scope: Scope, method: str, path: str) -> bool:
    """Whether a request may be one to capture or to mask."""
    endpoint, masks = wire.recognise(method, path, anywhere=True), scope.settings.masks
    return (endpoint.captured or masks) if endpoint else (method == "POST" and masks)


def call_for(scope: Scope, request: Any, *, is_async: bool) -> "OutgoingCall | None":
    first_path = request.extensions.get(_REDIRECTED) if request.method == "POST" else None
    path = first_path or request.url.path
    if not may_matter(scope, request.method, path):
        return None
    call = OutgoingCall(scope, request, path, is_async, certain=bool(first_path))
    return call if call.matters else None


class OutgoingCall:
    """The app's request is never changed: where bytes must differ, a copy of it is sent."""

    def __init__(self, scope: Scope, request: Any, path: str, is_async: bool, certain: bool) -> None:
        endpoint, stream = wire.recognise(request.method, path, anywhere=True), request.stream
        self._path = path
        self._scope = scope
        self._pipeline = scope.settings.pipeline
        self._request = request
        self._endpoint = endpoint
        self._library = library_of(request)
        self._tee = tee_class(self._library, is_async)
        self._base = proxies.base_of(request.url)
        self._headers: list[Header] = [(name.lower(), value) for name, value in request.headers.raw]
        named = self._named = dict(self._headers)
        self._encoding = named.get(b"content-encoding", b"").decode("latin-1")
        self._masked: Masked | None = None
        self._tapped: TappedExchange | None = None
        self._told_proxy = False
        #: The body, unless it is a stream that can be read only once.
        self._body = b"".join(stream) if isinstance(stream, self._library.ByteStream) else None
        self.context: Context | None = None
        #: Whether it must be masked even if it is on no route that we know.
        self.to_provider = scope.settings.masks and model_calls.sent_to_a_provider(path, named)
        #: Whether it is a call to `endpoint`, and not to another service's route of that name.
        self.certain = certain or bool(endpoint and model_calls.head_shows_model_call(endpoint, path, named))
        self.undecided = bool(endpoint) and not self.certain and model_calls.may_be_json(named)
        self.in_flight = False
        if self._body is not None:
            self._decide(self._body)

    @property
    def matters(self) -> bool:
        return self.certain or self.undecided or self.to_provider

    def mask(self) -> None:
        """Raises, and then the call must not be sent."""
        if arguments := self._to_mask(self._request.read() if self._body is None else self._body):
            self._take(mask(*arguments))

    async def mask_async(self) -> None:
        if arguments := self._to_mask(await self._request.aread() if self._body is None else self._body):
            try:
                asyncio.get_running_loop()
            except RuntimeError:  # Trio.
                from anyio import to_thread

                self._take(await to_thread.run_sync(mask, *arguments))
            else:
                self._take(await mask_async(*arguments))

    def refuse(self, error: Exception) -> Any:
        """The proxy's own error reply. The SDKs would retry an exception, and then hide its message."""
        if not isinstance(error, Refusal):
            log_fault("masking", error)
            error = Refusal(500, "internal_error", "Masking failed, so the call was not sent; see the log.")
        self.abandon(Skip.REJECTED)
        api = self._endpoint.provider if self._endpoint else "openai"
        headers, body = error_reply(error, "anthropic" if b"anthropic-version" in self._named else api)
        headers.append((b"x-should-retry", b"true" if error.retry_after else b"false"))
        return self._library.Response(error.status, headers=headers, content=body)

    def abandon(self, reason: Skip) -> None:
        """It was never sent, but its opt-out holds and it is still counted."""
        with contained:
            self._start_tapping()
            self.failed(reason)

    def outgoing(self) -> Any:
        """The request to send."""
        request, library = self._request, self._library
        headers, stream = request.headers.raw, request.stream
        if self._masked and (masked := self._masked.body) is not None:
            headers = [*for_another_body(headers), (b"Content-Length", b"%d" % len(masked))]
            stream = library.ByteStream(masked)
        with contained:
            if tapped := self._start_tapping():
                if told := self._headers_for_proxy():
                    headers = [header for header in headers if header[0].lower() not in dict(told)] + told
                if self._body is None:
                    stream = self._tee(stream, tapped.request, self._request_ended)
                else:
                    self._request_ended()
        if stream is request.stream and not self._told_proxy:
            return request
        copy = library.Request(request.method, request.url, headers=headers, stream=stream)
        copy.extensions = request.extensions
        if self._body is not None:
            copy.read()  # Some transports look at `content`.
        return copy

    def failed(self, reason: Skip) -> None:
        if tapped := self._open():
            tapped.end(reason)

    def must_read(self, response: Any) -> bool:
        """Whether its body must be here before it is `answered`."""
        return may_fail(self._masked, response.headers.get("content-type", ""))

    def answered(self, response: Any) -> Any:
        """The response to give the app. A fault in copying it is contained, but not one in masking."""
        if response.status_code in (307, 308) and response.has_redirect_location:
            self._prepare_redirect(response)
        named = {name.lower(): value for name, value in response.headers.raw}
        content = _content_of(response, self._library)
        if content is not None:  # Mock transports give answers that are already read and decoded.
            named.pop(b"content-encoding", None)
        endpoint = self._endpoint if self.certain else None
        if restorer := restorer_for(endpoint, self._masked, named, self._pipeline.config):
            response = restored(response, content, restorer, self._tee)
            named.pop(b"content-encoding", None)
            content = _content_of(response, self._library)
        with contained:
            self._copy_answer(response, list(named.items()), content)
            return response
        with contained:
            self.failed(Skip.INTERNAL_ERROR)
        return response

    def _prepare_redirect(self, response: Any) -> None:
        if self.certain:
            self._request.extensions = {**self._request.extensions, _REDIRECTED: self._path}
        url, unhooked = self._request.url, self._masked and not self._scope.settings.hook
        if unhooked and url.join(response.headers["location"]).netloc != url.netloc:
            # Another host may have a transport that is not ours.
            log.error("A call to a provider was stopped. %s", REDIRECTS)
            del response.headers["location"]

    def _copy_answer(self, response: Any, headers: list[Header], content: bytes | None) -> None:
        if not (tapped := self._open()):
            return
        status = response.status_code
        if not 200 <= status < 300:
            tapped.respond(status, headers)
            tapped.end()
            return
        if sample_id := issued_id(headers):
            self._met_proxy()
            tapped.end(Skip.DUPLICATE)
        served = self._scope.served
        receipt = served.give_way(tapped) if served else None
        if sample_id := sample_id or tapped.respond(status, headers, receipt):
            self._scope.note(sample_id)
        if content is not None:
            tapped.response(content)
            tapped.end()
        elif tapped.recording:
            response.stream = self._tee(response.stream, tapped.response, tapped.end)

    def _decide(self, body: bytes) -> None:
        if self._endpoint and not self.certain:
            limit = self._pipeline.config.limits.exchange_bytes
            self.certain = model_calls.body_shows_model_call(self._endpoint, body, self._encoding, limit)
        self.undecided = False

    def _to_mask(self, body: bytes) -> tuple[Any, ...] | None:
        self._body = body
        self._decide(body)
        if not (self.certain or (self.to_provider and self._body)):
            return None
        if body:
            check_maskable(self._named, self._request.url.query)
        self.context = self._read_context()
        drain_at_exit(patch=self._scope.settings.hook)
        source, endpoint = self._scope.settings.source, self._endpoint if self.certain else None
        return self._pipeline, source, endpoint, self._body, self._encoding, self.context or NO_CONTEXT

    def _take(self, masked: Masked) -> None:
        self._masked = masked
        if self.context is not None:
            self.context = masked.context
        if masked.body is not None and masked.stand_ins is None:  # The copy is of what the model answers.
            self._body, self._encoding = masked.body, ""

    def _read_context(self) -> Context | None:
        if (outer := self._scope.context()) is None:
            return None
        own = read_context(self._headers)
        if outer.conversation_id and not self._named.get(b"x-loop-conversation-id"):
            own = own._replace(conversation_id=None)  # Another tool's session header ranks below ours.
        return own.over(outer)

    def _start_tapping(self) -> TappedExchange | None:
        if not (self._endpoint and self._endpoint.captured and (self.certain or self.undecided)):
            return None
        self._tapped = TappedExchange(self._pipeline, self._endpoint, self._path, self._encoding)
        self._tapped.request(self._body or b"")
        self.context = self.context or self._read_context()
        drain_at_exit(patch=self._scope.settings.hook)
        self._pipeline.start()  # Now, so that the worker loads while the model thinks.
        return self._tapped

    def _request_ended(self) -> None:
        if self.context and self.context.opted_out:  # The next turn may come before this one's answer.
            with contained:
                self._open()

    def _headers_for_proxy(self) -> list[Header]:
        context = Context(opted_out=True) if self.context is None else self.context
        if context == NO_CONTEXT:
            return []
        told = proxies.context_headers(proxies.to_tell(self._base, context, self._pipeline.config))
        self._told_proxy = bool(told)
        return told

    def _met_proxy(self) -> None:
        proxies.remember_as_ours(self._base)
        if (self.context is None or self.context.opted_out) and not self._told_proxy:
            log.warning(
                "An opted-out call went through a gateway that was not yet known as one, and may have been "
                "recorded there. Put /s/SOURCE after the port in the client's base URL."
            )

    def _open(self) -> TappedExchange | None:
        if tapped := self._tapped:
            if self.undecided:
                self._decide(tapped.body)
            if self.certain and not tapped.opened:
                tapped.open(self._pipeline, self._scope.settings.source, self.context)
        return tapped if self.certain else None


def _content_of(response: Any, library: Any) -> bytes | None:
    try:
        content: bytes = response.content
    except library.ResponseNotRead:
        return None
    return content
