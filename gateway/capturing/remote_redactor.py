"""Waiting for a worker's redactor, from a thread or from the event loop."""

import asyncio
from typing import Any

from gateway.capturing.pipeline import Pipeline
from gateway.core.context import Context
from gateway.masking.call import Masked
from gateway.wire import Endpoint
from gateway.worker.frames import Hold, late


def ask(pipeline: Pipeline, task: str, *arguments: Any, affinity: str = "") -> Any:
    """Block until the worker's method named `task` has answered. Raises Refusal."""
    seconds = pipeline.config.limits.redaction_seconds
    future = pipeline.ask(task, *arguments, seconds=seconds, affinity=affinity)
    try:
        return future.result(seconds + 1)
    except TimeoutError:
        raise late() from None
    finally:
        future.cancel()


async def ask_async(pipeline: Pipeline, task: str, *arguments: Any, affinity: str = "") -> Any:
    seconds = pipeline.config.limits.redaction_seconds
    future = pipeline.ask(task, *arguments, seconds=seconds, affinity=affinity)
    try:
        return await asyncio.wait_for(asyncio.wrap_future(future), seconds + 1)
    except TimeoutError:
        raise late() from None


def mask(
    pipeline: Pipeline, source: str, endpoint: Endpoint | None, body: bytes, encoding: str, context: Context
) -> Masked:
    """Apply the source's `mask_upstream`. On a Refusal the call must not be sent."""
    affinity = _affinity(pipeline, source, context)
    masked = ask(pipeline, "mask", source, endpoint, body, encoding, context, affinity=affinity)
    return _ready_to_hold(masked, pipeline, source, affinity)


async def mask_async(
    pipeline: Pipeline, source: str, endpoint: Endpoint | None, body: bytes, encoding: str, context: Context
) -> Masked:
    affinity = _affinity(pipeline, source, context)
    masked = await ask_async(pipeline, "mask", source, endpoint, body, encoding, context, affinity=affinity)
    return _ready_to_hold(masked, pipeline, source, affinity)


def _affinity(pipeline: Pipeline, source: str, context: Context) -> str:
    """One worker has all of a source's stand-ins, since a later turn may come without the header."""
    return source if pipeline.config.source(source).restore else context.conversation_id or source


def _ready_to_hold(masked: Masked, pipeline: Pipeline, source: str, affinity: str) -> Masked:
    if not (ticket := masked.ticket):
        return masked
    return masked._replace(tell=lambda *heard: pipeline.tell_masker(Hold(source, ticket, *heard), affinity))
