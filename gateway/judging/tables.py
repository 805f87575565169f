"""Judges' runs and the review queue. They hold no text: reasons are in signals, candidates in `derived`."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Integer, Table, Text, false

from gateway.loop.embedded.tables import its_trace
from gateway.store.schema import metadata

runs = Table(
    "judge_runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("judge", Text, nullable=False),
    # Set where `judge run` asks the model itself, as is `holder`, which names its process.
    Column("model", Text),
    Column("holder", Text),
    Column("held_until", Double, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
)

#: An item waits while it has neither `score` nor `error`. `candidate` is 0 for the trace's own answer.
items = Table(
    "judge_items",
    metadata,
    Column("run", Text, ForeignKey("judge_runs.id"), primary_key=True),
    Column("trace", BigInteger, its_trace(), primary_key=True, index=True),
    Column("candidate", Integer, primary_key=True),
    Column("score", Double),
    Column("error", Text),
    sqlite_with_rowid=False,
)

#: What the queue has handed out, numbered by `place`. The `sampled` ones are a fair sample of answers.
reviews = Table(
    "reviews",
    metadata,
    Column("trace", BigInteger, its_trace(), primary_key=True, autoincrement=False),
    Column("place", BigInteger, nullable=False, index=True),
    Column("reason", Text, nullable=False),
    Column("reviewer", Text, nullable=False),
    Column("seat", Text, nullable=False),
    Column("held_until", Double, nullable=False, index=True),
    Column("sampled", Boolean, nullable=False, server_default=false(), index=True),
    Column("leaked", Boolean, nullable=False, server_default=false()),
)
