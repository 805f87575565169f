"""A client for the hosted loop's capture API."""

import math
import re
import ssl
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import orjson

from gateway import wire
from gateway.config.model import HostedLoop as Settings
from gateway.core.errors import Refusal
from gateway.core.network import proxy_for, retry_after, tls_context
from gateway.core.reasons import Skip
from gateway.core.trace import Redacted
from gateway.core.values import Json
from gateway.loop import paging
from gateway.loop.interface import Consent, LoopError, Receipt, refuse_if_stale
from gateway.loop.ranks import Rank, rank_of
from gateway.store.texts import fields_of
from gateway.wire.jsonio import count, obj, objects

T = TypeVar("T")

#: A pipeline may have learned from an older trace, and deleting it would then cost a rebuild of the model.
REPLACEABLE_SECONDS = 3600
#: The API has no ranks, so a reviewer's signal says so in its `metadata`.
BY_A_REVIEWER = "loop_gateway_reviewer"

_SLICE = 25
_TRACE_FIELDS = (
    "deployment_id model messages completion tool_calls tools model_version conversation_id request_id "
    "prompt_tokens completion_tokens latency_ms metadata labels"
)
_SIGNAL_FIELDS = "verdict source correction ground_truth reason author metadata labels attributes parent"
_EMBEDDED_ONLY = ("author", "w3c_trace_id")
_ERROR_CODE = re.compile(r"[A-Z][A-Z_]{1,63}")
_ADVICE = {
    401: "The loop refused the key. Set `loop.api_key` to a valid one.",
    402: "The loop asks for payment. Check the account.",
    403: "The loop's key lacks a scope. Give it loop:read and loop:write.",
    404: "The loop has no such trace or route. Check the id, and `loop.base_url`.",
    429: "The loop is limiting requests. Wait, or lower `sample_rate`.",
    "LOOP_COMING_SOON": "The hosted loop is switched off for this account. "
    "Remove `loop` from the config to use the embedded one.",
}


