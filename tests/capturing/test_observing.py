import json
import re
from functools import partial

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.capturing.support import OFF
from tests.support import wait_for
from tests.support.provider import Say, chat, sse
from tests.support.server import Reply, Server


def test_metrics_add_up_over_several_serving_processes_and_outlive_one(start_capturing):
    gateway = start_capturing(flags=["--workers", "2"])
    gateway.http.headers["Connection"] = "close"
    gateway.http.get("/readyz")  # Ends the connection that is open.
    wait_for(lambda: len(gateway.children()) == 4)
    serving = [child for child in gateway.children() if child.ppid() == gateway.process.pid]
    for resting in serving:  # So that each process is sure to take some of the calls.
        resting.suspend()
        for number in range(10):
            gateway.chat(f"Write to person{number}@example.org")
        resting.resume()
    gateway.wait_count("delivered_total", 20)
    gateway.wait_count("captured_total", 20)
    serving[0].kill()
    wait_for(lambda: "A serving process ended" in gateway.log)
    for name in ("captured_total", "call_duration_seconds_count", "redactions_total"):
        assert gateway.count(name) == 20
    assert all(json.loads(line)["level"] for line in gateway.log.splitlines() if line.startswith("{"))


@pytest.fixture
def traced(start_gateway):
    """Starts a gateway whose `spans()` stops it, and gives what it has sent to a collector."""
    with Server() as collector:
        collector.handler = lambda _: Reply(b"")

        def spans(gateway):
            gateway.stop()
            sent = [ExportTraceServiceRequest.FromString(request.body) for request in collector.requests]
            assert not re.search("rivate|ana@", str(sent))
            return [span for each in sent for span in each.resource_spans[0].scope_spans[0].spans]

        def start(**config):
            gateway = start_gateway(env={"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}, **config)
            gateway.spans = partial(spans, gateway)
            return gateway

        yield start


def test_spans_join_the_callers_trace_and_hold_no_content(traced, provider):
    gateway = traced()
    gateway.chat("Private words", headers={"traceparent": f"00-{'4b' * 16}-{'0f' * 8}-01"})
    provider.handler = lambda _: Reply({"error": "Private words"}, 429)
    gateway.chat(model="private@example.org")
    answered, failed = gateway.spans()
    assert answered.name == "chat small-1" and "Monday" not in str(answered)
    assert (answered.trace_id.hex(), answered.parent_span_id.hex()) == ("4b" * 16, "0f" * 8)
    assert {each.key: each.value for each in answered.attributes}["gen_ai.usage.input_tokens"].int_value == 11
    assert {each.key: each.value for each in failed.attributes}["error.type"].string_value == "429"
    assert (answered.status.code, failed.status.code) == (0, failed.status.STATUS_CODE_ERROR)
    assert gateway.json("status")["sources"][0]["captured"] == 0


def test_spans_keep_dated_model_names_and_fail_with_a_stream_that_does(traced, provider):
    kept = ["gpt-4.1-2025-04-14", "claude-opus-4-1-20250805", "claude-sonnet-4-5@20250929", "01-ai/Yi-6B"]
    kept += ["us.anthropic.claude-3-5-sonnet-20241022-v2:0", "ft:gpt-4o-mini-2024-07-18:acme::B7x"]
    begun = [sse(event) for event in chat("m", Say())[1][:2]]
    gateway = traced()
    for model in (*kept, "call-415-555-0132", "ana@example.org", "1982-03-14"):
        gateway.chat(model=model)
    for chunks in (begun, [*begun, sse({"error": {"message": "Overloaded"}})]):
        provider.handler = lambda _, chunks=chunks: Reply(chunks, content_type="text/event-stream")
        gateway.chat(stream=True)
    *whole, cut, failed = gateway.spans()
    assert [span.name for span in whole] == [*(f"chat {model}" for model in kept), *["chat"] * 3]
    assert [span.status.code for span in (whole[0], cut, failed)] == [0, *[cut.status.STATUS_CODE_ERROR] * 2]


@pytest.mark.parametrize("workers", [1, 2])
def test_with_content_only_a_captured_calls_span_has_its_redacted_messages(traced, provider, workers):
    find = {"name": "find", "arguments": '{"to":"ana@example.org"}'}
    history = [
        {"role": "user", "content": "I am ana@example.org"},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "c1", "type": "function", "function": find}],
        },
        {"role": "tool", "content": "Found", "tool_call_id": "c1"},
    ]
    tools = [{"type": "function", "function": {"name": "find"}}]
    provider.script = lambda _: Say("Sending.", [("send", {"count": 1})])
    gateway = traced(otel={"content": True}, redaction={"names": False, "workers": workers}).consent()
    replies = [gateway.chat(history, tools=tools, metadata={"session_id": f"c{n}"}) for n in range(6)]
    gateway.chat("Private, without consent", source="other")
    gateway.chat("Private, opted out", headers=OFF)
    spans = [{each.key: each.value.string_value for each in span.attributes} for span in gateway.spans()]
    filled = {each["loop_gateway.sample_id"]: each for each in spans if "gen_ai.input.messages" in each}
    assert len({each["loop_gateway.sample_id"] for each in spans}) == len(spans) == 8
    assert set(filled) == {reply.headers["x-loop-sample-id"] for reply in replies}
    first = filled[replies[0].headers["x-loop-sample-id"]]
    email = re.search(r"\[redacted:email:\w+\]", first["gen_ai.input.messages"])[0]
    assert [each["parts"] for each in json.loads(first["gen_ai.input.messages"])] == [
        [{"type": "text", "content": f"I am {email}"}],
        [{"type": "tool_call", "id": "c1", "name": "find", "arguments": {"to": email}}],
        [{"type": "tool_call_response", "id": "c1", "response": "Found"}],
    ]
    [answer] = json.loads(first["gen_ai.output.messages"])
    assert [part["type"] for part in answer["parts"]] == ["text", "tool_call"]
    assert (answer["finish_reason"], first["gen_ai.conversation.id"]) == ("tool_call", "c0")
    assert json.loads(first["gen_ai.tool.definitions"])[0]["name"] == "find"
