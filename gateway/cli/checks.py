"""What `loop-gateway check` tests. No check records a trace, changes consent, costs money or shows a key."""

import asyncio
import re
import secrets
import shlex
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Literal, NamedTuple

from sqlalchemy import delete, insert

from gateway.config import ADMIN_KEY_FILE, DATABASE_FILE, Config, admin_key, prepare_data_dir
from gateway.core.errors import Refusal, UserError
from gateway.core.logs import describe
from gateway.core.trace import Redacted
from gateway.loop import LoopError
from gateway.loop.embedded import EmbeddedLoop
from gateway.loop.hosted import HostedLoop
from gateway.proxy.connection import UpstreamError
from gateway.proxy.transport import Request
from gateway.proxy.upstreams import Upstream
from gateway.redacting.policy import build_redactor
from gateway.server.settings import check_listening
from gateway.store import schema
from gateway.store.database import Store
from gateway.worker.preflight import preflight

Status = Literal["ok", "warning", "failed", "skipped"]
#: A status and what to say about it: for a warning or a failure, the cause and the fix.
Verdict = tuple[Status, str]

_UPSTREAM_SECONDS = 10
_ANSWER_BYTES = 4096
_SAMPLE = "Yesterday Maria Lindqvist flew to Berlin."
_INVALID = (400, 422)
#: Where each API lists its models, for free. Bedrock's own list is on another host.
_MODEL_LISTS = {
    "gemini": b"/v1beta/models",
    "ollama": b"/api/tags",
    "bedrock": b"/openai/v1/models",
    "azure": b"/openai/v1/models",
}


class Result(NamedTuple):
    name: str
    status: Status
    message: str


def run_checks(load: Callable[[], Config], command: Callable[[str], str]) -> Iterator[Result]:
    """`command` turns a subcommand's words into a line that the user can run."""
    try:
        config = load()
    except UserError as error:
        yield Result("config", "failed", str(error))
        for name in ("upstreams", "store", "loop", "consent", "model"):
            yield Result(name, "skipped", "Mend the config first.")
        return
    yield Result("config", "ok", "Every setting is valid.")
    yield _attempt("listen", _exposure, config)
    yield _attempt("redaction", _policy, config)
    for name in config.upstreams:
        yield _attempt(f"upstreams.{name}", _upstream, config, name)
    yield from _store_and_loop(config, command)
    yield _attempt("model", _model, config)


def _attempt(name: str, check: Callable[..., Verdict], *arguments: object) -> Result:
    try:
        return Result(name, *check(*arguments))
    except (UserError, Refusal) as error:
        return Result(name, "failed", str(error))
    except Exception as error:
        return Result(name, "failed", f"The check broke ({describe(error)}). Please report it.")


def _exposure(config: Config) -> Verdict:
    check_listening(config)
    callers = "Every call needs a source's key" if config.source_keys else "Calls need no gateway key"
    return "ok", f"{callers} on {config.listen.host}, port {config.listen.port}."


def _policy(config: Config) -> Verdict:
    preflight(config)
    if config.redaction.hook or config.redaction.recognizers:
        from redaction import RedactionError

        try:
            build_redactor(config, names=False).redact(_SAMPLE)
        except RedactionError:
            return "failed", "A test sentence raised an error. Mend `redaction.hook` or `.recognizers`."
    return "ok", "The rules load."


def _model(config: Config) -> Verdict:
    if not config.redaction.names:
        return "skipped", "`redaction.names` is false, so people's names stay in traces."
    from redaction import ModelUnavailable, Redactor

    try:
        Redactor(model=config.redaction.model)  # Loading tries the model on a sentence.
    except ModelUnavailable as error:
        return "failed", str(error)
    return "ok", "It loads, and finds the name in a test sentence."


class _Listing(NamedTuple):
    status: int
    content_type: str
    #: Searched for clues and never shown, since providers quote the key that they refuse.
    start: bytes


def _upstream(config: Config, name: str) -> Verdict:
    upstream = Upstream(name, config.upstreams[name])
    status, message = asyncio.run(_try_upstream(upstream, keyed_sources=bool(config.source_keys)))
    # The address's path and query may hold a key.
    return status, f"{upstream.url.scheme}://{upstream.url.netloc}: {message}"


