"""The masking worker's own logic, without its process."""

import json
import re
import threading
import time

import pytest

from gateway.config import Config
from gateway.core.context import NO_CONTEXT, Context
from gateway.core.keyed import Keyed
from gateway.core.problems import Problems
from gateway.masking import masker as masking
from gateway.masking.restore import Restorer
from gateway.redacting.redactors import Redactors
from gateway.wire import recognise
from gateway.worker.frames import Ask
from tests.support import made_up_token
from tests.wire.support import call, encoded

EMAIL, PHONE = "nia.okafor@fernmail.org", "+1 415-555-0132"
SAID = f"Hi, my name is Nia Okafor. Write to {EMAIL} or call {PHONE}."
CONFIG = Config(sources={"s": {"mask_upstream": "all", "restore": True}})


@pytest.fixture(scope="module")
def redactors():
    loaded = Redactors(CONFIG, "secret", Problems())
    loaded.load(threading.Event())
    return loaded


@pytest.fixture
def start(redactors):
    return lambda: masking.Masker(CONFIG, redactors, Keyed("secret"))


def mask(masker, body, path="/v1/chat/completions", context=NO_CONTEXT, method="POST"):
    ask = Ask(0, "mask", (), time.monotonic() + 600)
    masked = masker.mask(ask, "s", recognise(method, path), encoded(body), "", context)
    return json.loads(masked.body) if masked.body else body, masked


def back(masked, value):
    restorer = Restorer(None, masked.stand_ins, "application/json", "", 1 << 20)
    return json.loads(restorer.feed(encoded({"input": value})) + restorer.finish())["input"]


def user(text):
    return {"role": "user", "content": text}


def test_every_value_comes_back_exactly_as_it_was_written(start):
    token = made_up_token()
    record = {"name": "Zoë O'Brien", "password": 'a"b\\c9!Xq', "phone": 4155550132, "key": token}
    turns = [user(f"{SAID} Or {EMAIL.upper()}."), {"role": "tool", "content": json.dumps(record)}]
    sent, masked = mask(start(), {"messages": turns})
    assert not re.search(f"(?i)okafor|nia|555|brien|c9!X|{token}|redacted", json.dumps(sent))
    assert type(json.loads(sent["messages"][1]["content"])["phone"]) is int
    first, second = back(masked, sent["messages"])
    assert (first, json.loads(second["content"])) == (turns[0], record)


def test_a_part_of_a_name_comes_back_by_itself(start):
    sent, masked = mask(start(), {"messages": [user(SAID)]})
    first, last = re.search(r"name is (\w+) (\w+)\.", sent["messages"][0]["content"]).groups()
    assert back(masked, f"Dear {first}, {last.upper()}, {first.lower()}_1") == "Dear Nia, OKAFOR, nia_1"


def test_a_restored_answer_goes_back_as_the_provider_wrote_it_even_after_a_restart(start):
    masker = start()
    opening = [
        {"role": "system", "content": "Be kind."},
        user(f"Name: Will Park\n{EMAIL}, password: tulip-Vase91"),
    ]
    sent, masked = mask(masker, {"messages": opening, "user": EMAIL})
    words = [each for each, value in masked.stand_ins.items() if value in ("Will", EMAIL, "tulip-Vase91")]
    words = [each for each in words if each in json.dumps(sent)]
    assert len(words) == 3
    wrote = {
        "role": "assistant",
        "content": "\n".join(words),
        "tool_calls": [call("t", "f", json.dumps(words))],
    }
    later = {"messages": [*opening, back(masked, wrote), user("Thanks")], "user": EMAIL}
    for each in (masker, start()):
        assert mask(each, later)[0]["messages"] == [*sent["messages"], wrote, user("Thanks")]


def test_what_a_later_turn_reveals_changes_no_earlier_turn(start):
    opening = [user("Is heronry88 taken?"), {"role": "assistant", "content": None, "tool_calls": []}]
    turns = [*opening, user("My password is heronry88, so keep heronry88 safe.")]
    sent = mask(start(), {"messages": turns})[0]["messages"]
    assert sent[:2] == opening
    assert "heronry88" not in sent[2]["content"]


