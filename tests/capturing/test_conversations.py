from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.core.context import read_context
from gateway.core.keyed import Keyed
from gateway.intake.keys import Opening
from gateway.wire import Answer
from tests.support.provider import Say
from tests.support.server import Reply

KEYED = Keyed("a secret")
TEXT = st.lists(st.sampled_from('ab1{" \n\t\u3000é字🙂\x00')).map("".join)


def user(text):
    return {"role": "user", "content": text}


def assistant(text, arguments=None, call_id="call_1"):
    call = {"id": call_id, "type": "function", "function": {"name": "find", "arguments": arguments}}
    return {"role": "assistant", "content": text, **({"tool_calls": [call]} if arguments else {})}


def key(*turns, source="s", who=None):
    *history, last = turns
    opening = Opening.of(history, Answer(last["content"], last.get("tool_calls", [])))
    return opening.answered(KEYED, opening.unanswered(KEYED, source, who))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(TEXT, min_size=2, max_size=8), TEXT)
def test_every_turn_of_a_conversation_derives_the_same_id_whatever_the_system_prompt(texts, clock):
    turns = [(user, assistant)[number % 2](text) for number, text in enumerate(texts)]
    system = {"role": "system", "content": clock}
    assert {key(system, *turns[:end]) for end in range(2, len(turns) + 1, 2)} == {key(*turns[:2])}


def test_a_reply_is_recognised_however_a_client_resends_it():
    first = key(user("Hi"), assistant("Looking. ", '{"a": 1.0, "b": "é"}'))
    later = (user("And?"), assistant("Done"))
    assert key(user(" Hi\n"), assistant("", '{"b":"\\u00e9","a":1}', "other"), *later) == first
    assert key(user("Hi"), assistant("{"), assistant('"a": 1}')) == key(
        user("Hi"), assistant('{"a": 1}'), *later
    )


def test_conversations_that_differ_in_any_part_get_different_ids():
    opening = (assistant("Welcome"), user("Hi"), assistant("Hello"))
    keys = [
        key(*opening),
        key(*opening, who="ana"),
        key(*opening, source="t"),
        key(*opening[:2], assistant("Hey")),
    ]
    assert len(set(keys)) == 4


def test_our_header_outranks_other_session_headers_and_any_value_but_on_opts_out():
    assert read_context([(b"x-session-id", b"b"), (b"x-loop-conversation-id", b"a")]).conversation_id == "a"
    assert read_context([(b"x-tangle-runid", b"c"), (b"x-session-id", b"b")]).conversation_id == "b"
    values = (b"on", b" ON ", b"off", b"", b"true")
    assert [read_context([(b"x-loop-capture", each)]).opted_out for each in values] == [
        False,
        False,
        True,
        True,
        True,
    ]


def converse(gateways, number, turns=3, **options):
    history = []
    for turn in range(turns):
        history.append(user(f"Question {turn} of conversation {number}"))
        history.append(
            gateways[turn % len(gateways)].chat(history, **options).json()["choices"][0]["message"]
        )


def test_replicas_keep_conversations_whole_and_a_smaller_sample_lies_inside_a_larger(start_capturing, hosted):
    def sampled(rate, **config):
        hosted.traces.clear()
        config |= {"secret": "shared", "sources": {"default": {"sample_rate": rate}}}
        replicas = [start_capturing(**config), start_capturing(**config)]
        for number in range(30):
            converse(replicas, number)
        for replica in replicas:
            replica.stop()
        return Counter(trace["conversation_id"] for trace in hosted.traces.values())

    hosted.consent("default", sample_rate=0.01)  # The loop applies its own rate; here it must not count.
    half, fifth = sampled(0.5, redaction={"names": False, "workers": 2}), sampled(0.2)
    assert set(half.values()) == set(fifth.values()) == {3}
    assert 2 <= len(fifth) < 10 <= len(half) <= 20
    assert set(fifth) < set(half)


def test_sampling_by_user_keeps_all_or_none_of_a_users_conversations(start_capturing, hosted):
    gateway = start_capturing(secret="shared", sources={"default": {"sample_rate": 0.5, "sample_by": "user"}})
    for number in range(40):
        converse([gateway], number, turns=1, user=f"person-{number % 10}")
    gateway.stop()
    users = Counter(trace["labels"][0] for trace in hosted.traces.values())
    assert set(users.values()) == {4}
    assert len(users) < 10


def test_an_opt_out_holds_for_the_rest_of_its_conversation_and_across_a_restart(
    start_capturing, hosted, provider
):
    gateway = start_capturing()
    opening = [user("Hi"), assistant(Say().text), user("Off the record")]
    gateway.chat(opening[:1])
    assert "x-loop-sample-id" not in gateway.chat(opening, headers={"X-Loop-Capture": "off"}).headers
    provider.handler = lambda _: Reply({"error": {}}, 500)  # An opt-out counts even when its call fails.
    gateway.chat(headers={"X-Loop-Capture": "no", "X-Loop-Conversation-Id": "named"})
    provider.handler = None
    gateway.stop()
    gateway.start()
    gateway.chat([*opening, assistant("Noted"), user("And now?")])
    gateway.chat(headers={"X-Loop-Capture": "on", "X-Loop-Conversation-Id": "named"})
    gateway.wait_count("skipped_total", 2, reason="opted_out")
    assert [trace["messages"] for trace in hosted.traces.values()] == [opening[:1]]


def test_placeholders_match_within_a_conversation_and_not_across(capturing):
    replies = [capturing.chat("ana@example.org", metadata={"session_id": each}) for each in ("a", "a", "b")]
    first, again, other = (capturing.delivered(reply)["messages"][0]["content"] for reply in replies)
    assert first == again != other


def test_an_opt_out_holds_when_its_first_answer_was_cut_and_it_has_no_id(capturing):
    capturing.provider.handler = lambda _: Reply(b'data: {"choices": [{"delta": {"content": "Ha"}}]}\n\n')
    capturing.chat("Off the record", headers={"X-Loop-Capture": "off"})
    capturing.provider.handler = None
    capturing.chat([user("Off the record"), assistant("Ha"), user("Go on")])
    capturing.wait_count("skipped_total", 2, reason="opted_out")
    assert capturing.delivered(capturing.chat("Something else"))
