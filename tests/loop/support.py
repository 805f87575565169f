import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

from bios import RunBiOS
from sqlalchemy import select, update
from starlette.testclient import TestClient

from gateway import wire
from gateway.api import build_api
from gateway.cli import main
from gateway.core.sample_id import new_sample_id
from gateway.core.trace import Subject, Trace
from gateway.delivery import outbox
from gateway.loop.embedded import tables
from gateway.proxy.keys import Keys
from gateway.server.services import Services
from gateway.store import history, schema

KEYS = {name: f"made-up-key-of-{name}-" * 2 for name in ("ana", "ben")}
TOOLS = [{"type": "function", "function": {"name": "track", "parameters": {"type": "object"}}}]
CALL = {"id": "call_1", "type": "function", "function": {"name": "track", "arguments": '{"parcel": 7}'}}


def fields(question="Where is my parcel?", completion="It ships on Monday.", **more):
    messages = [{"role": "user", "content": question}]
    return {
        "deployment_id": "support",
        "model": "small-1",
        "messages": messages,
        "completion": completion,
    } | more


def post(loop, *arguments, **more):
    return loop.post([wire.dumps(fields(*arguments, **more))])[0].trace_id


def judge(loop, trace_id, **feedback):
    return loop.signal(trace_id, wire.dumps(feedback))


def ids(loop, **query):
    page = loop.traces(query)
    assert page["total"] == len(page["traces"])
    return [trace["id"] for trace in page["traces"]]


def age(backend, trace_id, days):
    traces = tables.traces.c
    with backend.store.write() as db:
        older = update(tables.traces).values(created_at=traces.created_at - days * 86400)
        db.execute(older.where(traces.id == trace_id))


def sdk(gateway, key=None):
    client = RunBiOS(api_key=key or gateway.admin_key, base_url=gateway.url)
    client._http._session.trust_env = False
    return client.loop


@contextmanager
def routes(backend):
    """The admin's client of /api/loop in this process, for what needs no redactor."""
    config, idle = backend.config, SimpleNamespace(state=lambda: {"queue_seconds": 0})
    site = Services(config, idle, Keys(config, "made-up"))
    with TestClient(build_api(site), headers={"X-API-Key": "made-up"}) as client, closing(site.backend()):
        yield client


def command(backend, *words):
    return main([*map(str, words), "--config", str(backend.config_path)])


def stored_texts(backend):
    with backend.store.read() as db:
        return sorted(db.scalars(select(schema.texts.c.body)))


def queue(backend, conversation_id, user=None, **more):
    """Put a trace in the outbox. Gives its sample id and its body."""
    keyed, sample_id, now = backend.store.keyed, new_sample_id(), time.time()
    its = Subject("support", keyed.conversation(conversation_id), user and keyed.user_label(user), now, now)
    body = wire.dumps(fields(conversation_id=conversation_id, request_id=sample_id, **more))
    with backend.store.write() as db:
        outbox.add_traces(db, [Trace(sample_id, its, body, True, now + 600)])
    return sample_id, body


def remember(backend, conversation_id, key, messages):
    """Keep stitched history."""
    now = time.time()
    subject = Subject("support", backend.store.keyed.conversation(conversation_id), None, now, now)
    with backend.store.write() as db:
        history.announce(db, [(key, None, subject)])
        history.keep(db, key, subject, conversation_id, wire.dumps(messages), now + 600)
