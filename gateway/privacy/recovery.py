"""What is put right with no command: a store that has gone back in time, and requests left unfinished."""

from collections.abc import Callable

from filelock import FileLock

from gateway.config import Config, prepare_data_dir
from gateway.core.errors import UserError
from gateway.core.logs import log
from gateway.delivery.backend import Backend
from gateway.loop import LoopError
from gateway.store import audit
from gateway.store.journal import Journal

_WHO = "gateway"


def recover(backend: Backend, tell: Callable[[str], None], *, finish: bool) -> None:
    """Mend a restored store and, with `finish`, do what is owed. Raises UserError or LoopError."""
    store, journal = backend.store, Journal(backend.store)
    if not (journal.is_ahead() or (finish and audit.unfinished(store))):
        return
    from gateway.privacy import replay  # Every command comes here, and few need the redactor's imports.

    # Other processes wait, and then find nothing to do.
    with FileLock(prepare_data_dir(backend.config) / "recovery.lock", mode=0o600):
        if journal.is_ahead():
            lacking = replay.Replay(backend, journal.entries(), journal.opt_outs())
            tell(f"The store is older than {journal.path}, and lacks {lacking.plan() or 'some entries'}.")
            lacking.run(_WHO)
        audit.close_killed(store)
        failure = None
        for entry in audit.unfinished(store) if finish else ():
            tell(f"Finishing the {entry['action']} that {entry['who']} began at {entry['at'][:19]}Z.")
            try:
                replay.finish(backend, entry, _WHO)
            except (UserError, LoopError) as error:  # One must not hold up the others.
                failure = error
        if failure:
            raise failure


def with_config(config: Config, *, finish: bool) -> None:
    """For a server or a worker to call in a subprocess."""
    with Backend(config) as backend:
        recover(backend, log.warning, finish=finish)
