"""A coding agent runs the loop, through the SDK's own client and the command."""

import asyncio
import json
import random

import jsonschema
import pytest

from gateway import wire
from gateway.api.mcp.bounding import MOST_BYTES, bounded
from gateway.api.mcp.tools import TOOLS, call_of
from gateway.core.errors import UserError
from tests.loop.support import command, judge, post
from tests.support.gateway import QUICK_COMMAND, clean_environment

EMAIL = "ana.lopez@example.org"


def test_an_agent_goes_from_consent_to_a_training_set(open_backend):
    from mcp import Client, StdioServerParameters  # It takes a second, in each process that collects tests.

    backend = open_backend(redaction={"names": False})
    words = [*QUICK_COMMAND[1:], "mcp", "--allow-consent", "--config", str(backend.config_path)]
    server = StdioServerParameters(command=QUICK_COMMAND[0], args=words, env=clean_environment())

    async def work():
        async with Client(server) as client:
            tools, used = {each.name: each for each in (await client.list_tools()).tools}, set()

            async def call(tool, /, **arguments):
                used.add(name := f"loop_{tool}")
                jsonschema.validate(arguments, tools[name].input_schema)
                result = await client.call_tool(name, arguments)
                assert not result.is_error, result.content[0].text
                assert len(result.content[0].text.encode()) <= MOST_BYTES
                return json.loads(result.content[0].text)

            await run_the_loop(call, backend)
            assert used == set(tools) and len(tools) == 23
            reading = {name for name, each in tools.items() if each.annotations.read_only_hint}
            assert reading == {
                name for name in tools if name.split("_")[1] in ("list", "get", "take", "preview", "stats")
            }
            refused = await client.call_tool("loop_capture_trace", {"model": EMAIL})
            assert refused.is_error and "source: it is missing" in refused.content[0].text

    asyncio.run(work())


async def run_the_loop(call, backend):
    await call("set_capture", source="shop", enabled=True)
    messages = [{"role": "user", "content": f"Write to {EMAIL}"}]
    made = await call("capture_trace", source="shop", model="m", messages=messages, completion="Sent.")
    its = {"trace_id": made["trace_id"]}
    row = {"prompt": "Hello", "completion": "Hi", "label": True}
    [imported] = (await call("import_rows", source="shop", rows=[row]))["trace_ids"]
    assert (await call("get_trace", trace_id=imported))["trace"]["feedback"]["rank"] == 4
    await call("label_trace", **its, labels=["mail", "spare"])
    await call("remove_label", **its, label="spare")
    assert [each["label"] for each in (await call("list_labels"))["labels"]] == ["mail"]
    [listed] = (await call("list_traces", source="shop", label="mail", unsignalled=True))["traces"]
    assert "lopez" not in json.dumps(listed)

    assert (await call("add_signal", **its, verdict="bad"))["signal"]["rank"] == 4
    await call("add_candidate", **its, completion="It is sent.", score=0.9)
    assert (await call("list_candidates", **its))["candidates"][0]["score_source"] == "judge"
    rubric = {"instructions": "Be helpful.", "dimensions": [{"key": "help"}]}
    rubric = await call(
        "create_judge", name="helpful", selection={"source": "shop", "label": "mail"}, **rubric
    )
    assert len((await call("list_judges"))["judges"]) == 1
    run = {"run_id": (await call("start_judge_run", judge_id=rubric["judge"]["id"]))["run"]["id"]}
    [item] = (await call("take_judge_work", **run))["items"]
    verdicts = [{"trace_id": item["trace_id"], "scores": {"help": 1}, "reason": "Fine."}]
    assert (await call("post_judge_verdicts", **run, verdicts=verdicts, finish=True))["accepted"] == 1
    await call("create_grader", name="sent", kind="contains", config={"required": ["sent"]}, source="shop")
    assert len((await call("list_graders"))["graders"]) == (await call("grade_trace", **its))["applied"] == 1

    judge(backend.loop, its["trace_id"], verdict="edited", correction="On its way.", author="ana", rank=1)
    await call("add_signal", **its, verdict="bad")
    assert (await call("get_trace", **its))["trace"]["verdict"] == "edited"
    built = await call("build_dataset", name="first", source="shop", label="mail", values="placeholders")
    assert [each["id"] for each in (await call("list_datasets"))["datasets"]] == [built["id"]]
    assert "On its way." in json.dumps((await call("preview_dataset", dataset_id=built["id"]))["rows"])
    assert (await call("preview_dataset", tags=["mail"]))["samples"] == 1
    assert (await call("stats", source="shop"))["stats"]["traces"] == 2

    for _ in range(12):
        post(backend.loop, "A long story. " * 5000)
    page = await call("list_traces", source="support")
    assert (len(page["traces"]), "shortened" in page) == (10, True)
    assert len((await call("list_traces", source="support", before=page["next"]))["traces"]) == 2


