"""Invented values in place of placeholders."""

import calendar
import ipaddress
import json
import random
import re
import subprocess
import sys
from itertools import islice
from string import ascii_lowercase

import jsonschema
import pytest
from faker.providers.person.en_US import Provider

from gateway.core.keyed import placeholder_scope
from gateway.datasets.surrogates import locales, slots, values
from redaction import KINDS, Redactor
from tests.datasets import shop
from tests.datasets.support import (
    GOOD,
    calls,
    corrected,
    messages_of,
    record,
    result,
    says,
    system,
    tool,
    user,
)
from tests.support.provider import Say

NAMES = set(map(str.lower, (*Provider.first_names, *Provider.last_names)))
MONTH = f"({'|'.join(calendar.month_name[1:])})"


@pytest.fixture
def invented(backend, export):
    """The messages of each conversation given, with surrogates."""

    def run(*conversations, notes=None, **more):
        for number, messages in enumerate(conversations):
            messages = [*messages, user(f"No. {number}"), says("ok")]
            metadata = {"placeholders": notes or {}}
            record(backend, messages, GOOD, conversation_id=f"chat-{number}", metadata=metadata, **more)
        rows, _ = export(backend, "sft")
        assert len(rows) == len(conversations) and "[redacted" not in json.dumps(rows)
        return [row["prompt"] for row in rows]

    return run


def one(invented, kind, note, said):
    [messages] = invented([user(said), says(f"[redacted:{kind}:abcd]")], notes={f"{kind}:abcd": note})
    return messages[1]["content"]


def passes_luhn(number):
    digits = re.sub(r"\D", "", number)[::-1]
    return sum(map(int, "".join(str(int(each) * (1 + at % 2)) for at, each in enumerate(digits)))) % 10 == 0


def passes_mod_97(iban):
    return int("".join(str(int(each, 36)) for each in iban[4:] + iban[:4])) % 97 == 1


def passes_dni(number):
    return "TRWAGMYFPDXBNJZSQVHLCKE"[int(number[:8]) % 23] == number[-1]


def arguments(messages):
    return [call["function"]["arguments"] for each in messages for call in each.get("tool_calls", ())]


def test_a_support_agents_traffic_comes_out_fit_to_train_on(start_gateway, provider):
    gateway = start_gateway(redaction={"names": True}).consent()
    for number, customer in enumerate(shop.CUSTOMERS):
        messages = shop.conversation(*customer)
        for at, message in enumerate(messages):
            if message["role"] == "assistant":
                made = [each["function"] for each in message.get("tool_calls", ())]
                say = Say(
                    message["content"], [(each["name"], json.loads(each["arguments"])) for each in made]
                )
                provider.script = lambda _, say=say: say
                headers = {"X-Loop-Conversation-Id": f"chat-{number}"}
                trace = gateway.trace(gateway.chat(messages[:at], tools=shop.TOOLS, headers=headers))
        gateway.admin("POST", f"/traces/{trace['id']}/signals", json=GOOD).raise_for_status()
    assert "--values surrogates" in gateway.run("export", "--values", "placeholders").stderr
    done, again = (gateway.run("export") for _ in range(2))
    assert done.stdout == again.stdout and "[redacted" not in done.stdout and "Warning" not in done.stderr
    rows = [row for row in map(json.loads, done.stdout.splitlines()) if row["completion"][0]["content"]]
    assert len({json.dumps([row["prompt"][0], row["tools"]]) for row in rows}) == 1
    names = set()
    for row, customer in zip(rows, shop.CUSTOMERS, strict=True):
        messages = messages_of(row)
        find, get, notify = made = arguments(messages)
        for each, offered in zip(made, shop.TOOLS, strict=True):
            schema = offered["function"]["parameters"]
            jsonschema.validate(each, schema, format_checker=jsonschema.FormatChecker())
        first, last = find["first_name"], find["last_name"]
        names.add((first, last))
        assert f"{first} {last}, zip code {find['zip']}" in messages[1]["content"]
        assert messages[6]["content"].startswith(f"Thanks, {first}.")
        assert get["user_id"].startswith(f"{first}_{last}_".lower())
        assert re.fullmatch(rf"{first}\.{last}\d{{4}}@example\.\w+".lower(), notify["email"])
        assert notify["phone"][2:] in re.sub(r"\D", "", messages[7]["content"])
        assert f"{customer[0]} {customer[1]}" != f"{first} {last}" and find["zip"] != customer[5]
    assert len(names) == len(rows)


