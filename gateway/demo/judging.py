"""The demo's graders and its judge, which is run through the routes as any caller could."""

import json

import httpx

from gateway.core.values import Json
from gateway.demo.report import say
from gateway.demo.script import GRADERS, JUDGE


def define(admin: httpx.Client) -> None:
    for grader in GRADERS:
        _post(admin, "/graders", grader)


def judge(admin: httpx.Client, provider_url: str) -> None:
    judge_id = _post(admin, "/judges", JUDGE)["judge"]["id"]
    run = f"/runs/{_post(admin, f'/judges/{judge_id}/runs', {})['run']['id']}"
    verdicts = []
    with httpx.Client(base_url=provider_url, trust_env=False) as provider:
        for item in admin.get(f"/api/loop{run}/work").raise_for_status().json()["items"]:
            request = {"model": JUDGE["model"], "messages": [{"role": "user", "content": item["prompt"]}]}
            reply = provider.post("/chat/completions", json=request).json()["choices"][0]["message"]
            verdicts.append({"trace_id": item["trace_id"], **json.loads(reply["content"])})
            _post(admin, f"/traces/{item['trace_id']}/grade", {})  # So as not to wait for it.
    _post(admin, f"{run}/verdicts", {"verdicts": verdicts})
    traces = admin.get("/api/loop/traces").raise_for_status().json()["traces"]
    doubted = [trace for trace in traces if trace["verdict"] != "accepted"]
    reasons = {each["trace_id"]: each["reason"] for each in verdicts}
    print()
    passed = len(traces) - len(doubted)
    say(f"{len(GRADERS)} graders and a scripted judge passed {passed} answers. These wait for a reviewer:")
    for trace in doubted:
        say(f"  {trace['conversation_id']}, {trace['verdict']}: {reasons[trace['id']]}")


def _post(admin: httpx.Client, path: str, body: Json) -> Json:
    answer: Json = admin.post(f"/api/loop{path}", json=body).raise_for_status().json()
    return answer