async def _try_upstream(upstream: Upstream, *, keyed_sources: bool) -> Verdict:
    network = "Check `base_url`, the network, HTTPS_PROXY and NO_PROXY."
    models = _MODEL_LISTS.get(upstream.api, b"/v1/models")
    try:
        async with asyncio.timeout(_UPSTREAM_SECONDS):
            answer = await _get(upstream, models)
            if answer.status == 404 or "html" in answer.content_type:
                if upstream.rooted and re.search(r"/(v1\w*|api|openai)$", upstream.url.path):
                    return "failed", f"With `api: {upstream.api}`, take the API's path off `base_url`."
                bare = not upstream.url.path and not upstream.rooted
                if bare and _is_api(await _get(upstream, b"/v1" + models)):
                    return "failed", "Its API is under /v1. Add /v1 to `base_url`."
            if answer.status == 200 and _is_api(answer) and upstream.key:
                if (await _get(upstream, models, keyed=False)).status == 200:
                    return "ok", "It answers. It lists models to anyone, so the stored key is untested."
                return "ok", "It answers, and accepts the stored key."
    except TimeoutError:
        return "failed", f"No answer in {_UPSTREAM_SECONDS} seconds. {network}"
    except UpstreamError as error:
        return "failed", str(error) if "`ca_file`" in str(error) else f"{error} {network}"
    finally:
        upstream.transport.close()
    return _judge(answer, stored_key=bool(upstream.key), keyed_sources=keyed_sources)


async def _get(upstream: Upstream, path: bytes, *, keyed: bool = True) -> _Listing:
    headers = [(b"accept", b"application/json"), (b"user-agent", b"loop-gateway")]
    if upstream.api == "anthropic":
        headers.append((b"anthropic-version", b"2023-06-01"))
    if keyed and upstream.key:
        headers.append(upstream.key)
    response = await upstream.transport.send(Request("GET", upstream.target(path, b""), headers))
    start = b""
    try:
        async for chunk in response:
            if len(start := start + chunk) >= _ANSWER_BYTES:
                break
    finally:
        response.close()
    types = (value for name, value in response.headers if name.lower() == b"content-type")
    return _Listing(response.status, next(types, b"").decode("latin-1").lower(), start)


def _is_api(answer: _Listing) -> bool:
    return answer.status in (200, 401) and "html" not in answer.content_type


def _judge(answer: _Listing, *, stored_key: bool, keyed_sources: bool) -> Verdict:
    status, said = answer.status, f"HTTP {answer.status}"
    # Gemini answers a missing or wrong key with 400.
    about_the_key = status in (401, 403) or (status == 400 and re.search(rb"(?i)key|auth", answer.start))
    if status == 508:
        return "failed", "It leads back to this gateway. Set `base_url` to the provider's address."
    if status == 407:
        return "failed", f"The proxy wants a login ({said}). Put one in HTTP_PROXY."
    if 300 <= status < 400:
        return "failed", f"It redirects ({said}), which is never followed. Set `base_url` to where it leads."
    if status in (200, 403) and "html" in answer.content_type:
        return "failed", f"It gave a web page ({said}), not an API. Check `base_url` and any proxy."
    if about_the_key and stored_key:
        if re.search(rb"(?i)missing scope|insufficient.permission", answer.start):
            return "warning", f"The stored key may not list models ({said}). Try it with a real call."
        return "failed", f"It refused the stored key ({said}). Check `api_key`, `api` and `key_header`."
    if about_the_key and keyed_sources:
        return "warning", "It wants a key, and callers send their source's in its place. Set `api_key`."
    if about_the_key:
        return "ok", "It answers. Callers bring their own key."
    if 200 <= status < 300:
        return "ok", "It answers."
    if status >= 500 and status != 501:
        return "failed", f"It gave an error ({said}). Check the provider's status, and `base_url`."
    if status == 429:
        return "warning", f"It is limiting requests ({said}). Check the account's quota, or try later."
    return "warning", f"It answers, but lists no models ({said}). Check `base_url` with a real call."


