import json
import logging
import re
import socket
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.redactor.personal import personal_samples
from redaction import KINDS, RedactionError, RedactionTimeout, Redactor
from redaction._cache import Cache
from redaction._types import Edit
from tests.redaction.helpers import PLACEHOLDER, made_up, marked, plain

MAIL = "ana@example.org"
TEXTS = [sample["text"] for sample in personal_samples(1, 150, held_back=False)]


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_a_result_has_text_spans_and_counts():
    result = plain().redact(f"mail {MAIL}")
    assert re.fullmatch(r"mail \[redacted:email:[a-z]{4}\]", result.text)
    assert (result.spans, result.counts) == ([(5, 20, "email")], {"email": 1})


def test_one_value_reads_the_same_however_it_is_written():
    spellings = [MAIL, "Ana@Example.org", '["ana\\u0040example.org"]', "/?to=ana%40example.org&x=1"]
    assert len({PLACEHOLDER.search(plain().redact(text).text)[0] for text in spellings}) == 1


def test_placeholders_depend_on_the_secret_and_the_conversation():
    def placeholder(secret, conversation):
        return Redactor(names=False, secret=secret).redact(MAIL, conversation=conversation).text

    assert placeholder("a", "1") == placeholder(b"a", "1")
    assert len({placeholder("a", "1"), placeholder("a", "2"), placeholder("b", "1")}) == 3


def test_a_secret_dressed_as_a_placeholder_is_still_found():
    key = made_up("ghp_<l36>")
    assert key not in plain().redact(f"[redacted:{key}:abcd]").text


def test_threads_and_the_cache_change_no_result():
    expected = [Redactor(names=False, secret="s").redact_json([text]).value[0] for text in TEXTS[:10]]
    shared = Redactor(names=False, secret="s")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda text: shared.redact(text).text, TEXTS * 3))
    assert results[:10] == expected
    assert results == results[: len(TEXTS)] * 3


def test_the_cache_forgets_its_oldest_entries_when_full():
    cache = Cache(b"key", max_bytes=10_000)
    keys = [cache.key(str(number), None) for number in range(100)]
    for key in keys:
        cache.put(key, (Edit(0, 1, "email"),))
    assert cache.get(keys[0]) is None
    assert cache.get(keys[-1]) == (Edit(0, 1, "email"),)


def test_a_kind_can_be_switched_off():
    assert Redactor(names=False, disable=["ip"]).redact(f"{MAIL} 203.0.113.7").counts == {"email": 1}


def test_allowed_values_stay_in_any_spelling_but_not_inside_other_values():
    redactor = Redactor(names=False, allow=["Help@example.org", "415-555-0132"])
    text = "help@example.org, (415) 555-0132, «no.help@example.org»"
    assert marked(text.replace("«", "").replace("»", ""), redactor) == text


def test_patterns_deny_lists_and_recognizers_add_kinds():
    from presidio_analyzer import Pattern, PatternRecognizer  # Heavy: spaCy.

    badge = PatternRecognizer("BADGE", patterns=[Pattern("badge", r"B-\d{4}", 0.6)])
    redactor = Redactor(
        names=False, patterns={"ticket": r"TCK-\d+"}, deny={"project": ["Blue Bird"]}, recognizers=[badge]
    )
    result = redactor.redact("é TCK-12 for blue bird, not blue birds, by B-1234")
    assert PLACEHOLDER.sub("§", result.text) == "é § for §, not blue birds, by §"
    assert result.counts == {"ticket": 1, "project": 1, "badge": 1}


def test_a_pattern_never_matches_inside_a_placeholder():
    redactor = Redactor(names=False, patterns={"word": "[a-z]{4,}"})
    once = redactor.redact(f"{MAIL} some").text
    assert redactor.redact(once).text == once


def test_the_hook_runs_before_the_rules_and_spans_still_point_into_the_input():
    result = Redactor(names=False, hook=lambda text: text.replace("Bluebird", "X")).redact(f"Bluebird {MAIL}")
    assert PLACEHOLDER.sub("§", result.text) == "X §"
    assert result.spans == [(9, 24, "email")]


@pytest.mark.parametrize(
    "options",
    [
        {"disable": ["emails"]},
        {"disable": "email"},
        {"allow": [""]},
        {"patterns": {"ticket": "(?<=a)b"}},
        {"patterns": {"ticket": "a*"}},
        {"patterns": {"two words": "a"}},
        {"deny": {"project": "Bluebird"}},
        {"recognizers": [object()]},
        {"hook": "module:function"},
        {"secret": ""},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        Redactor(names=False, **options)


def quoting_hook(text):
    raise KeyError(text)


@pytest.mark.parametrize("hook", [quoting_hook, lambda text: None])
@pytest.mark.parametrize("method", ["redact", "redact_json"])
def test_a_failure_holds_no_text(hook, method):
    with pytest.raises(RedactionError) as caught:
        getattr(Redactor(names=False, hook=hook), method)(MAIL)
    assert caught.value.__context__ is caught.value.__cause__ is None
    assert MAIL not in "".join(traceback.format_exception(caught.value))


def test_a_passed_timeout_raises_even_for_a_cached_text():
    plain().redact(MAIL)
    with pytest.raises(RedactionTimeout):
        plain().redact(MAIL, timeout=0)


def test_a_value_that_is_not_json_is_refused():
    with pytest.raises(RedactionError):
        plain().redact_json({"raw": MAIL.encode()})


def test_debug_logging_shows_no_text_and_nothing_connects(caplog, monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: attempts.append(args))
    monkeypatch.setattr(socket.socket, "connect", lambda *args: attempts.append(args))
    caplog.set_level(logging.DEBUG)
    values = [
        MAIL,
        "4111111111111111",
        "DE89370400440532013000",
        "203.0.113.7",
        "219-09-9999",
        "+44 20 7946 0958",
    ]
    assert len(Redactor(names=False).redact(" and ".join(values)).spans) == len(values)
    assert not [value for value in values if value in caplog.text]
    assert not attempts


def test_the_policy_follows_the_options_but_not_the_secret_or_the_process():
    code = "from redaction import Redactor; print(Redactor(names=False, disable={}).policy)"
    off = [kind for kind in KINDS if kind != "credential"]
    assert python(code.format(off)).strip() == Redactor(names=False, disable=off[::-1], secret="x").policy
    variants = [{}, {"disable": ["ip"]}, {"allow": ["a"]}, {"deny": {"a": ["b"]}}, {"hook": str.strip}]
    assert len({Redactor(names=False, **options).policy for options in variants}) == len(variants)


def test_importing_is_light_and_credentials_alone_need_no_presidio():
    code = """
import json, sys, redaction
heavy = {"re2", "presidio_analyzer", "spacy", "onnxruntime", "numpy", "gateway"}
loaded = lambda: sorted(heavy & set(sys.modules))
before = loaded()
redaction.Redactor(names=False, disable=set(redaction.KINDS) - {"credential"}).redact("a")
print(json.dumps([before, loaded()]))
"""
    assert json.loads(python(code)) == [[], ["re2"]]
