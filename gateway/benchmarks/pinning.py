"""Making a benchmark: choosing its questions, and freezing them with the surrogates that an export gives."""

import secrets
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from gateway import wire
from gateway.benchmarks import records
from gateway.core.errors import Refusal
from gateway.core.prices import Prices
from gateway.core.values import Json
from gateway.datasets import built, frozen, reading
from gateway.datasets.conversations import Conversation, Trace
from gateway.datasets.messages import Said
from gateway.datasets.overlap import Overlap
from gateway.datasets.rows import NO_ANSWER, Example, Row
from gateway.datasets.spool import Spool
from gateway.datasets.surrogates.cast import Cast
from gateway.datasets.verdicts import Verdicts
from gateway.delivery.backend import Backend
from gateway.judging import definitions, rubrics
from gateway.loop.embedded.values import invalid, no_such_trace
from gateway.loop.ranks import Rank
from gateway.models.judge_run import MAX_TOKENS
from gateway.store import audit, derived
from gateway.wire.jsonio import obj

FEWEST_ROWS, MOST_ROWS, LONGEST_NAME = 20, 200, 80
EXACT = "exact_match"

_KINDS = {"edited": "correction", "gold": "gold"}
_USAGE = ("prompt_tokens", "completion_tokens", "latency_ms", "cost")
_LARGEST_ROW_BYTES = 2 << 20
#: More rows of one conversation would tell little more, and fewer would take more out of training.
_ROWS_A_CONVERSATION = 4
_EXACT_CHECK: Json = {
    "name": "exact check",
    "instructions": "The answer or the tool call must match the right answer.",
    "dimensions": [{"key": EXACT, "description": "It matches, apart from case, spacing and calls' order."}],
}
#: One for each question, drawn evenly by conversation. What a built set trains on comes last.
_CHOOSE = f"""
SELECT id FROM (
    SELECT *, row_number() OVER (PARTITION BY conversation ORDER BY shuffled(id)) - 1 AS place
    FROM (SELECT conversation, key, id, trained, max(rank) FROM eligible GROUP BY question)
) ORDER BY trained, place / {_ROWS_A_CONVERSATION}, shuffled(key), place LIMIT ?
"""


class Wanted(NamedTuple):
    name: str
    check: str = "judge"
    #: The traces that it pins. Without them, it takes up to `size` judged ones that the filters select.
    trace_ids: Sequence[str] | None = None
    filters: Json | None = None
    size: int = 100
    judge: str | None = None
    max_tokens: int = MAX_TOKENS


def create(backend: Backend, wanted: Wanted, by: str) -> Json:
    """All of it is saved, or nothing."""
    store, its_id = backend.store, f"bench_{secrets.token_hex(8)}"
    if not 0 < len(wanted.name.strip()) <= LONGEST_NAME:
        raise invalid(f"name: write 1 to {LONGEST_NAME} characters.")
    backend.embedded()
    watch, record = audit.Watch(store), _record(backend, wanted) | {"id": its_id, "created_by": by}
    with audit.recording(store, by, "benchmark", benchmark=its_id, outlives_retention=True) as counts:
        with closing(Spool()) as spool:
            rows, record["rows_in_built_sets"] = _Pinning(backend, wanted, spool).rows()
        with store.write(alone=True) as db:
            watch.check(db)
            if any(each["status"] == "active" for each in records.listed(db, records.BENCHMARK, wanted.name)):
                fix = "Choose another, or retire that one."
                raise Refusal(409, "BENCHMARK_NAME_TAKEN", f"A benchmark in use has that name. {fix}")
            items = (derived.Item(records.BENCHMARK, its_id, at, parts) for at, parts in enumerate(rows, 1))
            derived.add(db, store.keyed, items, outlive_retention=True)
            record = records.shown(db, records.add(db, records.BENCHMARK, wanted.name, record))
        counts["rows"] = len(rows)
    return record


def _record(backend: Backend, wanted: Wanted) -> Json:
    judge = _EXACT_CHECK if wanted.check == "exact" else rubrics.BUILT_IN
    if wanted.judge:
        with backend.store.read() as db:
            judge = definitions.find(db, "judge", wanted.judge)
    metric = EXACT if wanted.check == "exact" else "judge_overall"
    return {
        "name": wanted.name.strip(),
        "status": "active",
        "check": wanted.check,
        "judge_id": judge.get("id"),
        "judge_model": judge.get("model") or "",
        **{f"judge_{name}": judge[name] for name in ("name", "instructions", "dimensions")},
        "decoding": {"temperature": 0, "max_tokens": wanted.max_tokens, "stream": False},
        "scoring": {"metric": metric, "scale": "0..1", "aggregate": "mean", "require_all_rows": True},
        "retired_at": None,
        "retired_by": None,
    }