def test_a_fields_name_gives_the_form_where_no_note_does(invented):
    fields = {"first_name": "[redacted:person:bbbb]", "lastName": "[redacted:person:cccc]"}
    fields |= {"zip": "[redacted:address:dddd]", "dob": "[redacted:national_id:eeee]"}
    [messages] = invented([user("Go"), calls("find", fields), result("find"), says("Done")])
    assert re.fullmatch(r"\w+/\w+/\d{5}/\d{4}-\d\d-\d\d", "/".join(arguments(messages)[0].values()))


@pytest.mark.parametrize(
    ("kind", "schema"),
    [
        ("phone", {"type": "integer"}),
        ("phone", {"type": "string", "pattern": r"^\d{3}\.\d{3}\.\d{4}$"}),
        ("phone", {"$ref": "#/$defs/digits"}),
        ("national_id", {"type": "string", "format": "date"}),
        ("national_id", {"type": "string", "pattern": r"^[A-Z]{2}\d{7}$"}),
        ("credential", {"type": "integer", "minimum": 1000, "maximum": 9999}),
        ("credential", {"type": "string", "minLength": 40, "maxLength": 40}),
        ("user_id", {"type": "string", "format": "uuid"}),
        ("user_id", {"anyOf": [{"type": "integer"}, {"type": "null"}]}),
        ("card", {"allOf": [{"type": "string"}, {"maxLength": 4}]}),
        ("address", {"type": "string", "enum": ["Oslo", "Bergen"]}),
        ("person", {"type": ["string", "null"], "pattern": "^[^ ]{2,9}$"}),
        ("ticket", {"type": "string", "pattern": r"^TCK-\d+$"}),
    ],
)
def test_a_call_fits_its_tools_schema(invented, kind, schema):
    digits = {"type": "string", "pattern": r"^\d{10}$"}
    rows = {"type": "array", "items": {"properties": {"x": schema}}}
    parameters = {"properties": {"rows": rows}, "$defs": {"digits": digits}}
    tools = [{"type": "function", "function": {"name": "do", "parameters": parameters}}]
    call = calls("do", {"rows": [{"x": f"[redacted:{kind}:abcd]"}]})
    for messages in invented(*[[user("Go"), call, result("do"), says("Done")]] * 5, tools=tools):
        jsonschema.validate(arguments(messages)[0], parameters, format_checker=jsonschema.FormatChecker())


def test_a_number_is_a_number_again_at_any_depth_of_json(invented):
    inner = json.dumps({"zip": "[redacted:address:abcd]"})
    notes = {"address:abcd": {"form": "postcode", "shape": "#####", "type": "integer"}}
    messages = [user('It is "[redacted:address:abcd]" now'), says(json.dumps([inner, json.loads(inner)]))]
    [messages] = invented(messages, notes=notes)
    nested, plain = json.loads(messages[1]["content"])
    assert json.loads(nested) == plain and type(plain["zip"]) is int
    assert messages[0]["content"] == f'It is "{plain["zip"]}" now'


