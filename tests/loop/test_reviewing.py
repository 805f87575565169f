"""What the review page needs of the routes: paging, taking a verdict back, and edits that lose nothing."""

import pytest

from gateway.loop import LoopError
from tests.loop.support import CALL, age, fields, ids, judge, post, routes


@pytest.mark.parametrize("search", [None, "parcel"])
def test_paging_skips_nothing_while_others_judge_and_new_traces_arrive(loop, search):
    waiting, seen, before = [post(loop) for _ in range(7)], [], None
    for _ in range(3):
        page = loop.traces({"unsignalled": "true", "q": search, "limit": 3, "before": before})
        seen, before = seen + [each["id"] for each in page["traces"]], page["next"]
        judge(loop, seen[-1], verdict="accepted")
        post(loop)
    assert (seen, before) == (waiting[::-1], None)


def test_a_withdrawn_verdict_leaves_the_trace_unreviewed_and_the_record_whole(loop):
    trace_id = post(loop)
    judge(loop, trace_id, verdict="rejected", author="ana")
    assert loop.traces({})["traces"][0]["feedback"]["author"] == "ana"
    judge(loop, trace_id, verdict="withdrawn", author="ana")
    trace = loop.trace(trace_id)
    assert (trace["verdict"], trace["feedback"], len(trace["signals"])) == (None, None, 2)
    assert (ids(loop, unsignalled="true"), loop.stats()["signalled_traces"]) == ([trace_id], 0)


def test_a_tool_call_is_corrected_with_the_conversations_placeholders(shared):
    email = "ana.lopez@example.org"
    trace = shared.trace(shared.consent("calls").chat(email, source="calls"))
    path, call = (
        f"/traces/{trace['id']}/signals",
        CALL | {"function": {"name": "mail", "arguments": {"to": email}}},
    )
    assert shared.admin("POST", path, json={"verdict": "good", "tool_calls": [call]}).status_code == 400
    signal = shared.admin("POST", path, json={"verdict": "corrected", "tool_calls": [call]}).json()["signal"]
    assert signal["tool_calls"][0]["function"]["arguments"] == f'{{"to":"{trace["messages"][0]["content"]}"}}'


def test_an_edit_of_a_record_that_has_changed_since_is_refused(loop):
    seen = loop.consent("support").record["updated_at"]
    loop.set_consent("support", {"retention_days": 7, "if_updated_at": seen}, "ana")
    for stale in (seen, ""):
        with pytest.raises(LoopError, match="Someone else") as refused:
            loop.set_consent("support", {"retention_days": 90, "if_updated_at": stale}, "ben")
        assert refused.value.status == 409
    assert loop.consent("support").retention_days == 7
    assert loop.set_consent("new", {"enabled": True, "if_updated_at": ""}, "ben").enabled


def test_what_a_lower_retention_would_delete_is_counted_and_not_deleted(backend, loop):
    old = [post(loop), post(loop, feedback={"verdict": "good"}), post(loop, deployment_id="sales")]
    for trace_id in old:
        age(backend, trace_id, 8)
    post(loop)
    with routes(backend) as admin:
        asked = [admin.get(f"/configs/support?retention_days={days}") for days in (7, 9, "0", "x")]
    assert [each.json().get("would_delete") for each in asked[:2]] == [
        {"traces": 2, "reviewed": 1},
        {"traces": 0, "reviewed": 0},
    ]
    assert [each.status_code for each in asked[2:]] == [400, 400] and len(ids(loop)) == 4


def test_with_a_hosted_loop_paging_works_and_what_it_cannot_do_is_refused(start_gateway, hosted):
    gateway = start_gateway(loop=hosted.settings).consent("support")
    first, _ = (gateway.admin("POST", "/traces", json=fields()).json()["trace_id"] for _ in range(2))
    page = gateway.admin("GET", "/traces?limit=1").json()
    gateway.admin("GET", "/traces", params={"before": page["next"]})
    assert any("?to=" in each.target or "&to=" in each.target for each in hosted.requests)
    assert gateway.admin("GET", "/traces?user=ana").status_code == 400
    assert gateway.admin("POST", f"/traces/{first}/signals", json={"verdict": "withdrawn"}).status_code == 501
    stale = {"enabled": False, "if_updated_at": "2020-01-01T00:00:00Z"}
    assert gateway.admin("PUT", "/configs/support", json=stale).status_code == 409


@pytest.mark.parametrize(("offset", "shown", "more"), [(0, 110, True), (20, 110, False), (55, 75, False)])
def test_a_hosted_loops_large_page_comes_in_slices(open_backend, hosted, offset, shown, more):
    loop = open_backend(loop=hosted.settings).loop
    for _ in range(130):
        hosted._capture(fields())
    page = loop.page({"limit": "110", "offset": str(offset)})
    assert [each["id"] for each in page["traces"]] == list(hosted.traces)[::-1][offset:][:shown]
    assert (page["total"], page["limit"], page["offset"], bool(page["next"])) == (130, 110, offset, more)
    assert not any("limit=110" in each.target for each in hosted.requests)
