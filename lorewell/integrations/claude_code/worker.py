"""Runs in the background while sessions are open: serves the store, and publishes transcripts."""

import logging
import os
import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import Timeout

from lorewell.integrations.claude_code.sessions import IDLE_SECONDS, Session, Sessions, age
from lorewell.schemas.errors import InvalidInputError, LorewellError
from lorewell.schemas.events.rows import Row

log = logging.getLogger("lorewell")

_TICK_SECONDS = 0.5
_RETRY_SECONDS = 10
# Claude Code may write a transcript's last lines after its hook has run.
_SETTLE_SECONDS = 1
# `/clear` ends a session and starts the next, which should find the server still there.
_LINGER_SECONDS = 3


def main() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Treat SIGTERM as Ctrl-C, so that the store is closed and its address file removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sessions = Sessions(Path(os.environ["LOREWELL_HOME"]))
    try:
        # A hook that came while this process was closing the store has started no other.
        while _has_work(sessions):
            with suppress(Timeout), sessions.worker_lock.acquire(timeout=1):
                if _work(sessions):
                    continue
            return
    except KeyboardInterrupt:
        pass
    except Exception as error:  # noqa: BLE001 - A traceback might quote a turn.
        log.error("The worker stopped. %s", _cause(error))


def _work(sessions: Sessions) -> bool:
    """Works until no session is left. False if it gave up, and left some for the next worker."""
    # Imported with the lock held, so that hooks do not start more workers in the meantime.
    from lorewell.agent.shared_server import shared_client

    with shared_client() as well:
        needed_at = open_at = time.monotonic()
        while time.monotonic() - needed_at < _LINGER_SECONDS:
            pause = _TICK_SECONDS
            sessions.close_idle()
            for path, session in sessions.due():
                if 0 <= age(path) < _SETTLE_SECONDS:
                    continue
                try:
                    well.ingest_rows(_rows(session) if session else ())
                except InvalidInputError as error:
                    log.error("A transcript was left out. %s", error)
                except Exception as error:  # noqa: BLE001 - One session holds back no other.
                    log.error("A transcript will be tried again. %s", _cause(error))
                    pause = _RETRY_SECONDS
                    continue
                path.unlink(missing_ok=True)
            if not os.environ.get("LOREWELL_URL"):
                well.count_tokens("")  # If the server that it joined has gone, it takes over.
            needed_at = time.monotonic() if _has_work(sessions) else needed_at
            open_at = time.monotonic() if sessions.open_files() else open_at
            if time.monotonic() - open_at > IDLE_SECONDS:
                return False
            time.sleep(pause)
    return True


def _has_work(sessions: Sessions) -> bool:
    return bool(sessions.open_files()) or any(sessions.due())


def _rows(session: Session) -> Iterator[Row]:
    """Their ids are the importer's, so neither a resumed session nor an import stores one twice."""
    from lorewell.infra.importers import read_rows

    # A session in which nothing was said has no transcript.
    if (path := Path(session.transcript)).exists():
        own = {"user_id": session.user_id, "tenant": session.tenant, "project": session.project}
        for row in read_rows(path, user_id=session.user_id):
            data = row.data if isinstance(row.data, Mapping) else {"content": row.data}
            yield replace(row, data={**data, **own})


def _cause(error: Exception) -> object:
    return error if isinstance(error, LorewellError) else type(error).__name__


if __name__ == "__main__":
    main()
