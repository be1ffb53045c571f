"""OpenTelemetry spans, as a collector on loopback receives them."""

import asyncio
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from lorewell import AsyncLorewell, Lorewell
from lorewell.infra import tracing

from support.commands import lorewell
from support.servers import over_http
from support.talk import BagEncoder, only, said

NAMES = {"user_id": "zed-7731", "tenant": "acme-7731"}
ZEBRA = said(
    "2025-01-10", "I love ZEBRA-7731.", session_id="chat-7731", event_id="turn-7731", **NAMES
)


@pytest.fixture
def tracer(monkeypatch):
    """A program's own. It stands in for the global one, which a process can set only once."""
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("program")
    tracer.spans = exporter.get_finished_spans
    monkeypatch.setattr(tracing, "_tracer", lambda: tracer)
    return tracer


@pytest.fixture
def collector():
    """Its address, and the requests that it has had."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received.append(ExportTraceServiceRequest.FromString(body))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()


def lineage(span, spans):
    parent = span.parent and {it.context.span_id: it for it in spans}[span.parent.span_id]
    return [*(lineage(parent, spans) if parent else []), span.name.removeprefix("lorewell.")]


def test_spans_join_the_callers_trace_over_http_and_hold_only_counts(tracer, home):
    with (
        Lorewell(home, shards=1, encoder=BagEncoder()) as store,
        over_http(store) as well,
        tracer.start_as_current_span("request"),
    ):
        well.ingest([ZEBRA])
        assert well.recall("ZEBRA-7731", **NAMES).items
    spans = tracer.spans()
    paths = [lineage(span, spans) for span in spans]
    assert ["request", "recall", "recall", "recall.search"] in paths
    ingest = [path[-2:] for path in paths if path[:2] == ["request", "ingest"]]
    assert ["step.ingest batch", "ingest.extract"] in ingest
    assert ["step.ingest batch", "commit"] in ingest
    assert (
        only(s for s in spans if s.name == "lorewell.ingest").attributes["lorewell.accepted"] == 1
    )
    assert {type(value) for span in spans for value in span.attributes.values()} == {int}
    assert not any("7731" in span.name or span.events for span in spans)


def test_failed_span_names_the_error_and_not_its_message(tracer):
    with pytest.raises(KeyError), tracing.span("step"):
        raise KeyError(ZEBRA["content"])
    span = only(tracer.spans())
    assert (span.status.is_ok, dict(span.attributes)) == (False, {"error.type": "KeyError"})
    assert "ZEBRA" not in span.to_json()


def test_async_call_stays_in_the_callers_trace(tracer, home):
    async def main():
        async with AsyncLorewell(home, shards=1, encoder=BagEncoder()) as well:
            with tracer.start_as_current_span("request"):
                await well.facts(user_id="u1")

    asyncio.run(main())
    assert lineage(tracer.spans()[0], tracer.spans()) == ["request", "facts"]


def test_spans_are_off_until_the_program_sets_a_provider():
    code = """
import sys
from lorewell.infra.tracing import span, trace_headers
with span("a") as off:
    assert not off.is_recording() and not trace_headers() and "opentelemetry.sdk" not in sys.modules
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
trace.set_tracer_provider(TracerProvider())
with span("b") as on:
    assert on.is_recording()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_endpoint_without_the_extra_is_a_warning(collector, monkeypatch, caplog):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector[0])
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    assert not tracing._tracer.__wrapped__().start_span("a").is_recording()
    assert "lorewell[otel]" in caplog.text


@pytest.mark.prefect
def test_flows_send_their_steps_to_the_configured_endpoint(collector, home, tmp_path):
    url, received = collector
    (events := tmp_path / "zed-7731.jsonl").write_text(json.dumps(ZEBRA))
    done = lorewell(home, "run", events, OTEL_EXPORTER_OTLP_ENDPOINT=url, LOREWELL_SHARDS="1")
    assert done.returncode == 0, done.stderr
    resources = [each for request in received for each in request.resource_spans]
    spans = {s.name: s for each in resources for scope in each.scope_spans for s in scope.spans}
    assert all(name.startswith("lorewell.") for name in spans)
    for flow, step in [("ingest", "ingest batch"), ("nightly", "check")]:
        assert spans[f"lorewell.step.{step}"].trace_id == spans[f"lorewell.flow.{flow}"].trace_id
    assert 'string_value: "lorewell"' in str(resources[0].resource)
    assert not any(word in str(received) for word in ("ZEBRA", "zed-", "acme-", "chat-", "turn-"))
