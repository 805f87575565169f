"""Each provider's own SDK, through the proxy and under `capture()`, with made-up credentials."""

import asyncio
import base64
import io
import json
from contextlib import contextmanager

import anthropic
import boto3
import botocore.config
import botocore.exceptions
import ollama
import openai
import pytest
import requests
from google import genai
from google.oauth2.credentials import Credentials

from gateway import capture
from tests.support import wait_for
from tests.support.gateway import serving
from tests.support.native import Echo
from tests.support.server import Reply
from tests.support.tls import Certificates
from tests.taps.support import KEY, MASKED, RESTORED, Tap

EMAIL = "ana@example.org"
SAID = f"I am {EMAIL} today"
TURNS = [{"role": "user", "content": SAID}]
AWS_KEYS = {"aws_access_key_id": KEY, "aws_secret_access_key": KEY}

pytestmark = pytest.mark.filterwarnings("ignore:Inheritance class AiohttpClientSession")


def google_client(url, tls, **options):
    http = {"base_url": url, "client_args": {"verify": tls.trust}, "async_client_args": {"ssl": tls.trust}}
    return genai.Client(http_options=http, **options or {"api_key": KEY})


def gemini(url, tls, stream, **options):
    with google_client(url, tls, **options) as client:
        call = {"model": "small-1", "contents": SAID}
        chunks = (
            client.models.generate_content_stream(**call)
            if stream
            else [client.models.generate_content(**call)]
        )
        return "".join(each.text or "" for each in chunks)


def gemini_on_vertex(url, tls, stream):
    return gemini(url, tls, stream, vertexai=True, project="p", location="l", credentials=Credentials(KEY))


def gemini_on_aiohttp(url, tls, stream):
    async def ask():
        async with google_client(url, tls).aio as client:
            call = {"model": "small-1", "contents": SAID}
            if not stream:
                return (await client.models.generate_content(**call)).text
            return "".join(
                [each.text or "" async for each in await client.models.generate_content_stream(**call)]
            )

    return asyncio.run(ask())


def ollama_chat(url, tls, stream):
    answer = ollama.Client(url, verify=tls.trust).chat("small-1", TURNS, stream=stream)
    return "".join(each.message.content for each in (answer if stream else [answer]))


def bedrock_client(url, tls, signature="bearer"):
    config = botocore.config.Config(
        signature_version=signature, retries={"total_max_attempts": 1}, proxies={}
    )
    return boto3.client(
        "bedrock-runtime", "us-east-1", endpoint_url=url, verify=tls.ca_file, config=config, **AWS_KEYS
    )


def converse(url, tls, stream, **options):
    client = bedrock_client(url, tls, **options)
    call = {"modelId": "small-1", "messages": [{"role": "user", "content": [{"text": SAID}]}]}
    if not stream:
        return client.converse(**call)["output"]["message"]["content"][0]["text"]
    events = client.converse_stream(**call)["stream"]
    return "".join(
        each["contentBlockDelta"]["delta"]["text"] for each in events if "contentBlockDelta" in each
    )


def invoke_model(url, tls, stream):
    client = bedrock_client(url, tls)
    call = {"modelId": "small-1", "body": json.dumps({"anthropic_version": "1", "messages": TURNS})}
    if not stream:
        return json.load(client.invoke_model(**call)["body"])["content"][0]["text"]
    events = client.invoke_model_with_response_stream(**call)["body"]
    return "".join(json.loads(each["chunk"]["bytes"]).get("delta", {}).get("text", "") for each in events)


def azure(url, tls, stream):
    http = openai.DefaultHttpxClient(verify=tls.trust)
    client = openai.AzureOpenAI(
        azure_endpoint=url, api_key=KEY, api_version="1", http_client=http, max_retries=0
    )
    answer = client.chat.completions.create(model="small-1", messages=TURNS, stream=stream)
    if not stream:
        return answer.choices[0].message.content
    return "".join(each.choices[0].delta.content or "" for each in answer)


def claude(kind, tls, stream, **options):
    client = kind(http_client=anthropic.DefaultHttpxClient(verify=tls.trust), max_retries=0, **options)
    answer = client.messages.create(model="small-1", messages=TURNS, max_tokens=9, stream=stream)
    if not stream:
        return answer.content[0].text
    return "".join(each.delta.text for each in answer if each.type == "content_block_delta")


