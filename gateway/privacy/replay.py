"""Doing again, in a store restored from a backup, what people asked for after that backup was made."""

import json
import time
from collections.abc import Iterator, Sequence
from typing import Annotated, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from sqlalchemy import select

from gateway.core.errors import UserError
from gateway.core.keyed import Keyed
from gateway.core.tombstone import Tombstone, TurnLink
from gateway.core.values import iso
from gateway.delivery.backend import Backend
from gateway.privacy import exclusion
from gateway.privacy.erasure import Eraser, wipe
from gateway.privacy.finding import Kind, Target
from gateway.privacy.rescan import remove_marked
from gateway.store import audit, links, schema, tombstones
from gateway.store.database import Store
from gateway.store.journal import Journal, OptOuts
from redaction import Missed

#: The one entry of a saved log that is not in the audit table: people opt out by the million.
_OPT_OUTS = "opt-outs"


class _Entry(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: str
    at: AwareDatetime
    who: str
    action: str
    kind: str = ""
    source: str = ""
    enabled: bool = True
    finishes: str = ""
    marks: list[Annotated[str, Field(min_length=1)]] = []
    barred: list[tuple[str, str]] = []
    tombstones: list[Tombstone] = []
    links: list[TurnLink] = []


_LOG = TypeAdapter(list[_Entry])


def log_to_save(store: Store) -> list[audit.Entry]:
    """The audit log, with the opt-outs: all that a replay needs."""
    entries = audit.entries(store)
    explained = {
        key for entry in entries for keyed in store.keyed.all for key in _tombstones_of(keyed, entry)
    }
    erased = {key for entry in entries for _, key in entry.get("barred", ())}
    with store.read() as db:
        placed = [tuple(row) for row in db.execute(select(schema.tombstones)) if row.key not in explained]
        linked = links.stored_links(db, erased, withheld=True)
    if placed or linked:
        about = {"at": iso(time.time()), "who": "callers", "action": _OPT_OUTS, "id": _OPT_OUTS}
        entries.append(about | {"outcome": audit.Outcome.DONE, "tombstones": placed, "links": linked})
    return entries


def _tombstones_of(keyed: Keyed, entry: audit.Entry) -> Iterator[str]:
    """The keys of those that replaying the entry places. An exclusion's must not return once it is lifted."""
    kind = "excluded" if entry["action"] == "exclude" else f"erased-{entry.get('kind')}"
    yield from (keyed.digest(kind, mark) for mark in entry.get("marks", ()))
    yield from (keyed.digest("erased", *conversation) for conversation in entry.get("barred", ()))


def _repeat_erasure(backend: Backend, entry: audit.Entry, *, only_store: bool) -> int:
    """Of what had begun when it was asked for. Gives the number of traces."""
    erased, barred = 0, {(source, key) for source, key in entry.get("barred", ())}
    for mark in entry.get("marks", ()):
        target = Target(entry["kind"], mark, audit.began(entry), barred)
        eraser = Eraser(backend, target, only_store=only_store)
        eraser.clear()
        erased += eraser.gone.traces
    return erased


def finish(backend: Backend, entry: audit.Entry, who: str) -> None:
    """For a request that was cut short. Its entry is still the intent, so only success is recorded."""
    if entry["action"] == "erase":
        facts = {"kind": entry["kind"], "traces": _repeat_erasure(backend, entry, only_store=False)}
    else:
        facts = {"kind": "removal", "changed": remove_marked(backend, entry["marks"])}
    audit.overtake(backend.store)  # The first run may not have come that far.
    wipe(backend.store)
    audit.record(backend.store, who, entry["action"], **facts, marks=entry["marks"], finishes=entry["id"])


class Replay:
    """Only the store is touched: a hosted loop was not restored, and has lost nothing but what was erased."""

    def __init__(self, backend: Backend, log: Sequence[audit.Entry], opt_outs: OptOuts) -> None:
        self._backend = backend
        held = audit.entries(backend.store)
        known = {_OPT_OUTS, *(entry["id"] for entry in held)}
        self._news = sorted((entry for entry in log if entry["id"] not in known), key=audit.began)
        self._erasures = [entry for entry in self._of("erase") if "finishes" not in entry]
        marks = (mark for entry in self._of("rescan") for mark in entry.get("marks", ()))
        self._marks = set(filter(Missed.MARK.fullmatch, marks))
        # A later decision stands, whichever of the two holds it. Consent is never switched on from a log.
        last = {
            (entry["action"] == "consent", name): entry
            for entry in sorted([*held, *self._news], key=audit.began)
            if entry["action"] in ("consent", "exclude", "include")
            for name in entry.get("marks") or [entry.get("source")]
        }
        lacking = [(name, entry) for (_, name), entry in last.items() if name and entry["id"] not in known]
        self._off = [name for name, entry in lacking if entry.get("enabled") is False and not backend.remote]
        self._exclusions = {name: entry["action"] for name, entry in lacking if entry["action"] != "consent"}
        with backend.store.read() as db:
            self._opt_outs = opt_outs.missing_from(db)

    @classmethod
    def of_saved_log(cls, backend: Backend, text: str) -> Self:
        """`text` is what `audit --json` printed."""
        try:
            entries = _LOG.validate_json(text)
            TypeAdapter(list[Kind]).validate_python([each.kind for each in entries if each.action == "erase"])
        except ValidationError:
            raise UserError("That is not an audit log. Give a file made by `audit --json`.") from None
        placed = [each for entry in entries for each in entry.tombstones]
        linked = [each for entry in entries for each in entry.links]
        return cls(backend, json.loads(text), OptOuts(placed, linked))

    def plan(self) -> str:
        """What the store lacks, in words. Empty if there is nothing to do but copy entries."""
        counts = {
            "erasure": len(self._erasures),
            "barred conversation": len(self._opt_outs.tombstones),
            "exclusion change": len(self._exclusions),
            "removed value": len(self._marks),
            "consent withdrawal": len(self._off),
        }
        return ", ".join(f"{count:,} {thing}{'s' * (count > 1)}" for thing, count in counts.items() if count)

    def run(self, who: str) -> tuple[int, int]:
        """Gives the number of traces erased, and of conversations that lost values. Safe to repeat."""
        backend, store = self._backend, self._backend.store
        lacking = {"entries": len(self._news), "opt_outs": len(self._opt_outs.tombstones)}
        with audit.recording(store, who, "replay") as counts:
            self._stop_recording(who)
            erased = sum(_repeat_erasure(backend, entry, only_store=True) for entry in self._erasures)
            counts |= lacking | {"traces": erased, "changed": remove_marked(backend, self._marks)}
            wipe(store, rewrite=bool(self._erasures or self._marks))
            with store.write() as db:  # Last, so that a run which was cut short is done again.
                audit.add(db, self._news)
            Journal(store).catch_up(0)
        return counts["traces"], counts["changed"]

    def _stop_recording(self, who: str) -> None:
        """First, since it is quick, and a gateway may be running."""
        store, (placed, linked) = self._backend.store, self._opt_outs
        with store.write(alone=True) as db:
            for entry in self._erasures:  # Also those that the store has yet to hear of.
                tombstones.erase_conversations(db, store.keyed, entry.get("barred", ()))
            tombstones.place(db, placed)
            links.add(db, linked)
        Journal(store).keep_opt_outs([each.key for each in placed], linked)
        for source in self._off:
            self._backend.set_consent(source, {"enabled": False}, who)
        for label, action in self._exclusions.items():
            (exclusion.exclude if action == "exclude" else exclusion.include)(store, [label])

    def _of(self, action: str) -> list[audit.Entry]:
        return [entry for entry in self._news if entry["action"] == action]