FORMS = [
    ("phone", {"shape": "(###) ###-####"}, r"\(\d{3}\) 555-01\d\d"),
    ("phone", {"shape": "###-####"}, r"555-01\d\d"),
    ("phone", {"shape": "+## #### ######"}, r"\+44 (7700 900|2079 460)\d{3}"),
    ("ssn", {"shape": "### ## ####"}, r"9\d\d [0-4]\d \d{4}"),
    ("national_id", {"form": "date", "shape": "%d %B %Y"}, r"\d\d [A-Z][a-z]+ (19|20)\d\d"),
    ("address", {"form": "postcode", "shape": "AA# #AA"}, r"[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}"),
    ("person", {"form": "last_first"}, r"\w+, \w+"),
    ("user_id", {"shape": "{F}{Last}-##"}, r"[A-Z]{2}[a-z]+-\d\d"),
    ("credential", {"form": "token"}, r"(?=\w{23,47}$)\w*EXAMPLE\w*"),
    ("card", {"form": "code", "shape": "###"}, r"\d{3}"),
    ("card", {"form": "expiry", "shape": "##/##"}, r"1[012]/[23]\d"),
    ("card", {"form": "expiry", "shape": "####-##"}, r"20[23]\d-1[012]"),
    ("card", {"form": "expiry_year", "shape": "####"}, r"20[23]\d"),
    ("national_id", {"shape": "## Aaaaaaaa ####"}, rf"\d\d {MONTH} (19|20)\d\d"),
    ("national_id", {"shape": "Aaaaa #aa, ####"}, rf"{MONTH} \d\d, (19|20)\d\d"),
    ("national_id", {"shape": "##aa aa Aaa ####"}, r"\d\d [A-Z][a-z]{2} (19|20)\d\d"),
    ("national_id", {"shape": "##.##.####"}, r"[0-3]\d\.[01]\d\.(19|20)\d\d"),
    ("national_id", {"shape": "AA ## ## ## A"}, r"[A-Z]{2}( \d\d){3} [A-Z]"),
    ("vehicle", {"form": "plate", "shape": "AA## AAA"}, r"[A-Z]{2}\d\d [A-Z]{3}"),
    ("vehicle", {"form": "vin"}, r"[A-HJ-NPR-Z\d]{17}"),
    ("device", {"form": "mac", "shape": "#a-##-aa-#a-##-##"}, r"00-00-5e-00-53-[\da-f]{2}"),
    ("location", {"shape": "##.####, -###.####"}, r"[1-8]\d\.\d{4}, -1[0-7]\d\.\d{4}"),
    ("location", {"shape": "##°##'##\"A #°##'##\"A"}, r"\d\d\.\d+, -\d\d\.\d+"),
    ("email", {"shape": "{unknown} {0} {", "form": 7, "entity": []}, r".+@example\.\w+"),
]


def test_a_surrogate_has_the_form_of_its_note(invented):
    notes = {f"{kind}:{ascii_lowercase[at] * 4}": note for at, (kind, note, _) in enumerate(FORMS)}
    [[_, answer, *_]] = invented([user("Hi"), says("\n".join(f"[redacted:{e}]" for e in notes))], notes=notes)
    for value, (*case, pattern) in zip(answer["content"].splitlines(), FORMS, strict=True):
        assert re.fullmatch(pattern, value), case


def test_passwords_and_logins_vary_as_real_ones_do_and_still_are_examples(invented):
    notes = {"credential:abcd": {"form": "password"}, "email:abcd": {"shape": "{word}"}}
    messages = [user("[redacted:credential:abcd] [redacted:email:abcd]"), says("Noted")]
    said = (each[0]["content"].split() for each in invented(*[messages] * 30, notes=notes))
    passwords, addresses = zip(*said, strict=True)
    assert len({each.lower().index("example") for each in passwords}) > 5
    assert {each[0].isupper() for each in passwords} == {True, False}
    logins = [re.fullmatch(r"([a-z]+)@example\.(com|org|net)", each)[1] for each in addresses]
    assert 0 < sum(each.title() in Provider.first_names for each in logins) < 20


def test_a_date_has_the_month_of_its_language(invented):
    note, said = {"form": "date", "shape": "%d %B %Y"}, "Здравствуйте, вот моя дата рождения, проверьте её:"
    assert re.fullmatch(r"\d\d [а-я]+[ая] \d{4}", one(invented, "national_id", note, said))


