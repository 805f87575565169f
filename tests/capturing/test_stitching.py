import json
import sqlite3
from collections import Counter
from contextlib import closing
from math import inf
from unittest.mock import Mock

import openai
import pytest

from gateway.config import Config
from gateway.core.call import Conversation
from gateway.core.context import Context
from gateway.core.ledger import Ledger
from gateway.core.trace import Subject
from gateway.intake.exchange import Exchange, NotYet
from gateway.intake.keys import thread_keys
from gateway.store import history, ledgers
from gateway.store.database import Store
from gateway.wire import Prompt
from gateway.worker.job import Job
from gateway.worker.stitching import earlier_turns
from tests.capturing.support import EMAIL, OFF, turns
from tests.support import wait_for
from tests.support.provider import Say, messages, responses
from tests.support.server import Reply


def client_of(gateway):
    return openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none")


def turn(gateway, said, **options):
    return client_of(gateway).responses.create(model="small-1", input=said, **options)


def by_turn(hosted, count):
    wait_for(lambda: len(hosted.traces) == count)
    return sorted(hosted.traces.values(), key=lambda trace: trace["metadata"]["turn"])


@pytest.mark.parametrize("workers", [1, 2])
def test_a_chained_run_is_one_conversation_of_complete_traces(start_capturing, provider, hosted, workers):
    gateway = start_capturing(redaction={"names": False, "workers": workers})
    provider.script = lambda body: (
        Say("", [("find", {"who": EMAIL})]) if EMAIL in str(body["input"]) else Say()
    )
    first = turn(gateway, f"Find {EMAIL}", instructions="Be brief.", user="u-1")
    result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "found"}
    second = turn(gateway, [result], previous_response_id=first.id)
    by_turn(hosted, 2)
    gateway.stop()
    turn(gateway.start(), f"Again {EMAIL}", previous_response_id=second.id, instructions="Be kind.")
    traces = by_turn(hosted, 3)
    assert len({(trace["conversation_id"], *trace["labels"]) for trace in traces}) == 1
    system, question, call, answer, _, again = traces[2]["messages"]
    assert system == {"role": "system", "content": "Be kind."}
    assert answer == {"role": "tool", "tool_call_id": call["tool_calls"][0]["id"], "content": "found"}
    assert question["content"].split()[1] == again["content"].split()[1] != EMAIL
    assert EMAIL.encode() not in gateway.at_rest()


def test_a_provider_held_conversation_is_stitched_from_its_creation(capturing):
    conversations = client_of(capturing).conversations
    thread = conversations.create(items=[{"type": "message", "role": "user", "content": f"I am {EMAIL}"}]).id
    turn(capturing, "One", conversation=thread)
    conversations.items.create(thread, items=[{"type": "message", "role": "user", "content": "Aside"}])
    turn(capturing, "Two", conversation={"id": thread})
    last = by_turn(capturing.hosted, 2)[1]
    said = [each["content"][:14] for each in last["messages"]]
    assert said == ["I am [redacted", "One", Say().text[:14], "Aside", "Two"]
    assert last["conversation_id"] == thread
    assert (capturing.count("captured_total"), capturing.count("skipped_total")) == (2, 0)


def test_a_threads_turn_waits_only_where_another_process_may_have_a_newer_one(tmp_path):
    first, prompt = Subject("s", "key", None, 1, 1), Prompt("m", [], provider_conversation="thread")
    just_ended = Exchange("", "s", Context(), prompt, None, 2, 2, clock=inf)
    job = Job(just_ended, Conversation("key"), first._replace(started_at=2))
    with closing(Store(Config(data_dir=tmp_path))) as store:
        shared = Mock(config=store.config, keyed=store.keyed, start=Mock(pipeline_id="ours"))
        with store.write() as db:
            shared.read = lambda query: query(db)
            history.announce(db, [("first", *thread_keys(store.keyed, "s", "thread"), first)])
            history.keep(db, "first", first, "c", b'{"messages": []}', inf)
            ledgers.book(db, Ledger("ours", 1, Counter(), [], {"pid": 1}))
            assert earlier_turns(job, shared).conversation_id == "c"
            ledgers.book(db, Ledger("theirs", 1, Counter(), [], {"pid": 2}))
            with pytest.raises(NotYet):
                earlier_turns(job, shared)


def test_a_turn_whose_history_was_never_seen_is_skipped_and_so_are_those_after_it(capturing):
    orphan = turn(capturing, "And then?", previous_response_id="resp_unseen")
    turn(capturing, "And after?", previous_response_id=orphan.id)
    for said in ("One", "Two"):
        turn(capturing, said, conversation="conv_unseen")
    capturing.wait_count("skipped_total", 4, reason="missing_history")
    assert not capturing.hosted.posts()


def test_history_goes_with_consent_and_is_not_shared_between_sources(start_capturing, hosted):
    hosted.consent("other")
    gateway = start_capturing()
    first = turn(gateway, "Remember the heron")
    by_turn(hosted, 1)
    turn(gateway, "What bird?", previous_response_id=first.id, extra_headers={"X-Loop-Pipeline": "other"})
    gateway.wait_count("skipped_total", 1, reason="missing_history")
    gateway.consent(enabled=False)
    assert b"heron" not in gateway.at_rest()
    gateway.consent()
    turn(gateway, "What bird?", previous_response_id=first.id)
    gateway.wait_count("skipped_total", 2, reason="missing_history")


