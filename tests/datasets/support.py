import json

import pytest
from bios import ApiError

from tests.loop.support import judge as add_signal
from tests.loop.support import post

GOOD, BAD = {"verdict": "accepted"}, {"verdict": "rejected"}


def reviewers(signal, author="ana"):
    return signal | {"rank": 1, "author": author}


def corrected(text, **more):
    return {"verdict": "edited", "correction": text, **more}


def judge(backend, trace_id, *signals):
    for signal in signals:
        add_signal(backend.loop, trace_id, **signal)
    return trace_id


def user(text):
    return {"role": "user", "content": text}


def system(text):
    return {"role": "system", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def calls(name, arguments="{}", call_id=None):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    function = {"name": name, "arguments": text}
    call = {"id": call_id or f"call_{name}", "type": "function", "function": function}
    return says("") | {"tool_calls": [call]}


def result(name, content="ok"):
    text = content if isinstance(content, str) else json.dumps(content)
    return {"role": "tool", "tool_call_id": f"call_{name}", "content": text}


def step(name):
    return calls(name), result(name)


def record(backend, messages, *signals, **more):
    """One trace, whose answer is the last message."""
    *prompt, answer = messages
    more = {"tool_calls": answer.get("tool_calls"), "messages": prompt} | more
    return judge(backend, post(backend.loop, "", answer["content"], **more), *signals)


def converse(backend, messages, conversation="chat", **more):
    """A trace for each assistant message, as a gateway records them. Gives their ids by `name_of`."""
    return {
        name_of(message): record(backend, messages[: at + 1], conversation_id=conversation, **more)
        for at, message in enumerate(messages)
        if message["role"] == "assistant"
    }


def name_of(message):
    return message["content"] or message["tool_calls"][0]["function"]["name"]


def messages_of(row):
    return row.get("messages") or row["prompt"] + row["completion"]


def tool(name, **properties):
    parameters = {"type": "object", "properties": properties}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def targets(row):
    """What a trainer would learn to say."""
    messages = row.get("completion") or row["messages"]
    return [name_of(each) for each in messages if each["role"] == "assistant" and each.get("weight", 1)]


def refusal(call, *arguments, **more):
    with pytest.raises(ApiError) as caught:
        call(*arguments, **more)
    return caught.value.status, caught.value.code
