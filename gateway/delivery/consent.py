"""What the loop last said about each source's consent, and how far that can be trusted.

Every time here is on the monotonic clock: setting the wall clock must not make an old answer look new.
"""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import inf
from typing import NamedTuple

from gateway.config import Config
from gateway.core.errors import StoreUnavailable
from gateway.core.problems import Problems
from gateway.core.reasons import Skip, Skipped
from gateway.delivery.switches import last_switch
from gateway.loop import Consent, ConsentSource, LoopError

#: With more sources than this, one listing is cheaper than a look-up for each.
_LOOKED_UP_SINGLY = 8
_EVERY = "*"
_CALM_SECONDS = 1
_FAILURES = (LoopError, StoreUnavailable)


class Standing(NamedTuple):
    consent: Consent
    asked_at: float
    #: When it was first heard in this form, with no change of its switch or its date since.
    unchanged_from: float
    seen_off_at: float = -inf


#: By source.
ConsentAnswers = dict[str, Standing]


class ConsentBook:
    def __init__(
        self,
        config: Config,
        loop: ConsentSource,
        problems: Problems,
        recalled: ConsentAnswers,
        on_switch: Callable[[], None] = lambda: None,
    ) -> None:
        """`recalled` is what the worker before this one was last told, in case the loop is down now."""
        self._config = config
        self._loop = loop
        self._problems = problems
        self._on_switch = on_switch
        self._refresh = config.consent.refresh_seconds
        self._max_stale = max(config.consent.max_stale_seconds, self._refresh)
        self._interval = min(self._refresh / 2, loop.poll_seconds)
        self._free = loop.poll_seconds < inf
        self._lock = threading.Lock()
        self._watched = {*recalled, *((config.default_source, *config.sources) if self._free else ())}
        self._doubted_at = time.monotonic()
        #: When a look-up last failed for each source, and under `_EVERY` when the loop gave no answer at all.
        self._failed_at: dict[str, float] = {}
        #: Sources that were seen off, and when, whose outbox has not been purged since.
        self.lapses = {source: each.asked_at for source, each in recalled.items() if not each.consent.enabled}
        #: It is replaced and never changed, so any thread may read it.
        self.answers = recalled

    def for_capture(self, source: str, began: float) -> tuple[Consent, bool]:
        """The consent that covers an exchange, and whether it is fresh. Raises Skipped."""
        answer = self.answers.get(source)
        self._watched.add(source)
        usable = answer and _age(answer) <= self._max_stale
        settled = answer and usable and (answer.asked_at >= began or self._is_kept_up(answer))
        failed_at = max(self._failed_at.get(source, -inf), self._failed_at.get(_EVERY, -inf))
        if not settled and time.monotonic() - failed_at > self._interval:
            with suppress(*_FAILURES):
                answer, usable = self._look_up(source), True
        if not answer or not usable:
            raise Skipped(Skip.CONSENT_UNKNOWN)
        if not answer.consent.enabled or not self._covers(answer, began):
            raise Skipped(Skip.NO_CONSENT)
        return answer.consent, answer.asked_at >= began - self._slack(answer.consent)

    def may_deliver(self, source: str, started_at: float, *, confirmed: bool) -> bool:
        """Whether a trace in the outbox may be posted now. Raises if the loop can't say."""
        answer = self.answers.get(source)
        self._watched.add(source)
        if not answer or answer.asked_at <= self._doubted_at or _age(answer) > self._refresh:
            answer = self._look_up(source)
        lapse = self.lapses.get(source)
        if not answer.consent.enabled or (lapse and not on_wall_clock(lapse) < started_at <= time.time()):
            return False
        # A record's date may be that of a harmless edit, which must not purge what was confirmed.
        return confirmed or self._dates_from(answer.consent, started_at)

    def doubt(self) -> None:
        """The loop has failed, so consent may change unseen: deliver nothing on an earlier answer."""
        self._doubted_at = time.monotonic()

    def watch(self, sources: Iterable[str]) -> None:
        self._watched |= set(sources)

    def survey(self) -> bool | None:
        """Start watching every source that is on, before its first call. Says whether there is one."""
        with suppress(*_FAILURES):
            enabled = {consent.source for consent in self._loop.consents() if consent.enabled}
            self.watch(enabled)
            return bool(enabled)
        return None

    def poll(self, stop: threading.Event) -> None:
        while not stop.is_set():
            began, sources = time.monotonic(), list(self._watched)
            if not self._free and len(sources) <= _LOOKED_UP_SINGLY:
                for source in sources:
                    with suppress(*_FAILURES):
                        self._look_up(source)
            else:
                with suppress(*_FAILURES):
                    self._ask(sources, listing=True)
            seconds = self._pause()
            stop.wait(max(seconds - (time.monotonic() - began), seconds / 4))

    def _pause(self) -> float:
        """The embedded loop's "on" is checked again for each exchange, so only an "off" skips calls unasked.

        This machine's processes hear of its end at once. Replicas that share PostgreSQL must ask often.
        """
        if self._config.store and not all(each.consent.enabled for each in self.answers.values()):
            return self._interval
        return min(max(self._interval, _CALM_SECONDS), self._refresh / 2)

    def _is_kept_up(self, answer: Standing) -> bool:
        """An answer may have changed since, but `poll` keeps a hosted "on" up to date."""
        if self._free or not answer.consent.enabled:
            return False
        return not last_switch(self._config.data_dir, answer.consent.source).outdates(answer.asked_at)

    def _covers(self, answer: Standing, began: float) -> bool:
        """Before what we saw ourselves, only our own switch or the loop's date can tell when it came on."""
        if answer.unchanged_from <= began:
            return True
        at, *record = last_switch(self._config.data_dir, answer.consent.source)
        if answer.seen_off_at < at <= began and record == [True, answer.consent.since]:
            return True
        if answer.seen_off_at == -inf:
            return self._dates_from(answer.consent, on_wall_clock(began))
        # It is known to have been off, so a missing date or a clock's error gets no benefit of the doubt.
        return answer.seen_off_at <= began and (answer.consent.since or inf) <= on_wall_clock(began)

    def _dates_from(self, consent: Consent, started_at: float) -> bool:
        return (consent.since or 0) <= started_at + self._slack(consent)

    def _slack(self, consent: Consent) -> float:
        return 0 if consent.exact else self._refresh

    def _look_up(self, source: str) -> Standing:
        self._ask([source], listing=False)
        return self.answers[source]

    def _ask(self, sources: list[str], *, listing: bool) -> None:
        asked_at = time.monotonic()
        try:
            listed = self._loop.consents() if listing else [self._loop.consent(sources[0])]
        except _FAILURES as error:
            self.doubt()
            silent = not isinstance(error, LoopError) or error.code == "LOOP_UNREACHABLE"
            self._failed_at |= dict.fromkeys([_EVERY] if silent else sources, time.monotonic())
            self._problems.report("consent", f"Consent can't be read. {error}")
            raise
        self._problems.clear("consent")
        found = {source: Consent(source) for source in sources} | {each.source: each for each in listed}
        with self._lock:
            before = self.answers
            self.answers = before | {name: self._next(each, asked_at) for name, each in found.items()}
        if any(name not in before or before[name].consent != each for name, each in found.items()):
            self._on_switch()

    def _next(self, consent: Consent, asked_at: float) -> Standing:
        last = self.answers.get(consent.source)
        if last and last.asked_at >= asked_at:
            return last
        if not consent.enabled:
            if not last or last.consent.enabled or consent.source in self.lapses:
                self.lapses[consent.source] = asked_at
            return Standing(consent, asked_at, asked_at, asked_at)
        if last and last.consent.enabled and last.consent.since == consent.since:
            return last._replace(consent=consent, asked_at=asked_at)
        return Standing(consent, asked_at, time.monotonic(), last.seen_off_at if last else -inf)


def on_wall_clock(moment: float) -> float:
    return time.time() - (time.monotonic() - moment)


def _age(answer: Standing) -> float:
    return time.monotonic() - answer.asked_at
