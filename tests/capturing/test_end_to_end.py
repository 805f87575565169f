import gzip
import json
import re
import zlib
from pathlib import Path

import anthropic
import brotli
import openai
import pytest
import zstandard
from runbios import RunBiOS

from tests.capturing.support import EMAIL
from tests.support import made_up_token, wait_for
from tests.support.provider import Say, chat, sse
from tests.support.server import Reply

TOKEN, CARD = made_up_token(), "4111 1111 1111 1111"
SCHEMA = {"type": "object", "properties": {"to": {"type": "string", "description": f"Such as {EMAIL}"}}}
QUESTION = {"role": "user", "content": f"Write to {EMAIL} about card {CARD}."}
RESULT = json.dumps({"sent": EMAIL, "token": TOKEN})
RECORDED = Path(__file__).parents[3] / "shared/traffic/recorded.jsonl"


def run_chat(gateway, stream):
    client = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=TOKEN)
    tools = [{"type": "function", "function": {"name": "send_mail", "parameters": SCHEMA}}]

    def turn(messages):
        if not stream:
            return client.chat.completions.create(model="small-1", messages=messages, tools=tools)
        with client.chat.completions.stream(model="small-1", messages=messages, tools=tools) as events:
            return events.get_final_completion()

    asked = turn([QUESTION]).choices[0].message
    result = {"role": "tool", "tool_call_id": asked.tool_calls[0].id, "content": RESULT}
    turn([QUESTION, asked.model_dump(exclude_none=True), result])


def run_responses(gateway, stream):
    client = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=TOKEN)
    tools = [{"type": "function", "name": "send_mail", "parameters": SCHEMA}]

    def turn(items):
        answer = client.responses.create(model="small-1", input=items, tools=tools, stream=stream)
        return list(answer)[-1].response if stream else answer

    asked = turn([QUESTION]).output[0]
    result = {"type": "function_call_output", "call_id": asked.call_id, "output": RESULT}
    turn([QUESTION, asked.model_dump(exclude_none=True), result])


def run_messages(gateway, stream):
    client = anthropic.Anthropic(base_url=gateway.url, api_key=TOKEN)
    options = {"model": "small-1", "max_tokens": 99, "tools": [{"name": "send_mail", "input_schema": SCHEMA}]}

    def turn(messages):
        if not stream:
            return client.messages.create(messages=messages, **options)
        with client.messages.stream(messages=messages, **options) as events:
            return events.get_final_message()

    asked = turn([QUESTION]).content
    result = {"type": "tool_result", "tool_use_id": asked[0].id, "content": RESULT}
    turn([QUESTION, {"role": "assistant", "content": asked}, {"role": "user", "content": [result]}])


@pytest.mark.parametrize("run", [run_chat, run_responses, run_messages])
def test_an_unmodified_sdks_tool_run_arrives_whole_and_redacted(embedded, run):
    embedded.provider.script = lambda body: (
        Say(f"I wrote to {EMAIL}.") if TOKEN in json.dumps(body) else Say("", [("send_mail", {"to": EMAIL})])
    )
    for stream in (False, True):
        run(embedded, stream)
    embedded.wait_count("delivered_total", 4)
    traces = embedded.admin("GET", f"/traces?deployment_id={embedded.source}").json()["traces"][::-1]
    for first, second in (traces[:2], traces[2:]):
        assert first["conversation_id"] == second["conversation_id"]
        assert [turn["role"] for turn in second["messages"]] == ["user", "assistant", "tool"]
        resent = second["messages"][1]["tool_calls"][0]
        assert (first["completion"], resent["id"]) == ("", first["tool_calls"][0]["id"])
        assert second["messages"][2]["tool_call_id"] == first["tool_calls"][0]["id"]
        placeholder = json.loads(first["tool_calls"][0]["function"]["arguments"])["to"]
        assert json.loads(resent["function"]["arguments"]) == {"to": placeholder}
        assert second["completion"] == f"I wrote to {placeholder}."
        assert placeholder in first["tools"][0]["function"]["parameters"]["properties"]["to"]["description"]
        assert second["redaction_report"] == {"card": 1, "credential": 1, "email": 5}
        assert [each["metadata"]["turn"] for each in (first, second)] == [1, 2]
        assert (first["metadata"]["finish_reason"], first["prompt_tokens"]) == ("tool_calls", 11)
    assert ["ttft_ms" in trace["metadata"] for trace in traces] == [False, False, True, True]
    assert not [value for value in ("nia.okafor", TOKEN, CARD) if value.encode() in embedded.at_rest()]


def test_nothing_that_a_caller_controls_rests_unredacted(start_gateway, provider):
    gateway = start_gateway().consent()
    provider.script = lambda _: Say("", [(EMAIL, {EMAIL: [int(CARD.replace(" ", ""))]})])
    names = ("X-Loop-Conversation-Id", "X-Loop-User", "X-Loop-Labels", "x-tangle-speaker", "x-tangle-turnid")
    turn = {"role": "user", "content": "Hi", "name": EMAIL, "extra": EMAIL}
    response = gateway.chat([turn], headers=dict.fromkeys(names, EMAIL), model=EMAIL, metadata={"who": EMAIL})
    trace = gateway.trace(response)
    assert trace["conversation_id"].startswith("conv-")
    assert json.loads(trace["tool_calls"][0]["function"]["arguments"])
    gateway.chat(headers={"X-Loop-Pipeline": EMAIL})
    gateway.http.post("/v1/chat/completions", content=f"{{{EMAIL}")
    gateway.wait_count("skipped_total", 2)
    everything = gateway.at_rest() + gateway.http.get("/metrics").content
    assert b"okafor" not in everything
    assert b"4111111111111111" not in everything


