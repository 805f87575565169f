import re
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redaction import Span
from redaction._errors import RedactionTimeout
from redaction._names._spans import BATCH, tag_all
from redaction._scan import MASK, Scan
from redaction._view import View
from tests.redaction.helpers import is_doubted, with_names

PLACEHOLDER = "[redacted:person:kqzx]"
# Names stand between « and ».
PROSE = [
    "Please send the contract to «Priya Raman» by Friday.",
    "«Oluwaseun Adeyemi» flew from Lagos to Berlin.",
    "can you ask «oksana tkachenko» about the invoice",
    "my name is «thandiwe»",
    "THE CARD BELONGS TO «MARIA GONZALEZ».",
    "«José de la Cruz-Ortega» met «Sinéad O'Connor».",
    "«Łukasz Żółkiewski» and «Nguyễn Thị Hương» signed it.",
    "«Jose\u0301 Garci\u0301a» is late.",
    "It was «J. R. Hartley»'s book.",
    "Dr. «Okonkwo» will see you now.",
    "Hi «Mark», mark it as done.\n\nThanks,\n«Peeter»",
    "Please email «Ольга Смирнова» today.",
    "Lunch with «王小明» at noon.",
    "Send it to «محمد علي» please.",
    "It is signed by Mrs. «Amara Nwosu» PhD.",
    "«Garcia», «Burton» and «Davis» were there.",
    "🎉 «Emma» won",
    "«Della Street» is my aunt",
    "@«Priya Venkataraman» can you look?",
    "It works now.\n\nThanks,\n«raj»",
    "«Xiomara Quispe» llamó ayer por la tarde para cancelar.",
    "Oi, aqui é a «Fernanda Albuquerque» do financeiro",
    "Ho ricevuto la fattura di «Giulia Bianchi» ieri.",
    "Hablé con el gerente sobre el contrato de «Xiomara Quispe».",
    "Last week «van der Sloot» said that it was a joke.",
    "The reviews have dimmed «McAuliffe»'s hopes, and «DiNapoli»'s too.",
    "2025-03-01T10:00:00Z INFO User «Lidia Cavanna» logged in",
]
STRUCTURE = [
    '{"name": [{"family": "«Doe»", "given": ["«Jane»"]}]}',
    '{"first_name": "«Hope»", "lastName": "«green»", "city": "Charlotte"}',
    '{"name": "«Sien Vermeire»", "email": "s@example.org"}',
    '{"attendees": ["«Aivar Soo»", "«Febi Napitupulu»"]}',
    '{"task": "Call «Maria Rossi»", "event_name": "Dinner with «Tom Becker»"}',
    'id,surname,city\n1,«Young»,Austin\n2,"«de Vries»",Florence\n',
    "id\tgiven name\tplan\r\n1\t«Summer»\tPro\r\n",
    ",first,last\n0,«Sunny»,«Field»\n",
    "| Owner | State |\n|---|---|\n| «Ayinde Ogunbo» | Open |\n",
    "INSERT INTO t (id, last_name, city) VALUES (1, '«O''Neill»', 'Lincoln'), (now(), '«Stone»', 'York');",
    "<user><family-name>«Rivers»</family-name><city>Victoria</city></user>",
    "customer:\n  full_name: «anselm kirchner»\n  plan: Gold\n",
    "Author: «Taneli Hukkinen» <t@example.org>\nSigned-off-by: «li wei» <l@example.org>",
    "level=info customer=«Rosl Lübs» amount=12",
    '{"customer": "«Dr. Ilse Brandt»"}',
    "SELECT id FROM users WHERE last_name LIKE '%«Young»%' OR surname IN ('«Stone»', '«Hill»')",
    "To: «Okoye», «Chinedu» <c@example.org>; «Lam», «Vicky» <v@example.org>",
    "Name: «Will Park»",
    "Passenger: «BRANDT/ILSE»",
    "Patient: «Demir, Ganiye»\nWard: 4",
    '{"last_name": "«田中»", "first_name": "«प्रिया»"}',
]
LANGUAGES = [
    "Die Unterlagen hat «Annegret Vollmer» gestern in Kassel abgegeben.",
    "Le colis destiné à «Maëlle Guivarch» est revenu de Brest.",
    "Il preventivo lo ha firmato «Ottavia Brambilla» a Bergamo.",
    "Gisteren heeft «Sjoerd van Dijk» de sleutels in Zwolle opgehaald.",
    "Umowę podpisała wczoraj «Jadwiga Wiśniewska» w Radomiu.",
    "Nycklarna ligger hos «Torbjörn Sjöqvist» i Umeå.",
    "Документы нужно отдать «Тимофею Разумовскому» в Казани.",
    "وصلت رسالة من «ليلى الخطيب» في عمان أمس.",
    "यह चिट्ठी «सुनीता वर्मा» ने जयपुर से भेजी थी।",
    "鍵は横浜の«長谷川美咲»さんが持っています。",
    "열쇠는 부산에 있는 «박서준»이 가지고 있어요.",
    "钥匙在杭州的«陈雅婷»那里。",
]
ADDRESSES = [
    "The van is outside «48 Larkspur Road» now.",
    "Das Paket liegt in der «Ahornstraße 12» bereit.",
    "包裹在«北京市朝阳区建国路88号»等你。",
]
NO_NAMES = [
    "Swap the Fleece Jacket for the Canvas Duffel, and keep the Pour Over Kettle.",
    "He has Addison's disease, and the Wilcoxon test was not significant.",
    "Chapter 3 The Long Road, 5 Best Practices, 404 Not Found",
    '{"name": "get_weather", "arguments": {"city": "San Francisco"}}',
    '{"name": "Premium Plan", "owner": "Platform Team", "customer": "Acme Corp"}',
    '{"first_name": {"type": "string"}, "last_name": "", "author": "unknown"}',
    "def greet(first_name: str, last_name=None):\n    first_name = form.first_name\n    owner = user\n",
    "class Parser(Visitor):\n    first_name = models.CharField(max_length=30)\n",
    "Ask Claude Code to fix the Jenkins job, then deploy Django and Kafka.",
    "Person(first_name=fname, surname=row.zed)\nlast_name = ln\nclient: langsmith.Client",
    "She works for Garcia, Burton and Davis. Mathews and Sons is next door.",
    "from tokens import Error, Whitespace\n\nRULES = [(SPACE, Whitespace), Token(T.Linebreak, 1)]",
    "Once it is full, the kubelet will drop any data. It needs a MacBook.",
    "v3 auth md5 Bramble41fence priv des 56 Heron77pier",
    "Vielen Dank für Ihre Hilfe.",
    "void greet(@Nullable String text, @Autowired Repository repo) {}",
    "if first_name != other or name in ('json', 'yaml'):\n    owner = 'HTTP/TLS'",
    "Sort them by Levenshtein distance.",
    "The train from Paris reaches New York Avenue on Monday.",
    "See /home/maria/notes.txt and call maria_id().",
    "Die Rechnung wurde nicht bezahlt, weil das Konto gesperrt ist.",
    "",
]


