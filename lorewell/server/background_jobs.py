"""The server's periodic jobs: saving usage, draining the LLM queue, and those with Kafka."""

import logging
import threading
from collections.abc import Callable
from datetime import UTC, date, datetime
from functools import partial

from lorewell.infra.kafka.settings import read_kafka_settings
from lorewell.infra.llm.meter import Meter
from lorewell.schemas.errors import LorewellError
from lorewell.server.metrics import Metrics
from lorewell.tasks.ingest import llm_queue
from lorewell.tasks.ingest.consume import lag
from lorewell.tasks.ingest.offsets import advance
from lorewell.tasks.lifecycle.erasure_copies import copy_to_kafka
from lorewell.tasks.nightly.user_run import Budget
from lorewell.tasks.services import Services

log = logging.getLogger("lorewell")

_MAX_PAUSE_SECONDS = 30
_STOP_SECONDS = 5


class BackgroundJobs:
    def __init__(self, services: Services, metrics: Metrics, llm_interval: float) -> None:
        self.problems: dict[str, str] = {}
        self.kafka_lag: int | None = None
        self._services = services
        self._metrics = metrics
        self._kafka = read_kafka_settings()
        self._budget: tuple[date, Meter] | None = None
        self._stop = threading.Event()
        jobs: list[tuple[str, float, Callable[[], object]]] = [
            ("Saving usage", 300, services.recaller.save_usage)
        ]
        if services.llm and llm_interval:
            jobs.append(("The LLM queue", llm_interval, self._work_off_queue))
        if self._kafka.bootstrap_servers:
            jobs.append(("Reading Kafka's lag", 15, self._measure_lag))
            jobs.append(("Copying erasures to Kafka", 15, partial(copy_to_kafka, services)))
        self._threads = [
            threading.Thread(target=self._repeat, args=job, daemon=True) for job in jobs
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Does not wait for a slow LLM call: its events stay queued for the next start."""
        self._stop.set()
        for thread in self._threads:
            thread.join(_STOP_SECONDS)

    def _repeat(self, name: str, every: float, job: Callable[[], object]) -> None:
        pause = min(every, 1)
        while not self._stop.wait(pause):
            try:
                job()
            except Exception as error:  # noqa: BLE001 - It is shown in health, and tried again.
                cause = error if isinstance(error, LorewellError) else type(error).__name__
                problem = f"{name} is held up: {cause}"
                if problem != self.problems.get(name) and not self._stop.is_set():
                    log.warning("%s", problem)
                self.problems = self.problems | {name: problem}
                pause = max(every, min(2 * pause, _MAX_PAUSE_SECONDS))
            else:
                self.problems = {
                    other: why for other, why in self.problems.items() if other != name
                }
                pause = every

    def _work_off_queue(self) -> None:
        if not self._services.store.states_with_jobs():
            return
        now = datetime.now(UTC)
        # A day's runs share one token cap. They are so small that a cap on each would never apply.
        if self._budget is None or self._budget[0] != now.date():
            self._budget = now.date(), Meter(self._services.llm_token_cap)
        meter = self._budget[1]
        before = llm_queue.spending(meter)
        report = llm_queue.drain(self._services, Budget(meter), now)
        self._metrics.count_result(llm_queue.spending(meter, since=before))
        if report.problems and report.waiting:
            raise LorewellError(report.problems[-1])

    def _measure_lag(self) -> None:
        stored = partial(advance, self._services.store, now=datetime.now(UTC))
        try:
            self.kafka_lag = lag(self._kafka, stored)
        except LorewellError:
            self.kafka_lag = None
            raise
