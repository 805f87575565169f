"""A chat route that the app serves itself.

If the app answers it by calling a model, those calls are the exchanges and the route is their duplicate.
That way none is lost where one request takes several.
"""

import re
from contextlib import suppress

from starlette.types import Message, Receive, Send
from starlette.types import Scope as AsgiScope

from gateway import wire
from gateway.core.context import NO_CONTEXT, Context
from gateway.core.reasons import Skip, Skipped
from gateway.taps import model_calls
from gateway.taps.exchange import SAMPLE_ID_HEADER, TappedExchange, contained, issued_id
from gateway.taps.exits import drain_at_exit
from gateway.taps.scope import Scope

_NAMES_SOMEONE = re.compile(rb'"(?:user|user_id|safety_identifier|conversation_id|session_id)"\s*:')


class ServedRoute:
    def __init__(
        self, scope: Scope, endpoint: wire.Endpoint, asgi: AsgiScope, receive: Receive, send: Send
    ) -> None:
        headers = {name.lower(): value for name, value in asgi.get("headers", ())}
        encoding = headers.get(b"content-encoding", b"").decode("latin-1")
        self._request_scope = self._scope = scope
        self._receive, self._send = receive, send
        self._tapped = TappedExchange(scope.settings.pipeline, endpoint, asgi["path"], encoding)
        self._certain = model_calls.head_shows_model_call(endpoint, asgi["path"], headers)
        self._entered: list[Scope] = []
        self._named: Context | None = None
        self._receipt: str | None = None
        self._relayed = self._ended = self._received = self._announced = False

    def enter(self, scope: Scope) -> None:
        """A block or an inner middleware speaks for the served exchange too. The last one wins."""
        if not self._ended:
            self._scope = scope
            self._entered.append(scope)
            self._announce_opt_out(scope)

    def named_in_body(self) -> Context:
        """The user and conversation that the caller named, which the app's own calls may not repeat."""
        if self._named is None:
            route, body = self._tapped.route, self._tapped.body
            self._named = NO_CONTEXT
            if route != "conversations" and _NAMES_SOMEONE.search(body):
                with suppress(Skipped):
                    prompt = wire.read_prompt(route, body, self._tapped.encoding, wire.Bounds())
                    self._named = Context(prompt.conversation_id, prompt.user)
        return self._named

    def give_way(self, call: TappedExchange) -> str | None:
        """A model has answered one of the app's calls. Gives the id that the caller already holds, if any."""
        if self._ended or (call.route == "conversations") != (self._tapped.route == "conversations"):
            return None
        self._relayed = True
        if self._receipt:
            self._request_scope.forget(self._receipt)
        receipt = ours.hand_over() if (ours := self._tapped.recording) and call.recording else None
        self._tapped.end(Skip.DUPLICATE)
        self._receipt = None
        return receipt

    async def receive(self) -> Message:
        message = await self._receive()
        if message["type"] == "http.request":
            self._tapped.request(message.get("body", b""))
            self._received = not message.get("more_body")
            self._announce_opt_out(self._scope)
        return message

    async def send(self, message: Message) -> None:
        last = False
        with contained:
            if message["type"] == "http.response.start":
                message = {**message, "headers": list(message.get("headers", ()))}
                if sample_id := self._respond(message):
                    message["headers"].append((SAMPLE_ID_HEADER, sample_id.encode()))
            elif message["type"] == "http.response.body":
                self._tapped.response(message.get("body", b""))
                last = not message.get("more_body")
        await self._send(message)
        if last:  # Now, because the app may go on to its background tasks.
            self.end()

    def end(self, reason: Skip | None = None) -> None:
        """`reason` applies only if no answer was begun."""
        if self._ended:
            return
        self._ended = True
        with contained:
            if not self._tapped.opened:
                self._open()
                self._tapped.end(Skip.DUPLICATE if self._relayed else reason)
            self._tapped.end(Skip.OPTED_OUT if self._tapped.recording and self._opted_out() else None)

    def _respond(self, start: Message) -> str | None:
        status, headers = start["status"], start["headers"]
        if not self._open():
            return None
        passed_on = issued_id(headers)
        if passed_on or self._relayed:
            self._tapped.end(Skip.DUPLICATE)
            ids = self._request_scope.sample_ids
            if passed_on and passed_on not in ids:
                self._request_scope.note(passed_on)
            return ids[-1] if ids and not passed_on and 200 <= status < 300 else None
        self._receipt = self._tapped.respond(status, headers)
        if self._receipt:
            self._request_scope.note(self._receipt)
        return self._receipt

    def _announce_opt_out(self, scope: Scope) -> None:
        """The next turn may come before this one's answer."""
        if self._received and not self._announced and not self._tapped.opened:
            with contained:
                if (context := scope.said_so_far()).opted_out and self._is_model_call():
                    self._announced = True
                    self._tapped.announce_opt_out(scope.settings.pipeline, scope.settings.source, context)

    def _is_model_call(self) -> bool:
        tapped, limit = self._tapped, self._scope.settings.pipeline.config.limits.exchange_bytes
        return self._certain or model_calls.body_shows_model_call(
            tapped.endpoint, tapped.body, tapped.encoding, limit
        )

    def _open(self) -> bool:
        tapped, scope = self._tapped, self._request_scope if self._relayed else self._scope
        if not self._is_model_call():
            tapped.ignore()
            return False
        drain_at_exit(patch=scope.settings.hook)
        context = scope.context()
        if context and not self._relayed and self._opted_out():
            context = context._replace(opted_out=True)
        tapped.open(scope.settings.pipeline, scope.settings.source, context)
        return True

    def _opted_out(self) -> bool:
        contexts = (scope.context() for scope in self._entered)
        return any(context is None or context.opted_out for context in contexts)
