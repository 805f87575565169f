"""Seeded fuzzing: whatever comes in, the result is sound or a named skip."""

import contextlib
import json
import random
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.core.reasons import Skip, Skipped
from gateway.masking.request import Request
from gateway.wire import dumps, loads, pair_tool_calls
from tests.masking.test_request import BEDROCK, CHAT, GEMINI, MESSAGES, OLLAMA, RESPONSES
from tests.wire.support import BOUNDS, QUIRKS, TRAFFIC, answer, call, chunk, encoded, prompt, stream
from tests.wire.test_histories import REQUESTS

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)
APIS = ("chat", "responses", "messages", "gemini", "bedrock", "ollama")
ODD = [None, True, 0, -1, 1.5, float("nan"), 10**30, "", "\ud83d", "{", [], {}, [None], [[{}]], {"type": []}]
SMALL = [row for row in TRAFFIC if 0 < len(row.get("body", "")) < 12_000]


def mutated(value, rng, rate):
    if rng.random() < rate:
        return rng.choice([*ODD, [value]])
    if isinstance(value, dict):
        return {key: mutated(item, rng, rate) for key, item in value.items() if rng.random() > rate}
    if isinstance(value, list):
        return [mutated(item, rng, rate) for item in value]
    return value


def mutated_body(body, rng):
    lines = []
    for line in body.split("\n"):
        prefix = "data: " if line.startswith("data:") else ""
        with contextlib.suppress(ValueError):
            line = prefix + json.dumps(mutated(json.loads(line[5:] if prefix else line), rng, 0.03))
        lines.append(line)
    return "\n".join(lines).encode()


def assert_strict(value):
    assert json.dumps(asdict(value), default=list, ensure_ascii=False, allow_nan=False).encode()


def check_answer(api, body, encoding=""):
    got = answer(api, body, encoding)
    if not isinstance(got, Skip):
        assert_strict(got)
        assert got.completion.strip() or got.tool_calls
        assert all(
            c["function"]["name"] and isinstance(c["function"]["arguments"], str) for c in got.tool_calls
        )


def check_request(api, body):
    with contextlib.suppress(Skipped):
        got = prompt(api, body)
        assert_strict(got)
        assert all(isinstance(message["content"], str) for message in got.messages)
        paired, _ = pair_tool_calls(got.messages, [])
        assert all(c["id"] for message in paired for c in message.get("tool_calls", ()))
    with contextlib.suppress(Skipped):
        request = Request(api, encoded(body), "", BOUNDS)
        new = request.rewritten([each.text + " " for each in request.texts])
        assert new is None or isinstance(json.loads(new.decode(), parse_int=str), dict)


@pytest.mark.parametrize("seed", range(3))
def test_fields_of_the_wrong_type_never_raise(seed):
    rng = random.Random(seed)
    for row in SMALL:
        check_answer(row["api"], mutated_body(row["body"], rng))
    for request in [*REQUESTS.values(), CHAT, MESSAGES, RESPONSES, GEMINI, BEDROCK, OLLAMA] * 4 + [
        row["request"] for row in SMALL
    ]:
        for api in APIS:
            check_request(api, mutated(request, rng, 0.06))


@seeded
@given(st.sampled_from(APIS), st.binary(), st.sampled_from(["", "gzip", "deflate", "br", "zstd"]))
def test_arbitrary_bytes_never_raise(api, body, encoding):
    check_answer(api, body, encoding)
    check_request(api, body)


@pytest.mark.parametrize("row", QUIRKS, ids=lambda row: row["name"])
def test_a_body_cut_anywhere_gives_the_whole_answer_or_none(row):
    body = row["body"].encode()
    for end in range(0, len(body), 3):
        got = answer(row["api"], body[:end], to=row["request"])
        if not isinstance(got, Skip):
            assert got.completion == row["expect"]["completion"]
            assert len(got.tool_calls) == len(row["expect"]["tool_calls"])


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.integers(min_value=2**64) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('a{}"\\'), inner, max_size=3),
    max_leaves=8,
)


@seeded
@given(values)
def test_json_survives_a_round_trip(value):
    assert loads(dumps(value)) == value


@seeded
@given(
    st.lists(values, min_size=1, max_size=3), st.integers(1, 9), st.booleans(), st.booleans(), st.booleans()
)
def test_calls_rebuild_the_same_wherever_they_are_split(inputs, size, indexed, identified, repeated):
    calls = [call(f"t{n}" if identified else "", "f", json.dumps({"v": v})) for n, v in enumerate(inputs)]
    events = []
    for n, whole in enumerate(calls):
        text = whole["function"]["arguments"]
        for at in range(0, len(text), size):
            head = (whole["id"], "f") if repeated or not at else (None, None)
            events.append(
                chunk(tool_calls=[{**call(*head, text[at : at + size]), "index": n if indexed else 0}])
            )
    assert answer("chat", stream(*events, b"[DONE]")).tool_calls == calls