def test_the_first_of_two_surnames_is_the_surname_after_a_title(invented):
    notes = {"person:abcd": {"form": "full", "entity": "e"}, "person:efgh": {"form": "middle", "entity": "e"}}
    turns = [user("Soy [redacted:person:abcd]"), says("Gracias, Sra. [redacted:person:efgh]")]
    [[asked, answered, *_]] = invented(turns, notes=notes)
    assert asked["content"].split()[-1] == answered["content"].split()[-1]


def test_a_value_that_was_also_a_string_is_a_number_only_where_the_schema_asks(invented):
    notes = {"address:abcd": {"form": "postcode", "shape": "#####", "type": "integer", "also": "string"}}
    fields = {"zip": "[redacted:address:abcd]"}
    messages = [user("Go"), calls("find_user", fields), result("find_user", fields), says("Done")]
    [messages] = invented(messages, notes=notes, tools=shop.TOOLS)
    assert json.loads(messages[2]["content"]) == {"zip": f"{arguments(messages)[0]['zip']:d}"}


def test_every_locale_gives_a_value_of_every_kind_that_is_safe_inside_quotes():
    forms = {
        "person": "full first middle last last_first name",
        "address": "full street unit town region postcode",
        "credential": "password token pin private_key",
        "national_id": "date other",
        "card": "other expiry code last4",
        "vehicle": "plate vin",
        "device": "mac imei",
    }
    for locale in locales.LOCALES.values():
        entity = values.Entity(locale, "seed")
        for kind in (*KINDS, "project"):
            for form in forms.get(kind, "other").split():
                shape = "%d %B %Y" if form == "date" else ""
                slot = slots.Slot("", kind, form, shape, "", False, False, [])
                for value in islice(entity.spellings(slot), 10):
                    assert value.strip() and not re.search(r"[\"'\\\n{#%]", value), (locale, kind, form)


@pytest.mark.parametrize("redacted", [True, False])
def test_an_address_written_whole_agrees_with_the_fields_of_the_call(invented, redacted):
    forms = {"full": "aaaa", "street": "bbbb", "unit": "cccc", "town": "dddd", "postcode": "eeee"}
    notes = {f"address:{suffix}": {"form": form} for form, suffix in forms.items()}
    notes["address:aaaa"]["parts"] = "bbbb cccc dddd eeee"
    _, street, *rest = (f"[redacted:address:{suffix}]" for suffix in forms.values())
    unit, town, postcode = rest if redacted else ("Suite 5", "Denver", "80203")
    fields = {"address1": street, "address2": unit, "city": town, "state": "CO", "zip": postcode}
    messages = [
        user("I have moved to [redacted:address:aaaa]"),
        calls("move", fields),
        result("move"),
        says("Done"),
    ]
    [messages] = invented(messages, notes=notes)
    whole = "{address1}, {address2}, {city}, {state} {zip}".format(**arguments(messages)[0])
    assert messages[0]["content"] == f"I have moved to {whole}"


def test_cards_and_ibans_pass_their_checks_and_addresses_are_for_documentation(invented):
    notes = {
        "card:aaaa": {"shape": "#### ###### #####"},
        "iban:cccc": {"shape": "AA## AAAA" + " ####" * 3 + " ##"},
    }
    text = "[redacted:card:aaaa]/[redacted:card:bbbb]/[redacted:iban:cccc]/[redacted:ip:dddd]"
    for messages in invented(*[[user("Go"), says(text)]] * 20, notes=notes):
        *cards, iban, ip = messages[1]["content"].replace(" ", "").split("/")
        assert list(map(len, (*cards, iban))) == [15, 16, 22]
        assert all(map(passes_luhn, cards)) and passes_mod_97(iban)
        assert not ipaddress.ip_address(ip).is_global


@pytest.mark.parametrize(
    ("said", "kind", "pattern"),
    [
        ("Здравствуйте, где мой заказ? Он должен был прийти вчера.", "person", r"[а-яёА-ЯЁ]+ [а-яёА-ЯЁ]+"),
        ("Здравствуйте, где мой заказ? Он должен был прийти вчера.", "email", r"[a-z.]+@example\.\w+"),
        ("Guten Tag, wo bleibt meine Bestellung?", "iban", r"DE\d{20}"),
        ("Bonjour, où est ma commande ?", "phone", r"\+33 (6 39 98|1 99 00) \d\d \d\d"),
        ("Hi", "phone", r"\+1 \d{3}-555-01\d\d"),
    ],
)
def test_a_surrogate_is_in_the_conversations_language(invented, said, kind, pattern):
    assert re.fullmatch(pattern, one(invented, kind, {}, said))


