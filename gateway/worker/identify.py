"""The stage that places an exchange in its conversation, under every key that a tombstone could have."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from gateway.core.call import Conversation
from gateway.core.errors import StoreUnavailable
from gateway.core.reasons import Skip, Skipped
from gateway.core.tombstone import Change, TurnLink
from gateway.core.trace import Subject
from gateway.delivery import rewriting
from gateway.intake.exchange import Exchange, NotYet
from gateway.intake.keys import Opening, response_keys, squeezed, text_of, thread_keys
from gateway.store import history, links
from gateway.wire import Message
from gateway.worker.job import Job
from gateway.worker.resources import Resources
from redaction import PLACEHOLDER

#: How long the turn before may take to be announced by another process.
ANNOUNCE_SECONDS = 3
_MOST_ITEMS = 128
_COMPARED_TRACES = 3


def identify(exchange: Exchange, shared: Resources) -> Job:
    """Raises NotYet, or Skipped."""
    keyed, prompt, answer = shared.keyed, exchange.prompt, exchange.answer
    if prompt.fetches and answer and not exchange.context.opted_out:
        _check_first_fetch(exchange, answer.response_id, shared)
    source, user, given_id = exchange.source, exchange.context.user, exchange.context.conversation_id
    found = exchange.call.conversation if exchange.call else None
    labels = keyed.user_labels(user) if user else list(filter(None, [exchange.user_label]))
    keys = keyed.conversations(given_id) if given_id else []
    parents = response_keys(keyed, source, prompt.parent_id)
    opening = Opening.of(prompt.messages, answer)
    if answer and answer.postponed and not opening.reply:
        opening = opening._replace(reply=answer.response_id)  # All that tells it from its like.
    openings = [key for each in keyed.all for key in opening.of_anyone(each, source)]
    if parents and not (keys and labels):
        if earlier := _owner(parents, shared):
            given_id = given_id or earlier[0].given_id
            keys, labels = keys or [earlier[0].key], labels or list(filter(None, [earlier[1]]))
        elif not keys and not found and exchange.age < ANNOUNCE_SECONDS:
            raise NotYet
    elif not given_id and prompt.messages:
        asked = [opening.unanswered(each, source, user) for each in keyed.all]
        # An opt-out that got no whole answer has only its question to bar.
        keys = [opening.answered(each, key) or key for each, key in zip(keyed.all, asked, strict=True)]
        openings = asked + openings
    if not keys and not found:
        raise Skipped(Skip.MISSING_HISTORY)
    has_fetched = prompt.fetches and answer and not answer.postponed
    if not found and not exchange.continues and not exchange.is_bookkeeping:
        found = _followed(exchange, keys, shared)
        if answer and answer.postponed is Skip.BACKGROUND and answer.response_id:
            shared.queued.put((source, answer.response_id), (exchange, found.key))
    elif has_fetched and (queued := shared.queued.pop((source, prompt.parent_id))):
        # A later turn may resend its question with this answer.
        _followed(replace(queued[0], answer=answer, call=None), [queued[1]], shared)
    found = found or Conversation(keys[0], given_id, aliases=tuple(keys[1:]))
    subject = Subject(
        source,
        found.key,
        labels[0] if labels else None,
        exchange.started_at,
        exchange.ended_at,
        aliases=(*found.aliases, *parents),
        user_aliases=tuple(labels[1:]),
        openings=tuple(openings),
        kin=found.kin,
    )
    turns = _turns(exchange, subject, shared)
    for turn in turns:
        shared.responses.put(turn.key, (found, subject.user_label))
    return Job(exchange, found, subject, turns)


def _followed(exchange: Exchange, keys: list[str], shared: Resources) -> Conversation:
    find, holds = partial(_find_links, exchange, shared), partial(_holds, shared)
    found, new = shared.follower.follow(exchange, keys, find, holds)
    if exchange.context.opted_out:
        shared.pending.leave(Change([], links=new))
    else:
        shared.pending.link(new)
    return found


def _find_links(exchange: Exchange, shared: Resources, trail: str, seal: int) -> list[tuple[TurnLink, bool]]:
    spooled = [link for change in shared.pending.changes() for link in change.links if link.fits(trail, seal)]
    stored = []
    if exchange.context.opted_out:
        with suppress(StoreUnavailable), shared.store.read() as db:  # It must leave what it can, at once.
            stored = links.find(db, trail, seal)
    else:
        stored = shared.read(lambda db: links.find(db, trail, seal))
    return stored + [(link, True) for link in spooled]


def _holds(shared: Resources, link: TurnLink, messages: list[Message]) -> bool | None:
    """A placeholder stands for any text."""
    stored = []
    with suppress(StoreUnavailable), shared.store.read() as db:
        stored = rewriting.read(db, link.source, link.conversation, _COMPARED_TRACES)["messages"]
    kept = [PLACEHOLDER.split(squeezed(text_of([each])))[:: PLACEHOLDER.groups + 1] for each in stored]
    said = (squeezed(text_of([each])) for each in messages)
    return all(any(_is_made_of(text, parts) for parts in kept) for text in said) if kept else None


def _is_made_of(text: str, parts: list[str]) -> bool:
    """Whether the parts run from its start to its end, with anything between them."""
    at = 0
    for part in parts:
        if (at := text.find(part, at)) < 0:
            return False
        at += len(part)
    return text.startswith(parts[0]) and text.endswith(parts[-1]) and (len(parts) > 1 or at == len(text))


def _check_first_fetch(exchange: Exchange, response_id: str | None, shared: Resources) -> None:
    # One that is sent again after a worker's death finds its own announcement.
    kept = ("ready",) if exchange.call and exchange.call.resent else ("ready", "pending")
    for key in response_keys(shared.keyed, exchange.source, response_id):
        if shared.responses.get(key) or ((row := _announced([key], shared)) and row.state in kept):
            raise Skipped(Skip.DUPLICATE)


def _owner(keys: list[str], shared: Resources) -> tuple[Conversation, str | None] | None:
    if known := shared.responses.get(keys[0]):
        return known
    row = _announced(keys, shared)
    return (Conversation(row.conversation), row.user_label) if row else None


def _announced(keys: list[str], shared: Resources) -> history.Kept | None:
    rows = (shared.read(partial(history.find, key=key, with_body=False)) for key in keys)
    return next(filter(None, rows), None)


def _turns(exchange: Exchange, subject: Subject, shared: Resources) -> list[history.Turn]:
    prompt, answer, source = exchange.prompt, exchange.answer, exchange.source
    response_id = answer.response_id if answer else None
    named = answer.provider_conversation if answer and prompt.fetches else None
    thread = next(iter(thread_keys(shared.keyed, source, prompt.provider_conversation or named)), None)
    if not thread and not (response_id and prompt.stored):
        return []
    ids = [response_id or exchange.id, *islice(answer.items if answer else (), _MOST_ITEMS)]
    keys = (response_keys(shared.keyed, source, each)[0] for each in ids)
    return [history.Turn(key, None if at else thread, subject) for at, key in enumerate(keys)]
