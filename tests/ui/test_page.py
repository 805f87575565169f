"""The page in a real browser."""

import re

from tests.support import made_up_token, wait_for
from tests.support.provider import Say
from tests.ui.support import expect, sign_in, verdicts_of

MARKUP = '<img src="x" onerror="document.title = 1"><b id="injected">bold</b>'


def record(gateway, source, conversation, said, **body):
    headers = {"X-Loop-Conversation-Id": conversation}
    reply = gateway.chat(said, source=source, headers=headers, **body)
    return reply.json()["choices"][0]["message"], gateway.trace(reply)


def consent_of(gateway, source):
    return gateway.admin("GET", f"/configs/{source}").json()["config"]


def test_the_key_stays_in_the_tab_and_out_of_addresses(page, gateway):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto("about:blank")
    page.goto(f"{gateway.url}/ui")
    page.get_by_label("Admin key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not this gateway's admin key")

    page.goto(f"{gateway.url}/ui/#key={gateway.admin_key}")
    expect(page.get_by_role("heading", name="Sources")).to_be_visible()
    page.reload()
    expect(page.get_by_role("heading", name="Sources")).to_be_visible()
    assert all(url.startswith(gateway.url) and gateway.admin_key not in url for url in [*addresses, page.url])
    assert page.context.storage_state() == {"cookies": [], "origins": []}

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Admin key")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_source_without_consent_is_explained_and_can_be_switched_on_and_off(page, gateway):
    gateway.chat(source="waiting")
    sign_in(page, gateway)
    expect(page.get_by_text("waiting has traffic but no consent")).to_be_in_viewport()
    page.get_by_role("button", name="Switch on waiting").click()
    page.get_by_label("Retention in days").fill("7")
    page.keyboard.press("Enter")
    switch = page.get_by_role("switch", name="Consent for waiting")
    expect(switch).to_be_checked()
    assert {"enabled": True, "retention_days": 7}.items() <= consent_of(gateway, "waiting").items()

    switch.press("Space")
    expect(switch).not_to_be_checked()
    expect(switch).to_be_focused()
    assert {"enabled": False, "retention_days": 7}.items() <= consent_of(gateway, "waiting").items()


def test_a_source_that_has_not_called_can_be_switched_on(page, gateway):
    sign_in(page, gateway)
    page.get_by_role("button", name="Switch on a source").click()
    page.get_by_label("Sample rate in percent").fill("25")
    page.get_by_role("dialog").get_by_role("textbox").fill("Nightly")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row", name="nightly")).to_contain_text("100% here × 25% in the loop")
    assert {"enabled": True, "sample_rate": 0.25}.items() <= consent_of(gateway, "nightly").items()


def test_a_conversation_reads_as_one_dialogue_and_its_text_stays_text(
    page, gateway, shared_provider, monkeypatch
):
    def script(body):
        return Say(MARKUP) if len(body["messages"]) > 1 else Say("", [("find_order", {"note": MARKUP})])

    monkeypatch.setattr(shared_provider, "script", script)
    gateway.consent("dialogue")
    history = [{"role": "user", "content": f"I am ana@example.org {MARKUP}"}]
    call, _ = record(gateway, "dialogue", MARKUP, history)
    history += [call, {"role": "tool", "tool_call_id": call["tool_calls"][0]["id"], "content": MARKUP}]
    record(gateway, "dialogue", MARKUP, history)

    sign_in(page, gateway, "conversations?source=dialogue")
    turns = page.get_by_role("article")
    expect(turns.get_by_role("heading")).to_have_text(
        ["User", "Assistant", "Tool resultfind_order", "Assistant"]
    )
    expect(turns.first.locator("mark")).to_have_text(re.compile(r"\[redacted:email:[a-z]+\]"))
    expect(turns.nth(1)).to_contain_text("Calls find_order")
    expect(turns.last).to_contain_text(MARKUP)
    expect(page.get_by_text("22 in, 10 out")).to_be_visible()
    expect(page.get_by_text("1 conversation, 2 answers")).to_be_visible()
    assert page.locator("main img, #injected").count() == 0

    record(gateway, "dialogue", MARKUP, history)
    page.reload()
    expect(page.get_by_text("a retry, or an edited history")).to_be_visible()
    expect(page.get_by_role("button", name="Good", exact=True)).to_have_count(3)


