import re
from urllib.parse import urljoin

import pytest

from tests.support import made_up_token, wait_for


def ask(gateway, method, path, **options):
    return gateway.http.request(
        method, f"/ui/api/{path}", headers={"X-API-Key": gateway.admin_key}, **options
    )


def redact(gateway, **options):
    def answer():
        reply = ask(gateway, "POST", "redact", **options)
        return [reply] if "MODEL_LOADING" not in reply.text else None

    return wait_for(answer)[0]


@pytest.mark.parametrize("path", ["/ui", "/ui/"])
def test_the_page_needs_no_key_and_has_a_strict_policy(gateway, path):
    reply = gateway.http.get(path)
    policy = reply.headers["content-security-policy"]
    assert reply.status_code == 200
    assert {"default-src 'none'", "frame-ancestors 'none'", "trusted-types 'none'"} < set(policy.split("; "))
    assert "unsafe" not in policy
    assert gateway.admin_key not in reply.text
    links = re.findall(r'(?:src|href)="([^#"]+)"', reply.text)
    assert {gateway.http.get(urljoin(path, link)).status_code for link in links} == {200}


@pytest.mark.parametrize("path", ["/ui/app.py", "/ui/static/%2e%2e/app.py", "/ui/static/", "/ui/ui"])
def test_only_the_pages_own_files_are_served(gateway, path):
    assert gateway.http.get(path).status_code == 404


@pytest.mark.parametrize("headers", [{}, {"X-API-Key": ""}, {"X-API-Key": "wrong"}])
def test_data_needs_the_admin_key(gateway, headers):
    assert gateway.http.get("/ui/api/status", headers=headers).status_code == 401
    assert gateway.http.post("/ui/api/redact", headers=headers, json={"text": "a"}).status_code == 401


def test_the_hourly_counts_add_up_to_the_totals(gateway):
    gateway.chat(source="counted")

    def status():
        found = ask(gateway, "GET", "status", params={"hours": 168}).json()
        return found if "counted" in [source["source"] for source in found["sources"]] else None

    found = wait_for(status)
    refused = sum(source["skipped"].get("no_consent", 0) for source in found["sources"])
    assert sum(row["count"] for row in found["series"] if row["name"] == "no_consent") == refused > 0
    assert ask(gateway, "GET", "status", params={"hours": "soon"}).status_code == 400


def test_tried_text_is_redacted_and_leaves_no_mark(gateway):
    token = made_up_token(41)
    answer = redact(gateway, json={"text": f"quince marmalade {token} for tried@example.org"}).json()
    assert answer["counts"] == {"credential": 1, "email": 1}
    assert answer["text"].startswith("quince marmalade [redacted:credential:")
    assert not re.search(f"quince|{token}|tried@".encode(), gateway.at_rest())


def test_tried_text_may_hold_a_lone_surrogate(gateway):
    assert redact(gateway, content=rb'{"text": "a \ud83d b"}').json()["text"] == "a \ufffd b"


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"", 400), (b"[]", 400), (b'{"text": 1}', 400), (b"\xff", 400), (b"[" * 9000, 400)]
    + [(b'{"text": "%s"}' % (b"a" * size), 413) for size in (20_001, 300_000)],
    ids=lambda value: str(value)[:16],
)
def test_unusable_text_is_refused_with_a_reason(gateway, body, status):
    reply = ask(gateway, "POST", "redact", content=body)
    assert reply.status_code == status
    assert reply.json()["error"]["message"]


def test_the_box_says_so_when_the_model_is_unavailable(start_gateway, tmp_path):
    gateway = start_gateway(redaction={"model": str(tmp_path / "absent")})
    error = redact(gateway, json={"text": "Jane Doe"}).json()["error"]
    assert error["code"] == "MODEL_UNAVAILABLE"
    assert "fetch-model" in error["message"]