def test_a_stand_in_that_was_not_restored_is_not_masked_again(start):
    sent, _ = mask(start(), {"messages": [user(SAID)]})
    echo = {"role": "assistant", "content": sent["messages"][0]["content"]}
    assert mask(start(), {"messages": [user(SAID), echo]})[0]["messages"][1] == echo


def test_conversations_share_no_stand_ins(start):
    masker = start()
    one, other = (mask(masker, {"messages": [user(text)]})[1] for text in (SAID, f"{SAID} Thanks."))
    assert one.stand_ins
    assert not one.stand_ins.keys() & other.stand_ins.keys()


@pytest.mark.parametrize(
    ("path", "first", "later"),
    [
        ("/v1/responses", {"input": SAID}, {"previous_response_id": "r1", "input": "Okafor again"}),
        (
            "/v1/messages",
            {"thread": {"type": "create"}, "messages": [user(SAID)]},
            {"thread": {"type": "continue", "previous_message_id": "r1"}, "messages": [user("Okafor again")]},
        ),
    ],
)
def test_stand_ins_are_remembered_where_the_provider_holds_the_history(start, path, first, later):
    masker = start()
    _, opened = mask(masker, first, path)
    masker.hold("s", opened.ticket, "r1")
    sent, continued = mask(masker, later, path)
    assert continued.stand_ins == opened.stand_ins
    assert "Okafor" not in json.dumps(sent)
    assert EMAIL not in mask(start(), later, path)[1].stand_ins.values()


def test_a_background_answer_and_a_providers_conversation_are_restored(start):
    masker = start()
    masker.hold("s", mask(masker, {"input": SAID, "background": True}, "/v1/responses")[1].ticket, "resp_1")
    assert EMAIL in mask(masker, b"", "/v1/responses/resp_1", method="GET")[1].stand_ins.values()
    masker.hold("s", mask(masker, {"items": [user(SAID)]}, "/v1/conversations")[1].ticket, "c")
    mask(masker, {"items": [user("Or bo@fernmail.org")]}, "/v1/conversations/c/items")
    values = mask(masker, {"conversation": "c", "input": "Go"}, "/v1/responses")[1].stand_ins.values()
    assert {EMAIL, "bo@fernmail.org"} <= set(values)


def test_a_named_conversation_outlives_the_turns_that_a_summary_replaced(start):
    masker, named = start(), Context("c-1")
    mask(masker, {"messages": [user(SAID)]}, context=named)
    assert EMAIL in mask(masker, {"messages": [user("Go on")]}, context=named)[1].stand_ins.values()


def test_a_value_stays_hidden_when_the_turn_that_showed_it_is_trimmed(start):
    masker, named = start(), Context("c-2")
    opening = [user("Hello"), {"role": "assistant", "content": "Yes?"}]
    mask(masker, {"messages": opening[:1]}, context=named)
    hidden = mask(masker, {"messages": [*opening, user("My password is heronry88")]}, context=named)[0]
    stand_in = hidden["messages"][-1]["content"].split()[-1]
    for kept in ([], opening):
        sent, masked = mask(masker, {"messages": [*kept, user("Is heronry88 good?")]}, context=named)
        assert sent["messages"][-1] == user(f"Is {stand_in} good?") and back(masked, stand_in) == "heronry88"
    assert mask(masker, {"messages": [user("Is heronry88 good?")]}, context=Context("c-3"))[1].body is None


ASKS = {"question": "What is your password?"}
ASKED = {"name": "ask_user", "arguments": json.dumps(ASKS)}


def said(role, *blocks, key="content"):
    return {"role": role, key: list(blocks)}


