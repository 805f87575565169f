import base64
import json
import struct
from pathlib import Path

from gateway.core.reasons import Skipped
from gateway.wire import Bounds, Prompt, eventstream, read_answer, read_prompt

BOUNDS = Bounds()
RECORDED = Path(__file__).parents[3] / "shared" / "traffic" / "recorded.jsonl"
NATIVE = RECORDED.with_name("native.jsonl")


def rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []


QUIRKS = rows(Path(__file__).with_name("quirks.jsonl"))
QUIRKS2 = rows(Path(__file__).with_name("quirks2.jsonl"))
TRAFFIC = QUIRKS + QUIRKS2 + rows(RECORDED) + rows(NATIVE)


def encoded(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def prompt(api, request):
    return read_prompt(api, encoded(request), "", BOUNDS)


def answer(api, body, encoding="", content_type="", bounds=BOUNDS, to=None):
    """The answer, or the reason why there is none. `to` is the request."""
    try:
        return read_answer(
            api, prompt(api, to) if to else Prompt("", []), encoded(body), encoding, content_type, bounds
        )
    except Skipped as skipped:
        return skipped.reason


def stream(*events):
    return b"".join(b"data: %b\n\n" % encoded(event) for event in events)


def chunk(finish=None, **delta):
    return {"id": "c1", "model": "m", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def body_of(row):
    return base64.b64decode(row["body_base64"]) if "body_base64" in row else row["body"].encode()


def lines(*events):
    return b"".join(encoded(event) + b"\n" for event in events)


def frame(name, payload, message_type="event"):
    kind = ":event-type" if message_type == "event" else ":exception-type"
    headers = {kind: name, ":content-type": "application/json", ":message-type": message_type}
    packed = (
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in headers.items()
    )
    return eventstream.frame(b"".join(packed), encoded(payload))


def converse_stream(*events):
    return b"".join(frame(*item) for event in events for item in event.items())


def invoke_stream(*events):
    return b"".join(frame("chunk", {"bytes": base64.b64encode(encoded(each)).decode()}) for each in events)