def test_what_is_posted_is_what_the_official_sdk_would_post(start_capturing, hosted, provider, delivered):
    gateway = start_capturing(sources={"default": {"labels": ["Tier 1"]}})
    provider.script = lambda _: Say("", [("look_up", {"id": 7})])
    headers = {
        "X-Loop-Labels": "Billing, vip",
        "X-Loop-User": "user-7",
        "X-Loop-Conversation-Id": "ticket-12",
        "traceparent": f"00-{'4b' * 16}-{'0f' * 8}-01",
        "x-tangle-turnid": "turn-2",
    }
    tools = [{"type": "function", "function": {"name": "look_up"}}]
    trace = delivered(gateway.chat(headers=headers, tools=tools))
    RunBiOS(api_key=hosted.key, base_url=hosted.url).loop.capture(**hosted.posts()[0].json)
    ours, theirs = hosted.posts()
    assert (ours.target, ours.json) == (theirs.target, theirs.json)
    assert all(ours.headers[name] == theirs.headers[name] for name in ("X-API-Key", "Content-Type", "Accept"))
    assert (trace["conversation_id"], trace["labels"][1:]) == ("ticket-12", ["tier-1", "billing", "vip"])
    assert b"user-7" not in ours.body
    names = ("w3c_trace_id", "tangle_turn_id", "cached_tokens", "reasoning_tokens")
    assert [trace["metadata"][name] for name in names] == ["4b" * 16, "turn-2", 3, 2]


def test_compressed_exchanges_are_captured(capturing):
    request = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi"}]}).encode()
    stream = b"".join(map(sse, chat("m", Say("Hello"))[1]))
    for name, codec in {"gzip": gzip, "deflate": zlib, "br": brotli, "zstd": zstandard}.items():
        pack, headers = codec.compress, {"Content-Encoding": name}
        reply = Reply(pack(stream), headers=list(headers.items()), content_type="text/event-stream")
        capturing.provider.handler = lambda _, reply=reply: reply
        response = capturing.http.post("/v1/chat/completions", content=pack(request), headers=headers)
        assert capturing.delivered(response)["completion"] == "Hello"


@pytest.mark.parametrize(
    "path", [Path(__file__).parents[1] / "wire/quirks.jsonl", RECORDED], ids=lambda path: path.stem
)
def test_real_and_awkward_traffic_is_captured_or_counted(capturing, path):
    if not path.exists():
        pytest.skip("the recorded traffic is not beside this checkout")
    rows = [json.loads(line) for line in path.read_text().split("\n") if line]
    kept = []
    for row in rows:
        body, size = row["body"].encode(), row.get("split", 997)
        pieces = [body[start : start + size] for start in range(0, len(body), size)]
        answer = Reply(pieces, row["status"], [], row["content_type"])
        capturing.provider.handler = lambda _, answer=answer: answer
        route = {"chat": "chat/completions"}.get(row["api"], row["api"])
        reply = capturing.http.post(f"/v1/{route}", content=json.dumps(row["request"]))
        assert (reply.status_code, reply.content) == (row["status"], body)
        if row["expect"] and not row.get("needs_history"):
            kept.append((row, reply))
    capturing.wait_count("skipped_total", len(rows) - len(kept))
    for row, reply in kept:
        trace = capturing.delivered(reply)
        if not trace["metadata"]["redaction_report"]:
            assert trace["completion"] == row["expect"]["completion"], row["name"]
        names = [call["function"]["name"] for call in trace.get("tool_calls", ())]
        assert names == [call["name"] for call in row["expect"]["tool_calls"]], row["name"]
        assert not [value for value in row.get("must_not_leak", ()) if value in json.dumps(trace)]
    assert len(capturing.hosted.traces) == len(kept)


def test_the_same_call_three_times_running_is_labelled_stuck(capturing):
    history, stuck = [{"role": "user", "content": "Go"}], []
    for arguments in ({"a": 1, "b": 2}, {"a": 2}, {"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 1, "b": 2}):
        capturing.provider.script = lambda _, arguments=arguments: Say("", [("poll", arguments)])
        response = capturing.chat(history)
        asked = response.json()["choices"][0]["message"]
        history += [asked, {"role": "tool", "tool_call_id": asked["tool_calls"][0]["id"], "content": "no"}]
        stuck.append("stuck-loop" in capturing.delivered(response).get("labels", ()))
    assert stuck == [False, False, False, False, True]


def test_names_are_redacted_by_default_and_the_first_call_waits_for_the_model(start_capturing, hosted):
    start_capturing(ready=False, redaction={}).chat("Hello, this is Margaret Okonkwo, about my order.")
    trace = wait_for(lambda: list(hosted.traces.values()), 280)[0]
    assert "Okonkwo" not in json.dumps(trace)
    assert trace["metadata"]["redaction_report"] == {"person": 1}


def test_without_its_model_the_gateway_forwards_and_captures_nothing(start_capturing, hosted, tmp_path):
    gateway = start_capturing(ready=False, redaction={"model": str(tmp_path)})
    assert gateway.chat().status_code == 200
    gateway.wait_count("skipped_total", 1, reason="model_unavailable")
    assert "redaction.names: false" in gateway.log
    assert not hosted.posts()


def test_the_serving_process_loads_no_redactor_and_no_database(start_capturing, delivered):
    gateway = start_capturing(fresh=True)
    delivered(gateway.chat())
    if not (maps := Path(f"/proc/{gateway.process.pid}/maps")).exists():
        pytest.skip("needs /proc")
    assert not re.search("numpy|onnx|spacy|re2|sqlite|sqlalchemy", maps.read_text())
