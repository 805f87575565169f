"""OpenAI's Responses API."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from gateway.core.reasons import Skip, Skipped
from gateway.wire import content
from gateway.wire.draft import Draft, ToolCall, check_for_error, joined, joined_arguments
from gateway.wire.format import Format, Path
from gateway.wire.jsonio import Object, count, identifier, listed, obj, objects, string
from gateway.wire.readings import Message, Prompt
from gateway.wire.sse import DONE

#: Built-in tools that the client runs: each call's type, with the fields that may hold its arguments.
_BUILT_IN_CALLS = {
    "computer_call": ("action", "actions"),
    "local_shell_call": ("action",),
    "shell_call": ("action",),
    "apply_patch_call": ("operation",),
}
_BUILT_IN_TOOLS = {
    "computer": "computer",
    "computer_use_preview": "computer",
    "local_shell": "local_shell",
    "shell": "shell",
    "apply_patch": "apply_patch",
}
_RESULTS = {f"{call}_output" for call in ("function_call", "custom_tool_call", *_BUILT_IN_CALLS)}
_DELTAS = {
    "response.output_text.delta": "content",
    "response.refusal.delta": "content",
    "response.function_call_arguments.delta": "arguments",
    "response.custom_tool_call_input.delta": "input",
}
ENDINGS = ("response.completed", "response.incomplete", "response.done", "response.cancelled")
#: How the ids begin of items that no trace shows: reasoning, and the calls of the provider's own tools.
_UNSHOWN_IDS = ("rs_", "ws_", "fs_", "ci_", "ig_", "mcp", "tsc_", "tso_")


def read_request(request: Object) -> Prompt:
    previous = identifier(request.get("previous_response_id")) or None
    conversation = content.provider_conversation(request)
    instructions = content.written(request.get("instructions"))
    items = [
        {"role": "user", "content": item} if type(item) is str else obj(item)
        for item in listed(request.get("input"))
    ]
    if not (instructions or previous or conversation or any(items) or request.get("prompt")):
        raise Skipped(Skip.UNREADABLE)
    tools, shared_names = _tools(request, items)
    history = _History([{"role": "system", "content": instructions}] if instructions else [], shared_names)
    history.read(items)
    settings = [request, *(item for item in items if item.get("type") == "configuration_update")]
    formats = [obj(each["text"]).get("format") for each in settings if each.get("text")]
    return Prompt(
        model=string(request.get("model")),
        messages=history.messages,
        tools=tools,
        response_format=content.response_format(formats[-1]) if formats else None,
        user=content.user_of(request),
        conversation_id=content.conversation_of(request),
        others=content.others(history.speakers),
        previous_response_id=previous,
        provider_conversation=conversation,
        references=history.references,
        partly_unseen=bool(request.get("prompt")),
        stored=request.get("store") is not False,
        background=request.get("background") is True,
        instructions=1 if instructions else 0,
        shared_names=shared_names,
    )


class _History:
    """One answer comes back as a run of items, which are joined into one turn again."""

    def __init__(self, messages: list[Message], shared_names: frozenset[str]) -> None:
        self.messages = messages
        self.references: dict[int, list[str]] = {}
        self.speakers: dict[int, Any] = {}
        self._shared_names = shared_names
        self._said: list[Object] = []
        self._calls: list[Object] = []

    def read(self, items: list[Object]) -> None:
        hosted: set[str] = set()
        for item in items:
            kind, item_id = string(item.get("type")), string(item.get("id"))
            referred = kind == "item_reference" or (not kind and "id" in item and "content" not in item)
            if kind == "compaction" or (referred and item_id.startswith("cmp_")):
                self._add({"role": "system", "content": content.COMPACTED})
            elif referred:
                if not item_id.startswith(_UNSHOWN_IDS):
                    self.references.setdefault(len(self.messages), []).append(item_id)
            elif kind in ("", "message") and item:
                role = content.role_of(item.get("role"))
                if role == "assistant":
                    self._said.append(item)
                elif role == "tool":
                    self._add(content.tool_turn(item.get("tool_call_id"), item.get("content")))
                else:
                    self._add({"role": role, "content": content.written(item.get("content"))})
                    if role == "user":
                        self.speakers[len(self.messages) - 1] = item.get("name")
            elif _is_hosted(item):
                hosted.add(_call_id(item))
            elif kind in _RESULTS:
                if kind == "function_call_output" or _call_id(item) not in hosted:
                    self._add(_result(kind, item))
            elif call := _call(item, self._shared_names):
                self._calls.append(call.shaped())
            elif kind.startswith("input_"):
                self._add({"role": "user", "content": content.written(item)})
        self._add()

    def _add(self, *turn: Message) -> None:
        answer = content.assistant_turn(_said(self._said), self._calls)
        if not answer and len(self.messages) in self.references:
            answer = [{"role": "assistant", "content": ""}]
        self.messages += [*answer, *turn]
        self._said, self._calls = [], []


def _said(messages: list[Object]) -> str:
    """Commentary tells of work under way, and is left out once there is a final answer."""
    spoken = [(message.get("phase"), content.spoken(message.get("content"))) for message in messages]
    final = any(phase == "final_answer" and text for phase, text in spoken)
    return "".join([text for phase, text in spoken if not (final and phase == "commentary")])


def _result(kind: str, item: Object) -> Message:
    # A local shell's result names its call in `id`.
    call_id = _call_id(item) if kind == "local_shell_call_output" else item.get("call_id")
    return content.tool_turn(call_id, item.get("output"), item.get("status") == "failed")


def _tools(request: Object, items: list[Object]) -> tuple[list[Object], frozenset[str]]:
    """Every tool that the model was offered at some point, and the names that several of them have."""
    specs = objects(request.get("tools"))
    for item in items:
        if item.get("type") in ("additional_tools", "tool_search_output"):
            specs += objects(item.get("tools"))
        elif item.get("type") == "configuration_update":
            update = obj(item.get("tools"))
            for entry in objects(update.get("add")) + objects(update.get("replace")):
                specs += objects(entry.get("definition", entry))
    found: dict[tuple[str, str], Object] = {}
    for spec in specs:
        built_in = _BUILT_IN_TOOLS.get(string(spec.get("type")))
        namespace = string(spec.get("name")) if spec.get("type") == "namespace" else ""
        if not _is_hosted(spec):
            for tool in content.openai_tools({**spec, "type": "", "name": built_in} if built_in else spec):
                found[namespace, tool["function"]["name"]] = tool
    shared = frozenset(name for name, times in Counter(name for _, name in found).items() if times > 1)
    for (namespace, name), tool in found.items():
        tool["function"]["name"] = _qualified(namespace, name, shared)
    return list(found.values()), shared


def _qualified(namespace: Any, name: Any, shared_names: frozenset[str]) -> Any:
    return f"{namespace}__{name}" if string(namespace) and string(name) in shared_names else name


def _is_hosted(item: Object) -> bool:
    """Whether the provider runs this shell, in a container of its own."""
    return string(obj(item.get("environment")).get("type")).startswith("container")


def _call_id(item: Object) -> str:
    return identifier(item.get("call_id")) or identifier(item.get("id"))


def _call(item: Object, shared_names: frozenset[str] = frozenset()) -> ToolCall | None:
    kind, name = string(item.get("type")), _qualified(item.get("namespace"), item.get("name"), shared_names)
    if kind == "function_call":
        return ToolCall(item.get("call_id"), name, item.get("arguments"))
    if kind == "custom_tool_call":
        return ToolCall(item.get("call_id"), name, item.get("input"), free_text=True)
    if kind in _BUILT_IN_CALLS and not _is_hosted(item):
        arguments = next((item[key] for key in _BUILT_IN_CALLS[kind] if item.get(key)), None)
        if type(arguments) is list:
            arguments = {"actions": arguments}
        return ToolCall(_call_id(item), kind.removesuffix("_call"), arguments)
    return None


def read_body(body: Object, prompt: Prompt) -> Draft | None:
    if string(body.get("type")).startswith("response."):
        return None
    if "output" not in body and "status" not in body:
        raise Skipped(Skip.UNREADABLE)
    return _draft(body, objects(body.get("output")), prompt)


def _draft(response: Object, items: list[Object], prompt: Prompt) -> Draft:
    check_for_error(response)
    status = string(response.get("status"))
    draft = Draft(stop=status, ended=status not in ("queued", "in_progress"))
    if status == "incomplete":
        draft.stop = string(obj(response.get("incomplete_details")).get("reason")) or "length"
    draft.note(response)
    draft.provider_conversation = content.provider_conversation(response)
    answered = {_call_id(item) for item in items if string(item.get("type")) in _RESULTS} - {""}
    said = []
    for item in items:
        if item.get("type", "message") == "message":
            if content.role_of(item.get("role") or "assistant") == "assistant":
                said.append(item)
                draft.items[identifier(item.get("id"))] = ""
        elif (call := _call(item, prompt.shared_names)) and _call_id(item) not in answered:
            if item.get("status") == "incomplete":
                draft.ended = False
            draft.calls.append(call)
            draft.items[identifier(item.get("id"))] = identifier(call.id)
    draft.text = [_said(said) if items else string(response.get("output_text"))]
    return draft


def read_events(events: Iterable[Object], prompt: Prompt) -> Draft:
    """The closing event holds the whole response. Output that it leaves out comes from earlier events."""
    seen: Object = {}
    items = _StreamedItems()
    for event in events:
        if event is DONE:
            break
        check_for_error(event)
        kind = string(event.get("type"))
        response = obj(event.get("response"))
        if kind in ("response.failed", "response.error"):
            raise Skipped(Skip.UPSTREAM_ERROR)
        if kind in ENDINGS:
            ending = kind.removeprefix("response.")
            status = response.get("status") if ending in ("completed", "done") else ending
            response = {**seen, **{k: v for k, v in response.items() if v}, "status": status}
            return _draft(response, _fuller(objects(response.get("output")), items.finish()), prompt)
        if response:
            seen = {key: response.get(key) for key in ("id", "model")}
        else:
            items.add(kind, event)
    return Draft(response_id=identifier(seen.get("id")))


def _fuller(closing: list[Object], streamed: list[Object]) -> list[Object]:
    def weight(items: list[Object]) -> int:
        spoke = any(item.get("type") == "message" and content.spoken(item.get("content")) for item in items)
        return spoke + sum(_call(item) is not None for item in items)

    return streamed if weight(streamed) > weight(closing) else closing


class _StreamedItems:
    """Output items from their own events: the finished item where it came, or else its deltas."""

    def __init__(self) -> None:
        self._slots: list[Object] = []
        self._by_key: dict[Any, Object] = {}

    def add(self, kind: str, event: Object) -> None:
        if field := _DELTAS.get(kind):
            slot = self._slot(event, event.get("item_id"))
            slot.setdefault(field, []).append(string(event.get("delta")))
        elif kind == "response.function_call_arguments.done" and event.get("arguments"):
            self._slot(event, event.get("item_id"))["arguments"] = [string(event["arguments"])]
        elif kind in ("response.output_item.added", "response.output_item.done"):
            item = obj(event.get("item"))
            slot = self._slot(event, item.get("id"), fresh=kind.endswith("added"))
            if slot.get("done") and slot["item"] != item:
                slot = self._slot(event, item.get("id"), fresh=True)
            slot.update(item=item, done=kind.endswith("done"))

    def _slot(self, event: Object, item_id: Any, *, fresh: bool = False) -> Object:
        # Some relays change an item's id from event to event, so its index is the better key.
        index = count(event.get("output_index"))
        key = identifier(item_id) if index is None else index
        if fresh or key not in self._by_key:
            self._by_key[key] = {"index": index or 0}
            self._slots.append(self._by_key[key])
        return self._by_key[key]

    def finish(self) -> list[Object]:
        items = []
        for slot in sorted(self._slots, key=lambda slot: slot["index"]):
            item = dict(slot.get("item") or {"type": "function_call" if "arguments" in slot else "message"})
            for field in ("content", "arguments", "input"):
                if field in slot and not (slot.get("done") and item.get(field)):
                    item[field] = (joined_arguments if field == "arguments" else joined)(slot[field])
            items.append(item)
        return items


def _read_items(request: Object) -> Prompt:
    return read_request({"input": request["items"]}) if request.get("items") else Prompt("", [])


FORMAT = Format(
    "responses",
    "openai",
    (
        Path("/responses", keys="model|prompt|previous_response_id input|instructions", common=True),
        Path("/responses/(?:compact|input_tokens)", "text", keys="model input"),
        Path("/responses/(?=resp_){id}", "fetch", common=True, method="GET"),
        Path("/responses/(?=resp_){id}/input_items", "held", common=True, method="GET"),
        Path("/conversations/(?=conv_){id}/items", "held", common=True, method="GET"),
    ),
    read_request,
    read_events,
    read_body,
)
#: The calls that open a conversation which the provider holds, or put turns into one. They have no answer.
CONVERSATIONS = replace(
    FORMAT,
    name="conversations",
    paths=(
        Path(
            "/conversations(?:/{id}/items)?", keys="items role|call_id content|output|arguments", common=True
        ),
    ),
    read_request=_read_items,
)
