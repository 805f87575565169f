"""What a conversation shows in one place goes from all others, and a source's own text stays."""

import json

import openai
import pytest

from tests.capturing.support import ONE, PASSWORD, turns
from tests.redaction.helpers import PLACEHOLDER
from tests.support import wait_for
from tests.support.gateway import Gateway
from tests.support.provider import Say


def shown(value):
    return PLACEHOLDER.sub("§", value)


@pytest.mark.parametrize("history", [[f"Try {PASSWORD}", "It ships on Monday."], []], ids=["resent", "cut"])
def test_a_password_recognised_later_goes_from_the_earlier_trace(start_gateway, history):
    gateway = start_gateway().consent()
    first = gateway.chat(f"Try {PASSWORD}", headers=ONE)
    assert PASSWORD in gateway.trace(first)["messages"][0]["content"]
    second = gateway.trace(gateway.chat(turns(*history, f"The password is {PASSWORD}"), headers=ONE))
    placeholder = second["messages"][-1]["content"].split()[-1]
    wait_for(lambda: gateway.trace(first)["messages"][0]["content"] == f"Try {placeholder}")
    assert gateway.trace(first)["metadata"]["placeholders"] == {placeholder[10:-1]: {"form": "password"}}
    wait_for(lambda: PASSWORD.encode() not in gateway.at_rest())


@pytest.mark.parametrize("restart", [False, True])
def test_values_go_both_ways_where_the_provider_holds_the_history(start_gateway, restart):
    gateway = start_gateway().consent()
    previous = openai.omit
    for said in (f"Try {PASSWORD}", f"The password is {PASSWORD}", f"Is {PASSWORD} too short?"):
        if restart and "short" in said:
            gateway.stop()
            gateway.start()
        client = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none")
        raw = client.responses.with_raw_response.create(model="m", input=said, previous_response_id=previous)
        previous, trace = raw.parse().id, gateway.trace(raw)
    questions = [shown(turn["content"]) for turn in trace["messages"][::2]]
    assert questions == ["Try §", "The password is §", "Is § too short?"]
    wait_for(lambda: PASSWORD.encode() not in gateway.at_rest())


def test_a_posted_turn_mends_the_earlier_one_and_its_tools(embedded):
    tools = [{"type": "function", "function": {"name": "log_in", "description": f"Tries {PASSWORD}"}}]
    trace = {"deployment_id": embedded.source, "model": "m", "conversation_id": "one", "completion": "Yes"}
    first, _ = (
        embedded.admin("POST", "/traces", json=trace | {"messages": turns(said), "tools": tools}).json()
        for said in (f"Try {PASSWORD}", f"The password is {PASSWORD}")
    )
    stored = embedded.admin("GET", f"/traces/{first['trace_id']}").json()["trace"]
    assert shown(stored["messages"][0]["content"]) == "Try §"
    assert shown(stored["tools"][0]["function"]["description"]) == "Tries §"


def test_a_correction_gets_the_conversations_placeholders(embedded):
    trace = embedded.trace(embedded.chat(f"The password is {PASSWORD}"))
    feedback = {"verdict": "edited", "correction": f"Type {PASSWORD} again"}
    signal = embedded.admin("POST", f"/traces/{trace['id']}/signals", json=feedback).json()["signal"]
    assert signal["correction"] == f"Type {trace['messages'][0]['content'].split()[-1]} again"


def test_a_sources_settings_add_to_the_global_ones(start_gateway, provider):
    own = {
        "allow": "help@example.org",
        "deny": {"project": ["Night Owl"]},
        "patterns": {"ticket": r"REQ-\d+"},
        "disable": ["ip"],
        "keep": {"roles": ["developer"], "fields": ["depot"]},
    }
    shared = {"names": False, "deny": {"project": ["Bluebird"]}, "patterns": {"ticket": r"TCK-\d+"}}
    gateway = start_gateway(redaction=shared, sources={"shop": {"redaction": own}}).consent().consent("shop")
    provider.script = lambda _: Say(json.dumps({"depot": "12 Elm Street", "home": "908 Quarry Lane"}))
    system = "Escalate to bo@example.org for ana@example.org. password: Hazel27torch"
    said = "ana@example.org asks help@example.org: Bluebird, Night Owl, TCK-1, REQ-2, 203.0.113.7"
    messages = [{"role": "developer", "content": system}, *turns(said)]
    shop, other = (gateway.trace(gateway.chat(messages, source=source)) for source in ("shop", None))
    texts = [*(turn["content"] for turn in shop["messages"]), shop["completion"]]
    assert list(map(shown, texts)) == [
        "Escalate to bo@example.org for §. password: §",
        "§ asks help@example.org: §, §, §, §, 203.0.113.7",
        '{"depot": "12 Elm Street", "home": "§"}',
    ]
    assert shown(other["messages"][1]["content"]) == "§ asks §: §, Night Owl, §, REQ-2, §"
    assert shop["redaction_report"]["ticket"] == 2
    assert shop["metadata"]["redaction_policy"] != other["metadata"]["redaction_policy"]


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"disable": ["emails"]}, "disable"),
        ({"patterns": {"ticket": "(?<=a)b"}}, "patterns.ticket"),
        ({"keep": {"roles": ["sistem"]}}, "keep.roles"),
    ],
)
def test_a_sources_wrong_setting_is_named_at_the_start(tmp_path, provider, settings, key):
    done = Gateway(tmp_path, provider.url, sources={"shop": {"redaction": settings}}).run("serve")
    assert done.returncode and f"sources.shop.redaction.{key}" in done.stderr
