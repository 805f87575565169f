"""The names that a row's fields go by, and how their values are written."""

import ast
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any

from gateway import wire
from gateway.datasets.importing.faults import BadRow, Fault
from gateway.loop.embedded.filters import moment
from gateway.wire.jsonio import Object, identifier, obj

#: For each field, the names that it may have, without case or signs. The first that a row has wins.
NAMES = {
    field: names.split()
    for field, names in {
        "messages": "messages conversations inputmessages contents",
        "question": "prompt question instruction query input inputs usermessage userinput userprompt "
        "userquery userquestion customermessage questions inputtext request problem human q",
        "answer": "completion answer response output outputs assistant reply assistantmessage botresponse "
        "assistantresponse agentresponse answers outputtext responsebody modeloutput solution target a",
        "system": "system systemprompt systemmessage systeminstruction",
        "context": "context",
        "history": "history chathistory",
        "tools": "tools functions",
        "label": "label ktotag",
        "correction": "correction correctedanswer",
        "chosen": "chosen preferredoutput",
        "rejected": "rejected nonpreferredoutput",
        "reason": "reason",
        "ground_truth": "groundtruth expectedoutput",
        "user": "enduser enduserid userapikeyenduserid user userid customerid safetyidentifier",
        "conversation_id": "conversationid sessionid threadid chatid",
        "created_at": "starttime createdat timestamp created createtime datetime date",
        "model": "model modelname",
    }.items()
}
#: Before a field's name, in a row: `--column` chose this value, or none.
CHOSEN = "="
_YES = ("true", "1", "yes", "y", "good", "accepted", "up", "thumbsup", "correct", "👍")
_NO = ("false", "0", "-1", "no", "n", "bad", "rejected", "down", "thumbsdown", "incorrect", "👎")
#: No time in seconds is this large, so it counts thousandths or less.
_FINER_FROM = 1e11
_SLASHED = re.compile(r"(\d\d?)/(\d\d?)/(?=\d\d)")
_DAYS = "%d.%m.%y,%d.%m.%Y,%Y/%m/%d,%d/%m/%Y,%m/%d/%Y,%d/%m/%y,%m/%d/%y,%d-%b-%Y,%d %b %Y,%b %d %Y"
_HOURS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    return re.sub(r"[^\w=]|_", "", name).lower()


def is_given(value: Any) -> bool:
    return value not in (None, "", [], {}) and value == value  # NaN is a gap.


class Fields:
    """An object's fields by any of their spellings. It knows which have not been asked for."""

    def __init__(self, given: Object, place: str = "") -> None:
        self._given, self._place = given, place
        self._names = {plain(name): name for name in reversed(given) if is_given(given[name])}
        self._unread = {name for name in given if is_given(given[name])}

    def peek(self, *names: str) -> Any:
        return next((self._given[self._names[name]] for name in names if name in self._names), None)

    def take(self, *names: str) -> Any:
        for name in filter(self._names.__contains__, names):
            self._unread.discard(self._names[name])
            return self._given[self._names.pop(name)]
        return None

    def drop(self, *names: str) -> None:
        """Count each as read."""
        for name in names:
            self.take(name)

    def field(self, field: str) -> Any:
        return self.take(plain(CHOSEN + field)) if self.is_chosen(field) else self.take(*NAMES[field])

    def is_chosen(self, field: str) -> bool:
        return CHOSEN + field in self._given

    def unread(self) -> set[str]:
        return {self._place + name.removeprefix(CHOSEN) for name in self._unread}


def structured(value: Any) -> Any:
    """The value that a text spells, as a table's cell holds one in JSON or as Python prints it."""
    if type(value) is str and value.lstrip()[:1] in ("[", "{"):
        with suppress(ValueError):
            return wire.loads(value)
        if value.startswith(("[{'", "{'", "[['")):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return wire.loads(wire.dumps(ast.literal_eval(value)))
    return value


def nested(value: Any) -> Object:
    return obj(structured(value))


def yes_or_no(value: Any) -> bool | None:
    word = re.sub(r"[\s_]|\b-\b|[.,]0+$", "", str(value).lower())
    return word in _YES if word in _YES + _NO else None


def id_of(value: Any) -> str:
    if type(value) is float and value.is_integer():  # As a table with gaps writes its whole numbers.
        value = int(value)
    if value is not None and type(value) not in (str, int):
        raise BadRow(Fault.BAD_ID)
    return identifier(value).strip()


def time_of(value: Any) -> float | None:
    if not is_given(value):
        return None
    text = str(value).strip().strip('"').removesuffix(" UTC")
    if 8 < len(text) < 30 and text.replace(".", "", 1).isdecimal():
        seconds = float(text)
        while seconds > _FINER_FROM:
            seconds /= 1000
    else:
        try:
            seconds = moment(text)
        except (ValueError, OverflowError):
            seconds = _as_a_sheet_writes(" ".join(text.replace(",", " ").split()))
    return min(seconds, time.time())


def day_first(times: Iterable[str]) -> Callable[[str], str]:
    """What puts a column's dates beyond doubt, where some of them show whether the day or the month leads."""
    dates = [found for each in times if (found := _SLASHED.match(each))]
    days = {at for date in dates for at in (1, 2) if int(date[at]) > 12}
    return partial(_SLASHED.sub, r"\1.\2." if days == {1} else r"\2.\1." if days == {2} else r"\g<0>")


def _as_a_sheet_writes(text: str) -> float:
    readings = set()
    hours = [each for each in _HOURS if each.count(":") == text.count(":")]
    for form in (day + hour for day in _DAYS.split(",") for hour in hours):
        with suppress(ValueError):
            readings.add(datetime.strptime(text, form).replace(tzinfo=UTC).timestamp())
    if len(readings) != 1:
        raise BadRow(Fault.BAD_TIME)
    return readings.pop()
