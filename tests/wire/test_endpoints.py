import pytest

from gateway.wire import recognise

VERTEX = "/v1/projects/p/locations/global/publishers"
ARN = "arn:aws:bedrock:us-east-1:000000000000:inference-profile/us.nova-v1:0"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/v1/chat/completions/", "chat chat openai"),
        ("/s/openai/v1/chat/completions", "chat chat openai"),
        ("/s/a/openai/deployments/d/chat/completions", "chat chat azure d"),
        ("/openai/deployments/d/embeddings", "chat text azure d"),
        ("/openai/v1/responses", "responses chat azure"),
        ("/v1/completions", "chat unread openai"),
        ("/v1/conversations/c/items", "conversations chat openai"),
        ("/v1/messages", "messages chat anthropic"),
        ("/v1/messages/count_tokens", "messages text anthropic"),
        (f"{VERTEX}/anthropic/models/claude@1:streamRawPredict", "messages chat gemini claude@1"),
        (f"{VERTEX}/anthropic/models/count-tokens:rawPredict", "messages text gemini"),
        (f"{VERTEX}/google/models/g:streamGenerateContent", "gemini chat gemini g"),
        (f"{VERTEX}/other/models/m:rawPredict", "gemini unread gemini m"),
        ("/s/models/v1/models/g-2.5:generateContent", "gemini chat gemini g-2.5"),
        ("/v1beta/models/g:batchEmbedContents", "gemini text gemini g"),
        (f"/model/{ARN}/converse-stream", f"bedrock chat bedrock {ARN}"),
        ("/s/model/model/a%3A0/invoke", "bedrock chat bedrock a:0"),
        ("/model/amazon.titan-embed-text-v2:0/invoke", "bedrock text bedrock amazon.titan-embed-text-v2:0"),
        ("/model/m/count-tokens", "bedrock text bedrock m"),
        ("/api/chat", "ollama chat ollama"),
        ("/api/embeddings", "ollama text ollama"),
        ("/api/generate", "ollama unread ollama"),
    ],
)
def test_a_path_names_its_api_its_use_and_its_model(path, expected):
    got = recognise("POST", path)
    assert f"{got.route} {got.use} {got.provider} {got.model}".strip() == expected
    assert not recognise("DELETE", path)


@pytest.mark.parametrize("path", ["/v1/models", "/v1/threads/t/messages", "/api/delete", "/model/" * 9000])
def test_other_paths_are_no_model_calls(path):
    assert not recognise("POST", path)


def test_a_common_word_counts_anywhere_only_with_a_model_calls_body():
    got = recognise("POST", "/relay/messages", anywhere=True)
    assert not got.certain
    assert got.fits(b'{"model":"m","messages":[{"role" :"user"}]}')
    assert not got.fits(b'{"to":"someone","messages":["hi"]}')


def test_a_label_holds_nothing_that_the_caller_chose():
    assert recognise("POST", f"/s/jane/model/{ARN}/invoke").label == "/model/{model}/invoke"
    assert recognise("GET", "/v1/responses/resp_1").label == "/responses/{id}"
