"""Gives each field the question that it answers."""

import re
from collections.abc import Iterator, Mapping, Sequence

from redaction._detect import controls
from redaction._detect.answers import names_earlier
from redaction._fields import Field
from redaction._reading import PAGE, Reader
from redaction._view import View

_LONGEST_ANSWER, _LONGEST_QUESTION = 500, 1000
_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"(\s*+:)?')


class Dialogue:
    def __init__(self, reader: Reader, questions: Mapping[str, str]) -> None:
        self._reader, self.questions = reader, dict(questions)

    def read(self, fields: Sequence[Field], deadline: float | None) -> None:
        self._pair(fields)
        self._reader.read(fields, deadline)
        self._reader.read(list(self._typed(fields, deadline)), deadline)

    def _pair(self, fields: Sequence[Field]) -> None:
        questions, earlier = self.questions, None
        for field in fields:
            role, text = field.role, field.text
            if role == "assistant" and text:
                field.question, questions["user"] = questions.pop(role, ""), text[-_LONGEST_QUESTION:]
            elif role == "call" and field.call:
                questions[f"call {field.call}"] = text[: 2 * _LONGEST_QUESTION]
            elif role == "tool" and (arguments := questions.pop(f"call {field.call}", "")):
                field.question = _asked_in(arguments) if len(text) <= _LONGEST_ANSWER else ""
            elif role == "user" and len(text) <= _LONGEST_ANSWER:
                field.question, questions["assistant"] = questions.get(role, ""), text
                if earlier and (afterthought := names_earlier(text, field.question)):
                    earlier.question += f"\n\n{afterthought}"
                earlier = field

    def _typed(self, fields: Sequence[Field], deadline: float | None) -> Iterator[Field]:
        """A call that types into a page's field answers the label that the page gave that field."""
        reader = self._reader
        for field in fields:
            if field.mentions and (first := field.mentions[0]).kind == PAGE:
                self.questions[PAGE] = first.form and controls.shown(reader.scan(field, deadline))
            elif field.role == "call" and self.questions.get(PAGE):
                field.question = self.questions[PAGE]
                yield field


def _asked_in(arguments: str) -> str:
    """Any tool may put a question to the user, so all of a call's sentences count as one."""
    strings = [text for text, is_key in _STRING.findall(arguments) if not is_key] or [arguments]
    return View("\n\n".join(each for each in strings if " " in each or each[-1:] in ":?？")).text