@pytest.fixture(scope="module")
def names():
    return with_names()._reader.names


def unmark(marked):
    return re.sub("[«»]", "", marked)


def replace(text, spans, template):
    for start, end, _ in reversed(spans):
        text = text[:start] + template.format(text[start:end]) + text[end:]
    return text


def scan(text, label=""):
    return Scan(text.replace(PLACEHOLDER, MASK * len(PLACEHOLDER)), View(text), label, None)


def find(names, text, label=""):
    return [Span(*each[:3]) for each in names.find([scan(text, label)])[0] if each.score >= 0.5]


TAKES_A_NEIGHBOUR = pytest.param(
    "यह पार्सल «सुनीता वर्मा» ने जयपुर से भेजा था।",
    marks=pytest.mark.xfail(reason="a loanword beside a name goes with it, in a script without capitals"),
)


@pytest.mark.parametrize("marked", [*PROSE, *LANGUAGES, *STRUCTURE, *NO_NAMES, TAKES_A_NEIGHBOUR])
def test_exactly_the_names_are_found(names, marked):
    spans = find(names, unmark(marked))
    assert replace(unmark(marked), spans, "«{}»") == marked
    assert {span.kind for span in spans} <= {"person"}


@pytest.mark.parametrize("marked", ADDRESSES)
def test_a_street_address_is_found_whole(names, marked):
    (span,) = find(names, unmark(marked))
    assert (replace(unmark(marked), [span], "«{}»"), span.kind) == (marked, "address")


