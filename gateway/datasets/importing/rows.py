"""What a row of somebody's logs says, whichever of the usual forms it is in."""

from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

from gateway import wire
from gateway.core.keyed import USER_LABEL
from gateway.core.values import Json
from gateway.datasets.importing import calls
from gateway.datasets.importing.faults import BadRow, Fault
from gateway.datasets.importing.fields import NAMES, Fields, id_of, nested, structured, time_of, yes_or_no
from gateway.datasets.importing.turns import Turns, are_messages
from gateway.wire import Answer, Message, Prompt, content, jsonio
from gateway.wire.jsonio import count, identifier, listed, obj, string

_REQUESTS = ("request", "requestbody", "modelinput", "body", "params", "input")
#: These may hold a verdict, or anything else.
_MAYBE_VERDICTS = ("verdict", "feedback", "thumbs", "rating")


class Entry(NamedTuple):
    """A row, still raw."""

    messages: list[Message]
    #: None for a question that waits for one.
    answer: Message | None
    tools: list[Json]
    #: As in a posted trace, or empty.
    feedback: Json
    ground_truth: str
    model: str
    conversation_id: str
    user: str
    created_at: float | None
    #: `prompt_tokens` and `completion_tokens`, where the row has them.
    counts: dict[str, int]
    #: What a captured call has in its metadata too.
    metadata: Json
    #: The names of what the row says and a trace has no place for.
    unread: frozenset[str]
    #: By which a later turn of the Responses API may name it, and how many of its messages that one drops.
    response_id: str
    instructions: int

    @property
    def shape(self) -> str:
        if self.feedback:
            return "correction" if self.feedback["verdict"] in ("corrected", "gold") else "thumbs"
        return "answered" if self.answer else "unanswered"


def entry_of(row: Any, bounds: wire.Bounds, earlier: Callable[[str], Entry]) -> Entry:
    """Raises BadRow. `earlier` gives the entry that a `previous_response_id` names."""
    if not isinstance(row, dict):
        raise BadRow(row if isinstance(row, Fault) else Fault.NOT_AN_OBJECT)
    try:
        jsonio.check_depth(row, bounds.json_depth)
        return _Reading(row, bounds).entry(earlier)
    except (RecursionError, jsonio.TooDeep):
        raise BadRow(Fault.TOO_LARGE) from None


