import signal

import openai
import pytest

from tests.capturing.support import on_posts
from tests.support import wait_for
from tests.support.server import Reply


@pytest.fixture
def shared(postgres):
    return {"store": postgres.new_database(), "admin_key": "-".join(("made", "up", "admin"))}


def test_replicas_share_a_conversation_its_feedback_and_its_erasure_through_a_restart(
    start_gateway, shared, postgres
):
    replicas = [start_gateway(**shared), start_gateway(**shared)]
    replicas[0].consent()
    wait_for(lambda: replicas[1].count("consent", source="default"))
    replies = []

    def next_turn():
        client = openai.OpenAI(base_url=f"{replicas[len(replies) % 2].url}/v1", api_key="none", max_retries=0)
        earlier = {"previous_response_id": replies[-1].parse().id} if replies else {}
        said = f"Turn {len(replies)} from nia.okafor@example.org"
        replies.append(client.responses.with_raw_response.create(model="m", input=said, **earlier))

    for _ in range(3):
        next_turn()
    replicas[1].trace(replies[-1])
    postgres.stop("immediate")
    try:
        next_turn()
        next_turn()
        wait_for(lambda: all("PostgreSQL can't be used" in replica.log for replica in replicas))
        assert [replica.http.get("/readyz").status_code for replica in replicas] == [200, 200]
    finally:
        postgres.start()
    traces = [replicas[1].trace(reply) for reply in replies]
    assert [len(trace["messages"]) for trace in traces] == [1, 3, 5, 7, 9]
    assert len({turn["content"].split()[-1] for turn in traces[-1]["messages"][::2]}) == 1
    [conversation] = {trace["conversation_id"] for trace in traces}

    feedback = replicas[1].http.post(f"/api/loop/traces/{traces[0]['id']}/signals", json={"verdict": "good"})
    assert feedback.is_success
    assert [each["verdict"] for each in replicas[0].trace(replies[0])["signals"]] == ["accepted"]

    assert replicas[0].run("erase", "--conversation", conversation, "--yes").returncode == 0
    next_turn()
    replicas[1].wait_count("skipped_total", 1)
    assert replicas[1].json("traces", "list") == []


def test_one_replica_delivers_the_traces_of_another_that_died(start_capturing, shared, hosted):
    on_posts(hosted, lambda _: Reply({}, 503))
    doomed = start_capturing(**shared)
    sample_ids = [doomed.chat(f"Question {number}").headers["x-loop-sample-id"] for number in range(20)]
    doomed.wait_count("captured_total", 20)
    doomed.stop(signal.SIGKILL)
    hosted.handler = None
    survivor = start_capturing(**shared)
    assert survivor.http.post(f"/api/loop/traces/{sample_ids[0]}/signals", json={"verdict": "bad"}).is_success
    survivor.wait_count("delivered_total", 20)
    assert sorted(trace["request_id"] for trace in hosted.traces.values()) == sorted(sample_ids)
    judged = wait_for(lambda: [each["request_id"] for each in hosted.traces.values() if each["signals"]])
    assert judged == sample_ids[:1]


def test_replicas_on_one_outbox_post_each_trace_once(start_capturing, shared, hosted):
    replicas = [start_capturing(**shared), start_capturing(**shared)]
    for number in range(80):
        replicas[number % 2].chat(f"Question {number}")
    wait_for(lambda: sum(replica.count("delivered_total") for replica in replicas) == 80)
    assert len(hosted.posts()) == len(hosted.traces) == 80
