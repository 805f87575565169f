import gzip
import json

import httpx
import openai

from tests.masking.conftest import SOURCES
from tests.support import free_port, made_up_token, wait_for
from tests.support.provider import Say

EMAIL, TOKEN = "nia.okafor@example.org", made_up_token()
SAID = f"I am {EMAIL} and my token is {TOKEN}"


def test_findings_never_reach_the_provider_on_any_api_even_without_consent(gateway):
    provider = gateway.provider
    turns = [{"role": "user", "content": SAID}]
    bodies = {
        "chat/completions": {"messages": turns},
        "responses": {"input": SAID},
        "messages": {"system": SAID, "messages": turns},
        "embeddings": {"input": [SAID]},
    }
    for source in ("default", "keys", "everything"):
        provider.requests.clear()
        for route, body in bodies.items():
            assert (
                gateway.http.post(f"/s/{source}/v1/{route}", json={"model": "m", **body}).status_code == 200
            )
        seen = {(EMAIL.encode() in each.body, TOKEN.encode() in each.body) for each in provider.requests}
        assert seen == {(source != "everything", source == "default")}
    assert gateway.http.get("/s/everything/v1/models").status_code == 200


def test_a_history_is_masked_to_the_same_bytes_on_every_turn_and_after_a_restart(start_gateway, provider):
    gateway = start_gateway(sources=SOURCES)
    history = [{"role": "system", "content": f"Escalate to {EMAIL}"}, {"role": "user", "content": SAID}]
    gateway.chat(history, source="everything")
    gateway.stop()
    later = [*history, {"role": "assistant", "content": "Noted"}, {"role": "user", "content": EMAIL}]
    gateway.start().chat(later, source="everything")
    gateway.chat([history[0], {"role": "user", "content": "Another conversation"}], source="everything")
    first, second, other = provider.requests
    assert second.body.startswith(first.body.removesuffix(b"]}"))
    assert second.json["messages"][3]["content"] in first.json["messages"][0]["content"]
    assert other.json["messages"][0] != first.json["messages"][0]


def test_a_clean_request_is_untouched_and_a_compressed_one_is_still_masked(gateway):
    provider = gateway.provider
    clean = b'{ "model" : "m", "messages": [{"role": "user", "content": "caf\\u00e9"}], "top_p": 1.0e0 }'
    gateway.http.post("/s/keys/v1/chat/completions", content=clean)
    zipped = gzip.compress(json.dumps({"model": "m", "input": SAID}).encode())
    gateway.http.post("/s/keys/v1/responses", content=zipped, headers={"Content-Encoding": "gzip"})
    assert provider.requests[0].body == clean
    assert "[redacted:credential:" in provider.requests[1].json["input"]
    assert "content-encoding" not in provider.requests[1].headers


def test_what_cannot_be_masked_is_not_sent(start_gateway, provider, tmp_path):
    gateway = start_gateway(sources=SOURCES, redaction={"model": str(tmp_path)})
    unreadable = gateway.http.post("/s/keys/v1/chat/completions", content=f'{{"messages": "{TOKEN}')
    upload = gateway.http.post("/s/keys/v1/files", files={"file": SAID.encode()})
    no_model = gateway.chat(SAID, source="everything")
    assert [each.status_code for each in (unreadable, upload, no_model)] == [400, 400, 503]
    assert "redaction.model" in no_model.text
    assert not provider.requests
    assert TOKEN not in unreadable.text + gateway.log


def test_the_trace_shows_what_the_model_saw_and_the_user_can_still_be_erased(gateway):
    provider = gateway.consent("everything").consent().provider
    masked = gateway.trace(gateway.chat(SAID, source="everything", user=EMAIL))
    assert masked["messages"] == provider.requests[0].json["messages"]
    assert masked["labels"] == gateway.trace(gateway.chat(user=EMAIL))["labels"]


def test_masking_waits_for_neither_the_store_nor_capture(start_gateway, provider):
    store = f"postgresql://tester@127.0.0.1:{free_port()}/absent"
    sources = {"default": {"mask_upstream": "all"}}
    gateway = start_gateway(store=store, sources=sources, limits={"drain_seconds": 1})
    assert gateway.chat("Write to ana@example.org").status_code == 200

    def answers_without(worker):
        body = {"messages": [{"role": "user", "content": "Write to ana@example.org"}]}
        worker.suspend()
        try:
            return gateway.http.post("/v1/chat/completions", json=body, timeout=1).status_code == 200
        except httpx.TimeoutException:
            return False
        finally:
            worker.resume()

    wait_for(lambda: sorted(map(answers_without, gateway.children())) == [False, True])
    assert not any(b"ana@example.org" in request.body for request in provider.requests)


def test_a_run_that_the_provider_holds_is_restored_and_no_stand_in_rests(start_gateway, provider):
    gateway = start_gateway(sources={"default": {"mask_upstream": "all", "restore": True}}).consent()
    client = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none")
    first = client.responses.create(model="m", input=SAID)
    masked = provider.requests[0].json["input"]
    stand_ins = set(masked.split()) - set(SAID.split())
    assert len(stand_ins) == 2
    provider.script = lambda body: Say(f"{masked} z", [("send", {"text": masked})])
    with client.responses.stream(model="m", input=f"Again, {EMAIL}", previous_response_id=first.id) as events:
        said = "".join(each.delta for each in events if each.type == "response.output_text.delta")
        second = events.get_final_response()
    assert said == second.output_text == f"{SAID} z"
    assert json.loads(second.output[1].arguments) == {"text": SAID}
    assert provider.requests[1].json["input"].split()[1] in stand_ins
    trace = gateway.trace(
        gateway.http.post(
            "/v1/responses", json={"model": "m", "input": "More", "previous_response_id": second.id}
        )
    )
    assert trace["completion"] == f"{trace['messages'][0]['content']} z"
    assert not [each for each in (EMAIL, TOKEN, *stand_ins) if each.encode() in gateway.at_rest()]


def test_a_value_removed_by_rescan_is_masked_at_once_and_after_a_restart(start_gateway, provider, tmp_path):
    gateway, said = start_gateway(sources=SOURCES), "Ask about blue heronry"
    gateway.chat(said, source="keys")
    (values := tmp_path / "values.txt").write_text("blue heronry\n")
    assert gateway.run("rescan", "--values", values, "--yes").returncode == 0
    gateway.chat(said, source="keys")
    gateway.stop()
    gateway.start().chat(said, source="everything")
    assert [b"heronry" in request.body for request in provider.requests] == [True, False, False]
