"""What the middleware and `capture()` leave in a context variable for the calls made under them."""

from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import NamedTuple, Protocol

from gateway.capturing.pipeline import Pipeline
from gateway.config.load import StrPath
from gateway.core.context import Context
from gateway.core.errors import ConfigError
from gateway.core.labels import SOURCE_RULE, source_name
from gateway.taps.exchange import TappedExchange


class Settings(NamedTuple):
    pipeline: Pipeline
    config_path: StrPath | None
    #: None stands for the config's `default_source`.
    named_source: str | None
    hook: bool

    @property
    def source(self) -> str:
        return self.named_source or self.pipeline.config.default_source

    @property
    def masks(self) -> bool:
        return self.pipeline.config.source(self.source).mask_upstream is not None


class Served(Protocol):
    """What the blocks and calls under a chat route that the app serves may tell that route."""

    def enter(self, scope: "Scope") -> None: ...

    def named_in_body(self) -> Context: ...

    def give_way(self, call: TappedExchange) -> str | None: ...


class Scope:
    """One request or one block. Only `sample_ids` is public."""

    # Class attributes, so that a request pays only for what it sets.
    parent: "Scope | None" = None
    #: The chat route that is being served, if any.
    served: Served | None = None
    settings: Settings
    #: The receipts of the exchanges made under this scope, in the order in which they were answered.
    sample_ids: list[str]

    def context(self) -> Context | None:
        """None if it can't be known, and so nothing may be captured."""
        raise NotImplementedError

    def said_so_far(self) -> Context:
        """What is known without asking a resolver, which may need what the app has yet to set."""
        raise NotImplementedError

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def note(self, sample_id: str) -> None:
        for ids in self._id_lists():
            ids.append(sample_id)

    def forget(self, sample_id: str) -> None:
        for ids in self._id_lists():
            if sample_id in ids:
                ids.remove(sample_id)

    def _id_lists(self) -> Iterable[list[str]]:
        return {id(scope.sample_ids): scope.sample_ids for scope in self.outwards()}.values()


current: ContextVar[Scope | None] = ContextVar("loop_gateway_scope", default=None)


def hooked_scope() -> Scope | None:
    scope = current.get()
    return scope if scope and scope.settings.hook else None


def stated_context(
    conversation_id: object = None,
    user: object = None,
    labels: str | Iterable[str] | None = None,
    opt_out: bool = False,
) -> Context:
    """Ids are often numbers or UUIDs. Each text reads as it would in a header, so both ways in agree."""
    listed = labels.split(",") if isinstance(labels, str) else labels
    texts = map(_text, listed if isinstance(listed, Iterable) else [listed])
    return Context(_text(conversation_id), _text(user), tuple(filter(None, texts)), bool(opt_out))


def checked_source(source: str | None) -> str | None:
    if source is None:
        return None
    if name := isinstance(source, str) and source_name(source):
        return name
    raise ConfigError(f"source: not a source name; {SOURCE_RULE}")


def _text(value: object) -> str | None:
    return None if value is None else str(value).encode(errors="replace").decode().strip() or None
