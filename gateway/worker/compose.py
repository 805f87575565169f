"""The stage that makes a job's trace, by an allow-list of fields, each of which passes the redactor."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from gateway import wire
from gateway.config import Config
from gateway.core.keyed import USER_LABEL, Keyed, hashed_conversation_id
from gateway.core.labels import MAX_LABELS, as_labels
from gateway.core.reasons import Skip, Skipped
from gateway.core.sample_id import issued_at
from gateway.core.trace import Redacted
from gateway.core.values import Json
from gateway.delivery import feedback
from gateway.intake.keys import call_signature, is_reply
from gateway.redacting.redactors import Redactors
from gateway.redacting.scrubber import Clean, Fields, Scrubber, sealed
from gateway.wire import Message
from gateway.wire.content import latest
from gateway.worker.job import Draft, Earlier, Job

_STUCK_REPEATS = 3
_USUAL_ENDS = (None, "stop", "length", "tool_calls")


class _Whole(NamedTuple):
    """A job with its whole history. Every part is redacted."""

    instructions: list[Message]
    #: What a later turn inherits where the provider holds the history. The answer, if any, comes last.
    inherited: list[Message]
    tools: Clean
    #: What else a trace tells of its request.
    setup: Json
    version: Clean | None
    metadata: dict[str, Clean]
    feedback: Clean | None


def redact(job: Job, earlier: Earlier, redactors: Redactors, keyed: Keyed, config: Config) -> Draft:
    exchange, conversation, missed = job.exchange, job.conversation, redactors.missed
    scrubber = redactors.scrubber(exchange.source, conversation.key, config.limits.redaction_seconds)
    whole = _redacted(job, earlier, scrubber)
    shown = conversation.given_id and scrubber.may_show(conversation.given_id) and conversation.given_id
    conversation_id = earlier.conversation_id or shown or hashed_conversation_id(conversation.key)
    body = None
    if exchange.answer and not exchange.answer.postponed:
        request_id = _request_id(exchange.id, scrubber, keyed)
        ids = {"conversation_id": Clean(conversation_id), "request_id": request_id}
        body = _trace(job, whole, ids, config.source(exchange.source).labels, scrubber)
    inherited = _inherited(job, whole)
    if exchange.call and max(map(len, [body or b"", *inherited])) > config.limits.exchange_bytes:
        raise Skipped(Skip.TOO_LARGE)
    redactors.remember(scrubber)
    # With no id, a first turn shares its conversation only with its own repeats.
    has_past = conversation.given_id or exchange.continues or any(map(is_reply, exchange.prompt.messages))
    mends = redactors.unmended.pop(scrubber.scope) or (has_past and scrubber.session.has_learned)
    mender = scrubber if mends else None
    return Draft(job, conversation_id, body, inherited, scrubber.session.counts, missed, mender)


def _redacted(job: Job, earlier: Earlier, scrubber: Scrubber) -> _Whole:
    exchange, prompt, answer = job.exchange, job.exchange.prompt, job.exchange.answer
    turns = [_completed(turn, earlier.referred.get(place)) for place, turn in enumerate(prompt.messages)]
    if answer and answer.postponed is not Skip.BACKGROUND:
        calls = {"tool_calls": answer.tool_calls} if answer.tool_calls else {}
        turns.append({"role": "assistant", "content": answer.completion, **calls})
    labels = exchange.context.labels[:MAX_LABELS]
    beside = [
        latest([*earlier.tools, *prompt.tools]) if earlier.tools else prompt.tools,
        prompt.response_format,
        [label for label in labels if not USER_LABEL.fullmatch(label)],
        exchange.metadata,
        feedback.texts(exchange.feedback or {}),
    ]
    # The session recognises the values that these stand for.
    before = [{"role": "tool", "content": earlier.placeholders}] if earlier.placeholders else earlier.messages
    turns, (tools, response_format, tags, metadata, remarks) = scrubber.messages(turns, beside, before)
    held = list(map(scrubber.mended, earlier.messages)) if scrubber.session.has_learned else earlier.messages
    if answer and not prompt.messages and held and prompt.inherits_tools and held[-1]["role"] == "assistant":
        held, turns = held[:-1], [_completed(turns[0], held[-1:])]  # The rest of a paused turn.
    model, version = scrubber.ids([prompt.model, answer.model if answer else None])
    setup = earlier.setup or {
        "response_format": response_format,
        "labels": [*filter(USER_LABEL.fullmatch, labels), *tags],
        "model": model,
        "instructions": prompt.instructions,
        "started_at": exchange.started_at,
    }
    split = setup["instructions"]
    history = held + turns if earlier.setup else turns[:split] + held + turns[split:]
    inherited, _ = wire.pair_tool_calls(history[split:], [])
    if (held or earlier.referred) and _has_orphan_result(inherited):
        raise Skipped(Skip.MISSING_HISTORY)
    if prompt.others and "other_speakers" not in metadata:
        metadata["other_speakers"] = [place + len(held) for place in prompt.others]
    judged = Clean(feedback.with_texts(exchange.feedback, remarks)) if exchange.feedback else None
    return _Whole(history[:split], inherited, tools, setup, version, metadata, judged)


def _trace(job: Job, whole: _Whole, ids: Fields, its_sources: Iterable[str], scrubber: Scrubber) -> Redacted:
    exchange, answer, setup = job.exchange, job.exchange.answer, whole.setup
    assert answer
    *messages, reply = whole.instructions + whole.inherited
    ended = answer.finish_reason
    finish_reason = Clean(ended) if ended in _USUAL_ENDS else scrubber.ids([ended])[0]
    answers = sum(role == "assistant" for role, _ in groupby(message["role"] for message in messages))
    traceparent, latency = exchange.context.traceparent, exchange.latency_ms
    metadata: Fields = {
        "api": Clean(exchange.call.route) if exchange.call else None,
        "turn": job.conversation.trimmed + answers + 1,
        "finish_reason": finish_reason,
        "response_format": setup["response_format"],
        "ttft_ms": exchange.first_token_ms,
        "cached_tokens": answer.cached_tokens,
        "cache_write_tokens": answer.cache_write_tokens,
        "reasoning_tokens": answer.reasoning_tokens,
        "w3c_trace_id": Clean(traceparent.split("-")[1]) if traceparent else None,
    }
    # Ours come first, so that a long list of the caller's can't push them out.
    stuck = "stuck-loop" if _is_stuck(whole.inherited) else ""
    labels = as_labels([job.subject.user_label or "", stuck, *its_sources, *setup["labels"]])
    waited = round(1000 * max(exchange.started_at - setup["started_at"], 0))
    body: Fields = {
        "deployment_id": Clean(exchange.source),
        "model": setup["model"] or whole.version or Clean("unknown"),
        "messages": Clean(messages),
        "completion": Clean(reply["content"]),
        "tool_calls": reply.get("tool_calls"),
        "tools": whole.tools or None,
        "model_version": whole.version,
        **ids,
        "prompt_tokens": answer.prompt_tokens,
        "completion_tokens": answer.completion_tokens,
        "latency_ms": None if latency is None else latency + waited,
        "labels": Clean(labels) if labels else None,
        "feedback": whole.feedback,
    }
    return scrubber.trace(body, metadata, whole.metadata)


def _inherited(job: Job, whole: _Whole) -> list[Redacted]:
    """One for each of the job's turns: all of it, and then its answer for each of its items."""
    if not job.turns:
        return []
    answer = job.exchange.answer
    kept: dict[str, Clean] = {"messages": Clean(whole.inherited), "tools": whole.tools}
    if answer and answer.postponed is Skip.BACKGROUND:
        kept.update(messages=Clean(whole.instructions + whole.inherited), setup=Clean(whole.setup))
    calls = list(answer.items.values() if answer else ())[: len(job.turns) - 1]
    items: list[Fields] = [{"messages": Clean(whole.inherited[-1:]), "call": call} for call in calls]
    return list(map(sealed, (kept, *items)))


