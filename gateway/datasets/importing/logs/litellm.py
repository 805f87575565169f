"""LiteLLM's standard logging payload, and the rows of its spend logs."""

from gateway.datasets.importing.faults import Fault
from gateway.datasets.importing.fields import nested, structured
from gateway.datasets.importing.records import Record
from gateway.wire.jsonio import Object, objects, string

KIND = "LiteLLM's logs"
_CHATS = ("completion", "responses", "messages", "generate_content", "pass_through")
_HISTORIES = {"responses": "input", "generate_content": "contents"}
_WITHHELD = "redacted-by-litellm"


def is_its(row: Object) -> bool:
    return bool(row.keys() & {"call_type", "startTime"}) and row.keys() >= {"messages", "response"}


def row_of(record: Record) -> Record:
    row = dict(record.row)
    call_type, messages = string(row.pop("call_type", "")), structured(row.pop("messages", None))
    if call_type and (not any(each in call_type for each in _CHATS) or "text_completion" in call_type):
        return record.failing(Fault.NOT_A_CHAT)
    if row.pop("status", None) == "failure":
        return record.failing(Fault.FAILED_CALL)
    request = nested(row.pop("model_parameters", None)) or nested(row.get("proxy_server_request"))
    messages = [{"role": "user", "content": messages}] if type(messages) is str else messages
    messages = messages or request.get("messages")
    is_withheld = any(each.get("content") == _WITHHELD for each in objects(messages))
    if is_withheld or not (messages or request.get("input")):
        return record.failing(Fault.NO_CONTENT)
    if messages:
        # A system prompt that was given apart is logged among the messages too.
        request = {name: each for name, each in request.items() if name != "system" or "messages" in request}
        request[next((key for api, key in _HISTORIES.items() if api in call_type), "messages")] = messages
    row.pop("proxy_server_request", None)
    own = nested(nested(row.get("metadata")).get("requester_metadata"))
    # `trace_id` holds the session's id, where the payload has no field for that.
    session = row.pop("session_id", None) or own.get("session_id") or row.pop("trace_id", None)
    response = nested(row.get("response")) or row.get("response")
    return record._replace(row=row | {"request": request, "session_id": session, "response": response})
