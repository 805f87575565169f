"""The demo's calls and its account of them, made from outside the gateway, over HTTP."""

import time
from collections.abc import Callable, Sequence

import httpx

from gateway.core.errors import UserError
from gateway.core.values import Json
from gateway.demo import judging
from gateway.demo.caller import converse
from gateway.demo.report import print_conversation, say
from gateway.demo.script import Conversation

_PATIENCE_SECONDS = 180


def give_tour(address: str, admin_key: str, provider_url: str, script: Sequence[Conversation]) -> None:
    options: Json = {"base_url": address, "trust_env": False, "timeout": 60}
    with httpx.Client(**options) as app, httpx.Client(**options, headers={"X-API-Key": admin_key}) as admin:
        _wait(admin, _redactor_is_ready)
        judging.define(admin)
        for conversation in script:
            converse(app, conversation)
        calls = sum(len(conversation.steps) for conversation in script)
        status = _wait(admin, lambda status: _total(status, "delivered") + _lost(status) >= calls)
        skipped = {source["source"]: [*source["skipped"], *source["dropped"]] for source in status["sources"]}
        for conversation in script:
            print_conversation(conversation, _last_trace(admin, conversation), skipped[conversation.source])
        judging.judge(admin, provider_url)
    print()
    say(f"{calls} calls were answered: {_total(status, 'delivered')} stored, {_lost(status)} skipped.")
    for reason, explanation in status["explanations"].items():
        say(f"  {reason}: {explanation.split('. ')[0].rstrip('.')}.")
    print(f"\nReview page: {address}/ui#key={admin_key}")
    say("The link signs you in with a throwaway admin key. Ctrl-C stops the demo and deletes its data.")


def _wait(admin: httpx.Client, done: Callable[[Json], bool]) -> Json:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        status: Json = admin.get("/ui/api/status").raise_for_status().json()
        if done(status):
            return status
        if time.monotonic() > deadline:
            cause = " ".join(status["problems"]) or "Try again when this machine is less busy."
            raise UserError(f"The demo's gateway did not answer in {_PATIENCE_SECONDS} seconds. {cause}")
        time.sleep(0.2)


def _redactor_is_ready(status: Json) -> bool:
    states = {worker["redactor"] for process in status["processes"] for worker in process["workers"]}
    if "unavailable" in states:
        raise UserError(" ".join(status["problems"]))
    return states == {"ready"}


def _total(status: Json, outcome: str) -> int:
    return sum(source[outcome] for source in status["sources"])


def _lost(status: Json) -> int:
    return sum(sum(each["skipped"].values()) + sum(each["dropped"].values()) for each in status["sources"])


def _last_trace(admin: httpx.Client, conversation: Conversation) -> Json | None:
    page = admin.get("/api/loop/traces", params={"conversation_id": conversation.id}).raise_for_status()
    traces: list[Json] = page.json()["traces"]
    return max(traces, key=lambda trace: len(trace["messages"]), default=None)
