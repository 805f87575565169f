"""Hooked calls that go on through our own proxy."""

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway import capture
from gateway.config import Config
from gateway.core.context import read_context
from gateway.core.sample_id import new_sample_id
from gateway.taps import proxies
from gateway.taps.scope import stated_context
from tests.support import wait_for
from tests.support.server import Reply
from tests.taps.support import Tap, chat_body, loop_headers, openai_client


@pytest.fixture(autouse=True)
def first_meeting(monkeypatch):
    monkeypatch.setattr(proxies, "_answered_as_ours", set())


def test_the_proxy_records_it_once_with_the_scopes_context(tap, proxy, config):
    there = Tap(config, tap.hosted, "default")
    with capture(**tap.options, conversation_id="zoë-1", user="ana", labels=["a"]) as scope:
        openai_client(proxy.url).chat.completions.create(**chat_body(), extra_headers={"X-Loop-Labels": "b"})
    tap.traces(0, duplicate=1)
    (trace,) = there.delivered(1)
    assert [trace["request_id"]] == scope.sample_ids
    assert (trace["conversation_id"], trace["labels"][1:]) == ("zoë-1", ["a", "b"])
    assert not loop_headers(proxy.provider.requests[0])


def test_an_opt_out_reaches_the_proxy_on_the_very_first_call(tap, proxy):
    before = proxy.count("skipped_total", reason="opted_out")
    with capture(**tap.options, opt_out=True) as scope:
        openai_client(proxy.url).chat.completions.create(**chat_body("Not for training"))
    assert not scope.sample_ids
    proxy.wait_count("skipped_total", before + 1, reason="opted_out")


def test_a_distant_proxy_is_known_by_its_path_or_once_it_has_answered(tap, provider, caplog):
    provider.handler = lambda _: Reply({}, headers=[("X-Loop-Sample-Id", new_sample_id())])
    with capture(**tap.options, opt_out=True):
        for base in ("/s/support/v1", "/v1", "/v1", "/other/v1"):
            httpx.post(f"{provider.url}{base}/chat/completions", json=chat_body())
    off = {"x-loop-capture": "off"}
    assert list(map(loop_headers, provider.requests)) == [off, {}, off, {}]
    assert "/s/SOURCE" in caplog.text


OFF = {"x-loop-capture": "off", "x-loop-partial": "1"}


@pytest.mark.parametrize(
    ("host", "told"),
    [
        *(
            (host, OFF | {"x-loop-conversation-id": "c"})
            for host in ("gateway:8080", "llm.team.svc", "10.1.2.3")
        ),
        *((host, OFF) for host in ("llm.example.com", "notopenai.com")),
        *((host, {}) for host in ("api.openai.com", "bedrock-runtime.us-east-1.amazonaws.com")),
    ],
)
def test_a_host_that_may_be_our_proxy_hears_of_an_opt_out_and_no_more(tap, host, told):
    sent = []
    client = httpx.Client(
        transport=httpx.MockTransport(lambda each: sent.append(each) or httpx.Response(400))
    )
    for opt_out in (True, False):
        with capture(**tap.options, conversation_id="c", user="ana", opt_out=opt_out):
            client.post(f"http://{host}/v1/chat/completions", json=chat_body())
    assert list(map(loop_headers, sent)) == [told, {}]


@pytest.mark.parametrize("host", ["llm.example.com", "gateway"])
@pytest.mark.parametrize("named", [False, True])
def test_a_first_opt_out_bars_its_whole_conversation_at_a_distant_proxy(tap, proxy, host, named):
    class Tunnel(httpx.HTTPTransport):
        def handle_request(self, request):
            there = f"{proxy.url}{request.url.path}"
            return super().handle_request(
                httpx.Request("POST", there, content=request.read(), headers=loop_headers(request))
            )

    before = {name: proxy.count(name) for name in ("skipped_total", "captured_total")}
    client, history = httpx.Client(transport=Tunnel(), base_url=f"https://{host}/v1"), []
    for turn in range(3):
        history.append({"role": "user", "content": f"Turn {turn} at {host}, {named}, is not for training"})
        with capture(**tap.options, conversation_id=host if named else None, user="ana", opt_out=not turn):
            history.append(
                client.post("/chat/completions", json=chat_body(messages=history)).json()["choices"][0][
                    "message"
                ]
            )
    wait_for(lambda: sum(map(proxy.count, before)) >= sum(before.values()) + 3)
    assert proxy.count("captured_total") == before["captured_total"]


def test_someone_elses_sample_id_is_no_sign_of_our_proxy(tap, provider):
    def answer(request):
        return Reply(provider.answer(request).body, headers=[("X-Loop-Sample-Id", "smp_1")])

    provider.handler = answer
    with capture(**tap.options, user="ana"):
        for _ in range(2):
            openai_client(provider.url).chat.completions.create(**chat_body())
    tap.traces(2)
    assert not any(map(loop_headers, provider.requests))


def test_only_a_listen_address_that_was_written_down_counts(monkeypatch):
    monkeypatch.setattr(proxies, "is_announced", lambda _: False)
    local = proxies.Base("localhost", 8080, "/v1")
    written = Config(listen={"host": "0.0.0.0", "port": 8080})
    assert proxies.is_ours(local, written)
    assert not proxies.is_ours(local, Config())
    assert not proxies.is_ours(local._replace(host="models.example"), written)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text(st.characters()), st.text(), st.lists(st.text()), st.booleans())
def test_any_context_makes_legal_headers(conversation_id, user, labels, opt_out):
    context = stated_context(conversation_id, user, labels, opt_out)
    headers = proxies.context_headers(context)
    assert all(value == value.strip() and min(value) >= 0x20 for _, value in headers)
    assert read_context(headers).opted_out == opt_out
    if user.isprintable():
        assert read_context(headers).user == context.user


@pytest.mark.parametrize(
    ("labels", "read"), [(None, ()), (7, ("7",)), ("a, b", ("a", "b")), ([7, ""], ("7",))]
)
def test_labels_may_be_any_values(labels, read):
    assert stated_context(labels=labels).labels == read
