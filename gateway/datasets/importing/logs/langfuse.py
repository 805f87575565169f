"""Langfuse's traces, observations and scores, as its tables, its API and its blob storage export them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gateway import wire
from gateway.datasets.importing.faults import BadRow, Fault
from gateway.datasets.importing.fields import CHOSEN, Fields, nested, plain, structured, time_of, yes_or_no
from gateway.datasets.importing.records import Group, Groups, Record
from gateway.loop.ranks import FAILS_AT, PASSES_AT
from gateway.wire.jsonio import Object, listed, obj, objects, parsed, string

KIND = "Langfuse's export"
_OF_A_TRACE = {"bookmarked", "htmlpath", "observations", "projectid", "public", "release", "scores"}
#: A score may as well count what is bad, so only these names are taken to say that higher is better.
_PRAISE = re.compile(
    r"(?!.*(?:\b(?:un|in|not?|dis|ir)(?:[\W_]|help|corr|acc|like|sat|rel|res)|bad|negative|down))"
    r".*(?:feedback|thumb|like|helpful|useful|correct|accura|quality|satisf|good|accept|approv|pass|resolved"
    r"|relevan|rating|vote|review|^score$)"
)
_WORDS = {"positive": True, "like": True, "helpful": True, "pass": True}
_WORDS |= {"negative": False, "dislike": False, "unhelpful": False, "fail": False}
_NOT_SCORES = ("tags", "tracetags", "observations", "scores", "toolcalls", "toolcallnames", "input", "output")


def is_its(row: Object) -> bool:
    names = set(map(plain, row))
    is_a_part = names >= {"type", "starttime"} or names >= {"name", "value"} or "datatype" in names
    is_marked = names & _OF_A_TRACE or names >= {"name", "sessionid"}
    is_trace = is_marked and names >= {"id", "timestamp", "input"}
    return bool(is_trace or (is_a_part and "traceid" in names) or row.get("type") == "GENERATION")


class Langfuse:
    def __init__(self, groups: Groups, chosen_score: str | None) -> None:
        self._groups, self._chosen = groups, chosen_score
        #: Of each name, whether a score had a value above 1 and whether one had a value below it.
        self._ranges: defaultdict[str, set[bool]] = defaultdict(set)

    def take(self, record: Record, trace: Any = None) -> Iterator[Record]:
        fields = Fields(record.row)
        own_id, kind = fields.peek("id"), string(fields.peek("type")).upper()
        is_score = not kind and fields.peek("input") is None and fields.peek("value", "datatype") is not None
        trace = trace or fields.peek("traceid") or (None if is_score else own_id) or record.place
        if is_score:
            return self._take_score(record, trace)
        row = {name: value for name, value in record.row.items() if name not in ("observations", "scores")}
        observations, scores = (structured(fields.peek(name)) for name in ("observations", "scores"))
        row |= obj(scores)  # By name, as in a table's columns.
        for each in (*objects(observations), *objects(scores if type(scores) is list else None)):
            yield from self.take(record._replace(row=each), trace)
        if any(type(each) is str for each in listed(scores)):
            record = record._replace(unread=frozenset(["scores"]))  # The API lists only their ids.
        for name in [name for name in row if _lists_scores(name, row[name])]:
            for value in structured(row.pop(name)):
                score = {"name": name, "value": value, "observationId": own_id if kind else None}
                self._take_score(record._replace(row=score), trace)
        part = "call" if kind == "GENERATION" else "step" if kind else "trace"
        if part == "step":  # It may be all that names the user.
            row = {name: value for name, value in row.items() if plain(name) in ("userid", "sessionid")}
            yield record.failing(Fault.NOT_A_CHAT)
        at = None
        with suppress(BadRow):
            at = time_of(fields.peek("starttime", "timestamp"))
        self._groups.add(record._replace(row=row), trace, part, at)

    def rows(self, group: Group) -> Iterator[Record]:
        """Each generation; or the trace itself, if the files hold none of its generations."""
        about: Object = {}
        unread: set[str] = set()
        for each in (*group.part("trace"), *group.part("step")):
            fields = Fields(each.row, "trace.")
            about = {name: about.get(name) or fields.peek(name) for name in ("userid", "sessionid", "output")}
            fields.drop("id", "timestamp", "userid", "sessionid")
            unread |= fields.unread() | each.unread
        # A trace's scores are about its outcome, which a title's or a judge's generation may follow.
        outcome = _spelt(about.pop("output", None))
        has_it = (bool(outcome) and outcome in _spelt(each.row.get("output")) for each in group.part("call"))
        last = max(((has, at) for at, has in enumerate(has_it)), default=(False, -1))[1]
        scores = [(Fields(each.row).peek("observationid"), each) for each in group.part("score")]
        for at, record in enumerate(group.part("call" if last >= 0 else "trace")):
            subjects = (record.row.get("id"), *[None] * (last in (at, -1)))
            its = [each for subject, each in scores if subject in subjects]
            scores = [(subject, each) for subject, each in scores if subject not in subjects]
            record = record._replace(unread=frozenset(unread)) if last >= 0 else record
            yield self._row(record, about, [Fields(each.row) for each in its])
        yield from (each.failing(Fault.UNMATCHED_SCORE) for _, each in scores)

    def _take_score(self, record: Record, trace: Any) -> None:
        fields = Fields(record.row)
        if (number := _number(fields.peek("value"))) is not None and number != 1:
            self._ranges[string(fields.peek("name"))].add(number > 1)
        self._groups.add(record, trace, "score")

    def _row(self, record: Record, about: Object, scores: list[Fields]) -> Record:
        fields = Fields(record.row)
        if fields.peek("level") == "ERROR":
            return record.failing(Fault.FAILED_CALL)
        usage = nested(fields.take("usagedetails", "usage"))
        asked, answered = _payload(fields.take("input")), _payload(fields.take("output"))
        if obj(asked).keys() == {"args", "kwargs"}:  # A function's, as `@observe` logs them.
            asked = asked["kwargs"] or asked["args"]
        if asked is None:
            return record.failing(Fault.NO_CONTENT)
        if "embed" in string(fields.peek("model", "providedmodelname")):
            return record.failing(Fault.NOT_A_CHAT)
        # LangChain's handler lists the tools among the messages.
        messages = objects(asked) if type(asked) is list else []
        tools = [each for each in messages if obj(each.get("content")).get("type") == "function"]
        row = {
            "input": [each for each in asked if each not in tools] if tools else asked,
            "tools": [each["content"] for each in tools],
            "output": answered,
            "model": fields.take("model", "providedmodelname"),
            "user": fields.take("userid") or about.get("userid"),
            "conversation_id": fields.take("sessionid") or about.get("sessionid"),
            "created_at": fields.take("starttime", "timestamp", "createdat"),
            "prompt_tokens": usage.get("input"),
            "completion_tokens": usage.get("output"),
            "metadata": nested(fields.take("metadata")),
        } | {name: fields.take(plain(name)) for name in record.row if name.startswith(CHOSEN)}
        own_id = fields.take("id")
        fields.drop("traceid", "type", "level")
        unread = fields.unread() | record.unread
        return record.giving(row | self._feedback(scores, unread), own_id, unread)

    def _feedback(self, scores: list[Fields], unread: set[str]) -> Object:
        """People outrank evaluators, a name's newest score counts, and one bad score makes the answer bad."""
        feedback: Object = {}
        verdicts: dict[bool, dict[str, tuple[bool, Any]]] = {True: {}, False: {}}
        for score in sorted(scores, key=lambda each: str(each.peek("timestamp"))):
            name = string(score.peek("name"))
            if score.peek("datatype") == "CORRECTION":
                feedback["correction"] = score.peek("longstringvalue", "stringvalue", "value")
            elif (is_good := self._verdict(name, score)) is None:
                unread.add(f"score {name}")
            else:
                verdicts[score.peek("source") != "EVAL"][name] = is_good, score.peek("comment")
        if verdicts[True]:
            unread.update(f"score {name}" for name in verdicts[False])
        if counted := list((verdicts[True] or verdicts[False]).values()):
            feedback["label"], feedback["reason"] = min(counted, key=lambda each: (each[0], not each[1]))
        return feedback

    def _verdict(self, name: str, score: Fields) -> bool | None:
        words = name.lower().replace("_", " ")
        if not (_PRAISE.match(words) if self._chosen is None else name == self._chosen):
            return None
        value = score.peek("stringvalue", "value")
        if (number := _number(value)) is None:
            return _WORDS.get(str(value).lower(), yes_or_no(value))
        # On a scale of stars, 1 is the worst.
        is_stars = "rating" in words and not self._ranges[name] and score.peek("datatype") != "BOOLEAN"
        if True in self._ranges[name] or is_stars:
            return None
        return True if number >= PASSES_AT else False if number <= FAILS_AT else None


def _lists_scores(name: str, cell: Any) -> bool:
    """A table's export has a column for each score's name, which lists its values."""
    values = None if plain(name) in _NOT_SCORES else structured(cell)
    return type(values) is list and bool(values) and all(type(each) in (int, float, str) for each in values)


def _payload(value: Any) -> Any:
    """Some exports write an input or an output as JSON text, and some do that twice."""
    if type(value) is str and value.startswith('"') and type(inner := parsed(value)) is str:
        return inner
    return structured(value) if type(value) is str and '"args"' in value[:12] else value


def _spelt(output: Any) -> bytes:
    return wire.dumps(structured(_payload(output))).strip(b'"') if output else b""


def _number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return float(value)
    return None
