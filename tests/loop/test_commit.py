"""For the embedded loop, a commit is the delivery."""

import time
from unittest.mock import patch

import pytest
from sqlalchemy import func, select

from gateway import wire
from gateway.core.errors import Refusal
from gateway.core.sample_id import new_sample_id
from gateway.core.trace import Subject, Trace
from gateway.delivery import feedback
from gateway.delivery.commit import Committer
from gateway.store import receipts, schema, sql, tallies
from tests.loop.support import fields, ids


def captured(backend, source="support", conversation_id="a"):
    sample_id, now = new_sample_id(), time.time()
    body = fields(sample_id, deployment_id=source, conversation_id=conversation_id, request_id=sample_id)
    subject = Subject(source, backend.store.keyed.conversation(conversation_id), None, now, now)
    return Trace(sample_id, subject, wire.dumps(body), True, now + 600)


def commit(backend, *traces):
    committer = Committer(backend.config, backend.store.keyed)
    with backend.store.write() as db:
        return committer.add(db, traces)


def test_a_trace_is_readable_at_once_stored_once_and_counted_once(backend, loop):
    loop.set_consent("sales", {"sample_rate": 0}, "test")
    batch = [captured(backend, source) for source in ("support", "sales", "unknown")]
    for _ in range(2):
        assert commit(backend, *batch) == [None, "loop_sampled_out", "no_consent"]
    assert ids(loop) == [batch[0].sample_id]
    with backend.store.read() as db:
        assert tallies.totals(db) == {("support", "captured", ""): 1, ("support", "delivered", ""): 1}
        tables = (schema.bodies, schema.outbox, schema.samples)
        assert [db.scalar(select(func.count()).select_from(each)) for each in tables] == [1, 0, 0]
        assert receipts.captured(db, [each.sample_id for each in batch]) == {batch[0].sample_id}
        assert receipts.begun(db, [batch[0].subject.conversation]) == {batch[0].subject[:2]}


def test_an_erased_trace_is_not_stored_again_and_feedback_does_not_wait_for_it(backend, loop):
    commit(backend, trace := captured(backend))
    loop.delete(trace.sample_id)
    assert (commit(backend, trace), ids(loop)) == ([None], [])
    with pytest.raises(Refusal, match="It was erased"):
        feedback.locate(backend, trace.sample_id)


def test_a_batch_takes_as_many_statements_as_one_trace(backend):
    def statements(count):
        batch = [captured(backend, conversation_id=f"{count}/{at}") for at in range(count)]
        with (
            patch.object(sql, "run", wraps=sql.run) as single,
            patch.object(sql, "run_for_each", wraps=sql.run_for_each) as repeated,
        ):
            commit(backend, *batch)
        return single.call_count + repeated.call_count

    assert 0 < statements(1) == statements(100) <= 15
