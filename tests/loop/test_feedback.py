"""Feedback on a sample id, with either loop."""

import signal

from gateway.api import serving
from gateway.core.sample_id import new_sample_id
from tests.loop.support import routes
from tests.support import wait_for
from tests.support.server import Reply

EMAIL = "ana.lopez@example.org"


def judge(gateway, sample, key=None, **body):
    sample_id = sample if isinstance(sample, str) else sample.headers["x-loop-sample-id"]
    path, headers = f"/api/loop/traces/{sample_id}/signals", {"X-API-Key": key} if key else {}
    return gateway.http.post(path, json=body or {"verdict": "good"}, headers=headers)


def settled(*arguments, **body):
    return wait_for(lambda: (answer := judge(*arguments, **body)).status_code != 409 and answer)


def test_a_sample_that_stays_on_its_way_gets_409_and_an_unknown_id_404(open_backend, monkeypatch):
    monkeypatch.setattr(serving, "_FEEDBACK_WAIT_SECONDS", 0.1)
    with routes(open_backend()) as client:
        sent = (new_sample_id(), "nothing", "smp_" + "0" * 44)
        early, *unknown = (client.post(f"/traces/{each}/signals", json={"verdict": "good"}) for each in sent)
    assert (early.status_code, early.json()["error"]["code"]) == (409, "SAMPLE_NOT_YET_RECORDED")
    assert int(early.headers["retry-after"]) >= 1
    assert [each.status_code for each in unknown] == [404, 404]


def test_a_skipped_sample_gets_404_with_the_reason(shared):
    shared.consent("skipping")
    shared.provider.handler = lambda _: Reply(
        {"choices": [{"message": {"content": ""}, "finish_reason": "stop"}]}
    )
    sent = shared.chat(source="skipping")
    shared.provider.handler = None
    for answer in (settled(shared, sent), shared.admin("GET", f"/traces/{sent.headers['x-loop-sample-id']}")):
        assert answer.status_code == 404 and "(empty)" in answer.text and "no text" in answer.text


def test_feedback_right_after_the_reply_just_succeeds(shared):
    shared.consent("hasty")
    assert [judge(shared, shared.chat(source="hasty")).status_code for _ in range(10)] == [200] * 10


def test_a_correction_reads_with_its_conversations_placeholders(shared):
    sent = shared.consent("fixing").chat(EMAIL, source="fixing")
    answer = settled(shared, sent, verdict="corrected", correction=EMAIL)
    assert answer.json()["signal"]["correction"] == shared.trace(sent)["messages"][0]["content"] != EMAIL


def test_where_sources_have_keys_feedback_needs_the_right_one(start_gateway, provider):
    keys = {name: f"made-up-key-of-{name}-source" for name in ("support", "sales")}
    gateway = start_gateway(
        sources={name: {"key": key} for name, key in keys.items()},
        upstreams={"provider": {"base_url": f"{provider.url}/v1", "api_key": "made-up"}},
    ).consent("support")
    sent = gateway.chat(headers={"X-API-Key": keys["support"]})
    tried = (None, "wrong", keys["sales"], keys["support"], gateway.admin_key)
    assert [settled(gateway, sent, key).status_code for key in tried] == [401, 401, 403, 200, 200]


def test_for_a_hosted_loop_feedback_waits_behind_its_trace_through_a_crash(start_gateway, hosted):
    hosted.consent("default")
    hosted.handler = lambda request: request.method == "POST" and Reply({}, 503)
    gateway = start_gateway(loop=hosted.settings)
    sent = gateway.chat(EMAIL)
    assert settled(gateway, sent, verdict="bad").status_code == 200
    assert judge(gateway, sent, verdict="corrected", correction=EMAIL).status_code == 200
    gateway.stop(signal.SIGKILL)
    hosted.handler = None
    gateway.start()
    [trace] = wait_for(lambda: [each for each in hosted.traces.values() if len(each["signals"]) == 2])
    assert [each["verdict"] for each in trace["signals"]] == ["rejected", "edited"]
    assert trace["signals"][1]["correction"] == trace["messages"][0]["content"]
    assert EMAIL.encode() not in gateway.at_rest()
