"""The worker's redactors. While the model loads, whoever needs it waits; nothing weaker stands in."""

import threading

from gateway.config import Config
from gateway.core.errors import ConfigError
from gateway.core.keyed import placeholder_scope
from gateway.core.logs import describe
from gateway.core.problems import Problems
from gateway.core.recent import Recent
from gateway.core.values import Json
from gateway.redacting.policy import build_redactor, credentials_only, for_sources
from gateway.redacting.scrubber import Scrubber
from gateway.store import missed
from gateway.store.database import Store
from redaction import Memory, Missed, ModelUnavailable, RedactionError, RedactionTimeout, Redactor

_RETRY_SECONDS = 60
_MEMORY_BYTES, _MEMORY_SECONDS = 8 << 20, 3600


class Redactors:
    def __init__(self, config: Config, secret: str, problems: Problems) -> None:
        #: What recent conversations have shown, for turns and feedback that don't resend it. It is raw.
        self.memories: Recent[Memory] = Recent(_MEMORY_BYTES, _MEMORY_SECONDS, lambda memory: memory.size)
        #: The conversations whose stored turns may still hold what a later one has shown.
        self.unmended: Recent[bool] = Recent()
        #: How many of the values reported as missed they all know.
        self.missed = 0
        self.state = "loading"
        self._config = config
        self._secret = secret
        self._problems = problems
        self._tried = threading.Event()
        self._full: dict[str, Redactor] = {}
        self._credentials: dict[str, Redactor] = {}
        self._learning = threading.Lock()
        self._values: Missed | None = None
        self._failure: tuple[type[RedactionError], str] = (RedactionError, "")

    @classmethod
    def loaded(cls, config: Config, secret: str) -> "Redactors":
        """For a command, which has nothing to do meanwhile."""
        redactors = cls(config, secret, Problems())
        try:
            redactors._build()
        except ModelUnavailable as error:
            raise ConfigError(str(error)) from None
        return redactors

    def load(self, stop: threading.Event) -> None:
        while not self._full and not stop.is_set():
            try:
                self._build()
                self._problems.clear("redactor")
            except Exception as error:
                explained = isinstance(error, ModelUnavailable | ConfigError)
                message = str(error) if explained else f"The redactor can't start: {describe(error)}."
                kind = ModelUnavailable if isinstance(error, ModelUnavailable) else RedactionError
                self._failure = kind, message
                self._problems.report("redactor", f"Calls flow, but nothing is captured. {message}")
            self.state = "ready" if self._full else "unavailable"
            self._tried.set()
            if not self._full:
                stop.wait(_RETRY_SECONDS)

    def wait(self, seconds: float | None = None) -> None:
        if not self._tried.wait(seconds):
            raise RedactionTimeout("The name model is still loading.")

    def full(self, source: str = "") -> Redactor:
        if not self._full:
            kind, message = self._failure
            raise kind(message)
        return self._full.get(source) or self._full[""]

    def credentials(self, source: str) -> Redactor:
        """For `mask_upstream: credentials`, which needs no model."""
        rules = self._config.source(source).redaction
        name = source if rules.allow or rules.patterns or rules.deny else ""
        if name not in self._credentials:
            redactor = credentials_only([self._config.redaction, rules], self._secret)
            self._add(self._credentials, {name: redactor})
        return self._credentials[name]

    def scrubber(self, source: str, conversation: str, seconds: float) -> Scrubber:
        """It knows what this process remembers of the conversation with that key."""
        scope = placeholder_scope(source, conversation)
        return Scrubber(self.full(source), scope, seconds, self.memories.get(scope))

    def remarks(self, store: Store, texts: Json, source: str, conversation: str, seconds: float = 0) -> Json:
        """Redact the texts of feedback, or the like, on the conversation with that key."""
        self.learn_missed(store)
        knew = None
        while knew != self.missed:  # Again if a value was reported as missed meanwhile.
            knew = self.missed
            scrubber = self.scrubber(source, conversation, seconds or self._config.limits.redaction_seconds)
            redacted: Json = scrubber.value(texts)
            self.learn_missed(store)
        # A correction may hold the customer's first name alone, which none of her traces has a note on.
        linked = {name: note for name, note in scrubber.session.notes().items() if "entity" in note}
        if linked and texts.keys() & {"correction", "tool_calls", "ground_truth"}:
            redacted["metadata"] = {**redacted.get("metadata", {}), "placeholders": linked}
        return redacted

    def remember(self, scrubber: Scrubber) -> None:
        if memory := scrubber.session.memory:
            before = self.memories.get(scrubber.scope)  # Another thread may have added to it.
            self.memories.put(scrubber.scope, (before or Memory()) | memory)

    def learn_missed(self, store: Store) -> None:
        """Have every redactor also remove the values that were reported as missed."""
        with store.read() as db:
            marks = missed.marks(db) if missed.count(db) != self.missed else None
        with self._learning:
            if marks and len(marks) > self.missed:
                self._values = Missed([each.secret for each in store.keyed.all], marks)
                for redactor in (*self._full.values(), *self._credentials.values()):
                    redactor.remove(self._values)
                self.missed = len(marks)

    def _build(self) -> None:
        full = build_redactor(self._config, secret=self._secret)
        self._add(self._full, {"": full, **for_sources(self._config, full)})

    def _add(self, redactors: dict[str, Redactor], new: dict[str, Redactor]) -> None:
        with self._learning:
            for redactor in new.values():
                if self._values:
                    redactor.remove(self._values)
            redactors.update(new)