def test_a_surrogate_is_never_the_original_even_where_there_are_few_to_choose_from(backend, export):
    redactor = Redactor(names=False, deny={"branch": ["Oslo"]}, secret=backend.store.keyed.secret)
    parameters = {"properties": {"town": {"enum": ["Oslo", "Bergen"]}}}
    tools = [{"type": "function", "function": {"name": "go", "parameters": parameters}}]
    for number in range(20):
        scope = placeholder_scope("support", backend.store.keyed.conversation(f"chat-{number}"))
        call = calls("go", {"town": (town := redactor.redact("Oslo", conversation=scope).text)})
        record(
            backend,
            [user(f"No. {number}: {town}"), call],
            GOOD,
            conversation_id=f"chat-{number}",
            tools=tools,
        )
    rows, _ = export(backend, "sft")
    assert [arguments(row["completion"]) for row in rows] == [[{"town": "Bergen"}]] * 20


def test_a_correction_shares_its_conversations_surrogates_in_every_format(backend, export):
    fix = corrected("To [redacted:email:bbbb], not [redacted:email:aaaa].")
    record(
        backend,
        [user("[redacted:email:bbbb] or [redacted:email:aaaa]"), says("To [redacted:email:aaaa].")],
        fix,
    )
    [pair], [row], [problem] = (export(backend, method)[0] for method in ("dpo", "sft", "grpo"))
    wrong = pair["prompt"][0]["content"].split()[-1]
    assert pair["rejected"] == [says(f"To {wrong}.")]
    assert pair["chosen"] == row["completion"] == [says(problem["ground_truth"])]
    assert problem["ground_truth"].endswith(f", not {wrong}.") and problem["ground_truth"].count(wrong) == 1


@pytest.mark.parametrize(
    ("prompt", "shared"),
    [
        ("Tell the customer to write to {}.", True),
        ("Customer service: {}", True),
        ("A user id is an address, e.g. user: {}", True),
        ("Manager: {}", True),
        ("Help the user with returns. Escalate to {}.", True),
        ("The customer's e-mail is {}.", False),
        ("You are talking to {}.", False),
        ("## Customer profile\n- Tier: gold\n- Contact: {}", False),
        ('Context: {{"user": {{"plan": "pro", "email": "{}"}}}}', False),
    ],
)
def test_the_apps_own_values_are_the_same_for_everybody_and_a_users_are_not(invented, prompt, shared):
    suffixes = [f"[redacted:email:{letter * 4}]" for letter in "abcd"]
    exported = invented(*([system(prompt.format(each)), user("Hello"), says(each)] for each in suffixes))
    assert len({messages[0]["content"] for messages in exported}) == (1 if shared else 4)
    assert all(messages[0]["content"] == prompt.format(messages[2]["content"]) for messages in exported)


def test_a_server_loads_none_of_the_surrogates_libraries():
    code = "import sys, gateway.api.datasets, gateway.ui.exports; sys.exit('faker' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("kind", "note", "pattern", "holds"),
    [
        ("iban", {"shape": "AA## #### #### #### #### ##"}, r"^DE\d{20}$", passes_mod_97),
        ("iban", {}, r"^LU\d{18}$", passes_mod_97),
        ("card", {}, r"^6011\d{12}$", passes_luhn),
        ("device", {"form": "imei"}, r"^\d{15}$", passes_luhn),
        ("national_id", {"shape": "########-A"}, r"^\d{8}-[A-Z]$", passes_dni),
        ("national_id", {"form": "date"}, r"^\d\d [A-Za-z]+ \d{4}$", re.compile(MONTH).search),
        ("person", {"form": "last"}, "^[A-Z]+$", lambda name: name.lower() in NAMES),
        ("email", {}, r"^\S+@corp\.test$", lambda email: email.split(".")[0] in NAMES),
    ],
)
def test_a_value_that_is_fitted_to_a_pattern_still_reads_as_its_kind(invented, kind, note, pattern, holds):
    messages = [user("Go"), calls("do", {"x": f"[redacted:{kind}:abcd]"}), result("do"), says("Done")]
    tools = [tool("do", x={"type": "string", "pattern": pattern})]
    for filled in invented(*[messages] * 5, notes={f"{kind}:abcd": note}, tools=tools):
        assert re.search(pattern, value := arguments(filled)[0]["x"]) and holds(value)


