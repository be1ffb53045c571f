"""The server's Prometheus metrics. No label holds a user, a tenant or any text of theirs."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from lorewell.schemas.api.health import Health
from lorewell.schemas.reports import IngestReport, LLMReport, NightlyReport

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_COUNTED = {
    "shards": "Shards that this server holds.",
    "users": "Users and spaces.",
    "users_due": "Users that the next nightly run has work for.",
    "events": "Events in the log.",
    "llm_queue": "Events that wait for the LLM.",
    "dead_letters": "Rows that were rejected, and events that the LLM kept failing on.",
}


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._requests = self._counter("requests", "Requests answered.", "route", "status")
        self._rows = self._counter("rows", "Rows taken in, by outcome.", "outcome")
        self._tokens = self._counter("llm_tokens", "Tokens that this server spent.", "kind")
        self._seconds = Histogram(
            "lorewell_request_seconds",
            "Time to answer.",
            ["route"],
            buckets=_SECONDS,
            registry=self._registry,
        )
        self._counts = {name: self._gauge(name, about) for name, about in _COUNTED.items()}
        self._memories = self._gauge("memories", "Memories.", "kind", "status")
        self._problems = self._gauge("problems", "Problems that /v1/health lists.")
        self._lag = self._gauge("kafka_lag", "Messages not yet stored; NaN if unknown.")
        self._lost = self._gauge(
            "kafka_lost", "Messages that Kafka deleted before they were stored."
        )
        self._unsent = self._gauge("unsent_changes", "Changes not yet sent to Kafka.")

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def count_result(self, result: object) -> None:
        match result:
            case IngestReport():
                for outcome in ("accepted", "duplicates", "rejected"):
                    self._rows.labels(outcome).inc(getattr(result, outcome))
            case NightlyReport():
                self.count_result(result.llm)
            case LLMReport():
                self._tokens.labels("prompt").inc(result.prompt_tokens)
                self._tokens.labels("completion").inc(result.completion_tokens)

    def tokens_spent(self) -> int:
        spent = (
            self._registry.get_sample_value("lorewell_llm_tokens_total", {"kind": kind})
            for kind in ("prompt", "completion")
        )
        return int(sum(filter(None, spent)))

    def text(self, health: Health) -> bytes:
        self._problems.set(len(health.problems or ()))
        self._lag.set(float("nan") if health.kafka_lag is None else health.kafka_lag)
        self._lost.set(health.kafka_lost or 0)
        self._unsent.set(health.unsent_changes or 0)
        if health.store:
            for name, gauge in self._counts.items():
                gauge.set(getattr(health.store, name))
            self._memories.clear()
            for kind, counts in health.store.memories.items():
                for status, count in counts.items():
                    self._memories.labels(kind, status).set(count)
        return generate_latest(self._registry)

    def _counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(f"lorewell_{name}", about, labels, registry=self._registry)

    def _gauge(self, name: str, about: str, *labels: str) -> Gauge:
        return Gauge(f"lorewell_{name}", about, labels, registry=self._registry)
