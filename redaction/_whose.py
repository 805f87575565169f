"""Whose is it? Signs that a value belongs to somebody in the conversation, to the app, or to everybody."""

import re
from collections.abc import Callable
from functools import cache
from itertools import islice

from redaction._doubts import Place
from redaction._known import wording
from redaction._known.words import is_common
from redaction._literals import Literals
from redaction._own_text import names_the_assistant
from redaction._rules import vocabulary
from redaction._scan import Scan
from redaction._types import STRONG, Candidate


class Sign:
    """Each is a bit of an entity's `signs`."""

    CLAIMED = 1 << 0  # "My name is", or a field that holds nothing else.
    PERSONAL = 1 << 1  # Asked for, greeted, somebody's relation, or beside contact details.
    RECORDED = 1 << 2  # Under a label that people and things share, or party to a booking or a payment.
    ASSISTANT = 1 << 3
    OFFERED = 1 << 4  # A company's contact, which the app gave out.
    APP = 1 << 5  # The app's product or wording, or a kept field's value.
    THING = 1 << 6  # Under a label such as "city".
    LISTED = 1 << 7
    SHARED = 1 << 8  # Listed, but many ordinary people have it.
    OFFICE = 1 << 9  # Introduced as a public person, cited, or the answer to a question of general knowledge.
    TOPIC = 1 << 10  # Among the words of history, art or sport, in text that is not about its writer.
    TOPICS = 1 << 11
    PEERS = 1 << 12  # The same, among well-known people or very many such words.
    TOLD = 1 << 13  # The assistant brought it up, among well-known people or such words.
    IMPERSONAL = 1 << 14  # A date of birth that may be a fact about whoever was named before it.
    GOODS = 1 << 15  # Before a word such as "bookcase".


_IN_DOUBT = 1.0
_PRIVATE = {Sign.CLAIMED: 30, Sign.PERSONAL: 7, Sign.RECORDED: 1.5}
_PUBLIC: dict[int, float] = dict.fromkeys([Sign.ASSISTANT, Sign.APP, Sign.OFFERED], 10)
_PUBLIC |= {Sign.LISTED: 2, Sign.OFFICE: 1.5, Sign.TOLD: 1.1, Sign.PEERS: 0.75, Sign.SHARED: 0.5}
_PUBLIC |= {Sign.GOODS: 3, Sign.TOPIC: 0.3, Sign.TOPICS: 0.4}
PRIVATE = Sign.CLAIMED | Sign.PERSONAL
RENOWNED = Sign.LISTED | Sign.SHARED | Sign.OFFICE | Sign.TOLD
#: These count only where a value first appears: the assistant also repeats what the user gave.
AT_FIRST = Sign.TOLD | Sign.OFFERED
_NEARBY, _STRETCH, _LONGEST_QUIZ = 160, 500, 400
_SENTENCE = 8  # In words.
_NAME_BEFORE = re.compile(r"(?:[A-ZÀ-Þ][^\W\d_]*+\.? ){0,3}\Z")
_NAME_AFTER = re.compile(r"(?: [A-ZÀ-Þ][^\W\d_]++){0,2}")
_IN_A_RECORD = re.compile(r"""(?:[:=,] ?["']|[=,\t]|\| )\Z""")
# What follows a paper's author: "and Tversky (1979)", ", J., Lee, K. (2019)", "et al." or a title.
_CITED = re.compile(
    r"(?:\.?,? (?:&|(?:[A-Z]\.-? ?){0,2}[A-Z]\b|[A-Z][\w'’-]{1,20}+|[a-z]{1,3}+(?= [A-Z]))){0,24}?"
    r"""(?:\.?,? (?:et al\b|\((?:19|20)\d\d[a-z]?[),])|, (?:19|20)\d\d[a-z]?[);]"""
    r'|(?P<title>\. ["“][^"”\n]{10,200}+["”] [^\n"“]{0,100}?(?:\(|, )(?:19|20)\d\d[).,]))'
)
_TITLE_WORD = r"(?:[A-Z][\w'’.]*+|[a-z]{1,3}+)"
_TITLE_BEFORE = re.compile(rf'(?<=\w )["“*]((?:(?=[A-Z]){_TITLE_WORD} (?:{_TITLE_WORD} ){{0,6}})?)\Z')
_TITLE_AFTER = re.compile(rf"""((?:['’]s)?(?: {_TITLE_WORD}){{0,6}})[.,!?]?["”*]""")
_TOLL_FREE = re.compile(
    r"1?8(00|33|44|55|66|77|88)\d{7}|(?:\d\d0?|0)80[08]\d{6,7}|(?:61|91)?1800\d{6,7}|0120\d{6}"
)


