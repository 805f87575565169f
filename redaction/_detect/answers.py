"""What a question asks for, and the value in a bare answer to it."""

from collections.abc import Iterator

from redaction._detect import addresses, labels, logins
from redaction._detect.address_parts import town_at
from redaction._detect.field_names import Secrecy
from redaction._detect.secret_values import is_plain_word, is_secret, several_words, stands_out
from redaction._known.words import is_common
from redaction._rules import Parts, Rule, mention, vocabulary
from redaction._scan import Scan
from redaction._types import LIKELY, STRONG, WEAK, Candidate

_P, _PLACES = Parts("answers"), Parts("places")
_LONGEST_QUESTION, _LONGEST_ANSWER = 2000, 400


def names_earlier(reply: str, question: str) -> str:
    """If a reply calls its speaker's message before it a password: a question to read that one under."""
    is_named = any(map(reply.lower().__contains__, vocabulary("password")))
    is_confirmed = _P.YES.match(reply) and _P.IS_THAT_IT.search(question)
    called = (is_named and _P.THAT_IS_IT.search(reply)) or is_confirmed
    return f"{called['password']}?" if called else ""


def find(scan: Scan) -> Iterator[Candidate]:
    """The values in a short reply that are of a kind that the last questions and requests name."""
    text = scan.text
    if len(text) > _LONGEST_ANSWER:
        return
    if (
        scan.role == "tool"
        and _PLACES.PRINTS_A_SECRET.search(scan.question)
        and (value := _P.PRINTED.fullmatch(text))
    ):
        yield Candidate(*value.span(1), "credential", "places: A Secret printed by a template", STRONG)
    question, has_digits = Scan(scan.question[-_LONGEST_QUESTION:]), bool(_P.DIGIT.search(text))
    taken: list[Candidate] = []
    for rule, hits in question.by_words().items():
        is_numeric = rule.pattern or rule.name == "address"
        if rule.file not in ("answers", "labels") or (is_numeric and not has_digits):
            continue
        sentence = next(filter(None, (_asking(scan, rule, question, *hit) for hit in hits)), "")
        # A plain word in reply to "Have you tried your password?" is no password.
        is_open = rule.kind == "address" or (_P.ASKS.search(sentence) and not _P.YES_OR_NO.match(sentence))
        is_open = is_open or (scan.role == "tool" and not is_common(text.strip().lower()))
        score = LIKELY if rule.check == "identity" else STRONG
        for start, end in _values(scan, rule) if sentence else ():
            if (is_open or not is_plain_word(text[start:end])) and not _P.OF_A_THING.search(text, 0, start):
                taken.append(Candidate(start, end, rule.kind, f"answers: {rule.name}", score, rule.form))
    asked_for = [each for each in taken if each.score == STRONG]
    for each in taken:
        if each.score == STRONG or not any(it.start < each.end and each.start < it.end for it in asked_for):
            yield each


def _asking(scan: Scan, rule: Rule, asked: Scan, start: int, end: int, sure: bool) -> str:
    """The sentence around a label, if it asks. A code that was sent, or a tool's prompt, asks for itself."""
    # An expiry that somebody is asked for is a card's, unless the question says whose else.
    needed = WEAK if rule.form == "expiry" else LIKELY
    if not sure and not (rule.context and labels.weigh(asked, rule, start, end, sure) >= needed):
        return ""
    if rule.kind == "address" and addresses.is_not_postal(asked.before(start, 12)):
        return ""
    question = asked.text
    left = max((each.end() for each in _P.SENTENCE_END.finditer(question, 0, start + 1)), default=0)
    right = _P.SENTENCE_END.search(question, end)
    sentence = question[left : right.start() if right else None]
    is_prompt = rule.form in ("pin", "code") or (scan.role == "tool" and _P.ONE_VALUE.fullmatch(scan.text))
    if _P.ASKS_NO_VALUE.match(sentence) or (rule.file == "answers" and _P.ABOUT_IT.match(question, end)):
        return ""
    return sentence if _P.ASKS.search(sentence) or (is_prompt and not rule.check) else ""


def _values(scan: Scan, rule: Rule) -> Iterator[tuple[int, int]]:
    text, done = scan.text, 0
    if rule.check == "identity":
        if not mention(rule.against).search(scan.question[-_LONGEST_ANSWER:]):
            yield from labels.loose_numbers(text, 0, len(text), rule.regex)
    elif rule.name == "town":
        said = _P.BEFORE_TOWN.search(text)
        if said and (town := town_at(text, said.end())) and not is_common(town.lower()):
            yield said.end(), said.end() + len(town)
    elif rule.pattern or rule.name == "address":
        for start in (match.start() for match in _P.VALUE_START.finditer(text)):
            if start >= done and rule.pattern:
                done = labels.value_end(rule, text, start)
                yield from [(start, done)] if done else ()
            elif start >= done and (span := addresses.starting_at(text, start)):
                done = span[1]
                yield span
    else:
        yield from _secrets_and_logins(scan, rule.name)


def _secrets_and_logins(scan: Scan, name: str) -> Iterator[tuple[int, int]]:
    text, words = scan.text, list(_P.WORD.finditer(scan.text))
    for word in words:
        value, start = word[0], word.start()
        if (
            name == "user_id"
            and value.isupper()
            and mention("thing").search(scan.question[-_LONGEST_ANSWER:])
        ):
            continue  # The booking's code, which was asked for too.
        # A plain word counts only if it is all that was said, or ends "it's ...".
        is_opening = word is words[0] or bool(_P.IT_IS.search(text, 0, start))
        is_all = is_opening and word is words[-1] and value.lower() not in vocabulary("replies")
        is_word = is_all and len(value) > 3 and is_plain_word(value)
        is_said = is_word or (is_all and not value.isalpha())
        if name == "password" and (last := several_words(text, start, name * is_opening)):
            yield start, last
        elif (
            (name == "user_id" and (logins.is_personal(value) or (is_said and logins.is_login(value))))
            or (name == "password" and (is_said or stands_out(value)) and is_secret(Secrecy.PASSWORD, value))
            or (name == "token" and is_secret(Secrecy.TOKEN, value))
            or (name == "token" and is_word and len(value) >= 12 and not is_common(value))
        ):
            yield word.span()