class _Pinning:
    def __init__(self, backend: Backend, wanted: Wanted, spool: Spool) -> None:
        self._backend, self._wanted, self._spool = backend, wanted, spool
        self._prices = Prices(backend.config.prices)
        self._ids = list(dict.fromkeys(wanted.trace_ids or ()))
        # The SDK's route takes only a person's word for a right answer.
        self._lowest_rank = Rank.JUDGE if wanted.trace_ids is None else Rank.PERSON
        if wanted.trace_ids is not None and not FEWEST_ROWS <= len(self._ids) <= MOST_ROWS:
            raise invalid(f"source.trace_ids: give {FEWEST_ROWS} to {MOST_ROWS} different ids.")
        self._casting = frozen.casting_for(backend, spool.db)
        with backend.store.read() as db:
            self._trained = Overlap(db, built.TRAINING_ROWS)

    def rows(self) -> tuple[list[frozen.Parts], int]:
        """Also how many of them a built set trains on."""
        spool, ids, filters = self._spool, self._ids, self._wanted.filters or {}
        for each in reading.conversations(self._backend, filters, self._lowest_rank, bool(ids), ids):
            self._casting.survey(each)
            self._trained.survey(each)
            spool.add(each)
        chosen, made, trained = ids or self._drawn(), dict[str, frozen.Parts](), 0
        for _, conversation in spool.conversations():
            if its := [trace for trace in conversation.traces if trace.id in chosen]:
                verdicts, cast = Verdicts(conversation, spool.verdict_on), self._casting.cast(conversation)
                made |= {trace.id: self._parts(conversation, trace, verdicts, cast) for trace in its}
                trained += len(its) * self._trained.holds(conversation)
        self._check(made)
        return [made[each] for each in ids or made], trained

    def _drawn(self) -> list[str]:
        """A bad answer may be drawn too, or the incumbent would be flattered."""
        spool, is_exact = self._spool, self._wanted.check == "exact"
        spool.db.execute("CREATE TABLE eligible (conversation, key, trained, id, question, rank)")
        for number, conversation in spool.conversations():
            verdicts, cast = Verdicts(conversation, spool.verdict_on), self._casting.cast(conversation)
            its = (number, conversation.key, self._trained.holds(conversation))
            for trace in conversation.selected:
                verdict = verdicts.on(trace.best).verdict
                if not (verdict and verdict.teaches and verdict.rank <= self._lowest_rank):
                    continue
                right = self._right_answer(trace, verdicts)
                unmet = cast.flaw(right, trace.tools, trace.prompt) if right else is_exact
                if not unmet and _is_usable(trace):
                    row = (*its, trace.id, trace.answer.question, -verdict.rank)
                    spool.db.execute("INSERT INTO eligible VALUES (?, ?, ?, ?, ?, ?)", row)
        return [trace_id for (trace_id,) in spool.db.execute(_CHOOSE, (self._wanted.size,))]

    def _right_answer(self, trace: Trace, verdicts: Verdicts) -> Said | None:
        verdict = verdicts.on(trace.best).verdict
        is_good = verdict and not verdict.fault and verdict.rank <= self._lowest_rank
        is_whole = trace.best.said.words and (trace.correction or not trace.cut)
        return trace.best.said if is_good and is_whole else None

    def _parts(
        self, conversation: Conversation, trace: Trace, verdicts: Verdicts, cast: Cast
    ) -> frozen.Parts:
        """As a pair: the right answer, which may be empty, over the recorded one."""
        if not _is_usable(trace):
            return []
        right = self._right_answer(trace, verdicts)
        whole = self._prices.with_cost(self._backend.loop.trace(trace.id))
        messages = [*trace.prompt, right or NO_ANSWER]
        row = Row(messages, trace.tools, [len(trace.prompt)], rejected=trace.answer.said)
        parts = frozen.parts_of(conversation, Example(row, trace, trace.best), cast)
        body = parts[0][1]
        body["metadata"]["response_format"] = obj(whole.get("metadata")).get("response_format")
        body.update(
            model=trace.model,
            labels=[each for each in whole["labels"] if each not in trace.users],
            reference=right and _KINDS.get(trace.feedback.verdict if trace.feedback else "", "good"),
            recorded={name: whole.get(name) for name in _USAGE},
        )
        return parts

    def _check(self, made: dict[str, frozen.Parts]) -> None:
        if any(each not in made for each in self._ids):
            raise no_such_trace()
        if unusable := [each for each, parts in made.items() if not parts]:
            what = "These have nothing to ask a model, or are too large to keep"
            raise Refusal(422, "BENCHMARK_ROW_UNUSABLE", f"{what}: {', '.join(unusable)}. Leave them out.")
        unanswered = [each for each, parts in made.items() if not parts[0][1]["reference"]]
        if unanswered and self._wanted.check == "exact":
            what = f"These have no right answer: {', '.join(unanswered)}."
            fix = "Mark them good, correct them or leave them out."
            raise Refusal(422, "BENCHMARK_ROW_HAS_NO_ANSWER", f"{what} {fix}")
        if len(made) < FEWEST_ROWS:
            what = "with a right answer" if self._wanted.check == "exact" else "that are judged"
            raise invalid(
                f"A benchmark needs {FEWEST_ROWS} different questions {what}, and there are {len(made)}. "
                "Judge more answers, or widen the filters."
            )


def _is_usable(trace: Trace) -> bool:
    size = len(wire.dumps([said.message for said in (trace.tools, *trace.prompt)]))
    return trace.available and any(said.words for said in trace.prompt) and size <= _LARGEST_ROW_BYTES
