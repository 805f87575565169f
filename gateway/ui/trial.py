"""The box that tries the redactor. The text goes to a worker's memory and back, and nowhere else."""

import asyncio
import threading
import time

from gateway.api import bodies
from gateway.api.serving import ApiCall
from gateway.capturing.pipeline import Pipeline
from gateway.capturing.remote_redactor import ask_async
from gateway.core.errors import Refusal
from gateway.core.reasons import EXPLANATIONS, Skip
from gateway.core.values import Json

_MAX_CHARACTERS = 20_000
_TOO_LONG = f"Paste at most {_MAX_CHARACTERS:,} characters, or use `loop-gateway redact FILE`."
#: Masked calls wait for the same four threads of the worker, so trials may never hold them all.
_TURNS = threading.Semaphore(2)
_LOADING_PATIENCE_SECONDS = 1


class Trial(bodies.Body):
    text: str


async def try_redactor(call: ApiCall) -> Json:
    if len(call.body["text"]) > _MAX_CHARACTERS:
        raise Refusal(413, "TOO_LARGE", _TOO_LONG)
    await _check_ready(call.pipeline)
    if not _TURNS.acquire(blocking=False):
        raise Refusal(429, "BUSY", "The redactor is busy with other pasted text. Try again in a moment.")
    try:
        answer: Json = await ask_async(call.pipeline, "redact_text", call.body["text"])
    finally:
        _TURNS.release()
    return answer


async def _check_ready(pipeline: Pipeline) -> None:
    """A worker would hold the question until its model has loaded, which a download makes minutes."""
    deadline = time.monotonic() + _LOADING_PATIENCE_SECONDS
    while (states := {worker["redactor"] for worker in pipeline.state()["workers"]}) != {"ready"}:
        if "unavailable" in states:
            said = (worker["problems"].get("redactor") for worker in pipeline.state()["workers"])
            why = next(filter(None, said), EXPLANATIONS[Skip.MODEL_UNAVAILABLE])
            raise Refusal(503, "MODEL_UNAVAILABLE", why)
        if time.monotonic() > deadline:
            raise Refusal(503, "MODEL_LOADING", "The redactor is still loading.")
        await asyncio.sleep(0.1)
