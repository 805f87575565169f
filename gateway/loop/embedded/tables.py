"""The embedded loop's tables. A change here needs a new revision in `gateway/store/migrations/versions`.

Users' text is kept in binary columns, as JSON, because PostgreSQL's text can't hold a NUL.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from gateway.store import schema
from gateway.store.schema import RowNumber, metadata


def its_trace() -> ForeignKey:
    return ForeignKey("loop_traces.seq", ondelete="CASCADE")


consents = Table(
    "loop_consents",
    metadata,
    Column("source", Text, primary_key=True),
    Column("enabled", Boolean, nullable=False),
    Column("retention_days", Integer, nullable=False),
    Column("sample_rate", Double, nullable=False),
    Column("tags", Text, nullable=False),
    Column("enabled_at", Double),
    Column("updated_at", Double, nullable=False),
    Column("updated_by", Text, nullable=False),
)

#: The whole record as each decision left it.
consent_changes = Table(
    "loop_consent_changes",
    metadata,
    Column("seq", RowNumber, primary_key=True),
    Column("source", Text, nullable=False, index=True),
    Column("record", LargeBinary, nullable=False),
)

traces = schema.traces

#: `author` is a digest. `outcome_of` is the conversation's key, for a signal about all of it.
signals = Table(
    "loop_signals",
    metadata,
    Column("seq", RowNumber, primary_key=True),
    Column("trace", BigInteger, its_trace(), nullable=False, index=True),
    Column("verdict", Text, nullable=False, index=True),
    Column("body", LargeBinary, nullable=False),
    Column("author", Text),
    Column("outcome_of", Text),
    schema.index_where_given("loop_signals", "author"),
    schema.index_where_given("loop_signals", "outcome_of"),
)

#: `key` is an attribute's name, or `tag` for a plain label.
labels = Table(
    "loop_labels",
    metadata,
    Column("trace", BigInteger, its_trace(), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("parent", Text),
    Column("place", Integer, nullable=False),
    Index("ix_loop_labels_label", "key", "label", "parent", "trace"),
    Index("ix_loop_labels_parent", "parent", "trace"),
    sqlite_with_rowid=False,
)

#: `name` is folded, and `record` holds it as it was given.
datasets = Table(
    "loop_datasets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("record", LargeBinary, nullable=False),
    Index("ix_loop_datasets_name", "name", unique=True),
)

#: Graders and judges. One that is replaced or retired stays, since signals name it.
definitions = Table(
    "loop_definitions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("retired_at", Double),
    Column("record", LargeBinary, nullable=False),
)

#: New traces that `judging` has yet to look at.
arrivals = Table(
    "loop_arrivals",
    metadata,
    Column("trace", BigInteger, its_trace(), primary_key=True, autoincrement=False),
    # Set where the turn before has several answers: the number of that turn.
    Column("fork", Integer),
)

#: The search index; see `search.py`.
sieve = Table(
    "loop_sieves",
    metadata,
    Column("block", BigInteger, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("bits", LargeBinary, nullable=False),
    Index("ix_loop_sieves_part", "part", "block"),
)
