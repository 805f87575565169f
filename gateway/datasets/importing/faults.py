"""Why a row is not imported."""

import re
from collections.abc import Iterable
from enum import Enum

_MOST_NAMES = 30
#: What a field or a column may be called. Anything else in its place may be somebody's words.
_NAME = re.compile(r"(?!.*\d{5})[\w#$(\[][\w.:/#%()\[\]-]{0,60}(?: [\w./#%()-]{1,20}){0,3}")


class Fault(Enum):
    NOT_JSON = "It is not valid JSON. Reading goes on with the next row that starts a line."
    NOT_UTF8 = "It is not UTF-8. Save the file as UTF-8."
    CUT_SHORT = "The file ends before its array does."
    TOO_LARGE = "It is larger or deeper than `limits.exchange_bytes` and `limits.json_depth` allow."
    NOT_AN_OBJECT = "It is not a JSON object."
    BAD_QUOTES = "A cell opens with a quote and does not end with one. Quote it whole, doubling inner quotes."
    MORE_CELLS = "It has more cells than the header. Put quotes around a cell that holds the separator."
    NOT_A_CONVERSATION = "It is not a conversation. Give `messages`, a `question`, or a logged `request`."
    BAD_MESSAGE = "A message lacks its text or a known role, such as system, user, assistant or tool."
    BAD_CALL = "Its request or response is not in the format of an API that the gateway reads."
    NO_QUESTION = "Nothing is said before its answer."
    NO_REQUEST = "It is an answer without its request. Name the file of requests too, in the same command."
    REPEATED_ID = "Several requests or answers have its `custom_id`. Import one batch at a time."
    BAD_VERDICT = "Its `label` is neither true nor false, or it has only one of `chosen` and `rejected`."
    BAD_TIME = "Its time is unreadable, or could be day or month first. Write it as in 2026-01-31T09:30:00Z."
    BAD_ID = "Its `conversation_id` or `user` is neither text nor a whole number."

    # From here on, nothing is wrong with the file.
    FAILED_CALL = "The logged call failed, was filtered, or gave no whole answer."
    MISSING_HISTORY = "It names earlier turns that are not in these files, or to a provider's template."
    NOT_A_CHAT = "It logs something other than a chat with a model, such as a tool's run or an embedding."
    NO_CONTENT = "The call was logged without its messages. Switch on content capture where it is logged."
    UNMATCHED_SCORE = "It scores nothing in these files. Name the traces or observations in the same command."

    PAST_RETENTION = "It is already past the source's retention. Raise `retention_days`, and import it again."
    ERASED = "Its conversation, user or source was erased. A row without `created_at` counts as older."
    OPTED_OUT = "Its conversation opted out."
    EXCLUDED = "Its user is excluded from recording."
    SAMPLED_OUT = "The loop's own `sample_rate` for the source skipped it."
    NO_CONSENT = "The source's consent was switched off meanwhile."
    DECLINED = "The hosted loop declined it."

    @property
    def code(self) -> str:
        return self.name.lower()

    @property
    def is_usual(self) -> bool:
        """Whether any sound log has such rows."""
        return list(Fault).index(self) >= list(Fault).index(Fault.FAILED_CALL)


class BadRow(Exception):
    def __init__(self, fault: Fault) -> None:
        super().__init__(fault)
        self.fault = fault


def shown(name: str) -> str:
    return name if _NAME.fullmatch(name) else "(some text)"


def listing(names: Iterable[str]) -> str:
    safe = list(dict.fromkeys(shown(name.strip()) for name in names if name.strip()))
    return ", ".join(safe[:_MOST_NAMES]) + " and more" * (len(safe) > _MOST_NAMES) or "none"