@pytest.mark.parametrize(
    "changes", [{"enabled": True}, {"enabled": False, "retention_days": 1}, {"sample_rate": 1}]
)
def test_without_leave_an_agent_can_only_switch_recording_off(changes):
    with pytest.raises(UserError, match="--allow-consent"):
        call_of("loop_set_capture", {"source": "shop", **changes}, allow_consent=False)
    off = call_of("loop_set_capture", {"source": "shop", "enabled": False}, allow_consent=False)
    assert off == ("PUT", "/configs/shop", {}, {"enabled": False})


def test_an_agents_verdict_is_a_judges_whatever_it_claims():
    def body(name, **arguments):
        return call_of(name, arguments, allow_consent=False).body

    assert body("loop_add_signal", trace_id="a", verdict="good", source="human")["source"] == "judge"
    assert body("loop_add_candidate", trace_id="a", score=1, score_source="human")["score_source"] == "judge"
    assert body("loop_capture_trace", feedback={"source": "human"})["feedback"] == {"source": "judge"}


@pytest.mark.parametrize(
    "arguments", [{}, {"trace_id": ".."}, {"trace_id": "a/signals"}, {"trace_id": "a", "id": 1}]
)
def test_an_argument_that_is_missing_unknown_or_leads_elsewhere_is_refused(arguments):
    with pytest.raises(UserError, match="trace_id"):
        call_of("loop_get_trace", arguments, allow_consent=True)


@pytest.mark.parametrize("arguments", [{"attr": {"tier": "vip"}}, {"limit": "all"}, {"label": ["a", "b"]}])
def test_a_filter_of_the_wrong_type_is_refused_rather_than_selecting_nothing(arguments):
    with pytest.raises(UserError, match=next(iter(arguments))):
        call_of("loop_list_traces", arguments, allow_consent=False)


def test_every_tools_schema_is_valid_and_needs_no_references():
    for tool in TOOLS.values():
        jsonschema.Draft202012Validator.check_schema(tool.schema)
        assert "$ref" not in json.dumps(tool.schema) and "deployment_id" not in json.dumps(tool.schema)


def test_any_answer_is_bounded_and_says_when_it_was_cut():
    chance = random.Random(0)

    def value(depth):
        size = chance.choice((1, 3, 60))
        if not depth:
            return chance.choice('a語"') * size**2
        items = [value(depth - 1)] * size
        return chance.choice((items, {str(at): each for at, each in enumerate(items)}))

    for _ in range(40):
        answer = {"items": value(chance.randrange(3)), "next": "a"}
        kept = bounded(answer, whole_items=chance.random() < 0.5)
        assert len(wire.dumps(kept)) <= MOST_BYTES
        assert kept == answer or kept.keys() & {"shortened", "left_out"}


def test_a_judge_gets_fewer_prompts_rather_than_cut_ones():
    items = [{"prompt": "a" * 15_000}] * 10
    assert bounded({"items": items}, whole_items=True)["items"] == items[:2]


def test_without_the_extra_it_says_what_to_install(open_backend, monkeypatch, capsys):
    monkeypatch.setattr("gateway.cli.mcp.find_spec", lambda _: None)
    assert command(open_backend(), "mcp") == 2
    assert "loop-gateway[mcp]" in capsys.readouterr().err
