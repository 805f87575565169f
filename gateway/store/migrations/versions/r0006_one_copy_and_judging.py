"""One table of bodies, more filters, the rank of signals, links, derived text and judging.

It repeats the little that it needs of the store's formats, so that no later change to those can alter it.
"""

import hashlib
import json
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import context, op

revision = "0006"
down_revision = "0005"

_MOST_TEXTS = 20_000
_TOKENS = ("prompt_tokens", "completion_tokens", "cached_tokens", "cache_write_tokens")
_SELDOM_GIVEN = (("loop_traces", "w3c_trace_id"), ("loop_signals", "author"), ("loop_signals", "outcome_of"))


def upgrade() -> None:
    _add_tables()
    _add_judging_tables()
    for table in ("outbox", "history", "loop_traces"):
        op.add_column(table, sa.Column("body", sa.BigInteger))
    for name in (*_TOKENS, "version"):
        op.add_column("loop_traces", sa.Column(name, sa.BigInteger))
    for name in ("rank", "turn"):
        op.add_column("loop_traces", sa.Column(name, sa.Integer))
    for table, column in _SELDOM_GIVEN:
        op.add_column(table, sa.Column(column, sa.Text))
        given = sa.text(f"{column} IS NOT NULL")
        op.create_index(f"ix_{table}_{column}", table, [column], sqlite_where=given, postgresql_where=given)
    _move_bodies("loop_traces", "seq", "loop_traces JOIN loop_bodies ON trace = seq")
    op.drop_table("loop_bodies")
    for table, key in (("outbox", "seq"), ("history", "response")):
        _move_bodies(table, key, table)
        op.drop_column(table, "rest")
        op.drop_column(table, "refs")
    _rank_signals(set(context.config.attributes["reviewers"]))
    op.execute("DELETE FROM loop_sieves")  # Search covers more now, so its index is built anew.
    op.execute("DELETE FROM settings WHERE name = 'whole_rows'")