class HostedLoop:
    poll_seconds = math.inf

    def __init__(self, settings: Settings, reviewers: Container[str] = ()) -> None:
        self._reviewers = reviewers
        self._base_url = settings.base_url + "/api/loop"
        self._headers = {
            "X-API-Key": settings.api_key.get_secret_value(),
            "Accept": "application/json",
            "User-Agent": "loop-gateway",
        }
        # The bare transport: no cookies and no redirects, so the key goes nowhere else.
        self._transport = httpx.HTTPTransport(
            verify=tls_context(settings.ca_file, "loop"), proxy=proxy_for(settings.base_url)
        )

    def consents(self) -> list[Consent]:
        records = _field(self._call("GET", "/configs"), "configs", list)
        named = [each for each in records if isinstance(each, dict)]
        return [_consent(str(each.get("source") or each.get("deployment_id")), each) for each in named]

    def consent(self, source: str) -> Consent:
        return _consent(source, _field(self._call("GET", f"/configs/{_segment(source)}"), "config", dict))

    def consent_changes(self, source: str) -> None:
        return None

    def set_consent(self, source: str, changes: Json, by: str) -> Consent:
        if "if_updated_at" in changes:
            refuse_if_stale(self.consent(source), changes)
            changes = {name: value for name, value in changes.items() if name != "if_updated_at"}
        # The hosted loop takes who decided from the key.
        answer = self._call("PUT", f"/configs/{_segment(source)}", wire.dumps(changes))
        return _consent(source, _field(answer, "config", dict))

    def post(self, traces: Sequence[Redacted]) -> list[Receipt]:
        return [_receipt(self._call("POST", "/traces", trace, seconds=20)) for trace in traces]

    def replace(self, trace_id: str, trace: Redacted) -> Receipt | None:
        """The API can't change a trace, so it is deleted and posted again. `trace` holds its `signals`."""
        if held := paging.whole(self, trace_id):
            if not is_replaceable(held):
                return None
            self.delete(trace_id)
        body = fields_of(trace)
        signals = body.pop("signals", [])
        # A loop may remember a deleted trace's `request_id`, and answer with that trace's id.
        for request_id in (body.get("request_id"), f"mended-{trace_id}"):
            [receipt] = self.post([Redacted(wire.dumps(body | {"request_id": request_id or trace_id}))])
            if not receipt.trace_id:
                return receipt
            if posted := paging.whole(self, receipt.trace_id):
                for signal in signals[len(posted.get("signals") or ()) :]:
                    self.signal(receipt.trace_id, Redacted(wire.dumps(signal)))
                return receipt
        raise _garbled()

    def signal(self, trace_id: str, feedback: Redacted) -> Json:
        signal = fields_of(feedback)
        if signal.pop("rank", None) == Rank.REVIEWER:
            signal["metadata"] = obj(signal.get("metadata")) | {BY_A_REVIEWER: True}
        answer = self._call("POST", f"/traces/{_segment(trace_id)}/signals", wire.dumps(signal))
        return _field(answer, "signal", dict)

    def traces(self, query: Mapping[str, Any]) -> Json:
        params = {name: value for name, value in query.items() if value is not None}
        for name in _EMBEDDED_ONLY:
            if params.get(name):  # It would be ignored, and select every trace.
                message = f"The gateway can filter by `{name}` only in its embedded loop. Leave it out."
                raise Refusal(501, "HOSTED_LOOP", message)
        if before := params.pop("before", None):  # The API has no cursor. A trace at the seam comes twice.
            params["to"] = before
        page = self._call("GET", "/traces", seconds=30, query=params)
        traces, total = _field(page, "traces", list), page.get("total")
        more = traces and isinstance(total, int) and total > len(traces) + (count(page.get("offset")) or 0)
        return page | {"next": obj(traces[-1]).get("created_at") if more else None}

    def page(self, query: Mapping[str, Any]) -> Json:
        """A large page is fetched in slices, or it would all be in memory at once, several times over."""
        limit, offset = min(count(query.get("limit")) or 0, paging.PAGE), count(query.get("offset")) or 0
        if limit <= 2 * _SLICE:
            page = self.traces(query)
            return page | {"traces": iter(page["traces"])}

        def rest(traces: list[Json]) -> Iterator[Json]:
            seen: set[str] = set()  # New traces shift the slices.
            for start in range(_SLICE, limit + _SLICE, _SLICE):
                yield from (each for each in traces if paging.id_of(each) not in seen)
                seen.update(map(paging.id_of, traces))
                if start >= limit or len(traces) < _SLICE:
                    return
                part = {**query, "limit": min(_SLICE, limit - start), "offset": offset + start}
                following = paging.with_retries(self.traces, part)
                traces, page["next"] = following["traces"], following["next"]

        page = self.traces({**query, "limit": _SLICE})
        page.update(traces=rest(page["traces"]), limit=limit)
        return page

    def trace(self, trace_id: str) -> Json:
        trace = _field(self._call("GET", f"/traces/{_segment(trace_id)}"), "trace", dict)
        for signal in objects(trace.get("signals")):
            marked = obj(signal.get("metadata")).get(BY_A_REVIEWER)
            reviewed = marked or str(signal.get("author")) in self._reviewers
            signal["rank"] = int(Rank.REVIEWER if reviewed else rank_of({"source": signal.get("source")}))
        return trace

    def walk(
        self, query: Mapping[str, Any], *, signals: bool = True, skip: Callable[[str], bool] = lambda _: False
    ) -> Iterator[Json]:
        for listed in paging.listed(self, query):  # A listing has no signals.
            if not skip(trace_id := paging.id_of(listed)):
                trace = paging.whole(self, trace_id) if signals else listed
                if trace:
                    yield listed | trace

    def delete(self, trace_id: str) -> Json:
        return self._call("DELETE", f"/traces/{_segment(trace_id)}", seconds=30)

    def expire(self) -> int:
        return 0  # The hosted loop keeps to its retention by itself.

    def close(self) -> None:
        self._transport.close()

    def _call(
        self, method: str, path: str, body: bytes | None = None, query: Json | None = None, seconds: int = 10
    ) -> Json:
        headers = self._headers if body is None else {**self._headers, "Content-Type": "application/json"}
        request = httpx.Request(method, self._base_url + path, params=query, headers=headers, content=body)
        request.extensions["timeout"] = httpx.Timeout(seconds).as_dict()
        try:
            with closing(self._transport.handle_request(request)) as response:
                response.read()
        except (httpx.HTTPError, ssl.SSLError) as error:
            advice = "Check `loop.base_url`, `loop.ca_file` and the network."
            message = f"The loop can't be reached ({type(error).__name__}). {advice}"
            raise LoopError(502, "LOOP_UNREACHABLE", message) from None
        try:
            answer = orjson.loads(response.content) if response.status_code != 204 else {}
        except orjson.JSONDecodeError:
            answer = None
        if not response.is_success:
            raise _error(response, answer)
        if not isinstance(answer, dict):
            raise _garbled()
        return answer