def test_answers_are_judged_from_the_keyboard(page, gateway):
    gateway.consent("judged")
    (_, oldest), (_, middle), (_, newest) = (
        record(gateway, "judged", name, name) for name in ("a", "b", "c")
    )
    sign_in(page, gateway, "conversations?source=judged")
    for key, name, conversation in (("g", "Good", "c"), ("b", "Bad", "b")):
        expect(page.get_by_role("heading", name=conversation, exact=True)).to_be_visible()
        page.keyboard.press(key)
        expect(page.get_by_role("button", name=name, pressed=True)).to_be_visible()
        page.keyboard.press("j")
    expect(page.get_by_role("heading", name="a", exact=True)).to_be_visible()
    page.keyboard.press("c")
    page.keyboard.press("Control+a")
    page.keyboard.type("Go by bob@example.org")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".correction")).to_contain_text("Go by [redacted:email:")
    verdicts = [verdicts_of(gateway, trace["id"]) for trace in (newest, middle, oldest)]
    assert verdicts == [["accepted"], ["rejected"], ["edited"]]

    page.get_by_label("Feedback", exact=True).select_option("Corrected")
    expect(page.get_by_text("1 conversation, 1 answer")).to_be_visible()
    expect(page.locator(".correction")).to_contain_text("Go by [redacted:email:")


def test_search_narrows_the_list_and_marks_the_match(page, gateway):
    gateway.consent("searched")
    for number, said in enumerate(("Is the Kettle (blue) in stock?", "Where is my parcel?")):
        record(gateway, "searched", f"searched-{number}", said)
    sign_in(page, gateway, "conversations?source=searched")
    expect(page.get_by_text("2 conversations, 2 answers")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("kettle (b")
    expect(page.get_by_role("article").locator("mark")).to_have_text("Kettle (b")
    expect(page.get_by_text("1 conversation, 1 answer")).to_be_visible()
    page.keyboard.type("rown)")
    page.get_by_role("button", name="Clear the filters").click()
    expect(page.get_by_role("article").first).to_be_visible()


def test_the_box_shows_what_would_be_kept(page, gateway):
    sign_in(page, gateway, "redactor")
    page.get_by_label("Text to redact").fill(f"{MARKUP} {made_up_token(7)}")
    page.keyboard.press("Control+Enter")
    kept = page.get_by_role("region", name="What would be kept")
    expect(kept).to_contain_text(f"{MARKUP} [redacted:credential:")
    expect(kept).to_contain_text("credential × 1")
    expect(kept.get_by_role("cell")).to_have_text([made_up_token(7), "credential", *[re.compile(r"\S")] * 2])
    page.keyboard.type("!")
    expect(kept).not_to_contain_text("credential")


def test_nothing_overflows_a_narrow_screen(page, gateway):
    source = "a-long-name" * 5
    gateway.consent(source)
    record(gateway, source, "wide" * 40, "unbroken" * 400)
    page.set_viewport_size({"width": 320, "height": 640})
    overflow = "document.documentElement.scrollWidth - innerWidth"
    sign_in(page, gateway)
    expect(page.get_by_role("link", name=source)).to_be_visible()
    assert page.evaluate(overflow) <= 0
    page.get_by_role("link", name=source).click()
    page.get_by_role("button", name="unbroken").click()
    page.get_by_role("button", name="Show all 3,200 characters").click()
    assert page.evaluate(overflow) <= 0
    page.get_by_role("button", name="All conversations").click()
    expect(page.get_by_role("button", name="unbroken")).to_be_focused()
    for name in ("Queue", "Quality", "Judges", "Sets", "Benchmarks", "Privacy"):
        page.get_by_role("navigation").get_by_role("link", name=name).press("Enter")
        expect(page).to_have_title(f"{name} · loop-gateway")
        expect(page.locator(".loading")).to_have_count(0)
        assert page.evaluate(overflow) <= 0


def test_a_hosted_loop_shows_sources_and_delivery_and_a_lost_gateway_says_so(page, start_gateway, hosted):
    hosted.consent("support", retention_days=90)
    gateway = start_gateway(loop=hosted.settings)
    sign_in(page, gateway)
    why = page.get_by_role("region", name="Why was nothing recorded?")
    expect(why).to_contain_text(f"OPENAI_BASE_URL={gateway.url}/v1")
    expect(page.get_by_role("region", name="Delivery")).to_contain_text("Hosted")
    expect(page.get_by_role("row", name="support")).to_contain_text("90 days")
    page.get_by_role("switch", name="Consent for support").click()
    wait_for(lambda: page.get_by_role("switch", checked=True).count() == 0)
    assert hosted.configs["support"]["enabled"] is False

    page.get_by_role("link", name="Conversations").click()
    expect(page.get_by_text("They are in your hosted loop")).to_be_visible()
    gateway.stop()
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("alert")).to_contain_text("can't be reached")