class _Reading:
    def __init__(self, row: Json, bounds: wire.Bounds) -> None:
        self._row, self._fields, self._turns = row, Fields(row), Turns(bounds)
        #: What a logged request and response say.
        self._prompt, self._answer = Prompt("", []), Answer("")
        self._answered_at: float | None = None
        self._metadata = Fields(nested(self._fields.take("metadata")), "metadata.")

    def entry(self, earlier: Callable[[str], Entry]) -> Entry:
        said, corrections = self._dialogue()
        fields, logged = self._fields, self._prompt
        conversation_id = self._id("conversation_id") or logged.conversation_id or ""
        user = self._id("user") or logged.user or ""
        instructions = logged.instructions if logged.messages else int(said[0]["role"] == "system")
        if previous := identifier(fields.take("previousresponseid")) or logged.previous_response_id:
            parent = earlier(previous)
            history = [*parent.messages[parent.instructions :], *filter(None, [parent.answer])]
            said[instructions:instructions] = history
            conversation_id, user = conversation_id or parent.conversation_id, user or parent.user
        tools = structured(fields.field("tools"))
        prompt = self._turns.prompt("chat", {"messages": said, "tools": tools})
        if type(tools) is str or len(prompt.tools) < len(listed(tools)):
            self._turns.unread.add("tools that are no functions")
        messages, _ = wire.pair_tool_calls(prompt.messages, [])
        self._weigh(messages)
        answer = messages.pop() if messages and messages[-1]["role"] == "assistant" else None
        if not any(each["content"].strip() for each in messages):
            raise BadRow(Fault.NO_QUESTION)
        if not isinstance(truth := fields.field("ground_truth"), str | None):
            truth = content.json_text(truth)
        wanted = fields.take("responseformat")
        metadata = {
            "finish_reason": self._answer.finish_reason or string(fields.take("finishreason")),
            "response_format": logged.response_format or content.response_format(wanted),
            "other_speakers": list(logged.others or prompt.others),
        }
        counts = {
            name: count(fields.take(name.replace("_", ""))) or getattr(self._answer, name)
            for name in ("prompt_tokens", "completion_tokens")
        }
        own_id = self._answer.response_id or string(fields.peek("responseid", "id"))
        return Entry(
            messages,
            answer,
            prompt.tools or logged.tools,
            self._feedback(answer, self._read_alone(corrections[-1:])),
            jsonio.valid_unicode(truth or ""),
            identifier(fields.field("model")) or logged.model or self._answer.model or "",
            conversation_id,
            user,
            time_of(fields.field("created_at")) or self._answered_at,
            {name: number for name, number in counts.items() if number},
            {name: value for name, value in metadata.items() if value},
            frozenset(self._turns.unread | fields.unread() | self._metadata.unread()),
            own_id if own_id.startswith("resp") else "",
            instructions,
        )

    def _dialogue(self) -> tuple[list[Message], list[Message]]:
        """All that was said, and the way that it should have ended."""
        fields, turns = self._fields, self._turns
        better, worse = fields.field("chosen"), fields.field("rejected")
        if (better is None) != (worse is None):
            raise BadRow(Fault.BAD_VERDICT)
        has_user_column = fields.peek("assistant") is not None and fields.peek(*NAMES["question"]) is None
        given = fields.field("answer") if worse is None else worse
        if given is None and (nested(fields.peek("error")) or fields.peek("status") in ("failure", "failed")):
            raise BadRow(Fault.FAILED_CALL)
        response = calls.response_in(given, to_a_request=bool(calls.request_in(fields.peek(*_REQUESTS[:-1]))))
        if given is None and fields.peek("choices") and (response := calls.response_in(self._row)):
            fields.drop("choices", "object", "usage")  # A stored completion, with its messages beside it.
        asked = self._asked(response[0] if response else "")
        if not asked and has_user_column:
            asked = turns.of(fields.take("user"), "user")
        if response:
            created = Fields(obj(response[1])).peek("created", "createdat", "createtime")
            with suppress(BadRow):  # Some servers leave it at 0.
                self._answered_at = time_of(created)
            self._answer = calls.read_response(*response, self._prompt, turns)
            answered = content.assistant_turn(self._answer.completion, self._answer.tool_calls)
        else:
            answered = turns.of(_conversation_in(given), "assistant")
        corrections = turns.of(fields.field("correction") if better is None else better, "assistant")
        repeats_the_prompt = len(answered) > 1 and any(each["role"] == "user" for each in answered[:2])
        if repeats_the_prompt:
            asked = [each for each in asked if each["role"] == "system" != answered[0]["role"]]
        elif len(corrections) > 1:  # Two ways through a turn are compared where they part.
            pairs = zip(answered, corrections, strict=False)
            shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            if max(len(answered), len(corrections)) > shared + 1:
                turns.unread.add("what follows where chosen and rejected part")
            answered, corrections = answered[: shared + 1], corrections[: shared + 1]
        elif asked and answered and asked[-1]["role"] == "assistant" and not self._prompt.messages:
            asked = asked[:-1] if self._read_alone(asked[-1:]) == self._read_alone(answered[:1]) else asked
        if not asked and len(answered) < 2:
            raise BadRow(Fault.NO_REQUEST if response else Fault.NOT_A_CONVERSATION)
        return asked + answered, corrections

    def _asked(self, answered_in: str) -> list[Message]:
        fields, turns = self._fields, self._turns
        for name in () if fields.is_chosen("question") or fields.is_chosen("messages") else _REQUESTS:
            if not fields.peek(*NAMES["messages"]) and (request := calls.request_in(fields.peek(name))):
                fields.take(name)
                turns.unread |= calls.settings_of(request, f"{name}.")
                return self._requested(request, answered_in)
        own = ("contents", "toolconfig", "instructions")
        if any(map(fields.peek, own)) and (request := calls.request_in(self._row)):  # The row is a request.
            fields.drop(*own, "messages", "input", "system", "systeminstruction", "tools")
            return self._requested(request, answered_in)
        return turns.of(fields.field("system"), "system") + self._history() + self._question()

    def _requested(self, request: Json, answered_in: str) -> list[Message]:
        prompt = self._prompt = calls.read_request(request, answered_in, self._turns)
        return prompt.messages + ([] if answered_in else content.assistant_turn(prompt.prefill, []))

    def _history(self) -> list[Message]:
        """Alpaca's is a list of questions, each with its answer."""
        history = structured(self._fields.field("history"))
        if type(history) is list and all(type(each) is list and len(each) == 2 for each in history):
            pairs = (zip(each, ("user", "assistant"), strict=True) for each in history)
            return [message for pair in pairs for said in pair for message in self._turns.of(*said)]
        if type(history) is str:
            self._turns.unread.add("history")
        return self._turns.messages(history) if type(history) is list else []

    def _question(self) -> list[Message]:
        fields, turns = self._fields, self._turns
        if are_messages(structured(fields.peek("conversation"))):
            return turns.of(fields.take("conversation"), "user")
        if not fields.is_chosen("question") and (given := fields.field("messages")) is not None:
            given = structured(given)
            given = given.get("data") if obj(given).get("object") == "list" else given
            if type(given) is not list:
                raise BadRow(Fault.NOT_A_CONVERSATION)
            return turns.messages(given)
        is_alpacas = fields.peek("instruction") is not None
        question = fields.field("question")
        if type(question) is dict and not are_messages(question):
            inner = Fields(question, "input.")
            if (found := inner.take(*NAMES["question"], "message", "text")) is not None:
                question = found
                turns.unread |= inner.unread()
        asked = turns.of(question, "user")
        for more in (fields.take("input") if is_alpacas else None, fields.field("context")) if asked else ():
            if more is not None:
                so_far = content.written(asked[-1]["content"])
                asked[-1]["content"] = f"{so_far}\n\n{content.tool_result(more)}"
        return asked

    def _read_alone(self, said: list[Message]) -> Message | None:
        turns = self._turns.prompt("chat", {"messages": [{"role": "user", "content": "-"}, *said]}).messages
        return turns[1] if len(turns) > 1 else None

    def _weigh(self, messages: list[Message]) -> None:
        """An answer that is not to be trained on keeps saying so."""
        barred = {_words(self._read_alone([each])) for each in self._turns.untrained}
        for message in messages if barred else ():
            if message["role"] == "assistant" and _words(message) in barred:
                message["weight"] = 0

    def _feedback(self, answer: Message | None, correction: Message | None) -> Json:
        fields = self._fields
        is_barred = bool(answer) and obj(answer).pop("weight", None) == 0
        label = fields.field("label") if answer else None
        for name in _MAYBE_VERDICTS if answer and not fields.is_chosen("label") else ():
            value = fields.peek(name)
            # A rating of 1 may be the best or the worst.
            if label is None and yes_or_no(value) is not None and str(value)[-1].isalpha():
                label = fields.take(name)
        if correction:
            called = {"tool_calls": correction["tool_calls"]} if correction.get("tool_calls") else {}
            verdict = "corrected" if answer else "gold"
            feedback = {"verdict": verdict, "correction": correction["content"], **called}
        elif label is None and not is_barred:
            return {}
        elif is_barred or (is_good := yes_or_no(label)) is not None:
            feedback = {"verdict": "bad" if is_barred or not is_good else "good"}
        else:
            raise BadRow(Fault.BAD_VERDICT)
        reason = string(fields.field("reason"))
        return feedback | ({"reason": jsonio.valid_unicode(reason)} if reason else {})

    def _id(self, field: str) -> str:
        given, is_chosen = self._fields.field(field), self._fields.is_chosen(field)
        return id_of(self._metadata.field(field) if given is None and not is_chosen else given)