def claude_on_vertex(url, tls, stream):
    options = {"base_url": f"{url}/v1", "region": "l", "project_id": "p", "access_token": KEY}
    return claude(anthropic.AnthropicVertex, tls, stream, **options)


def claude_on_bedrock(url, tls, stream, **keys):
    options = {"base_url": url, "aws_region": "us-east-1", **(keys or {"api_key": KEY})}
    return claude(anthropic.AnthropicBedrock, tls, stream, **options)


def signed_converse(url, tls, stream):
    return converse(url, tls, stream, signature="v4")


def signed_claude(url, tls, stream):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("AWS_BEARER_TOKEN_BEDROCK")
        return claude_on_bedrock(url, tls, stream, aws_access_key=KEY, aws_secret_key=KEY)


every_sdk = pytest.mark.parametrize(
    "ask",
    [
        *(gemini, gemini_on_vertex, gemini_on_aiohttp, ollama_chat, converse, invoke_model),
        *(azure, claude_on_vertex, claude_on_bedrock),
    ],
)
both_ways = pytest.mark.parametrize("way", ["proxy", "capture"])


@pytest.fixture(autouse=True)
def _made_up_credentials(monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def _echo(tls):
    with Echo(tls=tls.server) as server:
        yield server


@pytest.fixture
def echo(_echo):
    _echo.requests.clear()
    _echo.handler = None
    return _echo


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, shared_loop, tls, _echo):
    at = {"base_url": _echo.url, "ca_file": tls.ca_file}
    settings = {
        "upstreams": {api: at | {"api": api} for api in ("gemini", "ollama", "bedrock", "azure")},
        "sources": {MASKED: {"mask_upstream": "all"}, RESTORED: {"mask_upstream": "all", "restore": True}},
        "loop": shared_loop.settings,
    }
    for source in ("plain", MASKED, RESTORED):
        shared_loop.consent(source)
    with serving(tmp_path_factory, _echo, **settings, **tls.gateway_options) as started:
        yield started


@pytest.fixture
def going(way, gateway, echo, config, shared_loop):
    """`with going(source) as (url, traces)`, where `traces(n)` waits for the source's next n."""

    @contextmanager
    def go(source):
        tap = Tap(config, shared_loop, source)
        if way == "proxy":
            yield f"{gateway.url}/s/{source}", tap.delivered
        else:
            with capture(**tap.options):
                yield echo.url, tap.delivered

    return go


@both_ways
@every_sdk
def test_a_call_is_untouched_and_gives_the_same_trace_on_every_api(going, echo, tls, ask):
    ask(echo.url, tls, False)
    with going("plain") as (url, traces):
        assert [ask(url, tls, stream) for stream in (False, True)] == [f"You said: {SAID}"] * 2
    direct, ours, _ = echo.requests
    assert (ours.target, ours.body) == (direct.target, direct.body)
    for trace in traces(2):
        (turn,) = trace["messages"]
        assert turn["content"].startswith("I am [redacted:email:")
        assert (trace["model"], trace["completion"]) == ("small-1", f"You said: {turn['content']}")
        assert (trace["prompt_tokens"], trace["completion_tokens"]) == (11, 5)


@both_ways
@every_sdk
def test_a_masked_call_shows_the_provider_no_value_and_a_restored_one_gives_it_back(going, echo, tls, ask):
    with going(MASKED) as (url, traces):
        assert "[redacted:email:" in ask(url, tls, True)
    traces(1)
    with going(RESTORED) as (url, traces):
        assert [ask(url, tls, stream) for stream in (False, True)] == [f"You said: {SAID}"] * 2
    assert [EMAIL.encode() in request.body for request in echo.requests] == [False] * 3
    assert all(trace["completion"].startswith("You said: I am [redacted:email:") for trace in traces(2))


@both_ways
@every_sdk
@pytest.mark.parametrize("status", [307, 308])
def test_no_redirect_takes_a_masked_calls_text_to_the_provider(going, echo, tls, ask, status, way):
    moved = Reply({}, status, [("Location", f"{echo.url}/elsewhere")])
    echo.handler = lambda request: Reply({}, 400) if request.path == "/elsewhere" else moved
    with (
        going(MASKED) as (url, _),
        pytest.raises(Exception, match="redirects" if way == "proxy" else r"\d{3}"),
    ):
        ask(url, tls, False)
    assert echo.requests
    assert not [request for request in echo.requests if EMAIL.encode() in request.body]


