"""Recording a batch of traces. Every captured exchange comes through here, so it works in whole batches."""

import secrets
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select

from gateway.core.keyed import USER_LABEL, Keyed
from gateway.core.labels import MAX_LABELS
from gateway.core.prices import tokens_of
from gateway.core.reasons import Skip
from gateway.core.sample_id import issued_at
from gateway.core.trace import Redacted
from gateway.core.values import Json
from gateway.loop.embedded import arriving, consent, decisions, judging, search
from gateway.loop.embedded.tables import traces
from gateway.loop.embedded.values import TAG, digest, skim
from gateway.loop.interface import Consent, Receipt
from gateway.store import bodies, sql
from gateway.store.database import take_turns


@dataclass(slots=True)
class Posted:
    id: str
    source: str
    conversation: str
    fields: Json
    body: Redacted
    turn: arriving.Turn
    imported: bool = False
    #: For an imported trace, when it took place, if that is known.
    created_at: float | None = None
    attributes: Json | None = None


def read(keyed: Keyed, body: Redacted, **more: Any) -> Posted:
    fields = skim(body)
    turn = arriving.turn_of(fields)
    del fields["messages"]  # A batch of long conversations would hold them all.
    source, request_id = fields["deployment_id"], fields.get("request_id")
    # The id follows from the request, so its uniqueness is what makes a repeat harmless.
    if request_id and issued_at(request_id) is not None:
        trace_id = request_id
    else:
        trace_id = _own_id(keyed, source, request_id or secrets.token_hex())
    conversation = keyed.conversation(fields.get("conversation_id") or trace_id)
    return Posted(trace_id, source, conversation, fields, body, turn, **more)


def record(db: Connection, keyed: Keyed, batch: Sequence[Posted]) -> list[Receipt]:
    """Store what has consent. The caller has checked the tombstones."""
    take_turns(db, [zlib.crc32(each.id.encode()) for each in batch])
    consents = {source: consent.read(db, source) for source in {each.source for each in batch}}
    owners, new, receipts = _owners(db, [each.id for each in batch]), [], []
    for each in batch:
        if owners.get(each.id, each.source) != each.source:
            each.id = _own_id(keyed, each.source, each.id)
            owners |= _owners(db, [each.id])
        if each.id in owners:
            receipts.append(Receipt(each.id, repeated=True))
        elif not consents[each.source].enabled:
            receipts.append(Receipt(None, Skip.NO_CONSENT))
        elif keyed.position("loop-sample", each.conversation) >= consents[each.source].sample_rate:
            receipts.append(Receipt(None, Skip.SAMPLED_OUT))
        else:
            owners[each.id] = each.source
            new.append(each)
            receipts.append(Receipt(each.id))
    if new:
        _insert(db, new, consents)
    return receipts


def recorded(db: Connection, keyed: Keyed, source: str, request_ids: Sequence[str]) -> set[str]:
    """Those of the request ids that have a trace, made under any of the secrets."""
    ids = {_own_id(secret, source, each): each for secret in keyed.all for each in request_ids}
    return {ids[each] for each in db.scalars(select(traces.c.id).where(traces.c.id.in_(ids)))}


def replace(db: Connection, trace_id: str, body: Redacted) -> bool:
    """Give a trace a new body. False if it has gone."""
    if row := db.execute(select(traces).where(traces.c.id == trace_id)).first():
        bodies.replace(db, traces, {row.body: (row.source, row.conversation, body)})
        search.forget(db, [row.seq])
    return bool(row)


def _owners(db: Connection, ids: list[str]) -> dict[str, str]:
    return dict(sql.run_for_all(db, "SELECT id, source FROM loop_traces WHERE id IN (...)", ids))


def _insert(db: Connection, new: list[Posted], consents: dict[str, Consent]) -> None:
    now, tags = time.time(), [_tags(each, consents[each.source]) for each in new]
    added = bodies.add(db, traces, [(each.source, each.conversation, each.body) for each in new])
    rows = [
        {
            "id": each.id,
            "source": each.source,
            "conversation": each.conversation,
            "created_at": each.created_at or now,
            "imported": each.imported,
            "labelled": not all(map(USER_LABEL.fullmatch, its_tags)),
            "body": stored.body,
            "turn": None if each.fields.get("tool_calls") else each.turn.began,
            **_filtered_by(each.fields),
        }
        for each, its_tags, stored in zip(new, tags, added, strict=True)
    ]
    adding = f"INSERT INTO loop_traces ({', '.join(rows[0])}) VALUES ... RETURNING id, seq"
    numbers = dict(sql.run_for_all(db, adding, [tuple(row.values()) for row in rows]))
    seqs = [numbers[each.id] for each in new]
    label_rows = [
        (seq, TAG, tag, place)
        for seq, its_tags in zip(seqs, tags, strict=True)
        for place, tag in enumerate(its_tags)
    ]
    sql.run_for_each(db, "INSERT INTO loop_labels (trace, key, label, place) VALUES (?, ?, ?, ?)", label_rows)
    arrived = zip(seqs, new, tags, strict=True)
    arriving.announce(db, [(seq, each.conversation, each.turn, its) for seq, each, its in arrived])
    decisions.inherit(db, {seq: each.conversation for seq, each in zip(seqs, new, strict=True)})
    for seq, each in zip(seqs, new, strict=True):
        if each.attributes:
            judging.add_labels(db, seq, {"attributes": each.attributes})
        if feedback := each.fields.get("feedback"):
            judging.add_signal(db, seq, each.id, ({"source": "import"} if each.imported else {}) | feedback)


def _filtered_by(trace: Json) -> Json:
    span = str((trace.get("metadata") or {}).get("w3c_trace_id")).lower()
    return {
        "model": digest(trace["model"]),
        "version": zlib.crc32(ascii(trace.get("model_version")).encode()) >> 1,
        "w3c_trace_id": span if len(span) == 32 and span.isalnum() else None,
        **tokens_of(trace),
    }


def _tags(posted: Posted, its_consent: Consent) -> list[str]:
    own, stamped = posted.fields.get("labels") or [], its_consent.record["tags"]
    tags = list(dict.fromkeys([*own, *stamped]))
    if len(tags) > MAX_LABELS:  # Erasure needs the user's label, and the source's tags were promised.
        tags.sort(key=lambda tag: (not USER_LABEL.fullmatch(tag), tag not in stamped))
    return tags[:MAX_LABELS]


def _own_id(keyed: Keyed, source: str, request_id: str) -> str:
    return "trc_" + keyed.digest("trace", source, request_id)
