"""Batches and stored completions, whose requests and answers may come apart."""

import re
from collections.abc import Iterator

from gateway.datasets.importing.faults import Fault
from gateway.datasets.importing.fields import nested
from gateway.datasets.importing.records import Group, Groups, Record
from gateway.wire.jsonio import Object, string

BATCH, STORED = "a batch", "OpenAI's stored completions"
_STORED_MESSAGE = re.compile(r"(chatcmpl-.+)-(\d{1,6})")
_NOT_CHATS = ("/embeddings", "/moderations", "/v1/completions", "/generations")


def is_batched(row: Object) -> bool:
    has_a_side = row.keys() & {"body", "params", "response", "result", "error"}
    return bool("custom_id" in row and has_a_side and not row.keys() & {"request", "messages", "prompt"})


def take_batch(record: Record, groups: Groups) -> Iterator[Record]:
    """OpenAI's, or Anthropic's."""
    row = record.row
    asks = row.get("body") or row.get("params")
    if asks and any(map(row.get, ("response", "result", "error"))):
        yield _batch_row(record, row)
    else:
        groups.add(record, row["custom_id"], "request" if asks else "answer")


def batch_rows(group: Group) -> Iterator[Record]:
    requests, answers = group.part("request"), group.part("answer")
    request, answer = next(requests, None), next(answers, None)
    if not request:
        yield from (each.failing(Fault.NO_REQUEST) for each in group.part("answer"))
    elif answer and (next(requests, None) or next(answers, None)):
        yield from (each.failing(Fault.REPEATED_ID) for each in group.part("request"))
    else:
        yield from (_batch_row(each, answer.row if answer else {}) for each in group.part("request"))


def _batch_row(request: Record, answer: Object) -> Record:
    result = nested(answer.get("result"))
    if string(request.row.get("url")).endswith(_NOT_CHATS):
        return request.failing(Fault.NOT_A_CHAT)
    if answer.get("error") or result.get("type", "succeeded") != "succeeded":
        return request.failing(Fault.FAILED_CALL)
    row = {key: value for key, value in request.row.items() if key not in ("method", "url", "result")}
    return request._replace(row=row | {"response": answer.get("response") or result.get("message")})


def is_stored(row: Object) -> bool:
    is_message = "role" in row and bool(_STORED_MESSAGE.fullmatch(string(row.get("id"))))
    return is_message or row.get("object") == "chat.completion"


def take_stored(record: Record, groups: Groups) -> Iterator[Record]:
    """A completion's messages are fetched by a call of their own, and their ids begin with its id."""
    row = record.row
    if "role" in row and (message := _STORED_MESSAGE.fullmatch(row["id"])):
        groups.add(record, message[1], "message", int(message[2]))
    elif any(map(row.get, ("messages", "input", "input_messages", "request"))):
        yield record
    else:
        groups.add(record, row.get("id"), "answer")


def stored_rows(group: Group) -> Iterator[Record]:
    messages = list({each.row["id"]: each for each in group.part("message")}.values())
    for answer in group.part("answer"):
        yield answer._replace(row=answer.row | {"messages": [each.row for each in messages]})
    if messages and not next(group.part("answer"), None):
        yield messages[0]._replace(row={"messages": [each.row for each in messages]})
