"""What was sent, printed beside what the loop holds."""

import os
import re
import shutil
import sys
import textwrap
from itertools import zip_longest

from gateway.core.values import Json
from gateway.demo.caller import sent_lines
from gateway.demo.script import Conversation
from redaction import PLACEHOLDER

_APIS = {"chat": "Chat Completions", "responses": "Responses", "messages": "Anthropic Messages"}
#: A line may break at a space or before a placeholder, which then stays whole.
_BREAKS = re.compile(r"(\s+|(?=\[redacted:))")
_SPEAKER_WIDTH = 11
_BOLD, _YELLOW = "1", "33"


def say(text: str = "") -> None:
    print(textwrap.fill(text, _width(), break_long_words=False, break_on_hyphens=False), flush=True)


def print_conversation(conversation: Conversation, trace: Json | None, skipped: list[str]) -> None:
    """`trace` is the conversation's last, and `skipped` the reasons that were counted for its source."""
    how = _APIS[conversation.api] + ", streamed" * conversation.stream
    print(_styled(f"\n{conversation.id} (source {conversation.source}; {how})", _BOLD))
    stored = _stored_lines(trace) if trace else [f"(nothing stored: {', '.join(skipped)})"]
    _print_row("", "SENT", "STORED")
    speakers, sent = zip(*sent_lines(conversation), strict=True)
    for row in zip_longest(speakers, sent, stored, fillvalue=""):
        _print_row(*row)


def _stored_lines(trace: Json) -> list[str]:
    answer = {"role": "assistant", "content": trace["completion"], "tool_calls": trace.get("tool_calls")}
    lines = []
    for message in (*trace["messages"], answer):
        if message["content"] and message["role"] != "system":
            lines.append(message["content"])
        functions = (call["function"] for call in message.get("tool_calls") or ())
        lines += [f"{function['name']} {function['arguments']}" for function in functions]
    return lines


def _print_row(speaker: str, sent: str, stored: str) -> None:
    column = (_width() - _SPEAKER_WIDTH - 4) // 2
    for who, left, right in zip_longest([speaker], _wrap(sent, column), _wrap(stored, column), fillvalue=""):
        marked = PLACEHOLDER.sub(lambda found: _styled(found[0], _YELLOW), right)
        print(f"{who:>{_SPEAKER_WIDTH - 1}}  {left:<{column}} | {marked}".rstrip())


def _wrap(text: str, width: int) -> list[str]:
    wrapper = textwrap.TextWrapper(width, break_on_hyphens=False)
    wrapper.wordsep_simple_re = _BREAKS
    return [part for line in text.splitlines() for part in wrapper.wrap(line)]


def _width() -> int:
    return min(max(shutil.get_terminal_size((120, 24)).columns, 60), 150)


def _styled(text: str, code: str) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else text