@cache
def stays(signs: int) -> bool:
    """The strongest sign that it is private, against all that it is not. In doubt, it goes."""
    private = max((weight for sign, weight in _PRIVATE.items() if signs & sign), default=0)
    return _IN_DOUBT + private < sum(weight for sign, weight in _PUBLIC.items() if signs & sign)


def of_a_name(at: Place, question: str) -> int:
    """Signs in the words around it."""
    before, after = at.before, at.after
    if names_the_assistant(at):
        return Sign.ASSISTANT
    if before["introduces"] == 0:
        return Sign.PERSONAL if at.role in ("system", "assistant") else Sign.CLAIMED
    is_mine = 1 <= before["mine"] <= 3 and min(before["about?"], before["preposition"]) > before["mine"]
    is_mine |= after["mine"] <= 1 <= after["preposition"] and min(after["relation"], after["served"]) <= 3
    is_mine |= before["relation"] <= 1 and before["mine"] <= 6
    lead = at.text[max(0, at.start - 6) : at.start]
    is_signed = not at.line.strip() and lead.rstrip().endswith((",", "--"))
    is_named = (before["introduces?"] == 0 or after["speaking"] == 0) and at.role != "assistant"
    if is_mine or is_signed or is_named or before["served"] <= 1 or before["greeting"] == 0:
        return Sign.PERSONAL
    asked = wording.words_of(question[-_NEARBY:]) if question and at.role != "assistant" else []
    asked = asked if asked and not wording.among(asked, "public") else []
    if asked and wording.among(asked, "asks_name"):
        return Sign.PERSONAL
    is_party = before["about"] > 0 and before["dealing?"] <= (_SENTENCE if before["about?"] else 2)
    is_party |= before["about?"] > 0 and after["dealing?"] <= _SENTENCE
    is_party |= before["addressed"] == 0 and ":" in lead
    is_party |= 0 in (before["contacted"], before["served?"], before["title"] + len(at.words) - 1)
    is_asked = bool(asked and wording.among(asked, "name_label", "dealing", "served"))
    if asked and wording.among(asked, "asks_who") and not wording.among(asked, "about"):
        is_asked |= bool(wording.among(asked, "me", "mine"))  # "Who should I write to?"
    return Sign.RECORDED * (is_party or is_asked)


