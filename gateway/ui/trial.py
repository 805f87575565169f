"""The box that tries the redactor. The text goes to a worker's memory and back, and nowhere else."""

import asyncio
import json
import threading
import time

from starlette.responses import Response

from gateway.api import bodies
from gateway.api.serving import ApiCall
from gateway.capturing.pipeline import Pipeline
from gateway.capturing.remote_redactor import ask_async
from gateway.core.errors import Refusal
from gateway.core.reasons import EXPLANATIONS, Skip

_MAX_CHARACTERS = 20_000
_MAX_BODY_BYTES = 12 * _MAX_CHARACTERS + 100  # A character takes up to two \uXXXX escapes.
_TOO_LONG = f"Paste at most {_MAX_CHARACTERS:,} characters, or use `loop-gateway redact FILE`."
#: Masked calls wait for the same four threads of the worker, so trials may never hold them all.
_TURNS = threading.Semaphore(2)
_LOADING_PATIENCE_SECONDS = 1


async def try_redactor(call: ApiCall) -> Response:
    text = _text_in(await bodies.receive(call.request, _MAX_BODY_BYTES, _TOO_LONG))
    await _check_ready(call.pipeline)
    if not _TURNS.acquire(blocking=False):
        raise Refusal(429, "BUSY", "The redactor is busy with other pasted text. Try again in a moment.")
    try:
        answer = await ask_async(call.pipeline, "redact_text", text)
    finally:
        _TURNS.release()
    # In ASCII, because pasted text may hold lone surrogates, which UTF-8 can't.
    return Response(json.dumps(answer), media_type="application/json")


async def _check_ready(pipeline: Pipeline) -> None:
    """A worker would hold the question until its model has loaded, which a download makes minutes."""
    deadline = time.monotonic() + _LOADING_PATIENCE_SECONDS
    while (states := {worker["redactor"] for worker in pipeline.state()["workers"]}) != {"ready"}:
        if "unavailable" in states:
            said = (worker["problems"].get("redactor") for worker in pipeline.state()["workers"])
            raise Refusal(
                503, "MODEL_UNAVAILABLE", next(filter(None, said), EXPLANATIONS[Skip.MODEL_UNAVAILABLE])
            )
        if time.monotonic() > deadline:
            raise Refusal(503, "MODEL_LOADING", "The redactor is still loading.")
        await asyncio.sleep(0.1)


def _text_in(body: bytes) -> str:
    try:
        text = json.loads(body)["text"]
    except (ValueError, LookupError, TypeError, RecursionError):
        text = None
    if not isinstance(text, str):
        raise Refusal(400, "UNREADABLE", 'Send JSON of the form {"text": "..."}.')
    if len(text) > _MAX_CHARACTERS:
        raise Refusal(413, "TOO_LARGE", _TOO_LONG)
    return text
