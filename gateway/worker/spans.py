"""OpenTelemetry GenAI spans, joined to the caller's trace. Only a stored trace gives them content."""

import re
from typing import Any

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from gateway import wire
from gateway.core.call import Call
from gateway.core.reasons import Skip
from gateway.core.trace import Trace
from gateway.core.values import Json
from gateway.intake.exchange import Exchange
from gateway.store.texts import fields_of
from gateway.wire.jsonio import parsed

# Spans skip the redactor, so a name goes in only if it is shaped like a model's: short words and numbers.
_NAME = re.compile(r"(?=.{1,100}$)[A-Za-z0-9]{1,16}(?:(?:[-_./:]|::|@(?=\d+$))[A-Za-z0-9]{1,16})*")
_DATE = re.compile(r"(?<=[-_@])20[2-9]\d-?(?:0[1-9]|1[0-2])-?[0-3]\d(?!\d)")
_LONG_NUMBER = re.compile(r"(?:\d[-.]?){9}|\d{3}-\d\d-\d{4}")
#: Collectors limit the size of a request.
_WITH_CONTENT_AT_ONCE = 32
_PROVIDERS = {"azure": "azure.ai.openai", "gemini": "gcp.gen_ai", "bedrock": "aws.bedrock"}


class Spans:
    def __init__(self, *, content: bool) -> None:
        self._content = content
        #: With content, a span and its end wait until its call is settled.
        self._open: dict[str, tuple[trace.Span, int]] = {}
        resource = Resource.create({"service.name": "loop-gateway"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        batch = _WITH_CONTENT_AT_ONCE if content else None
        processor = BatchSpanProcessor(
            OTLPSpanExporter(), schedule_delay_millis=1000, max_export_batch_size=batch
        )
        self._provider.add_span_processor(processor)
        self._tracer = self._provider.get_tracer("loop-gateway")

    def observe(self, call: Call, exchange: Exchange) -> None:
        answer = exchange.answer
        if exchange.is_bookkeeping or exchange.unread is Skip.BACKGROUND:
            return
        if not self._content and (call.conversation or call.resent):  # It has had its span.
            return
        model = _name(exchange.prompt.model)
        endpoint = wire.recognise("POST", call.path, anywhere=True)
        provider = endpoint.provider if endpoint else "openai"
        attributes: dict[str, Any] = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
            "gen_ai.request.model": model,
            "http.response.status_code": call.status or None,
            "loop_gateway.source": exchange.source,
            "loop_gateway.sample_id": call.sample_id,
        }
        if answer:
            finish_reason = _name((answer.finish_reason or "").replace("_", "-"))
            attributes |= {
                "gen_ai.response.model": _name(answer.model),
                "gen_ai.response.finish_reasons": [answer.finish_reason] if finish_reason else None,
                "gen_ai.usage.input_tokens": answer.prompt_tokens,
                "gen_ai.usage.output_tokens": answer.completion_tokens,
            }
        failure = attributes["error.type"] = _failure(call, exchange.unread)
        span = self._tracer.start_span(
            f"chat {model}" if model else "chat",
            TraceContextTextMapPropagator().extract({"traceparent": exchange.context.traceparent or ""}),
            trace.SpanKind.CLIENT,
            {name: value for name, value in attributes.items() if value is not None},
            start_time=int(exchange.started_at * 1e9),
        )
        if failure:
            span.set_status(trace.StatusCode.ERROR)
        self._open[call.sample_id] = span, int(exchange.ended_at * 1e9)
        if not self._content:
            self.end(call.sample_id)

    def fill(self, stored: Trace) -> None:
        """Not under a stale consent, which may have been withdrawn: a span can't be taken back."""
        if stored.confirmed and (held := self._open.get(stored.sample_id)):
            held[0].set_attributes(_content(fields_of(stored.body)))

    def end(self, sample_id: str) -> None:
        if held := self._open.pop(sample_id, None):
            held[0].end(held[1])

    def forget(self, sample_id: str) -> None:
        """Another worker will make it."""
        self._open.pop(sample_id, None)

    def flush(self) -> None:
        for sample_id in list(self._open):
            self.end(sample_id)
        self._provider.force_flush(2000)


def _content(body: Json) -> dict[str, str]:
    reason = body["metadata"].get("finish_reason", "stop").replace("tool_calls", "tool_call")
    tools = body.get("tools", ())
    answer = {"role": "assistant", "content": body["completion"], "tool_calls": body.get("tool_calls")}
    values = {
        "gen_ai.input.messages": list(map(_message, body["messages"])),
        "gen_ai.output.messages": [_message(answer) | {"finish_reason": reason}],
        "gen_ai.tool.definitions": [{"type": "function", **each.get("function", {})} for each in tools],
    }
    texts = {name: wire.dumps(value).decode() for name, value in values.items() if value}
    return texts | {"gen_ai.conversation.id": body["conversation_id"]}


def _message(message: Json) -> Json:
    text = message["content"]
    if message["role"] == "tool":
        parts = [{"type": "tool_call_response", "id": message.get("tool_call_id"), "response": text}]
    else:
        parts = [{"type": "text", "content": text}] if text else []
    for call in message.get("tool_calls") or ():
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        parts.append(
            {"type": "tool_call", "id": call["id"], "name": name, "arguments": parsed(arguments) or arguments}
        )
    return {"role": message["role"], "parts": parts}


def _failure(call: Call, unread: Skip | None) -> str | None:
    if not 200 <= (status := call.status) < 300:
        return str(status or "no_answer")
    # A stream has sent its 200 before it breaks or reports an error.
    return unread.value if unread in (Skip.INCOMPLETE, Skip.UPSTREAM_ERROR) else None


def _name(text: str | None) -> str | None:
    shaped = text and _NAME.fullmatch(text) and re.search("[A-Za-z]", text)
    return text if text and shaped and not _LONG_NUMBER.search(_DATE.sub("date", text)) else None