def _add_tables() -> None:
    op.create_table(
        "bodies",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("rest", sa.LargeBinary, nullable=False),
        sa.Column("refs", sa.LargeBinary),
    )
    op.create_table(
        "derived",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("place", sa.BigInteger, nullable=False),
        sa.Column("trace_id", sa.Text, nullable=False, index=True),
        sa.Column("goes_with", sa.Text, sa.ForeignKey("loop_traces.id", ondelete="CASCADE"), index=True),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("conversation", sa.Text, nullable=False, index=True),
        sa.Column("user_label", sa.Text, index=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.Column("made", sa.LargeBinary),
        sa.Index("ix_derived_item", "owner", "place"),
    )
    op.create_table(
        "links",
        sa.Column("trail", sa.LargeBinary, primary_key=True),
        sa.Column("conversation", sa.Text, primary_key=True),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("withheld", sa.Boolean, nullable=False),
        sa.Column("answered", sa.Integer, nullable=False),
        sa.Column("continued", sa.Integer, nullable=False),
        sa.Column("seal", sa.BigInteger, nullable=False),
        sa.Column("day", sa.Integer),
        sqlite_with_rowid=False,
    )


def _add_judging_tables() -> None:
    op.create_table(
        "loop_definitions",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("retired_at", sa.Double),
        sa.Column("record", sa.LargeBinary, nullable=False),
    )
    op.create_table("loop_arrivals", _its_trace(), sa.Column("fork", sa.Integer))
    op.create_table(
        "judge_runs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("judge", sa.Text, nullable=False),
        sa.Column("model", sa.Text),
        sa.Column("holder", sa.Text),
        sa.Column("held_until", sa.Double, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("finished_at", sa.Double),
    )
    op.create_table(
        "judge_items",
        sa.Column("run", sa.Text, sa.ForeignKey("judge_runs.id"), primary_key=True),
        _its_trace(index=True),
        sa.Column("candidate", sa.Integer, primary_key=True),
        sa.Column("score", sa.Double),
        sa.Column("error", sa.Text),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "reviews",
        _its_trace(),
        sa.Column("place", sa.BigInteger, nullable=False, index=True),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("reviewer", sa.Text, nullable=False),
        sa.Column("seat", sa.Text, nullable=False),
        sa.Column("held_until", sa.Double, nullable=False, index=True),
        sa.Column("sampled", sa.Boolean, nullable=False, server_default=sa.false(), index=True),
        sa.Column("leaked", sa.Boolean, nullable=False, server_default=sa.false()),
    )


def _its_trace(*, index: bool = False) -> sa.Column[int]:
    key = sa.ForeignKey("loop_traces.seq", ondelete="CASCADE")
    return sa.Column("trace", sa.BigInteger, key, primary_key=True, autoincrement=False, index=index)


def _run(statement: str, **values: Any) -> Any:
    return op.get_bind().execute(sa.text(statement), values)


def _json(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "backslashreplace")


def _rows(query: str, key: str, after: object) -> Iterator[Any]:
    """A few at a time, since one may hold megabytes. The first column is `key`."""
    while rows := _run(f"{query} AND {key} > :after ORDER BY {key} LIMIT 32", after=after).all():
        yield from rows
        after = rows[-1][0]


def _move_bodies(table: str, key: str, origin: str) -> None:
    query = f"SELECT {key}, source, conversation, rest, refs FROM {origin} WHERE rest IS NOT NULL"
    for its_key, source, conversation, rest, refs in _rows(query, key, 0 if key == "seq" else ""):
        body = json.loads(rest)
        columns = _filtered_by(body) if table == "loop_traces" else {}
        if refs is None:
            rest, refs = _packed(f"{table}/{source}/{conversation}", body, rest)
        added = _run(
            "INSERT INTO bodies (rest, refs) VALUES (:rest, :refs) RETURNING id", rest=rest, refs=refs
        )
        columns["body"] = added.scalar_one()
        changes = ", ".join(f"{name} = :{name}" for name in columns)
        _run(f"UPDATE {table} SET {changes} WHERE {key} = :key", key=its_key, **columns)


def _filtered_by(trace: dict[str, Any]) -> dict[str, Any]:
    given = (trace.get("metadata") or {}) | trace
    columns = {name: given[name] for name in _TOKENS if type(given.get(name)) is int}
    span = str(given.get("w3c_trace_id")).lower()
    columns = {name: count for name, count in columns.items() if 0 <= count < 2**31}
    columns["version"] = zlib.crc32(ascii(trace.get("model_version")).encode()) >> 1
    return columns | ({"w3c_trace_id": span} if len(span) == 32 and span.isalnum() else {})


def _packed(owner: str, body: Any, whole: bytes) -> tuple[bytes, bytes | None]:
    """The `rest` and `refs` of a body that r0002 stored whole."""
    body = {"messages": body} if isinstance(body, list) else dict(body)
    if not 0 < len(body.get("messages") or ()) <= _MOST_TEXTS:
        return whole, None
    answers = []
    if "completion" in body:
        calls = {"tool_calls": body.pop("tool_calls")} if body.get("tool_calls") else {}
        answers = [{"role": "assistant", "content": body.pop("completion"), **calls}]
    fields = [body.pop("messages"), answers, [body.pop("tools")] if body.get("tools") else [], []]
    texts = [[_json(each) for each in field] for field in fields]
    strand = int.from_bytes(hashlib.sha256(owner.encode()).digest()[:6]) * 4
    numbers = _numbers(strand, [text for field in texts for text in field])
    runs: list[list[list[int]]] = [[] for _ in texts]
    for field, its_runs in zip(texts, runs, strict=True):
        for number in (next(numbers) for _ in field):
            if its_runs and its_runs[-1][2] == number - 1:
                its_runs[-1][2] = number
            else:
                its_runs.append([0, number, number])
    used = "UPDATE parts SET uses = uses + 1 WHERE strand = :strand AND number BETWEEN :first AND :last"
    for _, first, last in (run for its_runs in runs for run in its_runs):
        _run(used, strand=strand, first=first, last=last)
    return _json(body), _json([strand, len(whole), *runs])


def _numbers(strand: int, texts: list[bytes]) -> Iterator[int]:
    """Each text's number in the strand. One that a body repeats has a number for each time."""
    numbered = "SELECT digest, number FROM parts JOIN texts ON id = text WHERE strand = :strand ORDER BY 2"
    known: dict[bytes, list[int]] = {}
    seen: Counter[bytes] = Counter()
    last = -1
    for digest, last in _run(numbered, strand=strand):
        known.setdefault(bytes(digest), []).append(last)
    for text in texts:
        digest = hashlib.sha256(text).digest()[:16]
        if seen[digest] == len(known.setdefault(digest, [])):
            known[digest].append(last := last + 1)
            new = "INSERT INTO texts (digest, body) VALUES (:digest, :text) ON CONFLICT DO NOTHING"
            _run(new, digest=digest, text=text)
            part = "INSERT INTO parts SELECT :strand, :number, id, 0 FROM texts WHERE digest = :digest"
            _run(part, strand=strand, number=last, digest=digest)
        yield known[digest][seen[digest]]
        seen[digest] += 1


def _rank_signals(reviewers: set[str]) -> None:
    """Only a reviewer's key could sign with their name. Then each trace's verdict is decided again."""
    for (trace,) in _rows("SELECT DISTINCT trace FROM loop_signals WHERE 1 = 1", "trace", 0):
        standing: list[tuple[int, str, str]] = []
        its = _run("SELECT seq, body FROM loop_signals WHERE trace = :trace ORDER BY seq", trace=trace)
        for seq, stored in its.all():
            signal = json.loads(stored)
            author, verdict = signal.get("author") or "", signal["verdict"]
            rank = 1 if author in reviewers and signal.get("source") == "human" else 2
            name = author.strip().casefold().encode("utf-8", "surrogatepass")
            _run(
                "UPDATE loop_signals SET body = :body, author = :author WHERE seq = :seq",
                body=b'%b,"rank":%d}' % (stored[:-1], rank),
                author=hashlib.blake2b(name, digest_size=6).hexdigest() if author else None,
                seq=seq,
            )
            standing = [each for each in standing if each[:2] != (rank, author)]
            if verdict != "withdrawn":
                standing.insert(0, (rank, author, verdict))
        top, _, verdict = min(standing, key=lambda each: each[0], default=(None, None, None))
        decided = "UPDATE loop_traces SET verdict = :verdict, rank = :rank WHERE seq = :trace"
        _run(decided, verdict=verdict, rank=top, trace=trace)