class Setting:
    """What a text is about. `asked` is the question that it answers, if it is the assistant's."""

    def __init__(self, text: str, asked: str) -> None:
        self.asked, self._text = asked, text
        opening = wording.after(asked or text, 0)
        self._topics = {-1: wording.among(wording.words_of(asked), "public") if asked else set()}
        is_a_quiz = opening["quiz"] == 0 or (opening["quiz?"] == 0 and self.topics(0) > 0)
        self.is_a_quiz = is_a_quiz and opening["preposition"] != 2

    def topics(self, position: int) -> int:
        """How many different words of public life stand in the stretches around a position."""
        near = range(max(0, position // _STRETCH - 1), position // _STRETCH + 2)
        for at in (at for at in near if at not in self._topics):
            self._topics[at] = wording.among(
                wording.words_of(self._text[at * _STRETCH : (at + 1) * _STRETCH]), "public"
            )
        return len(self._topics[-1].union(*map(self._topics.__getitem__, near)))


def of_renown(at: Place, setting: Setting, peers: int, renown: int) -> int:
    """Signs that a name is a well-known person's. `renown` is LISTED, SHARED or none."""
    count, asked = setting.topics(at.start), setting.asked
    # "England captain X", or "X, the England captain".
    is_apposed = at.text.startswith(",", at.end) and at.after["article"] == 0 and at.after["office?"] <= 3
    has_a_post = len(at.words) > 1 and (at.before["office?"] == 0 or is_apposed)
    is_credited = at.before["office"] == 0 or bool((has_a_post or _is_in_a_title(at)) and (count or renown))
    if cited := _CITED.match(at.text, at.end):
        is_credited |= len(at.words) == 1 or "," in at.value or bool(cited["title"])
    signs = Sign.OFFICE * (is_credited or (setting.is_a_quiz and at.start < _LONGEST_QUIZ))
    signs |= Sign.TOPIC * (count > 0) | Sign.TOPICS * (count > 1)
    # An essay's own author heads a line, or follows "by".
    if renown or (len(at.words) > 1 and at.line.strip() and at.before["credit"]):
        signs |= Sign.PEERS * (count > 3 or peers > 1 or bool(peers and (count or len(at.words) == 1)))
    signs |= Sign.TOLD * (at.role == "assistant" and (count > 1 or peers > 0))
    if signs:  # They count only in text that is not about its writer or her dealings.
        said = wording.words_of(f"{asked} {at.text[max(0, at.start - _NEARBY) : at.end + _NEARBY]}")
        own = "mine" if is_credited or at.role == "assistant" else "me"  # "Find me films starring"
        signs *= not wording.among(said, own, "served", "dealing")
    return renown | signs


def _is_in_a_title(at: Place) -> bool:
    """As in "The Seven Husbands of Evelyn Hugo", with its quotes."""
    if not (opening := _TITLE_BEFORE.search(at.line)):
        return False
    closing = _TITLE_AFTER.match(at.text, at.end)
    return bool(closing and any(map(is_common, f"{opening[1]}{closing[1]}".lower().split())))


def in_own_text(name: str, own: str, is_name: Callable[[str], bool], is_sure: bool) -> int:
    """What the app's prompts and schemas make of a name that was found in the conversation."""
    words = name.split()
    if len(words) > 1 and all(is_common(word.lower()) for word in words) and f" {name.lower()}" in own:
        return Sign.APP
    places = list(islice(Literals({name: "person"}).find(own, None), 8))
    for start, end, _ in places:
        first, last = _NAME_BEFORE.search(own, max(0, start - 40), start), _NAME_AFTER.match(own, end)
        assert first and last
        if any(
            names_the_assistant(Place(own, at, last.end(), "system", is_name))
            for at in {start, first.start()}
        ):
            return Sign.ASSISTANT
    is_plain = not name.istitle() and all(is_common(w.lower()) or (w.isupper() and len(w) < 6) for w in words)
    is_a_word = bool(places) and name.isascii() and (is_plain or not is_sure)
    return Sign.APP * (is_a_word and not any(map(is_name, words)))


def of_a_value(scan: Scan, role: str, found: Candidate) -> int:
    """Signs for what is no name: a company's own contacts, a public resolver, a fact about somebody."""
    start, end, kind = found[:3]
    text, value = scan.text, scan.text[start:end]
    if kind not in ("national_id", "email", "phone"):
        return Sign.APP * (kind == "ip" and value.lower() in vocabulary("resolver"))
    lead = f"{scan.field} {text[max(0, start - 80) : start]}"
    is_a_field = bool(scan.field or _IN_A_RECORD.search(lead[-3:]))
    is_on_a_form = role != "assistant" and lead.rstrip().endswith(":")
    if found.form == "date" and not (scan.question or is_a_field or is_on_a_form):
        return Sign.IMPERSONAL * (wording.before(text, start).least("me your subject served relation") > 12)
    # A small firm's owner reads its info@ herself, and nobody's own number is toll-free.
    is_toll_free = kind == "phone" and _TOLL_FREE.fullmatch(re.sub(r"\D", "", value))
    mailbox = vocabulary("role_mailbox").get(value.partition("@")[0].lower()) if kind == "email" else None
    if mailbox is None and not is_toll_free:
        return 0
    before = wording.before(lead, len(lead))
    is_somebodys = (
        min(before["mine"], before["served"], before["your?"] + 2) <= 5 and before["preposition"] > 0
    )
    if role not in ("system", "assistant", "schema"):
        is_somebodys |= is_a_field or (found.score >= STRONG and not mailbox)
    if is_somebodys and min(before["us"], before["role_mailbox"]) > 4:
        return Sign.CLAIMED
    # Of a text that nobody is known to have said, the wording must tell.
    is_offered = role not in ("user", "call") if role else mailbox or before["us"] <= 4
    return Sign.OFFERED * bool(is_offered)
