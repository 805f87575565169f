"""The routes for people's requests. A user id or a value travels in the body, which no proxy logs."""

import threading
from dataclasses import asdict
from functools import partial
from typing import Annotated, Self

from pydantic import StringConstraints, model_validator

from gateway.api import bodies
from gateway.api.serving import ApiCall
from gateway.core.subprocesses import in_subprocess
from gateway.core.values import Json
from gateway.loop.embedded.filters import whole
from gateway.loop.embedded.values import no_such_trace
from gateway.privacy import exclusion, rescan
from gateway.privacy.access import gather
from gateway.privacy.erasure import Eraser
from gateway.privacy.finding import Target, user_labels
from gateway.store import audit

_AUDIT_PAGE = 50
#: Each rescan loads a redactor, so they take turns.
_RESCANNING = threading.Lock()
_Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Person(bodies.Body):
    user: _Id


class Erasure(bodies.Body):
    user: _Id | None = None
    conversation: _Id | None = None
    trace: _Id | None = None
    dry_run: bool = False

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if [self.user, self.conversation, self.trace].count(None) != 2:
            raise ValueError("give one of `user`, `conversation` and `trace`")
        return self


class Values(bodies.Body):
    values: list[str] | None = None
    kind: str | None = None
    dry_run: bool = False

    @model_validator(mode="after")
    def _has_something_to_count(self) -> Self:
        if self.dry_run and self.values is None:
            raise ValueError("`dry_run` counts where `values` are found, so give some")
        return self


def access(call: ApiCall) -> Json:
    return gather(call.backend, call.body["user"], call.caller.name)


def exclude(call: ApiCall) -> Json:
    return exclusion.decide(call.backend, call.body["user"], call.caller.name, excluded=True)


def include(call: ApiCall) -> Json:
    return exclusion.decide(call.backend, call.body["user"], call.caller.name, excluded=False)


def erase(call: ApiCall) -> Json:
    eraser = Eraser(call.backend, Target.named_in(call.body))
    plan = eraser.survey()
    if call.body.get("dry_run"):
        return plan
    eraser.erase(call.caller.name)
    return eraser.report()


def delete_trace(call: ApiCall) -> Json:
    eraser = Eraser(call.backend, Target("trace", call.id))
    plan = eraser.survey()
    if eraser.search.sample_id and not plan["conversations"]:  # Skipped, or erased before.
        raise no_such_trace()
    eraser.erase(call.caller.name)
    others = {"other_turns": eraser.gone.traces - 1} if eraser.gone.traces > 1 else {}
    return {"deleted": True, "trace_id": call.id, "rebuilds": eraser.rebuilds, **others}


def redact_again(call: ApiCall, *, everything: bool = True) -> Json:
    given, values = call.body, {}
    if "values" in given or not everything:
        values = rescan.values_of(call.store.keyed.secret, given.get("values", []), given.get("kind"))
    who = None if given.get("dry_run") else call.caller.name
    work = partial(rescan.with_config, call.config, values, who, everything=everything)
    with _RESCANNING:
        return asdict(in_subprocess(work, "rescanning"))


def remove(call: ApiCall) -> Json:
    return redact_again(call, everything=False)


def read_audit(call: ApiCall) -> Json:
    marks = user_labels(call.store.keyed, call.body["user"]) if call.body else []
    before = whole(call.query, "before", least=1) or None
    entries, following = audit.page(call.store, before, _AUDIT_PAGE, marks)
    return {"entries": entries, "next": following, "notes": [audit.HOSTED_LIMIT] * bool(call.backend.remote)}