def is_replaceable(trace: Json) -> bool:
    created_at = paging.time_of(trace.get("created_at"))
    return created_at is not None and time.time() - created_at < REPLACEABLE_SECONDS


def as_posted(trace: Json) -> Json:
    """What `replace` takes to make a trace of the loop's again: its fields, and people's signals."""
    signals = [each for each in objects(trace.get("signals")) if each.get("source", "human") == "human"]
    trace = trace | {"labels": paging.labels_of(trace), "completion": trace.get("completion") or ""}
    return _given(trace, _TRACE_FIELDS) | {"signals": [_given(each, _SIGNAL_FIELDS) for each in signals]}


def _given(record: Json, names: str) -> Json:
    return {name: record[name] for name in names.split() if record.get(name) not in (None, [], {})}


def _segment(text: str) -> str:
    return quote(text, safe="") if text.strip(".") else "%2E" * len(text)


def _garbled() -> LoopError:
    return LoopError(502, "LOOP_GARBLED", "The loop's answer is not in its format. Check `loop.base_url`.")


def _field(answer: Json, name: str, kind: type[T]) -> T:
    value = answer.get(name)
    if kind is list and value is None and name in answer:
        value = []
    if not isinstance(value, kind):
        raise _garbled()
    return value


def _receipt(answer: Json) -> Receipt:
    if _field(answer, "captured", bool):
        return Receipt(_field(answer, "trace_id", str))
    return Receipt(None, Skip.SAMPLED_OUT if "sampl" in str(answer.get("reason")).lower() else None)


def _consent(source: str, record: Json) -> Consent:
    days, rate = record.get("retention_days"), record.get("sample_rate")
    return Consent(
        source,
        enabled=_field(record, "enabled", bool),
        retention_days=days if isinstance(days, int) and days > 0 else 30,
        sample_rate=rate if isinstance(rate, int | float) else 1.0,
        since=paging.time_of(record.get("enabled_at") or record.get("updated_at")),
        record=record,
    )


def _error(response: httpx.Response, answer: Any) -> LoopError:
    # The loop's own message may quote what it was sent, so only its code is kept.
    details = answer.get("error") if isinstance(answer, dict) else None
    details = details if isinstance(details, dict) else answer
    code = details.get("code") if isinstance(details, dict) else None
    code = code if isinstance(code, str) and _ERROR_CODE.fullmatch(code) else "LOOP_ERROR"
    status = response.status_code
    advice = _ADVICE.get(code) or _ADVICE.get(status) or "The loop gave an error."
    wait = retry_after(response.headers.get("retry-after", ""))
    return LoopError(status if status >= 400 else 502, code, f"{advice} (HTTP {status} {code})", wait)