@pytest.mark.parametrize("marked", PROSE + LANGUAGES)
def test_a_second_pass_finds_nothing(names, marked):
    text = unmark(marked)
    assert find(names, replace(text, find(names, text), "[redacted:person:kqzx]")) == []


@pytest.mark.parametrize(
    ("label", "value", "is_name"),
    [
        ("last_name", "Long", True),
        ("", "Long", False),
        ("billingFirstName", "winter", True),
        ("name", "Maria Rossi", True),
        ("customer_name", "Will Brown", True),
        ("customer_name", "Acme Corp", False),
        ("name", "search_files", False),
        ("tool_name", "Oscar", False),
        ("city", "Charlotte", False),
        ("first_name", "N/A", False),
        ("first_name", "Your first name", False),
        ("insured", "KING, ROBERT", True),
        ("member", "Gold, Platinum", False),
        ("фамилия", "Мороз", True),
    ],
)
def test_the_key_above_a_value_is_evidence(names, label, value, is_name):
    assert find(names, value, label) == ([(0, len(value), "person")] if is_name else [])


def test_a_columns_header_is_evidence_however_far_above_it_stands(names):
    text = "surname,city\n" + "n/a,n/a\n" * 30 + "Young,Charlotte"
    assert replace(text, find(names, text), "«{}»").endswith("a\n«Young»,Charlotte")


@pytest.mark.parametrize(
    ("word", "is_name"), [("Priya", True), ("Kowalski", True), ("Street", False), ("Will", False)]
)
def test_a_lone_word_is_a_name_only_if_it_is_nothing_else(names, word, is_name):
    assert names.is_name(word) == is_name


def test_a_name_beside_a_placeholder_is_still_found(names):
    text = "[redacted:person:kqzx] and Priya Raman"
    assert find(names, text) == [(text.index("Priya"), len(text), "person")]


def test_the_gate_spares_the_tagger_plain_text_and_loses_no_name(names, monkeypatch):
    tagger, read = names._tagger, []
    texts = [unmark(marked) for marked in PROSE + LANGUAGES + STRUCTURE + ADDRESSES]
    gated = [find(names, text) for text in texts]
    monkeypatch.setattr(tagger, "read", lambda *given: read.append(given))
    assert (find(names, "It was late, and the parcel had still not come. " * 20), read) == ([], [])
    monkeypatch.undo()
    monkeypatch.setattr(tagger, "_gate", None)
    assert gated == [find(names, text) for text in texts]


def test_results_do_not_depend_on_batch_order_or_threads(names):
    scans = [scan(unmark(marked)) for marked in PROSE + LANGUAGES + STRUCTURE + NO_NAMES]
    expected = [names.find([one])[0] for one in scans]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(names.find, [scans, scans[::-1]] * 2)) == [expected, expected[::-1]] * 2


def test_a_name_is_found_once_and_whole_wherever_a_long_text_is_cut(names):
    filler = "Nothing happened today. " * 400
    for length in range(BATCH - 30, BATCH + 5):
        text = f"{filler[: length // 24 * 24]:{length}}Then Oluwaseun Adeyemi called. {filler}"
        assert [text[start:end] for start, end, _ in find(names, text)] == ["Oluwaseun Adeyemi"]


def test_a_deadline_that_passes_midway_raises(names):
    with pytest.raises(RedactionTimeout):
        names.find([scan("Ask Zorvath Quillby. " * 400_000)], time.monotonic() + 0.05)


