"""The gateway's own tables. A change here needs a new revision in `migrations/versions`.

Times are seconds since the epoch. `conversation` and `user_label` are keyed hashes.
"""

from importlib import import_module
from pathlib import Path

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    false,
    insert,
    text,
)

#: The newest revision. It is read off the files' names, since Alembic is slow to import.
REVISION = max(each.name[1:5] for each in (Path(__file__).parent / "migrations/versions").glob("r*.py"))

metadata = MetaData()

#: SQLite only numbers rows by itself for a column declared INTEGER.
RowNumber = BigInteger().with_variant(Integer, "sqlite")


def index_where_given(table: str, column: str) -> Index:
    """`create` adds its condition: naming PostgreSQL here would load 2 MB of dialect into every process."""
    return Index(f"ix_{table}_{column}", column, info={"where": text(f"{column} IS NOT NULL")})


def create(db: Connection) -> str:
    """Give an empty database what all the revisions would. Gives its revision."""
    for module in ("..loop.embedded.tables", "..judging.tables"):  # They declare the rest.
        import_module(module, __package__)
    for index in (each for table in metadata.tables.values() for each in table.indexes if each.info):
        index.dialect_options[db.dialect.name]["where"] = index.info["where"]
    metadata.create_all(db, checkfirst=False)
    db.execute(insert(version).values(version_num=REVISION))
    return REVISION


version = Table("alembic_version", metadata, Column("version_num", String(32), primary_key=True))

settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

