from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.core.context import read_context
from gateway.core.keyed import Keyed
from gateway.intake.keys import Opening
from gateway.wire import Answer
from tests.capturing.support import App, turns

KEYED = Keyed("a secret")
TEXT = st.lists(st.sampled_from('ab1{" \n\t\u3000é字🙂\x00')).map("".join)


def user(text):
    return {"role": "user", "content": text}


def assistant(text, arguments=None, call_id="call_1"):
    call = {"id": call_id, "type": "function", "function": {"name": "find", "arguments": arguments}}
    return {"role": "assistant", "content": text, **({"tool_calls": [call]} if arguments else {})}


def key(*said, source="s", who=None):
    *history, last = said
    opening = Opening.of(history, Answer(last["content"], last.get("tool_calls", [])))
    return opening.answered(KEYED, opening.unanswered(KEYED, source, who))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(TEXT, min_size=2, max_size=8), TEXT)
def test_every_turn_of_a_conversation_derives_the_same_id_whatever_the_system_prompt(texts, clock):
    said, system = turns(*texts), {"role": "system", "content": clock}
    assert {key(system, *said[:end]) for end in range(2, len(said) + 1, 2)} == {key(*said[:2])}


def test_a_reply_is_recognised_however_a_client_resends_it():
    first = key(user("Hi"), assistant("Looking. ", '{"a": 1.0, "b": "é"}'))
    later = (user("And?"), assistant("Done"))
    assert key(user(" Hi\n"), assistant("", '{"b":"\\u00e9","a":1}', "other"), *later) == first
    in_two = key(user("Hi"), assistant("{"), assistant('"a": 1}'))
    assert in_two == key(user("Hi"), assistant('{"a": 1}'), *later)


def test_conversations_that_differ_in_any_part_get_different_ids():
    opening = (assistant("Welcome"), user("Hi"), assistant("Hello"))
    others = key(*opening, who="ana"), key(*opening, source="t"), key(*opening[:2], assistant("Hey"))
    assert len({key(*opening), *others}) == 4


def test_our_header_outranks_other_session_headers_and_any_value_but_on_opts_out():
    assert read_context([(b"x-session-id", b"b"), (b"x-loop-conversation-id", b"a")]).conversation_id == "a"
    assert read_context([(b"x-tangle-runid", b"c"), (b"x-session-id", b"b")]).conversation_id == "b"
    for value, opts_out in {b"on": False, b" ON ": False, b"off": True, b"": True, b"true": True}.items():
        assert read_context([(b"x-loop-capture", value)]).opted_out == opts_out


def test_replicas_keep_conversations_whole_and_a_smaller_sample_lies_inside_a_larger(start_capturing, hosted):
    def sampled(rate, **config):
        hosted.traces.clear()
        config |= {"secret": "shared", "sources": {"default": {"sample_rate": rate}}}
        replicas = [start_capturing(**config), start_capturing(**config)]
        for number in range(30):
            app = App(None)
            for turn in range(3):
                app.gateway = replicas[turn % 2]
                app.say(f"Question {turn} of conversation {number}")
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
        gateway.chat(f"Question 0 of conversation {number}", user=f"person-{number % 10}")
    gateway.stop()
    users = Counter(trace["labels"][0] for trace in hosted.traces.values())
    assert set(users.values()) == {4}
    assert len(users) < 10


def test_placeholders_match_within_a_conversation_and_not_across(capturing):
    replies = [capturing.chat("ana@example.org", metadata={"session_id": each}) for each in ("a", "a", "b")]
    first, again, other = (capturing.delivered(reply)["messages"][0]["content"] for reply in replies)
    assert first == again != other
