"""The worker that sends spans by OTLP/HTTP, in OpenTelemetry's names for model calls."""

from urllib.parse import urlsplit

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from lored.model.errors import Unavailable
from lored.providers.traces import SendSpans

_SECONDS = 3


def answer(task: SendSpans) -> None:
    # The spans are gathered in memory first, since a span processor does not tell whether an export succeeded.
    gathered = InMemorySpanExporter()
    provider = TracerProvider(resource=Resource({"service.name": "lored"}))
    provider.add_span_processor(SimpleSpanProcessor(gathered))
    tracer = provider.get_tracer("lored.providers")
    for call in task.spans:
        span = tracer.start_span(f"chat {call.model or call.provider}", kind=SpanKind.CLIENT, start_time=call.start_ns)
        span.set_attribute("gen_ai.operation.name", "chat")
        span.set_attribute("gen_ai.provider.name", call.provider)
        span.set_attribute("gen_ai.request.model", call.model or "default")
        span.set_attribute("lore.outcome", call.response)
        if call.usage:
            span.set_attribute("gen_ai.usage.input_tokens", call.usage.input_tokens)
            span.set_attribute("gen_ai.usage.output_tokens", call.usage.output_tokens)
        if call.response != "answered":
            span.set_status(StatusCode.ERROR)
        span.end(call.end_ns)
    endpoint = task.url if urlsplit(task.url).path.strip("/") else f"{task.url.rstrip('/')}/v1/traces"
    exporter = OTLPSpanExporter(endpoint=endpoint, timeout=_SECONDS)
    if exporter.export(gathered.get_finished_spans()) is not SpanExportResult.SUCCESS:
        raise Unavailable("the collector did not take them")
