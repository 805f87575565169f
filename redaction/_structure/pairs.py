"""A label, then its value: env files, YAML, JSON, Markdown, XML, code, query strings and long flags."""

import re
from collections.abc import Iterator

from redaction._randomness import is_code, is_wordy
from redaction._rules import Parts
from redaction._scan import Scan
from redaction._structure.values import Field, Form, argument, bare, quoted

_P = Parts("fields")


def label_at(text: str, hit: int, end: int) -> tuple[int, int]:
    """Where the label lies that holds `hit`. It may be several words, as "Home phone number" is."""
    head = _P.NAME_START.match(text[max(0, hit - 100) : hit][::-1])
    tail = _P.NAME_END.match(text, hit, end + 2)
    assert head
    return hit - head.end(), tail.end() if tail else hit


def read(scan: Scan, label: str, start: int, end: int) -> Iterator[Field]:
    text = scan.text
    link = _P.LINK.match(text, end)
    if not link:
        return
    position, form = link.end(), Form.QUOTED
    if link["sign"] == "=" and (setting := _P.CONNECTION_VALUE.match(text, position)):
        is_first = _P.NEXT_SETTING.match(text, setting.end()) and link[0] == "="
        if is_first or _P.IN_CONNECTION.search(scan.line_before(end - len(label.rpartition(" ")[2]), 120)):
            yield Field(label, *setting.span(setting.lastindex or 0), Form.DELIMITED)
            return
    if link["tag"]:
        # Without its closing tag, <password> is a blank to fill in.
        if _P.OPENS_TAG.search(scan.before(start, 22)):
            yield from element(text, label, position)
        return
    if link["argument"] == "(" and not _P.SETTER.search(label):
        return
    if link["argument"] and link["argument"] != "(" and not _P.LOOKUP.search(scan.before(start, 32)):
        is_pair = scan.before(start, 2)[:1] == "(" and _P.LAST_OF_TWO.match(text, position)
        form = Form.QUOTED if is_pair else Form.GUESS
    if opening := _P.OPENING.match(text, position):
        position = opening.start("quote")
        while True:
            left, right = quoted(scan, position)
            yield Field(label, left, right, form)
            following = opening["list"] and _P.NEXT_ITEM.match(text, right)
            if not following:
                return
            position = following.end()
    elif link["sign"] == ":" and (words := _P.EMPHASIS.match(text, position, position + 256)):
        yield Field(label, *words.span(2), Form.SETTING)
    # After a bare colon, it would be a URL's password or a part of an ARN.
    elif (link["sign"] or link["bar"]) and not (
        link[0] == ":" and scan.before(start, 3).endswith(("://", ":"))
    ):
        yield from _bare_value(scan, label, link)


def element(text: str, label: str, position: int) -> Iterator[Field]:
    if content := _P.ELEMENT.match(text, position):
        yield Field(label, *content.span(content.lastindex or 0))


def _bare_value(scan: Scan, label: str, link: re.Match[str]) -> Iterator[Field]:
    text, name = scan.text, label.rpartition(" ")[2]
    start = link.start() - len(name)
    below = _P.NEXT_LINE.match(text, link.end()) if link["sign"] == ":" else None
    position = (below or link).end()
    tight = link[0] == "="
    in_query = tight and scan.before(start, 1) in ("?", "&")
    end = bare(scan, position, in_query=in_query)
    value = text[position:end]
    if (
        _P.NO_VALUE.match(text, position)
        or (below and (text[end : end + 1] == ":" or "=" in value.rstrip("=")))
        or (value[:1] == "(" and text[end : end + 1] == ":")  # A function's type.
    ):
        return
    if in_query:
        yield Field(label, position, end, Form.PARAMETER)
        return
    if tight and (name.isupper() or name[0] == "-" or scan.before(start, 1) == ";"):
        is_setting = bool(_P.WORD_END.match(text, end)) or not is_code(text[position : end + 1])
    else:
        is_setting = bool(value) and not below and _is_setting(scan, start, name, link, value, end)
    more = _P.MORE.match(text, end) if not value or text.startswith((" ", ", ", ". "), end) else None
    if value or more:
        yield Field(label, position, more.end() if more else end, Form.SETTING if is_setting else Form.LOOSE)


def _is_setting(scan: Scan, start: int, name: str, link: re.Match[str], value: str, end: int) -> bool:
    """Whether an unquoted value is a setting's text, rather than a variable or a type in code."""
    if not _P.LINE_END.match(scan.text, end) and not (link[0] == "=" and scan.text[end : end + 1] == " "):
        return False
    is_numbered = link["sign"] == ":" and value[-1].isdigit() and "(" not in value
    if (is_code(value) and not is_numbered) or ("_" in value and is_wordy(value)) or len(value) < 5:
        return False
    lead = scan.line_before(start, 12)
    if link["bar"] or (link[0] == ":" and lead.endswith(('"', "'"))):
        return False
    if link["sign"] == ":":
        is_type = value[0].isupper() and value.isalpha() and not name[0].isupper() and not lead.strip()
        return not (is_type or _P.BEFORE_A_NAME.search(lead))
    if link[0] == "=":
        return not lead.isspace() and not lead.endswith(("(", ", "))
    return not lead and "." not in name and not value[0].isupper()


def flag(scan: Scan, name: str, position: int) -> Iterator[Field]:
    """The value after `--name `, `ENV name ` and the like."""
    text = scan.text
    left, right = argument(scan, position)
    value = text[left:right]
    # A usage line puts a capitalised name after the flag, and help text goes on with a sentence.
    is_help = value.isalpha() and (value.isupper() or text[position - 2] == " " or value.istitle())
    if not is_help and not _P.SWITCH.search(name):
        ends = text[right : right + 1] in ("", "\n", '"') or text.startswith((" -", " \\"), right)
        is_literal = left > position or not value.isalpha() or ends
        yield Field(name, left, right, Form.QUOTED if is_literal else Form.LOOSE)