#: Messages, tool lists and notes on placeholders, each once. `texts.py` explains this table and the next.
texts = Table(
    "texts",
    metadata,
    Column("id", RowNumber, primary_key=True),
    Column("digest", LargeBinary, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Index("ix_texts_digest", "digest", unique=True),
)

parts = Table(
    "parts",
    metadata,
    Column("strand", BigInteger, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("text", BigInteger, ForeignKey("texts.id"), nullable=False, index=True),
    Column("uses", Integer, nullable=False),
    sqlite_with_rowid=False,
)

#: See `bodies.py`, through which every row that has a `body` must be deleted.
bodies = Table(
    "bodies",
    metadata,
    Column("id", RowNumber, primary_key=True),
    Column("rest", LargeBinary, nullable=False),
    Column("refs", LargeBinary),
)

#: The embedded loop's traces: what filters and sums need. `model` and its `version` are digests.
traces = Table(
    "loop_traces",
    metadata,
    Column("seq", RowNumber, primary_key=True),
    Column("id", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("conversation", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("verdict", Text),
    Column("rank", Integer),
    # For an answer in words, the `metadata.turn` at which its turn began.
    Column("turn", Integer),
    Column("labelled", Boolean, nullable=False),
    Column("imported", Boolean, nullable=False, server_default=false()),
    Column("body", BigInteger),
    Column("prompt_tokens", BigInteger),
    Column("completion_tokens", BigInteger),
    Column("cached_tokens", BigInteger),
    Column("cache_write_tokens", BigInteger),
    Column("version", BigInteger),
    Column("w3c_trace_id", Text),
    Index("ix_loop_traces_id", "id", unique=True),
    Index("ix_loop_traces_conversation", "conversation"),
    Index("ix_loop_traces_time", "created_at", "seq"),
    Index("ix_loop_traces_source", "source", "created_at", "seq", "verdict", "labelled", "model"),
    Index("ix_loop_traces_model", "model", "created_at", "seq"),
    Index("ix_loop_traces_verdict", "verdict", "created_at", "seq"),
    Index("ix_loop_traces_labelled", "labelled", "created_at", "seq"),
    index_where_given("loop_traces", "w3c_trace_id"),
    # The search index knows a trace by its number, so none is ever given out twice.
    sqlite_autoincrement=True,
)

#: See `derived.py`.
derived = Table(
    "derived",
    metadata,
    Column("seq", RowNumber, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("place", BigInteger, nullable=False),
    Column("trace_id", Text, nullable=False, index=True),
    # The same id again, unless the row outlives its trace's retention.
    Column("goes_with", Text, ForeignKey("loop_traces.id", ondelete="CASCADE"), index=True),
    Column("source", Text, nullable=False),
    Column("conversation", Text, nullable=False, index=True),
    Column("user_label", Text, index=True),
    Column("created_at", Double, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Column("made", LargeBinary),
    Index("ix_derived_item", "owner", "place"),
)

#: Samples that are not in the embedded loop: `skipped`, `queued` in the outbox, `delivered` or `dropped`.
samples = Table(
    "samples",
    metadata,
    Column("id", Text, primary_key=True),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("source", Text, nullable=False),
    Column("conversation", Text, index=True),
    Column("user_label", Text),
    Column("trace_id", Text),
    Column("expires_at", Double, nullable=False, index=True),
)

#: Traces and feedback for a hosted loop. A row is deleted when the loop acknowledges it, never before.
outbox = Table(
    "outbox",
    metadata,
    Column("seq", RowNumber, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("sample_id", Text, nullable=False, index=True),
    Column("source", Text, nullable=False),
    Column("conversation", Text, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("confirmed", Boolean, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("refusal", Text),
    Column("size", Integer, nullable=False),
    Column("body", BigInteger),
    # Null until the row is claimed. True if it was mended after that, so that the loop may have the old text.
    Column("stale", Boolean),
    # The loop's id of the trace whose place this one takes.
    Column("replaces", Text),
    Index("ix_outbox_conversation", "conversation"),
    Index("ix_outbox_due", "refusal", "due_at", "started_at", "size"),
    # A sender may still hold the number of a row that was purged.
    sqlite_autoincrement=True,
)

#: The redacted turns up to each Responses answer: `pending` while in a queue, then `ready` or `lost`.
history = Table(
    "history",
    metadata,
    Column("response", Text, primary_key=True),
    Column("thread", Text),
    Column("source", Text, nullable=False),
    Column("conversation", Text, nullable=False, index=True),
    Column("conversation_id", Text),
    Column("user_label", Text),
    Column("state", Text, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False, index=True),
    Column("size", Integer, nullable=False),
    Column("body", BigInteger),
    Index("ix_history_thread", "thread", "started_at"),
    Index("ix_history_age", "started_at", "size"),
)

tombstones = Table(
    "tombstones",
    metadata,
    Column("key", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("expires_at", Double, index=True),
)

#: See `links.py`.
links = Table(
    "links",
    metadata,
    Column("trail", LargeBinary, primary_key=True),
    Column("conversation", Text, primary_key=True),
    Column("source", Text, nullable=False),
    Column("turn", Integer, nullable=False),
    Column("at", Double, nullable=False),
    Column("withheld", Boolean, nullable=False),
    Column("answered", Integer, nullable=False),
    Column("continued", Integer, nullable=False),
    Column("seal", BigInteger, nullable=False),
    # The day on which it was last written. Null once it is kept for good, beside a tombstone.
    Column("day", Integer),
    sqlite_with_rowid=False,
)

#: Outcomes by the hour. `unclaimed` is the part of `count` that no server has put in its metrics yet.
tallies = Table(
    "tallies",
    metadata,
    Column("hour", BigInteger, primary_key=True, autoincrement=False),
    Column("source", Text, primary_key=True),
    Column("outcome", Text, primary_key=True),
    Column("reason", Text, primary_key=True),
    Column("count", BigInteger, nullable=False),
    Column("unclaimed", BigInteger, nullable=False, index=True),
)

#: Each running pipeline's state, and the number of the last batch of skips that it added to `tallies`.
heartbeats = Table(
    "heartbeats",
    metadata,
    Column("pipeline", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("batch", BigInteger, nullable=False),
    Column("state", LargeBinary, nullable=False),
)

#: See `audit.py`. By `id`, a restored store can tell which entries of a saved log it lacks.
audit = Table(
    "audit",
    metadata,
    Column("seq", RowNumber, primary_key=True),
    Column("id", Text, nullable=False),
    Column("entry", LargeBinary, nullable=False),
    Index("ix_audit_id", "id", unique=True),
)

missed_values = Table("missed_values", metadata, Column("mark", Text, primary_key=True))
