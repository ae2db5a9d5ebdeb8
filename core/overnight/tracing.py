"""OpenTelemetry traces. Spans hold identifiers and error codes, never text."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from opentelemetry import propagate, trace
from opentelemetry.context import Context
from opentelemetry.trace import NonRecordingSpan, Span, SpanContext, StatusCode, TraceFlags

from overnight import __version__

_tracer = trace.get_tracer("overnight", __version__)


@contextmanager
def exporting(service: str) -> Iterator[None]:
    """Only if OpenTelemetry's own variables name a collector."""
    if not (os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")):
        yield
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    name = os.environ.get("OTEL_SERVICE_NAME") or service
    provider = TracerProvider(resource=Resource.create({"service.name": name, "service.version": __version__}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()


@contextmanager
def span(name: str, *, run_id: str | None = None, headers: dict[str, str] | None = None) -> Iterator[Span]:
    """A run's stages are one trace, whose id is the run's, so that no context has to pass between workers."""
    context = _of_run(run_id) if run_id else propagate.extract(headers) if headers else None
    attributes = {"overnight.run": run_id} if run_id else {}
    with _tracer.start_as_current_span(
        name, context, attributes=attributes, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield current
        except Exception as error:
            fail(str(getattr(error, "code", type(error).__name__)))
            raise


def fail(code: str) -> None:
    trace.get_current_span().set_status(StatusCode.ERROR, code)


def _of_run(run_id: str) -> Context | None:
    with suppress(ValueError):
        number = uuid.UUID(run_id.removeprefix("run-")).int
        parent = SpanContext(number, number % 2**64, is_remote=True, trace_flags=TraceFlags(TraceFlags.SAMPLED))
        return trace.set_span_in_context(NonRecordingSpan(parent))
    return None
