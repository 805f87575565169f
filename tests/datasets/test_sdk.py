"""The official SDK's `import_rows` and datasets, against the embedded loop."""

import uuid

import pytest
from bios import ApiError
from bios._types import LoopDataset, LoopDatasetPreview

from tests.datasets.support import calls, refusal, result, says, user
from tests.loop.conftest import shared  # noqa: F401
from tests.loop.support import TOOLS, sdk

ROWS = [
    {"prompt": "When?", "chosen": "Monday.", "rejected": "Soon."},
    {
        "messages": [user("Where?"), calls("track"), result("track"), says("Leeds.")],
        "tools": TOOLS,
        "label": True,
    },
    {"prompt": "Why?", "completion": "No idea.", "label": False, "ground_truth": "Snow."},
    {"question": "Who? Tell bo@fastmail.com", "answer": "The driver."},
    {"prompt": "How?"},
    {"text": "A paragraph of prose."},
]


@pytest.fixture
def loop(shared):  # noqa: F811
    return sdk(shared)


@pytest.fixture
def source(loop):
    name = f"source-{uuid.uuid4().int % 10**6}"
    loop.set_config(name, enabled=True, tags=[name])
    return name


def test_each_row_is_read_for_what_it_is(loop, source):
    done = loop.import_rows(source, ROWS, model="old-1", labels=["Old"], attributes={"team": "care"})
    counts = [done[name] for name in ("imported", "reviewed", "needs_review", "refused", "not_saved")]
    assert counts == [5, 3, 2, 1, 0]
    assert done["by_shape"] == {"correction": 1, "thumbs": 2, "answered": 1, "unanswered": 1}
    assert [each["code"] for each in done["refused_reasons"]] == done["refused_why"] == ["not_a_conversation"]
    traces = list(map(loop.get_trace, done["trace_ids"]))
    assert [each["signal"] for each in traces] == ["corrected", "good", "bad", None, None]
    assert [each["completion"] for each in traces] == ["Soon.", "Leeds.", "No idea.", "The driver.", ""]
    assert traces[0]["signals"][0]["correction"] == "Monday." and "fastmail" not in str(traces)
    for trace in traces:
        assert (trace["model"], trace["labels"], trace["attributes"]) == (
            "old-1",
            ["old", source],
            {"team": "care"},
        )
    loop.capture(source, "new-1", [user("Hi")], "Hello", metadata={"origin": "imported"})
    assert [loop.list_traces(source, origin=each)["total"] for each in ("imported", "captured")] == [5, 1]


def test_only_a_repeated_token_or_row_id_makes_a_retry(loop, source):
    def counts(*arguments, **more):
        done = loop.import_rows(source, *arguments, **more)
        return done["imported"], done["already_present"], done["reviewed"]

    twice = [ROWS[0], ROWS[0]]
    token = loop.import_rows(source, twice)["import_id"]
    assert counts([dict(reversed(ROWS[0].items()))] * 2, import_id=token) == (0, 2, 0)
    assert counts(twice, import_id=token, row_offset=1) == (1, 1, 1)
    assert counts(twice) == (2, 0, 2)
    assert counts(twice, row_ids=["a", "b"]) == (2, 0, 2)
    assert counts([ROWS[3]], row_ids=["b"]) == (0, 1, 0)


def test_a_call_that_breaks_a_rule_imports_nothing(loop, source):
    for rows, more in [
        (ROWS[:2], {"row_ids": ["a", "a"]}),
        (ROWS[:2], {"row_ids": ["a"]}),
        (ROWS[:1] * 5001, {}),
    ]:
        assert refusal(loop.import_rows, source, rows, **more) == (400, "INVALID_REQUEST")
    assert refusal(loop.import_rows, "unasked", ROWS) == (403, "NO_CONSENT")
    assert loop.list_traces(source)["total"] == 0


def test_a_row_that_cannot_be_redacted_makes_the_call_incomplete(start_gateway, tmp_path):
    (tmp_path / "picky.py").write_text("def scrub(text):\n    assert text != 'Why?'\n    return text\n")
    gateway = start_gateway(
        redaction={"names": False, "hook": "picky:scrub"}, env={"PYTHONPATH": str(tmp_path)}
    )
    with pytest.raises(ApiError) as caught:
        sdk(gateway.consent()).import_rows("default", ROWS)
    body = caught.value.body
    assert (body["error"]["code"], body["not_saved_rows"], body["imported"]) == ("IMPORT_INCOMPLETE", [3], 4)
    assert body["import_id"]


