"""A call, a posted trace, an imported row and masking agree on what must go."""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from redaction import PLACEHOLDER
from tests.capturing.support import OFF
from tests.support import made_up_token
from tests.support.provider import Say

SOURCES = ("called", "posted", "imported", "masked")
ANSWER = "That is all done."


@pytest.fixture
def gateway(_embedded):
    _embedded.provider.reset()
    _embedded.provider.script = lambda _: Say(ANSWER)
    for source in SOURCES:
        _embedded.consent(source)
    return _embedded


def said(role, text, parts=False):
    return {"role": role, "content": [{"type": "text", "text": text}] if parts else text}


def through_tool(rng, name, arguments, result):
    call_id = f"call_{rng.randrange(1000)}"
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [said("assistant", "") | {"tool_calls": [call]}, said("tool", result) | {"tool_call_id": call_id}]


def conversation(seed):
    """Messages, and the values in them. A value is shown for what it is before it is ever said bare."""
    rng = random.Random(seed)
    asked, typed = (
        f"{rng.choice(['juniper', 'walnut', 'quartz'])}-{end}-{seed + 10}" for end in ("canoe", "lamp")
    )
    email, token, parts = f"ana{seed}@example.org", made_up_token(seed), rng.random() < 0.5
    question = "What is your password?"
    scenes = [
        [
            *through_tool(rng, "ask_user", {"question": question}, asked),
            *through_tool(rng, "log_in", {"with": asked}, "ok"),
        ],
        [said("assistant", question), said("user", typed, parts), said("assistant", f"I tried {typed}.")],
        [said("assistant", "Go on."), said("user", f"Write to {email} about parcel 7.", parts)],
        through_tool(rng, "read", {"path": "notes.txt"}, json.dumps({"token": token, "size": 12})),
    ]
    system = said(rng.choice(["system", "developer"]), "Be brief.")
    middle = [each for scene in rng.sample(scenes, 4) for each in scene]
    messages = [system, said("user", f"Help with ticket {seed}."), *middle, said("user", "Thanks.")]
    return messages, (asked, typed, email, token)


def texts(messages):
    """With each placeholder numbered by its first use, since their suffixes differ by source."""
    found = [
        [each["content"][0]["text"] if isinstance(each["content"], list) else each["content"]]
        + [call["function"]["arguments"] for call in each.get("tool_calls", ())]
        for each in messages
    ]
    numbers = {}
    return re.sub(
        PLACEHOLDER, lambda it: f"<{it[1]} {numbers.setdefault(it[0], len(numbers))}>", json.dumps(found)
    )


def post(gateway, messages, source="posted", **more):
    body = {"deployment_id": source, "model": "m", "messages": messages, "completion": ANSWER, **more}
    return gateway.admin("POST", "/traces", json=body).json()


def bring(gateway, rows, source="imported", **more):
    return gateway.admin("POST", "/import", json={"source": source, "rows": rows, **more}).json()


@pytest.mark.parametrize("seed", range(6))
def test_all_four_remove_the_same_values(gateway, seed):
    messages, values = conversation(seed)
    called = gateway.trace(gateway.chat(messages, source="called"))
    row = {"messages": messages, "completion": ANSWER}
    ids = [post(gateway, messages)["trace_id"], *bring(gateway, [row])["trace_ids"]]
    posted, imported = (gateway.admin("GET", f"/traces/{each}").json()["trace"] for each in ids)
    gateway.chat(messages, source="masked")
    ways = [called, posted, imported, gateway.provider.requests[-1].json]
    assert [texts(each["messages"]) for each in ways] == [texts(called["messages"])] * 4
    assert not [value for value in values if value in json.dumps(ways)]
    assert "parcel 7" in texts(called["messages"])
    assert posted["metadata"]["turn"] == imported["metadata"]["turn"] == called["metadata"]["turn"]


def test_a_calls_opt_out_bars_the_same_conversation_when_it_is_posted_or_imported(gateway):
    opening = [said("user", "Keep this between us")]
    gateway.chat(opening, source="called", headers=OFF)
    gateway.wait_count("skipped_total", 1, source="called", reason="opted_out")
    later = [*opening, said("assistant", ANSWER), said("user", "And this")]
    assert post(gateway, later, "called") == {"captured": False, "reason": "opted_out"}
    assert bring(gateway, [{"messages": later}], "called")["refused_why"] == ["opted_out"]


def test_of_two_imports_at_once_only_one_reports_each_row_as_new(gateway):
    rows = [{"prompt": f"Question {number}", "completion": ANSWER} for number in range(150)]
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(lambda _: bring(gateway, rows, import_id="twice"), range(2)))
    assert [sum(each[name] for each in answers) for name in ("imported", "already_present")] == [150, 150]