def test_an_opt_out_holds_along_a_chain(capturing):
    first = turn(capturing, "One")
    second = turn(capturing, "Private", previous_response_id=first.id, extra_headers=OFF)
    turn(capturing, "Three", previous_response_id=second.id)
    capturing.wait_count("skipped_total", 2, reason="opted_out")
    assert "Private" not in json.dumps(by_turn(capturing.hosted, 1))


def test_history_has_a_size_bound_that_forgets_the_oldest(start_capturing, hosted):
    gateway = start_capturing(limits={"history_bytes": 15_000})
    old, new = turn(gateway, "old words " * 1000), turn(gateway, "new words " * 1000)
    gateway.stop()
    gateway.start()  # History is trimmed at each start, and every few seconds after.
    with closing(sqlite3.connect(gateway.data_dir / "gateway.db")) as db:
        wait_for(lambda: db.execute("SELECT count(DISTINCT started_at) FROM history").fetchall() == [(1,)])
    for earlier in (old, new):
        turn(gateway, "More", previous_response_id=earlier.id)
    gateway.wait_count("skipped_total", 1, reason="missing_history")
    assert by_turn(hosted, 3)[2]["messages"][0]["content"].startswith("new words")


def test_referenced_items_are_filled_in_from_the_answers_that_held_them(capturing):
    capturing.provider.script = lambda body: Say(f"Asking {EMAIL}.", [("find", {"n": 1}), ("find", {"n": 2})])
    opening = [{"role": "user", "content": "Find both"}]
    text, one, two = turn(capturing, opening).output
    capturing.provider.script = lambda body: Say()
    items = [{"type": "item_reference", "id": each} for each in ("rs_1", text.id, one.id)]
    items.append(two.model_dump(exclude_none=True))
    items += [
        {"type": "function_call_output", "call_id": each.call_id, "output": "ok"} for each in (one, two)
    ]
    turn(capturing, opening + items)
    turn(capturing, [*opening, {"type": "item_reference", "id": "msg_unseen"}, *opening])
    first, second = by_turn(capturing.hosted, 2)
    answer = {"role": "assistant", "content": first["completion"], "tool_calls": first["tool_calls"]}
    assert second["messages"][:2] == [*opening, answer]
    assert second["conversation_id"] == first["conversation_id"]
    capturing.wait_count("skipped_total", 1, reason="missing_history")


def test_a_background_response_is_captured_once_when_it_is_fetched(capturing):
    done = responses("small-1", Say())[0]
    replies = [done | {"status": each, "output": []} for each in ("queued", "in_progress")] + [done] * 2
    capturing.provider.handler = lambda _: Reply(replies.pop(0)) if replies else None
    tools = [{"type": "function", "name": "find", "parameters": {}, "strict": True}]
    wanted = {"format": {"type": "json_object"}}
    queued = turn(
        capturing, f"I am {EMAIL}", background=True, instructions="Be brief.", tools=tools, text=wanted
    )
    for _ in range(3):
        client_of(capturing).responses.retrieve(queued.id)
    turn(capturing, "More", previous_response_id=queued.id)
    fetched, later = by_turn(capturing.hosted, 2)
    assert [each["content"][:14] for each in fetched["messages"]] == ["Be brief.", "I am [redacted"]
    assert (fetched["completion"], fetched["tools"][0]["function"]["strict"]) == (Say().text, True)
    assert fetched["metadata"]["response_format"] == wanted["format"]
    assert [each["role"] for each in later["messages"]] == ["user", "assistant", "user"]
    assert later["conversation_id"] == fetched["conversation_id"]
    turn(capturing, turns(f"I am {EMAIL}", Say().text, "Again"))
    assert {each["conversation_id"] for each in by_turn(capturing.hosted, 3)} == {fetched["conversation_id"]}
    capturing.wait_count("skipped_total", 2, reason="background")
    capturing.wait_count("skipped_total", 1, reason="duplicate")


def test_an_anthropic_thread_is_stitched_through_a_pause_and_keeps_its_opt_out(capturing):
    def send(previous, *said, headers=None, **body):
        thread = {"type": "continue", "previous_message_id": previous} if previous else {"type": "create"}
        body |= {"model": "m", "thread": thread, "messages": turns(*said)}
        return capturing.http.post("/v1/messages", json=body, headers=headers).json()["id"]

    first = send(None, "One", system="Be brief.", tools=[{"name": "find", "input_schema": {}}])
    replies = [messages("m", Say("Looking. "))[0] | {"stop_reason": "pause_turn"}]
    capturing.provider.handler = lambda _: Reply(replies.pop()) if replies else None
    second = send(send(first, "Two"))
    opened, last = by_turn(capturing.hosted, 2)
    assert [each["content"] for each in last["messages"]] == ["Be brief.", "One", Say().text, "Two"]
    assert last["completion"] == f"Looking. {Say().text}"
    assert (last["tools"], last["conversation_id"]) == (opened["tools"], opened["conversation_id"])
    send(send(second, "Private", headers=OFF), "Four")
    capturing.wait_count("skipped_total", 2, reason="opted_out")
    assert len(capturing.hosted.traces) == 2