def test_a_dataset_is_a_live_selection(start_gateway, store_settings):
    loop = sdk(start_gateway(**store_settings).consent("old"))
    made = loop.create_dataset("Care", tags=["Money", "vip"], feedback=["good", "unreviewed"])
    assert made.keys() == LoopDataset.__annotations__.keys() and made["samples"] == 0
    ids = loop.import_rows("old", ROWS, model="old-1")["trace_ids"]
    ids.append(loop.capture("old", "new-1", [user("Hi")], "Hello", labels=["vip"])["trace_id"])
    loop.label(ids[1], ["refund"], parent="money")
    loop.label(ids[1], ["vip"])
    loop.label(ids[2], ["vip"])

    def selected(**changes):
        dataset = loop.update_dataset(made["id"], **changes)
        listed = loop.list_traces(dataset=made["id"])
        assert dataset["samples"] == listed["total"] == sum(dataset["feedback_counts"].values())
        return sorted(ids.index(each["id"]) for each in listed["traces"])

    assert selected(name="care") == [1, 5]
    assert selected(match="all") == [1]
    preview = loop.preview_dataset(tags=["nothing"], datasets=[made["id"]])
    assert preview.keys() == LoopDatasetPreview.__annotations__.keys() and preview["samples"] == 1
    assert selected(tags=[], feedback=[], origin="imported") == [0, 1, 2, 3, 4]
    assert selected(origin=None, model="new-1") == [5]
    moment = loop.get_trace(ids[5])["created_at"]
    assert selected(model=None, from_time=moment, to_time=moment) == [5]
    assert loop.preview_dataset()["models"] == [
        {"model": "old-1", "samples": 5},
        {"model": "new-1", "samples": 1},
    ]
    assert loop.list_datasets(q="ARE")["total"] == 1


def test_datasets_are_named_revised_listed_and_deleted(loop):
    first, second = (loop.create_dataset(name) for name in ("Straße 100%", "Straße 2"))
    assert refusal(loop.create_dataset, "STRASSE 2") == (409, "DATASET_NAME_TAKEN")
    assert refusal(loop.update_dataset, first["id"], name="straße 2") == (409, "DATASET_NAME_TAKEN")
    assert loop.update_dataset(first["id"], expected_revision=1, model="m")["revision"] == 2
    assert refusal(loop.update_dataset, first["id"], 1, model="n") == (409, "REVISION_MISMATCH")
    assert [each["id"] for each in loop.list_datasets(q="straße")["datasets"]] == [first["id"], second["id"]]
    assert loop.list_datasets(q="%")["total"] == len(loop.list_datasets(1, 1, "straße")["datasets"]) == 1
    for wrong in (
        {"name": ""},
        {"name": "x" * 81},
        {"match": "some"},
        {"feedback": ["fine"]},
        {"from_time": "soon"},
    ):
        assert refusal(loop.create_dataset, **{"name": "new"} | wrong) == (400, "INVALID_REQUEST")
    assert loop.delete_dataset(first["id"]) == {"deleted": True, "removed_from": []}
    for call in (loop.get_dataset, loop.export_dataset, lambda its_id: loop.list_traces(dataset=its_id)):
        assert refusal(call, first["id"]) == (404, "DATASET_NOT_FOUND")


def test_an_exported_dataset_imports_as_it_is_and_is_audited(shared, loop, source):  # noqa: F811
    loop.import_rows(source, [*ROWS, {"prompt": "Größe?", "correction": "Ça dépend."}])
    dataset = loop.create_dataset(source, tags=[source])["id"]
    exported = loop.export_dataset(dataset)
    lines = exported["lines"]
    assert [line.get("label") for line in lines] == [False, True, False, None, None, None]
    assert lines[4]["prompt"] == [user("How?")] and lines[5]["correction"] == "Ça dépend."
    assert exported["stored_elsewhere"] == 0 and loop.export_dataset(dataset, limit=2)["lines"] == lines[:2]
    assert [entry["rows"] for entry in shared.json("audit") if entry["action"] == "export"] == [6, 2]
    loop.set_config("copy", enabled=True)
    loop.import_rows("copy", lines, labels=["copy"])
    assert loop.export_dataset(loop.create_dataset("copy", tags=["copy"])["id"])["lines"] == lines
