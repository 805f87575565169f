import json
import random

import pytest

from gateway.core.reasons import Skip, Skipped
from gateway.masking.restore import Restorer
from gateway.masking.running_text import StandIns
from gateway.wire import eventstream, recognise, sse
from tests.wire.answers import BINARY, JSON, SSE, answers
from tests.wire.support import BOUNDS, TRAFFIC, answer, body_of, chunk, converse_stream, encoded, stream
from tests.wire.test_fuzz import mutated_body
from tests.wire.test_limits import CODECS

SECRET = 'a"b\\c\nd'
VALUES = {"Zavorimek": "Zoë", "zilupadon@example.com": "z@b.org", "CREDENTIAL_ZOTEBUKAS": SECRET}
VALUES["912345678901"] = "4821"
TEXT = 'Dear Zavorimek, ZZavorimek: "CREDENTIAL_ZOTEBUKAS" é zilupadon@example.org Zavo'
ARGUMENTS = {"reasoning": "Zavorimek", "zilupadon@example.com": ["CREDENTIAL_ZOTEBUKAS", 912345678901, 9]}
REAL_TEXT = f'Dear Zoë, ZZoë: "{SECRET}" é zilupadon@example.org Zavo'
REAL_ARGUMENTS = {"reasoning": "Zoë", "z@b.org": [SECRET, 4821, 9]}
NAMES = list(answers("", {}, 1))


def restorer(api, content_type, encoding="", values=VALUES, limit=1 << 22, tell=None):
    endpoint = recognise("POST", "/chat/completions")._replace(route=api)
    return Restorer(endpoint, StandIns(values), content_type, encoding, limit, tell)


def restored(api, content_type, body, step=1 << 20, **options):
    each = restorer(api, content_type, **options)
    return b"".join([each.feed(body[at : at + step]) for at in range(0, len(body), step)]) + each.finish()


def assert_real(api, body):
    got = answer(api, body)
    assert got.completion == REAL_TEXT
    assert [json.loads(call["function"]["arguments"]) for call in got.tool_calls] == [REAL_ARGUMENTS]


@pytest.mark.parametrize("name", NAMES)
def test_values_come_back_wherever_the_text_and_the_bytes_are_cut(name):
    for size, step in ((1, 50), (4, 7), (11, 1), (1000, 10_000)):
        api, content_type, body = answers(TEXT, ARGUMENTS, size)[name]
        assert_real(api, restored(api, content_type, body, step))


@pytest.mark.parametrize(("encoding", "compress"), CODECS)
def test_a_compressed_answer_is_restored_as_it_comes(encoding, compress):
    for name in ("chat", "messages stream", "converse stream"):
        api, content_type, body = answers(TEXT, ARGUMENTS, 9)[name]
        for step in (1, 13):
            assert_real(api, restored(api, content_type, compress(body), step, encoding=encoding))


def test_an_answer_without_stand_ins_keeps_every_byte():
    for row in TRAFFIC:
        body = body_of(row)
        assert restored(row["api"], row["content_type"], body, 997, values={"☃": "x"}) == body


def test_a_large_answer_is_restored_like_a_small_one():
    padding = "x" * 100_000
    for written, real in (("ZAVORIMEK", "ZOË"), ("zilupadon%40example.com", "z%40b.org"), ("Zavo", "Zavo")):
        got = restored("chat", JSON, encoded({"text": written, "padding": padding}))
        assert json.loads(got) == {"text": real, "padding": padding}


def test_only_what_may_start_a_stand_in_is_held_back():
    each = restorer("chat", SSE)
    sent = [
        each.feed(stream(chunk(content=piece))) for piece in ("Hello Zav", "ala, ", "Zavori", "mek", " Z")
    ]
    sent.append(each.finish())
    texts = [json.loads(event[5:])["choices"][0]["delta"]["content"] for event in sent]
    assert texts == ["Hello ", "Zavala, ", "", "Zoë", " ", "Z"]


def test_interleaved_answers_do_not_mix():
    def piece(index, text):
        return {"choices": [{"index": index, "delta": {"content": text}}]}

    body = stream(
        piece(0, "Zavo"), piece(1, "zilupadon@"), piece(0, "rimek"), piece(1, "example.com"), b"[DONE]"
    )
    assert restored("chat", SSE, body) == stream(
        *(
            json.dumps(piece(*each), separators=(",", ":"), ensure_ascii=False).encode()
            for each in ((0, ""), (1, ""), (0, "Zoë"), (1, "z@b.org"))
        ),
        b"[DONE]",
    )


def test_deltas_that_repeat_all_the_text_so_far_still_do():
    body = stream(
        *(chunk(content=each) for each in ("Hi", "Hi Zavo", "Hi Zavorimek", "Hi Zavorimek.")), b"[DONE]"
    )
    assert answer("chat", restored("chat", SSE, body)).completion == "Hi Zoë."