@both_ways
@pytest.mark.parametrize("ask", [signed_converse, signed_claude])
def test_a_signed_call_is_refused_where_its_signature_would_break(going, echo, tls, ask, way):
    errors = (botocore.exceptions.ClientError, anthropic.BadRequestError)
    refused = pytest.raises(errors, match=r"loop-gateway: .*SigV4.*API key")
    with going(MASKED if way == "capture" else "plain") as (url, _), refused:
        ask(url, tls, False)
    assert not echo.requests


@pytest.mark.parametrize("ask", [signed_converse, signed_claude])
def test_a_signed_call_is_captured_in_the_app(tap, echo, tls, ask):
    with capture(**tap.options):
        ask(echo.url, tls, True)
    assert echo.requests[0].headers["authorization"].startswith("AWS4-")
    tap.traces(1)


@both_ways
def test_embeddings_and_token_counts_are_masked(going, echo, tls):
    counted = {"invokeModel": {"body": json.dumps({"messages": TURNS})}}
    with going(MASKED) as (url, _), google_client(url, tls) as google:
        google.models.count_tokens(model="small-1", contents=SAID)
        ollama.Client(url, verify=tls.trust).embed("small-1", SAID)
        bedrock_client(url, tls).count_tokens(modelId="small-1", input=counted)
    *plain, wrapped = echo.requests
    bodies = [*(each.body for each in plain), base64.b64decode(wrapped.json["input"]["invokeModel"]["body"])]
    assert [b"[redacted:email:" in body and EMAIL.encode() not in body for body in bodies] == [True] * 3


@pytest.mark.parametrize("ask", [gemini, ollama_chat, converse])
def test_a_blocks_context_reaches_the_proxy_which_alone_records_the_call(tap, gateway, echo, tls, ask):
    through_proxy = Tap(tap.options["config"], tap.hosted, "plain")
    with capture(**tap.options, conversation_id="visit-7"):
        ask(f"{gateway.url}/s/plain", tls, False)
    tap.traces(0, duplicate=1)
    assert through_proxy.delivered(1)[0]["conversation_id"] == "visit-7"


def test_status_names_the_path_of_a_model_call_that_cannot_be_read(gateway, echo, tls):
    ollama.Client(f"{gateway.url}/s/plain", verify=tls.trust).generate("small-1", SAID)
    assert wait_for(lambda: "/api/generate" in gateway.run("status").stdout)


@both_ways
def test_an_upload_that_would_go_round_the_masking_is_refused_at_its_start(going, echo, tls):
    async def upload(url):
        async with google_client(url, tls).aio as client:
            await client.files.upload(file=io.BytesIO(SAID.encode()), config={"mime_type": "text/plain"})

    with going(MASKED) as (url, _), pytest.raises(genai.errors.ClientError, match="upload can't be masked"):
        asyncio.run(upload(url))
    assert not echo.requests


def test_a_bedrock_body_of_an_unknown_shape_is_masked_and_other_aws_calls_are_left_alone(masked, echo, tls):
    body = json.dumps({"taskType": "TEXT_IMAGE", "textToImageParams": {"text": SAID}})
    queues = boto3.client("sqs", "us-east-1", endpoint_url=echo.url, verify=tls.ca_file, **AWS_KEYS)
    with capture(**masked.options):
        bedrock_client(echo.url, tls).invoke_model(modelId="canvas", body=body)["body"].read()
        queues.send_message(QueueUrl=f"{echo.url}/1/orders", MessageBody=SAID)
    assert [EMAIL.encode() in request.body for request in echo.requests] == [False, True]


def test_geminis_client_is_masked_where_a_client_certificate_makes_it_use_requests(masked, echo, tls):
    with google_client(echo.url, tls) as client, capture(**masked.options), requests.Session() as session:
        session.verify, session.trust_env, session._is_mtls = tls.ca_file, False, False
        client._api_client._use_google_auth_sync = lambda: True
        client._api_client._authorized_session = session
        assert "[redacted:email:" in client.models.generate_content(model="small-1", contents=SAID).text
    assert EMAIL.encode() not in echo.requests[0].body
