"""The routes of the capture API: consent, traces, feedback and labels."""

from collections.abc import Container

from gateway import wire
from gateway.api.serving import ApiCall
from gateway.capturing.remote_redactor import ask_async
from gateway.core.errors import Refusal
from gateway.core.labels import LABEL_RULE, SOURCE_RULE, is_label, source_name
from gateway.core.prices import Prices
from gateway.core.reasons import Skip
from gateway.core.trace import Redacted
from gateway.core.values import Json
from gateway.delivery import feedback
from gateway.intake.reading import Posted
from gateway.loop import paging
from gateway.loop.embedded import filters
from gateway.loop.embedded.values import invalid
from gateway.loop.hosted import BY_A_REVIEWER
from gateway.loop.ranks import WORDS, Rank, stored_verdict
from gateway.server.callers import check_author


def list_configs(call: ApiCall) -> Json:
    return {"configs": [each.record for each in call.backend.loop.consents()]}


def get_config(call: ApiCall) -> Json:
    loop, source = call.backend.loop, call.path["source"].strip().lower()
    if (days := filters.whole(call.query, "retention_days", least=1)) > 3650:
        raise invalid("retention_days: write a whole number from 1 to 3650.")
    answer: Json = {"config": loop.consent(source).record}
    if (changes := loop.consent_changes(source)) is not None:
        answer["changes"] = changes
    if days:
        answer["would_delete"] = paging.count_older(loop, source, days)
    return answer


def set_config(call: ApiCall) -> Json:
    if not (source := source_name(call.path["source"])):
        raise invalid(f"That can't name a source: {SOURCE_RULE}.")
    try:
        return {"config": call.backend.set_consent(source, call.body, call.caller.name)[0].record}
    finally:
        call.pipeline.consent_changed()


async def capture(call: ApiCall) -> Json:
    trace = call.body
    source = trace["deployment_id"] = source_name(trace["deployment_id"]) or ""

    def conversation() -> str | None:
        """Its key, if the trace names one. None without consent."""
        if "feedback" in trace:
            _check_feedback(call, trace["feedback"])
        if not source or not call.backend.loop.consent(source).enabled:
            return None
        return call.store.keyed.conversation(given) if (given := trace.get("conversation_id")) else ""

    if (key := await call.in_thread(conversation)) is None:
        return {"captured": False, "reason": Skip.NO_CONSENT.value}
    [receipt] = await ask_async(call.pipeline, "record", [Posted(trace, call.began)], {}, affinity=key)
    if isinstance(receipt, Refusal):
        raise receipt
    if receipt.trace_id:
        return {"captured": True, "trace_id": receipt.trace_id}
    return {"captured": False, "reason": receipt.declined or "declined"}


def list_traces(call: ApiCall) -> Json:
    page = call.backend.loop.page(filters_in(call, paged=True))
    return page | {"traces": map(Prices(call.config.prices).with_cost, page["traces"])}


def get_trace(call: ApiCall) -> Json:
    return {"trace": Prices(call.config.prices).with_cost(feedback.read(call.backend, call.id))}


def list_signals(call: ApiCall) -> Json:
    return {"signals": feedback.read(call.backend, call.id).get("signals") or []}


async def signal(call: ApiCall) -> Json:
    caller, given = call.caller, call.body
    # Apps send the admin key too, so the review page says that it is not one.
    on_page = caller.name and _is_human(given) and call.request.headers.get("x-loop-review") == "1"
    signed: Json = {"author": caller.name} if caller.is_reviewer else {}
    signed |= {"rank": Rank.REVIEWER} if on_page or caller.is_reviewer else {}

    def locate() -> feedback.Subject:
        _check_feedback(call, given)
        return feedback.locate(call.backend, call.id)

    subject = await call.in_thread(locate)
    if caller.source not in (None, subject.source):
        raise Refusal(403, "FORBIDDEN", "The sample belongs to another source. Send that source's key.")
    if on_page and (same := await call.in_thread(feedback.just_given, call.backend, subject, given | signed)):
        return {"signal": same}
    if texts := feedback.texts(given):  # A bare verdict need not wait for the redactor.
        about = subject.source, subject.conversation
        texts = await ask_async(call.pipeline, "redact_value", texts, *about, affinity=subject.conversation)
    redacted = Redacted(wire.dumps(feedback.with_texts(given, texts) | signed))
    return {"signal": await call.in_thread(feedback.record, call.backend, subject, redacted)}


def label(call: ApiCall) -> Json:
    if not call.body.get("labels") and not call.body.get("attributes"):
        raise invalid("Give `labels` or `attributes`.")
    subject, texts = feedback.locate(call.backend, call.id), feedback.texts(call.body)
    redacted = call.redact(texts, subject.source, subject.conversation)
    # What the redactor changed is made to fit; what the caller misspelt is refused.
    for name, its_redacted in zip(_names(texts), _names(redacted), strict=True):
        if name == its_redacted and not is_label(name):
            raise invalid(f"Check `labels`, `parent` and the keys of `attributes`: {LABEL_RULE}.")
    changes = Redacted(wire.dumps(feedback.with_texts(call.body, redacted)))
    return {"labels": call.backend.embedded().add_labels(subject.id, changes)}


def unlabel(call: ApiCall) -> Json:
    left = call.backend.embedded().remove_label(call.id, call.path["label"], call.query.get("key"))
    return {"deleted": True, "labels": left}


def list_labels(call: ApiCall) -> Json:
    return {"labels": call.backend.embedded().labels()}


def stats(call: ApiCall) -> Json:
    return {"stats": call.backend.embedded().stats(filters_in(call, paged=False))}


def filters_in(call: ApiCall, *, paged: bool, beside: Container[str] = ()) -> Json:
    query: Json = {name: value for name, value in call.query.items() if name not in beside}
    query["attr"] = call.query.getlist("attr")
    filters.refuse_unknown(query, paged=paged)
    return query


def _check_feedback(call: ApiCall, given: Json) -> None:
    check_author(given, call.caller, call.config.reviewers)
    given.get("metadata", {}).pop(BY_A_REVIEWER, None)
    if not _is_human(given) and not call.caller.is_admin:
        raise Refusal(403, "FORBIDDEN", "Only the admin key may send a `source` other than `human`.")
    plain = _is_human(given) and stored_verdict(given["verdict"]) in WORDS
    if not plain or given.get("tool_calls") or given.get("scope"):  # The hosted loop's API has no more.
        call.backend.embedded()


def _is_human(given: Json) -> bool:
    return bool(given.get("source", "human") == "human")


def _names(texts: Json) -> list[str]:
    return [*texts.get("labels", ()), *texts.get("attributes", ()), *filter(None, [texts.get("parent")])]