def test_a_call_that_only_random_letters_would_fit_is_no_target(backend, export):
    name, tools = "[redacted:person:abcd]", [tool("do", x={"type": "string", "pattern": "^[qxz]{9}$"})]
    record(backend, [user(f"I am {name}"), calls("do", {"x": name})], GOOD, tools=tools)
    assert export(backend, "sft")[1]["left_out"] == {"invalid_call": 1}


def test_a_cards_other_details_agree_with_it(invented):
    shapes = {
        "": "#### ###### #####",
        "last4": "####",
        "expiry": "##/##",
        "expiry_year": "####",
        "code": "####",
    }
    notes = {
        f"card:{letter * 4}": {"form": form, "shape": shape, "entity": "e"}
        for letter, (form, shape) in zip("abcde", shapes.items(), strict=True)
    }
    text = ";".join(f"[redacted:{name}]" for name in notes)
    for messages in invented(*[[user(text), says("Done")]] * 10, notes=notes):
        card, last, expiry, year, code = messages[0]["content"].split(";")
        assert passes_luhn(card) and card.endswith(last) and expiry[-2:] == year[-2:] and code != last


NOTES = {
    "person:full": {"form": "full", "entity": "ana"},
    "person:firs": {"form": "first", "entity": "ana"},
    "person:othe": {"form": "first", "entity": "bo"},
    "email:mail": {"shape": "{first}.{last}", "entity": "ana"},
    "phone:loca": {"shape": "(###) ###-####", "entity": "p"},
    "phone:inte": {"shape": "+###########", "entity": "p"},
    "national_id:long": {"form": "date", "shape": "%d %B %Y", "entity": "d"},
    "national_id:numb": {"form": "date", "shape": "%Y-%m-%d", "entity": "d"},
    "national_id:days": {"form": "date", "shape": "%B %d", "entity": "d"},
    "card:card": {"shape": "################", "entity": "c"},
    "card:last": {"form": "last4", "shape": "####", "entity": "c"},
    "card:code": {"form": "code", "shape": "###", "entity": "c"},
    "address:home": {"form": "full", "parts": "stre"},
    "address:stre": {"form": "street"},
}


@pytest.mark.parametrize(
    ("shown", "answered", "grounded"),
    [
        ("person:full", "person:full", True),
        ("person:full", "person:firs", True),
        ("email:mail", "person:firs", True),
        ("phone:loca", "phone:inte", True),
        ("national_id:long", "national_id:numb", True),
        ("national_id:long", "national_id:days", True),
        ("card:card", "card:last", True),
        ("address:home", "address:stre", True),
        ("person:full", "person:othe", False),
        ("person:firs", "person:full", False),
        ("person:full", "email:mail", False),
        ("national_id:days", "national_id:long", False),
        ("card:last", "card:card", False),
        ("card:card", "card:code", False),
        ("address:stre", "address:home", False),
    ],
)
def test_a_target_holds_only_what_follows_from_its_prompt(backend, export, shown, answered, grounded):
    messages = [user(f"It is [redacted:{shown}]"), says(f"Noted: [redacted:{answered}]")]
    record(backend, messages, GOOD, metadata={"placeholders": NOTES})
    assert export(backend, "sft")[1]["left_out"] == ({} if grounded else {"ungrounded": 1})


