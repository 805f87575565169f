"""The official SDK's benchmark methods, against the embedded loop."""

from bios import _types

from tests.benchmarks.support import TOOLS, models
from tests.datasets.support import calls, refusal, user
from tests.loop.support import sdk


def has_shape(value, shape):
    return value.keys() >= shape.__annotations__.keys()


def test_the_sdk_pins_reads_and_retires(start_gateway, provider, settings):
    gateway = start_gateway(upstreams=settings["upstreams"]).consent()
    loop, provider.script = sdk(gateway), models
    rows = [
        {
            "messages": [
                user(f"Where is order {n}? I am c{n}@fastmail.com"),
                calls("track", {"order": n, "email": f"c{n}@fastmail.com"}),
            ]
        }
        | {"tools": TOOLS, **({"label": True} if n < 20 else {})}
        for n in range(21)
    ]
    *ids, unjudged = loop.import_rows("default", rows)["trace_ids"]
    blank = loop.capture("default", "m", [user(" ")], "Hello")["trace_id"]

    def pin(*trace_ids, name="orders", check="exact"):
        return loop.create_benchmark(name, {"kind": "traces", "trace_ids": list(trace_ids)}, check)

    assert refusal(pin, *ids[1:]) == (400, "INVALID_REQUEST")
    assert refusal(pin, *ids, "absent") == (404, "TRACE_NOT_FOUND")
    assert refusal(pin, *ids, blank) == (422, "BENCHMARK_ROW_UNUSABLE")
    assert refusal(pin, *ids, unjudged) == (422, "BENCHMARK_ROW_HAS_NO_ANSWER")
    assert "judge_id" in gateway.admin("POST", "/benchmarks", json={"name": "a", "judge_id": "b"}).text
    assert loop.list_benchmarks() == {"benchmarks": [], "total": 0}
    made, judged = pin(*ids), pin(unjudged, *ids, name="judged", check=None)
    assert has_shape(made, _types.Benchmark) and made == loop.get_benchmark(made["id"])
    assert (made["scoring"]["metric"], made["judge_model"], judged["check"]) == ("exact_match", "", "judge")
    assert (
        refusal(pin, *ids) == (409, "BENCHMARK_NAME_TAKEN") and loop.preview_dataset()["in_benchmarks"] == 21
    )
    page = loop.list_benchmark_items(judged["id"], limit=2)
    assert page["total"] == 21 and all(has_shape(each, _types.BenchmarkItem) for each in page["items"])
    assert [(e["source_trace_id"], e["reference"] and e["reference"]["kind"]) for e in page["items"]] == [
        (unjudged, None),
        (ids[0], "good"),
    ]

    gateway.run("benchmark", "run", "orders", "--model", "half", "--yes")
    [point] = loop.get_benchmark_history(made["id"])["points"]
    done = loop.get_benchmark_run(point["benchmark_run_id"])
    assert has_shape(point, _types.BenchmarkHistoryPoint) and has_shape(done, _types.BenchmarkRun)
    assert (point["score_delta"], done["candidate_pass_rate"], done["prompt_tokens"]) == (-0.5, 0.5, 220)
    lost = loop.list_benchmark_run_items(
        done["id"], winner="serving", candidate_passed=False, status="scored"
    )
    assert [each["ordinal"] for each in lost["items"]] == done["worse"] == list(range(2, 21, 2))
    assert has_shape(lost["items"][0], _types.BenchmarkRunItem) and "fastmail" not in str(lost)
    assert lost["items"][0]["candidate"]["judge"]["reason"] == "It does not call the same tools."
    found = loop.list_benchmark_run_items(done["id"], q="no IDEA")
    assert (found["total"], found["searched"]) == (10, 20)
    assert (
        loop.list_benchmark_run_items(done["id"], sort="score_change")["items"][-1]["winner"] == "incumbent"
    )
    assert refusal(loop.list_benchmark_run_items, done["id"], sort="name") == (400, "INVALID_REQUEST")

    retired = loop.retire_benchmark(made["id"], "Too easy")
    assert retired["status"] == "retired" and retired == loop.retire_benchmark(made["id"])
    assert pin(*ids)["id"] != made["id"] and loop.list_benchmarks(status="active")["total"] == 2
    assert refusal(loop.get_benchmark, "absent") == (404, "BENCHMARK_NOT_FOUND")
    assert refusal(loop.get_benchmark_run, made["id"]) == (404, "BENCHMARK_RUN_NOT_FOUND")
