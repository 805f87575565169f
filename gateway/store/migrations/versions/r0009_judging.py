"""Graders, judges and their runs, and the review queue."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def _its_trace(*, index: bool = False) -> sa.Column[int]:
    key = sa.ForeignKey("loop_traces.seq", ondelete="CASCADE")
    return sa.Column("trace", sa.BigInteger, key, primary_key=True, autoincrement=False, index=index)


def upgrade() -> None:
    op.add_column("loop_traces", sa.Column("turn", sa.Integer))
    op.add_column("loop_signals", sa.Column("outcome_of", sa.Text))
    given = sa.text("outcome_of IS NOT NULL")
    op.create_index(
        "ix_loop_signals_outcome_of",
        "loop_signals",
        ["outcome_of"],
        sqlite_where=given,
        postgresql_where=given,
    )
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