@pytest.mark.parametrize(
    ("path", "key", "asks", "reply"),
    [
        (
            "/v1/chat/completions",
            "messages",
            said("assistant", call("t", *ASKED.values()), key="tool_calls"),
            {"role": "tool", "tool_call_id": "t", "content": "heronry"},
        ),
        (
            "/v1/chat/completions",
            "messages",
            {"role": "assistant", "function_call": ASKED},
            {"role": "function", "name": "ask_user", "content": "heronry"},
        ),
        (
            "/api/chat",
            "messages",
            said("assistant", {"function": {**ASKED, "arguments": ASKS}}, key="tool_calls"),
            {"role": "tool", "content": "heronry"},
        ),
        (
            "/v1/responses",
            "input",
            {"type": "function_call", "id": "fc", "call_id": "t", **ASKED},
            {
                "type": "function_call_output",
                "call_id": "t",
                "output": [{"type": "input_text", "text": "heronry"}],
            },
        ),
        (
            "/v1/messages",
            "messages",
            said("assistant", {"type": "tool_use", "id": "t", "name": "ask_user", "input": ASKS}),
            said("user", {"type": "tool_result", "tool_use_id": "t", "content": "heronry"}),
        ),
        (
            "/v1beta/models/m:generateContent",
            "contents",
            said("model", {"functionCall": {"name": "ask_user", "args": ASKS}}, key="parts"),
            said(
                "user",
                {"functionResponse": {"name": "ask_user", "response": {"result": "heronry"}}},
                key="parts",
            ),
        ),
        (
            "/v1beta/interactions",
            "input",
            {"type": "function_call", "id": "t", "name": "ask_user", "arguments": ASKS},
            {"type": "function_result", "call_id": "t", "result": "heronry"},
        ),
        (
            "/model/m/converse",
            "messages",
            said("assistant", {"toolUse": {"toolUseId": "t", "name": "ask_user", "input": ASKS}}),
            said("user", {"toolResult": {"toolUseId": "t", "content": [{"text": "heronry"}]}}),
        ),
    ],
)
def test_a_password_that_a_tool_asked_the_user_for_is_hidden(start, path, key, asks, reply):
    body = {key: [user("Log me in"), asks, reply]}
    sent, masked = mask(start(), body, path)
    assert "heronry" not in json.dumps(sent) and back(masked, sent) == body
    assert (
        mask(start(), json.loads(json.dumps(body).replace("your password", "a colony")), path)[1].body is None
    )


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("See https://a.test/?to=nia%40fernmail.org&x=1", EMAIL.replace(".okafor", "")),
        ("<td>nia&#64;fernmail.org</td>", EMAIL.replace(".okafor", "")),
        ("Call https://a.test/?phone=%2B1%20415%20555%200132", "+1 415 555 0132"),
        ("Use postgres://app:tulip%40Vase91@db.test/x", "tulip@Vase91"),
        ('Got {"password": "tulip\\"Vase91"} back', 'tulip"Vase91'),
        (json.dumps({"body": json.dumps({"password": "tulip\\Väse91"})}), "tulip\\Väse91"),
        ("My password is tulip%40Vase&amp;91", "tulip%40Vase&amp;91"),
        ("Use postgres://app:tulip!Vase91@db.test/x", "tulip!Vase91"),
    ],
)
def test_an_escaped_value_goes_into_a_call_plain_and_into_a_copy_as_it_was(start, text, value):
    sent, masked = mask(start(), {"messages": [user(text)]})
    [stand_in] = masked.stand_ins
    copy = sent["messages"][0]["content"]
    assert back(masked, {"to": stand_in, "old": copy}) == {"to": value, "old": text}
    assert json.loads(back(masked, json.dumps({"to": stand_in}))) == {"to": value}


def test_memory_is_bounded_and_forgets_the_oldest(start, monkeypatch):
    monkeypatch.setattr(masking, "_MEMORY_BYTES", 20_000)
    masker = start()
    for number in range(40):
        masker.hold(
            "s",
            mask(masker, {"input": f"I am u{number}@fernmail.org"}, "/v1/responses")[1].ticket,
            f"r{number}",
        )
    oldest, newest = (
        mask(masker, {"previous_response_id": each}, "/v1/responses")[1] for each in ("r0", "r39")
    )
    assert not oldest.stand_ins
    assert newest.stand_ins


def test_restoring_without_masking_is_refused():
    with pytest.raises(ValueError, match="nothing to restore"):
        Config(sources={"s": {"restore": True}})
