"""Whose conversation it is, when the caller sends no id."""

import itertools
import random
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from sqlalchemy import select, update

from gateway.config import Config
from gateway.core.context import Context
from gateway.core.tombstone import opted_out
from gateway.intake.exchange import Exchange
from gateway.intake.following import Follower
from gateway.store import links, schema, tombstones
from gateway.store.database import Store
from gateway.wire import Answer, Prompt
from gateway.worker.identify import identify
from tests.capturing.support import GREETING, OFF, PASSWORD, App, answering, turns
from tests.support import wait_for
from tests.support.provider import Say

WORDS = [f"word{number}" for number in range(300)]


class Process:
    """The identifying stage of one worker, on a real store."""

    def __init__(self, store):
        self.store = store
        pending = SimpleNamespace(
            changes=list, link=self._link, leave=lambda change: self._link(change.links)
        )
        follower = Follower(store.keyed, secret_is_stored=not store.config.secret)
        self._shared = SimpleNamespace(
            store=store, keyed=store.keyed, follower=follower, read=self._read, pending=pending
        )

    def _read(self, query):
        with self.store.read() as db:
            return query(db)

    def _link(self, new):
        with self.store.write() as db:
            links.add(db, new)

    def place(self, messages, answer, **context):
        """Gives the conversation's key, the turn's number and whether it is barred."""
        now, keyed = time.time(), self.store.keyed
        exchange = Exchange("", "s", Context(**context), Prompt("m", messages), Answer(answer), now, now, 0)
        job = identify(exchange, self._shared)
        with self.store.write() as db:
            if context.get("opted_out"):
                tombstones.place(db, [opted_out(keyed, "s", job.conversation.key, now)])
            [reason] = tombstones.barred(db, keyed, [job.subject])
            tombstones.place(db, tombstones.carried_over(keyed, [job.subject], [reason]))
        answers = sum(each["role"] == "assistant" for each in messages)
        return job.conversation.key, job.conversation.trimmed + answers + 1, bool(reason)

    def say(self, *texts, **context):
        return self.place(turns(*texts[:-1]), texts[-1], **context)


@pytest.fixture
def store(tmp_path, store_settings):
    with closing(Store(Config(data_dir=tmp_path, **store_settings))) as opened:
        yield opened


@pytest.fixture
def process(tmp_path):
    with closing(Store(Config(data_dir=tmp_path))) as opened:
        yield Process(opened)


