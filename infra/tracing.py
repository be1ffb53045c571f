"""OpenTelemetry spans. They hold names of our own and counts, and never a user's text or id."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from pydantic import BaseModel

from lorewell.infra.process_life import at_exit

log = logging.getLogger("lorewell")

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
# Not the global propagator, whose baggage may hold anything.
_PROPAGATOR = TraceContextTextMapPropagator()


@contextmanager
def span(name: str) -> Iterator[trace.Span]:
    """Also a decorator. Of an error it notes only the type, as a message may quote a user."""
    with _tracer().start_as_current_span(
        f"lorewell.{name}", record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield current
        except Exception as error:
            current.set_attribute("error.type", type(error).__name__)
            current.set_status(trace.StatusCode.ERROR)
            raise


def note_counts(current: trace.Span, result: object) -> None:
    """A result's whole numbers, and how many items it has."""
    if current.is_recording() and isinstance(result, BaseModel):
        for name, value in result:
            count = len(value) if name == "items" else value
            if type(count) is int:
                current.set_attribute(f"lorewell.{name}", count)


def trace_headers() -> dict[str, str]:
    """What lets a server's spans join the current trace. Empty if there is none."""
    headers: dict[str, str] = {}
    _PROPAGATOR.inject(headers)
    return headers


@contextmanager
def joining_trace(headers: Mapping[str, str]) -> Iterator[None]:
    """Goes on with the caller's trace, unless the web framework has done so already."""
    has_span = trace.get_current_span().get_span_context().is_valid
    token = context.attach(context.get_current() if has_span else _PROPAGATOR.extract(headers))
    try:
        yield
    finally:
        context.detach(token)


@cache
def _tracer() -> trace.Tracer:
    """That of the program's own provider, which is a no-op until it sets one, or else of ours."""
    has_provider = not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
    is_wanted = (os.getenv("OTEL_TRACES_EXPORTER") or "otlp") == "otlp"
    has_endpoint = any(map(os.getenv, _ENDPOINTS))
    own = _exporting_provider() if is_wanted and has_endpoint and not has_provider else None
    return trace.get_tracer("lorewell", tracer_provider=own)


def _exporting_provider() -> trace.TracerProvider | None:
    """It is not made global, or other libraries' spans would go out, with errors' messages."""
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        log.warning("No spans are sent to the OTLP endpoint: install `lorewell[otel]`.")
        return None
    named = Resource.create({SERVICE_NAME: "lorewell"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=named)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    at_exit(provider.force_flush)  # A flow's process may end without the SDK's own exit hook.
    return provider