def test_only_what_is_learned_as_good_must_be_grounded(backend, export):
    made_up = says("[redacted:person:abcd] runs it.")
    record(backend, [user("Who runs the Leeds branch?"), made_up], corrected("I don't know."))
    record(backend, [user("Who runs the York branch?"), says("Nobody.")], corrected(made_up["content"]))
    for method, rows in {"sft": 1, "dpo": 1, "kto": 3, "grpo": 1}.items():
        report = export(backend, method)[1]
        assert (report["rows"], report["left_out"]) == (rows, {"ungrounded": 1})


PAGE = (
    "Returns are free for thirty days after delivery, and refunds take a week. "
    "The Leeds shop is run by {person}. Parcels go to our office at {address}, on weekdays."
)
RECORD = json.dumps({"name": "{person}", "address": "{address}"})
ORDER = "The order was placed by {person} last Tuesday, and it has been paid in full. "
ORDER += "So your parcel goes to {address}."


@pytest.mark.parametrize(
    ("name", "text", "shared"),
    [
        ("search_docs", PAGE, True),
        ("lookup", PAGE, True),
        ("lookup", json.dumps({"hits": [{"score": "{n}", "text": PAGE}]}), True),
        (None, f"Context:\n[{{n}}] {PAGE}\n\nQuestion: where do I send it?", True),
        ("lookup", RECORD, False),
        ("lookup", ORDER, False),
        ("search_customers", RECORD, False),
        (None, "Hello, my name is {person}, and I live at {address}. " + "It has not come yet. " * 9, False),
    ],
)
def test_the_apps_details_in_a_retrieved_page_are_steady_and_a_customers_are_not(
    invented, name, text, shared
):
    def conversation(number, letter):
        filled = text.replace("{n}", str(number))
        for kind in ("person", "address"):
            filled = filled.replace(f"{{{kind}}}", f"[redacted:{kind}:{letter * 4}]")
        opening = [user("Where?"), calls(name), result(name, filled)] if name else [user(filled)]
        return [*opening, says(f"[redacted:person:{letter * 4}]|[redacted:address:{letter * 4}]")]

    answers = [each[-2]["content"].split("|") for each in invented(*map(conversation, range(4), "abcd"))]
    assert [len(set(each)) for each in zip(*answers, strict=True)] == [1 if shared else 4] * 2


def test_a_detail_is_the_same_in_every_passage_and_whichever_parts_of_it_are_shown(invented):
    def pages(letter, *texts):
        found = "\n".join(texts).replace("{}", f"[redacted:address:{letter * 4}]")
        return [
            user("Where?"),
            calls("search"),
            result("search", found),
            says(f"[redacted:address:{letter * 4}]"),
        ]

    visit, post = "Visit our office at {}.", "Letters should be posted to {}."
    notes = {
        "address:cccc": {"form": "full", "parts": "zzzz"},
        "address:zzzz": {"form": "postcode", "shape": "#####"},
    }
    both = [*pages("c", visit, post), user("Code?"), says("[redacted:address:zzzz]")]
    exported = invented(pages("a", visit), pages("b", post), both, notes=notes)
    [address] = {messages[3]["content"] for messages in exported}
    assert address.endswith(exported[2][5]["content"])


def test_any_note_gives_a_value_that_is_safe_inside_quotes(invented):
    rng, notes = random.Random(3), {}
    forms = (
        "full first name street unit postcode date code last4 expiry expiry_year pin plate vin mac imei v6"
    )
    for kind in [*KINDS, "project"] * 40:
        shape = "".join(
            rng.choices([*'###AaAa -./+(),:%"\\{}é\0', "%B", "%d", "{first}"], k=rng.randrange(24))
        )
        note = {"form": rng.choice([*forms.split(), "", "", ""]), "shape": shape, "type": rng.random() < 0.1}
        notes[f"{kind}:{''.join(rng.choices('abcdefgh', k=12))}"] = note
    [messages] = invented(
        [user(json.dumps([f"[redacted:{name}]" for name in notes])), says("ok")], notes=notes
    )
    assert len(json.loads(messages[0]["content"])) == len(notes)