def test_an_array_that_stops_short_is_still_an_array():
    body = encoded([{"candidates": [{"content": {"parts": [{"text": "Hi Zavo"}]}}]}])
    events = json.loads(restored("gemini", JSON, body, 3))
    assert [event["candidates"][0]["content"]["parts"] for event in events] == [
        [{"text": "Hi "}],
        [{"text": "Zavo"}],
    ]


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("messages", {"content": [{"type": "thinking", "thinking": "Zavorimek", "signature": "s"}]}),
        ("messages", {"content": [{"type": "compaction", "content": "Zavorimek"}]}),
        (
            "bedrock",
            {
                "output": {
                    "content": [
                        {"reasoningContent": {"reasoningText": {"text": "Zavorimek", "signature": "s"}}}
                    ]
                }
            },
        ),
    ],
)
def test_what_the_provider_signs_keeps_its_stand_ins(api, body):
    assert restored(api, JSON, encoded(body)) == encoded(body)


def test_unsigned_reasoning_is_restored():
    thought = {"content": [{"type": "thinking", "thinking": "Zavorimek", "signature": ""}]}
    for api, body in (("messages", thought), ("bedrock", {"reasoningText": {"text": "Zavorimek"}})):
        assert "Zoë".encode() in restored(api, JSON, encoded(body))


@pytest.mark.parametrize("signed", [False, True])
def test_reasoning_in_a_stream_waits_to_see_whether_it_is_signed(signed):
    deltas = [{"text": each} for each in ("Hi Zavo", "rimek", " there")] + [{"signature": "s"}] * signed
    body = converse_stream(*({"contentBlockDelta": {"delta": {"reasoningContent": each}}} for each in deltas))
    events = eventstream.events(
        restored("bedrock", BINARY, body + converse_stream({"contentBlockStop": {}})), BOUNDS
    )
    converse = [each["contentBlockDelta"]["delta"]["reasoningContent"] for each in list(events)[:-1]]
    body = stream(
        *(chunk(reasoning_details=[{"type": "reasoning.text", **each}]) for each in deltas), b"[DONE]"
    )
    events = list(sse.events(restored("chat", SSE, body), BOUNDS))[:-1]
    for got in (converse, [each["choices"][0]["delta"]["reasoning_details"][0] for each in events]):
        assert got[0]["text"] == "Hi " and ("signature" in got[-1]) == signed
        assert "".join(each.get("text", "") for each in got) == f"Hi {'Zavorimek' if signed else 'Zoë'} there"


@pytest.mark.parametrize(
    ("written", "real"),
    [
        ("/find?to=zilupadon%40example.com&x=1", "/find?to=z%40b.org&x=1"),
        ("https://a.test/,Zavorimek", "https://a.test/,Zoë"),
        ("mailto:zilupadon@example.com", "mailto:z@b.org"),
        ("https://a.test/?who=Zavorimek Zavorimek", "https://a.test/?who=Zo%C3%AB Zoë"),
        ("*zilupadon\\@example\\.com*", "*z@b.org*"),
        ("ZILUPADON&#64;example.com", "z@b.org"),
        ("`CREDENTIAL\\_ZOTEBUKAS` 50% \\", f"`{SECRET}` 50% \\"),
    ],
)
def test_a_stand_in_that_the_model_escapes_is_restored(written, real):
    for size in (1, 3, 100):
        api, content_type, body = answers(written, {"text": written}, size)["chat stream"]
        got = answer(api, restored(api, content_type, body))
        assert got.completion == json.loads(got.tool_calls[0]["function"]["arguments"])["text"] == real


@pytest.mark.parametrize("name", ["responses", "responses stream", "messages", "messages stream"])
def test_the_answers_id_and_questions_are_told_before_it_ends(name):
    told, (api, content_type, body) = [], answers("Which one?", {"q": "PIN?"}, 3)[name]
    body = body.replace(b'{"output"', b'{"id": "m", "output"').replace(
        b'{"content": [', b'{"id": "m", "content": ['
    )
    created = stream({"type": "response.created", "response": {"id": "m"}}) * (name == "responses stream")
    restorer(api, content_type, tell=lambda *heard: told.append(heard)).feed(created + body)
    kept_id, (words, call) = told[-1]
    assert (kept_id, words.text, json.loads(call.text), call.call) == (
        "m",
        "Which one?",
        {"q": "PIN?"},
        "t",
    )


def test_an_event_past_the_limit_breaks_the_answer():
    with pytest.raises(Skipped) as caught:
        restored("chat", SSE, b"data: " + b"x" * 500, 50, limit=100)
    assert caught.value.reason is Skip.TOO_LARGE


def test_fields_of_the_wrong_type_never_raise():
    rng = random.Random(1)
    for api, content_type, body in [*answers(TEXT, ARGUMENTS, 6).values()] * 15:
        if "amazon" not in content_type:
            assert restored(api, content_type, mutated_body(body.decode(), rng), 300)


def test_files_and_unknown_encodings_are_not_read():
    assert Restorer.reads("application/json; charset=utf-8", "gzip")
    assert not Restorer.reads("audio/mpeg", "")
    assert not Restorer.reads(JSON, "lzma")