def _store_and_loop(config: Config, command: Callable[[str], str]) -> Iterator[Result]:
    """Each opens what it needs, so that a hosted loop is tried whatever is wrong with the store."""
    yield (readable := _attempt("store", _writable, config))
    yield _attempt("data_dir", _private, config)
    if config.loop:
        yield (readable := _attempt("loop:read", _scoped, "loop:read", _try_reading, config))
        yield _attempt("loop:write", _scoped, "loop:write", _try_writing, config)
    elif readable.status == "failed":
        yield Result("loop", "skipped", "The embedded loop is in the store. Mend that first.")
    else:
        yield Result("loop", "ok", "The embedded loop is in the store, and needs no key.")
    if readable.status == "ok" or (readable.status == "warning" and not config.loop):
        yield _attempt("consent", _consent, config, command)
    else:
        yield Result("consent", "skipped", "It can't be read until the loop can.")


def _writable(config: Config) -> Verdict:
    name = f"check-{secrets.token_hex(8)}"
    with closing(Store(config)) as store, store.write() as db:
        db.execute(insert(schema.settings), {"name": name, "value": ""})
        db.execute(delete(schema.settings).where(schema.settings.c.name == name))
    if config.store and not config.admin_key:
        return "warning", "PostgreSQL is writable, but each replica makes its own admin key. Set `admin_key`."
    return "ok", f"{'SQLite' if store.is_sqlite else 'PostgreSQL'} is writable."


def _private(config: Config) -> Verdict:
    folder = prepare_data_dir(config)
    if (folder / ADMIN_KEY_FILE).exists():
        admin_key(config)
    own = folder.stat()
    paths = sorted([*folder.glob(f"{DATABASE_FILE}*"), *folder.glob(ADMIN_KEY_FILE)])
    files = {str(path): path.stat() for path in paths}
    if exposed := [path for path, its in files.items() if its.st_mode & (stat.S_IRWXG | stat.S_IRWXO)]:
        return "failed", f"Other users can open its files. Run: {shlex.join(['chmod', '600', *exposed])}"
    # What a command run with sudo leaves behind. A mounted volume belongs to root, and says nothing.
    if own.st_uid and (foreign := [path for path, its in files.items() if its.st_uid != own.st_uid]):
        fix = shlex.join(["chown", str(own.st_uid), *foreign])
        return "failed", f"The folder's owner can't open its files. Run commands as that user, after: {fix}"
    if own.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        return "warning", f"Other users can replace its files. Run: chmod 700 {shlex.quote(str(folder))}"
    return "ok", f"{folder} is writable, and its files are private."


def _scoped(scope: str, probe: Callable[[HostedLoop], Verdict], config: Config) -> Verdict:
    assert config.loop
    try:
        with closing(HostedLoop(config.loop)) as loop:
            return probe(loop)
    except LoopError as error:
        if error.status == 403 and error.code != "LOOP_COMING_SOON":
            return "failed", f"The key lacks this scope (HTTP 403). Give `loop.api_key` {scope}."
        return "warning" if error.status == 429 else "failed", str(error)


def _try_reading(loop: HostedLoop) -> Verdict:
    loop.consents()
    return "ok", "The key can read consent."


def _try_writing(loop: HostedLoop) -> Verdict:
    """Posts a trace with no source, model or messages, which a loop can only turn down."""
    try:
        [(trace_id, *_)] = loop.post([Redacted(b"{}")])
    except LoopError as error:
        if error.status not in _INVALID:
            raise
        trace_id = None
    if trace_id:
        return "failed", "It took an empty trace, which a loop never does. Check `loop.base_url`."
    return "ok", "The key can post: an empty trace was turned down as invalid, not as forbidden."


def _consent(config: Config, command: Callable[[str], str]) -> Verdict:
    with closing(HostedLoop(config.loop) if config.loop else Store(config)) as opened:
        loop = EmbeddedLoop(opened) if isinstance(opened, Store) else opened
        given = {each.source: each for each in loop.consents() if each.enabled}
    expected = list(config.source_keys or config.sources or [config.default_source])
    missing = [name for name in expected if name not in given]
    if len(missing) == len(expected):
        state = f"It is on for {_listed(given)}, but off for" if given else "It is off for"
        fix = command(f"consent on {missing[0]}")
        return "warning", f"{state} {_listed(missing)}, whose calls are not recorded. Give it with: {fix}"
    if idle := [name for name, its in given.items() if not its.sample_rate * config.source(name).sample_rate]:
        return "warning", f"It is on for {_listed(idle)}, but at a rate of 0. Raise `sample_rate`."
    return "ok", f"It is on for {_listed(given)}" + (f", and off for {_listed(missing)}." if missing else ".")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))