def _request_id(given: str, scrubber: Scrubber, keyed: Keyed) -> Clean | None:
    """One that can't be stored is hashed: a placeholder might stand for two requests."""
    if not given or issued_at(given) is not None or scrubber.may_show(given):
        return Clean(given) if given else None
    return Clean(f"req-{keyed.digest('request', given)}")


def _completed(turn: Message, parts: list[Message] | None) -> Message:
    """An answer, with those parts of it that only the provider held."""
    if not parts:
        return turn
    texts = dict.fromkeys(part.get("content", "") for part in parts)  # Each of its text items gives it all.
    calls = [call for part in (*parts, turn) for call in part.get("tool_calls", ())]
    whole = {"role": "assistant", "content": "".join(texts) + turn["content"]}
    return {**whole, "tool_calls": calls} if calls else whole


def _is_stuck(turns: list[Message]) -> bool:
    calls = [call for turn in turns for call in turn.get("tool_calls", ())]
    by_name = (list(run) for _, run in groupby(calls, lambda call: call["function"]["name"]))
    runs = (
        run for named in by_name if len(named) >= _STUCK_REPEATS for _, run in groupby(named, call_signature)
    )
    return any(len(list(run)) >= _STUCK_REPEATS for run in runs)


def _has_orphan_result(turns: list[Message]) -> bool:
    """A result without its call shows that the provider holds a turn which we never saw."""
    calls = {call["id"] for turn in turns for call in turn.get("tool_calls", ())}
    return any(turn["role"] == "tool" and turn.get("tool_call_id") not in calls for turn in turns)
