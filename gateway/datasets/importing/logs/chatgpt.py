"""ChatGPT's `conversations.json`: a tree for each conversation, which forks at an edit or a regeneration."""

from collections.abc import Iterator

from gateway.datasets.importing.faults import Fault
from gateway.datasets.importing.fields import Fields, nested
from gateway.datasets.importing.records import Record
from gateway.wire import Message, content
from gateway.wire.jsonio import Object, listed, obj, string

KIND = "ChatGPT's conversations"
_TEXTS = ("text", "multimodal_text", "code", "execution_output", "tether_quote", "tether_browsing_display")


def is_its(row: Object) -> bool:
    return any("message" in obj(node) for node in obj(row.get("mapping")).values())


def rows_of(record: Record) -> Iterator[Record]:
    """One for each answer on any branch, with the turns that led to it, and one for a question left open."""
    fields = Fields(record.row)
    nodes = {name: obj(node) for name, node in fields.take("mapping").items()}
    conversation = fields.take("conversationid", "id")
    began, model = fields.take("createtime"), fields.take("defaultmodelslug")
    fields.drop("id", "currentnode")
    unread = fields.unread()
    said = {name: _message(obj(node.get("message")), unread) for name, node in nodes.items()}
    parents = {name: string(node.get("parent")) for name, node in nodes.items()}
    followed, found = set(parents.values()), False
    for name, message in said.items():
        is_answer = message and message["role"] == "assistant" and "tool_calls" not in message
        if not (is_answer or (message and message["role"] == "user" and name not in followed)):
            continue
        found, given = True, nodes[name]["message"]
        about = obj(given.get("metadata"))
        ending = obj(about.get("finish_details")).get("type")
        if ending in ("interrupted", "content_filter") or given.get("status") == "in_progress":
            yield record.failing(Fault.FAILED_CALL)
            continue
        path, above = {name: message}, parents[name]
        while above in nodes and above not in path:
            path[above], above = said[above], parents[above]
        row = {
            "messages": _without_stray_results([each for each in reversed(path.values()) if each], unread),
            "conversation_id": conversation,
            "created_at": given.get("create_time") or began,
            "model": about.get("model_slug") or model,
            "finish_reason": "length" if ending == "max_tokens" else None,
        }
        yield record.giving(row, name, unread)
    if not found:
        yield record.failing(Fault.NOT_A_CHAT)


def _message(given: Object, unread: set[str]) -> Message | None:
    role, body = obj(given.get("author")).get("role"), obj(given.get("content"))
    kind, recipient = string(body.get("content_type")) or "text", string(given.get("recipient")) or "all"
    if kind == "user_editable_context":
        role, text = "system", content.written([body.get("user_profile"), body.get("user_instructions")])
    elif kind not in _TEXTS:
        unread.add(f"message.{kind}")
        return None
    else:
        text = content.written([*map(_part, listed(body.get("parts"))), body.get("text"), body.get("result")])
    if role == "assistant" and recipient != "all":
        arguments = nested(text) or {"input": text}
        return {"role": role, "tool_calls": [content.tool_call("", recipient, arguments)]}
    is_hidden = obj(given.get("metadata")).get("is_visually_hidden_from_conversation")
    if text and role == "assistant" and (is_hidden or given.get("channel") == "commentary"):
        unread.add("message.commentary")
        return None
    return {"role": role, "content": text} if text.strip() or role == "tool" else None


def _part(part: object) -> object:
    if type(part) is not dict:
        return part
    kind = string(part.get("content_type"))
    medium = next((each for each in ("image", "audio", "video") if each in kind), "file")
    return part.get("text") or {"type": medium}


def _without_stray_results(messages: list[Message], unread: set[str]) -> list[Message]:
    """One call may have several results, and a result no call."""
    kept: list[Message] = []
    for message in messages:
        before = kept[-1] if kept else {}
        if message["role"] != "tool" or "tool_calls" in before:
            kept.append(message)
        elif before.get("role") == "tool":
            kept[-1] = {**before, "content": content.written([before["content"], message["content"]])}
        elif message["content"]:
            unread.add("a tool's result that has no call")
    return kept