@pytest.mark.parametrize("seed", range(3))
def test_each_user_has_one_conversation_however_they_open_trim_and_move_between_replicas(store, seed):
    rng, processes = random.Random(seed), [Process(store) for _ in range(1 + seed)]
    users = [
        SimpleNamespace(
            said=[], seen=[], window=rng.choice([2, 3, 4, 5, 99]), greets=at % 2, quits=rng.randint(2, 9)
        )
        for at in range(10)
    ]
    for user in rng.sample(users * 6, 60):
        if rng.random() < 0.1:
            processes[rng.randrange(len(processes))] = Process(store)
        fresh = [" ".join(rng.choices(WORDS, k=rng.randint(14, 30))) for _ in range(2)]
        question, answer = ("Hi", GREETING) if user.greets and not user.said else fresh
        # A window that holds nothing but the greeting is anybody's.
        window = turns(*user.said, question)[-max(user.window, 3 * (user.greets and len(user.said) == 2)) :]
        user.seen.append(
            rng.choice(processes).place(window, answer, opted_out=len(user.seen) + 1 == user.quits)
        )
        user.said += question, answer
    keys = [{key for key, _, _ in user.seen[user.greets :]} for user in users]
    assert [len(each) for each in keys] == [1] * 10 == [len(set.union(*keys)) // 10] * 10
    for user in users:
        assert [turn for _, turn, _ in user.seen] == [1, 2, 3, 4, 5, 6]
        assert [barred for _, _, barred in user.seen[1:]] == [turn >= user.quits for turn in range(2, 7)]


def test_an_edit_or_a_regeneration_stays_in_its_conversation_and_under_its_opt_out(process):
    key, _, _ = process.say("Question", "Answer")
    process.say("Question", "Answer", "Private", "Noted", opted_out=True)
    for again in (("Private", "Noted again"), ("Edited", "Noted"), ("Twice", "Noted"), ("Thrice", "Noted")):
        assert process.say("Question", "Answer", *again) == (key, 2, True)


def test_an_opt_out_in_a_shared_opening_bars_all_who_may_have_made_it(process):
    for off in (False, True, False):
        process.say("Hi", GREETING, opted_out=off)
    for place in (process, Process(process.store)):
        assert all(place.say("Hi", GREETING, f"Topic {number}", "Yes")[2] for number in range(3))


def test_requests_that_open_with_the_same_examples_are_apart(process):
    placed = [process.say("Example", "Sample", f"Question {n}", "Yes", opted_out=n == 0) for n in range(4)]
    assert len({key for key, _, _ in placed}) == 4
    assert [barred for _, _, barred in placed] == [True, False, False, False]
    assert process.say("Example", "Sample", "Question 2", "Yes", "And?", "No") == (placed[2][0], 3, False)


def test_a_tombstone_from_before_there_were_links_bars_everyone_who_opens_alike(process):
    key, _, _ = process.say("Hi", GREETING, opted_out=True)
    with process.store.write() as db:
        db.execute(schema.links.delete())
    upgraded = Process(process.store)
    assert upgraded.say("Hi", GREETING, "One", "Yes") == (key, 2, True)
    assert upgraded.say("Hi", GREETING, "Another", "Yes")[2]


def test_a_window_that_fits_two_conversations_joins_neither_and_is_barred_by_either(process):
    ends = [process.say(f"Order {n}", "Found", "Cancel it", "Done", opted_out=n == 1)[0] for n in range(2)]
    key, _, barred = process.say("Cancel it", "Done", "Thanks", "Bye")
    assert barred and key not in ends


@pytest.mark.parametrize("how", ["reworded", "summarised", "first kept"])
def test_a_history_that_the_app_rewrites_still_joins(process, how):
    said, placed = [], []
    for turn in range(7):
        question, answer = f"Question {turn}", f"Answer {turn}, which goes on for a while. " * 4
        start = {"summarised": [f"Summary of {turn} turns"], "first kept": said[:1]}.get(how, [])
        sent = f"Context {turn}\n{question}" if how == "reworded" else question
        window = turns(*(start if turn > 2 else [])) + turns(*said[-4:], sent)
        placed.append(process.place(window, answer)[:2])
        said += question, answer
    assert placed[1:] == [(placed[1][0], turn) for turn in range(2, 8)]


def test_turns_count_on_under_a_given_id_too(process):
    said = [f"Message {number}" for number in range(12)]
    placed = [process.say(*said[max(end - 4, 0) : end], conversation_id="c")[1] for end in range(2, 13, 2)]
    assert placed == [1, 2, 3, 4, 5, 6]


def test_a_stored_link_does_not_tell_one_pin_from_many_others(process):
    process.say("Hello", "What is your PIN?")
    keys = {
        process.say("Hello", "What is your PIN?", f"It is {pin}", "Thanks")[0] for pin in range(7400, 7464)
    }
    with process.store.read() as db:
        assert len(set(db.scalars(select(schema.links.c.trail).filter_by(turn=2)))) <= 4
    assert len(keys) == 1


def test_links_expire_unless_their_conversation_is_barred(store):
    process = Process(store)
    barred, _, _ = process.say("Private", "Noted", opted_out=True)
    process.say("Public", "Noted")
    with store.write() as db:
        db.execute(update(schema.links).values(day=schema.links.c.day - 31))
        assert not links.expire(db, store.keyed)
        assert db.scalars(select(schema.links.c.conversation)).all() == [barred]


def test_a_trimming_app_keeps_its_conversation_its_secrets_and_its_opt_out(start_gateway, provider):
    gateway, provider.script = start_gateway().consent(), answering
    kept, withheld = App(gateway, 3), App(gateway, 3)
    said = (f"My password is {PASSWORD}", "Two", "And three", "Then four?", "Five as well")
    replies = [kept.say(text) for text in (*said, f"Is {PASSWORD} good?")]
    for turn in range(4):
        withheld.say(f"Something else, part {turn}", OFF if turn == 1 else None)
    gateway.wait_count("skipped_total", 3, reason="opted_out")
    gateway.stop()
    gateway.start()
    withheld.say("After the restart")
    traces = [gateway.trace(reply) for reply in (*replies, kept.say("Seven"))]
    assert len({trace["conversation_id"] for trace in traces}) == 1
    assert [trace["metadata"]["turn"] for trace in traces] == [1, 2, 3, 4, 5, 6, 7]
    gateway.wait_count("skipped_total", 1, reason="opted_out")
    assert PASSWORD.encode() not in gateway.at_rest()


def test_after_a_restart_stored_traces_tell_apart_what_differs_in_one_word(start_gateway, provider):
    gateway, provider.script = start_gateway().consent(), lambda _: Say("Done.")
    apps = [App(gateway, 3) for _ in range(8)]  # Blurred, a word has only four forms.
    for number, app in enumerate(apps):
        app.say(f"Hello{' again' * number}")
    before = [app.say(f"Cancel order {n} for ana@example.org today") for n, app in enumerate(apps)]
    gateway.stop()
    gateway.start()
    after = [app.say("Thank you") for app in apps]
    first, second = ([gateway.trace(reply)["conversation_id"] for reply in its] for its in (before, after))
    assert first == second and len(set(first)) == 8


def test_six_who_say_hi_are_not_reached_by_each_others_opt_out_or_erasure(embedded):
    embedded.provider.script = answering
    apps = [App(embedded) for _ in range(6)]
    for app in apps:
        app.say("Hi")
    second = [app.say(f"My order is number {at}", OFF if at == 1 else None) for at, app in enumerate(apps)]
    ids = [embedded.trace(second[at])["conversation_id"] for at in (0, 2, 3, 4, 5)]
    assert len(set(ids)) == 5
    assert embedded.run("erase", "--conversation", ids[0], "--yes").returncode == 0
    third = [app.say("Thank you") for app in apps]
    assert [embedded.trace(reply)["conversation_id"] for reply in (*second[2:], *third[2:])] == ids[1:] * 2
    wait_for(lambda: embedded.count("skipped_total") == 3)
    assert embedded.count("skipped_total", reason="erased") == 1


def test_those_who_open_alike_are_apart_where_the_provider_holds_the_history(embedded):
    def say(text, before=None, headers=None):
        body = {"model": "m", "input": text, "previous_response_id": before and before.json()["id"]}
        return embedded.http.post("/v1/responses", json=body, headers=headers)

    firsts = [say("Hi") for _ in range(3)]
    say("Private", firsts[0], OFF)
    assert len({embedded.trace(say("Public", first))["conversation_id"] for first in firsts[1:]}) == 2


def test_a_row_that_was_erased_stays_out_though_its_conversation_had_parted(process):
    rows = [("Example", "Sample", f"Question {'number ' * number}", "Yes") for number in range(3)]
    erased = [process.say(*row)[0] for row in rows][2]
    with process.store.write() as db:
        tombstones.erase_conversations(db, process.store.keyed, [("s", erased)])
    again = Process(process.store)
    assert [again.say(*row)[2] for row in rows] == [False, False, True]


def test_with_a_secret_outside_the_store_replicas_tell_apart_what_differs_in_one_word(tmp_path):
    with closing(Store(Config(data_dir=tmp_path, secret="kept elsewhere"))) as store:
        first, second = Process(store), Process(store)
        said = [(f"Order {number}", "Found", f"Cancel {number}", "Done") for number in range(20)]
        keys = [first.say(*each)[0] for each in said]
        assert [second.say(*each[2:], "Thanks", "Bye")[:2] for each in said] == [(key, 3) for key in keys]


def test_an_answer_that_is_regenerated_or_edited_away_is_rejected_with_no_id(embedded):
    numbers = itertools.count()
    embedded.provider.script = lambda _: Say(f"This is answer number {next(numbers)}.")
    abandoned = {}
    for window, how in itertools.product((99, 3), ("regenerated", "edited")):
        app = App(embedded, window)
        *_, third = (app.say(f"Question {turn}, to be {how}") for turn in range(3))
        question, _ = app.history[-2:]
        del app.history[-2:]
        app.say(question["content"] if how == "regenerated" else "Or rather this")
        app.say("Thank you")
        abandoned[third] = how
    for reply, how in abandoned.items():
        [signal] = wait_for(lambda reply=reply: embedded.trace(reply)["signals"])
        assert (signal["verdict"], signal["source"], signal["behaviour"]) == ("rejected", "behavioural", how)