FRAGMENTS = [
    *"name first_name Author VALUES Maria van J Mr Zorvath 王明 İ ʻ [redacted:person:kqzx] <a@b.c>".split(),  # noqa: SIM905
    *" \n\t,.:='\"()[]<>|-\\\0\u0301\uffff\u200b",
    " ",
]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=25),
    st.sampled_from(["", "surname"]),
)
def test_spans_are_ordered_and_keep_clear_of_placeholders(names, fragments, field):
    text = "".join(fragments)
    spans = find(names, text, field)
    offsets = [offset for span in spans for offset in span[:2]]
    assert offsets == sorted(offsets) and all(start < end for start, end, _ in spans)
    assert all(0 <= offset <= len(text) for offset in offsets)
    assert replace(text, spans, "").count("[redacted:person:kqzx]") == text.count("[redacted:person:kqzx]")


@pytest.mark.parametrize("word", ["nil", "LUTs", "IANA standard"])
def test_a_literal_or_an_acronym_is_nobody_whatever_the_tagger_says(word):
    assert is_doubted(f"Ask «{word}» about it.")


def test_a_listed_file_needs_a_surer_name_however_long_its_lines_are():
    class Unsure:
        def tag(self, text, tokens, deadline):
            words = [text[start:end] for start, end in zip(tokens.starts, tokens.ends, strict=True)]
            return np.array([(0.6 * (word == "Zorvath"), 0) for word in words])

    line = "it goes on " * 20 + "and Zorvath writes the file " + "and so on " * 20
    in_prose, in_listing = tag_all(Unsure(), [line, f"notes\n     1\t{line}"], None)
    assert (len(in_prose), in_listing) == (1, [])


def test_the_address_in_a_gnu_licence_stays():
    notice = "write to the Free Software\nFoundation, Inc., 51 Franklin St, Fifth Floor, Boston, MA"
    assert with_names().redact(notice).text == notice


def test_an_illness_named_by_a_possessive_stays_and_its_namesake_goes():
    redactor = with_names()
    for text in ("My father has had Parkinson's since May.", "Is it Crohn's?", "She lives with Hashimoto's."):
        assert redactor.redact(text).text == text
    for text in ("We had dinner at Mrs. Parkinson's.", "Ask whether Hashimoto's wife has signed."):
        assert redactor.redact(text).counts == {"person": 1}


@pytest.mark.parametrize(
    ("case", "is_a_thing"),
    [
        ("try «Kalman» filters here", True),
        ("a positive «Okafor» sign", True),
        ("«Varga» syndrome runs in the family", True),
        ("the «Varga-Okafor» U test", True),
        ("what do «Kirchhoff»'s rules say", True),
        ("«Hashimoto»'s thyroiditis", True),
        ("I have «Sjögren»'s.", True),
        ("is «Diffie–Hellman» enough", True),
        ("«van der Waals» forces", True),
        ("el teorema de «Bayes»", True),
        ("ask «Dijkstra» about it", False),
        ("Dr. «Kalman»'s method", False),
        ("«Anna Kalman» filters them", False),
        ("«Okafor»'s algorithm is slow", False),
        ("«Shannon»'s number is below", False),
        ("«Tukey»'s test results came back", False),
        ("have «Huffman» sign the form", False),
        ("«Jean-Luc» tests daily", False),
        ("invite «Lloyd-Fisher» too", False),
        ("customer: «Kalman» filter", False),
    ],
)
def test_a_thing_named_after_somebody_stays_and_somebody_does_not(case, is_a_thing):
    assert is_doubted(case) is is_a_thing


@pytest.mark.parametrize(
    ("case", "is_code"),
    [
        ("see «JobSpec» there", True),
        ("see «MCPAuth» there", True),
        ("see «GenAI» there", True),
        ("thanks @«StephJWA»", False),
        ("see «McBride» there", False),
        ("see «DeLong» there", False),
        ("see «SarahBrown» there", False),
        ("import (\n    all_true,\n    «arange»,\n)", True),
        ("Guests:\n    «Priya»,\n    Tomasz,\n", False),
        ("Hello\n    «Priya»,\nhow are you", False),
    ],
)
def test_a_type_or_an_imported_name_is_nobody(case, is_code):
    assert is_doubted(case, "tool") is is_code