def _conversation_in(output: Any) -> Any:
    """A chain's output may wrap its messages, or its answer."""
    wrapper = nested(output)
    if are_messages(wrapper.get("messages")):
        return wrapper["messages"]
    is_wrapped = type(output) is dict and len(output) == 1
    return (Fields(output).peek(*NAMES["answer"], "text") if is_wrapped else None) or output


def _words(answer: Message | None) -> bytes:
    called = [each["function"] for each in obj(answer).get("tool_calls", ())]
    return wire.dumps([obj(answer).get("content"), called])


def row_of(trace: Json) -> Json:
    """A trace of the embedded loop, as the row that would import it."""
    signal, calls = obj(trace.get("feedback")), trace.get("tool_calls")
    answer = content.assistant_turn(trace["completion"], calls or [])
    verdict, correction = signal.get("verdict"), signal.get("correction")
    if signal.get("tool_calls"):
        [correction] = content.assistant_turn(correction or "", signal["tool_calls"])
    row = {
        "messages" if answer else "prompt": trace["messages"] + answer,
        "tools": trace.get("tools"),
        "label": {"accepted": True, "rejected": False, "edited": False}.get(string(verdict)),
        "correction": correction if verdict in ("edited", "gold") else None,
        "ground_truth": signal.get("ground_truth") or obj(trace.get("metadata")).get("ground_truth"),
        "model": trace["model"],
        # With these, what is erased later can't come back from this file.
        "conversation_id": trace.get("conversation_id"),
        "user": next(filter(USER_LABEL.fullmatch, trace["labels"]), None),
    }
    return {name: value for name, value in row.items() if value is not None}
