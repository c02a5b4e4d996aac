"""Sends spans, metrics and the audit trail over OTLP. The names of the GenAI conventions are all in this module."""

import functools
import importlib
import json
import os
import secrets
import threading
from typing import Any

from nova_actors.journal.values import Values
from nova_actors.oversight.events import Event
from nova_actors.oversight.spans import Span
from nova_actors.redaction import redact

SIGNALS = {"traces": ("trace", "Span"), "metrics": ("metric", "Metric"), "logs": ("log", "Log")}
OPERATIONS = {"workflow": "invoke_workflow", "agent": "invoke_agent", "model": "chat", "tool": "execute_tool"}
SEVERITIES = {"info": 9, "warning": 13, "critical": 21}
SPANS_AT_ONCE = 512
SECONDS = 3  # for one export, unless OTEL_EXPORTER_OTLP_TIMEOUT says otherwise


def _variable(signal: str, name: str) -> str:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}") or os.environ.get(
        f"OTEL_EXPORTER_OTLP_{name}", ""
    )


def wanted() -> list[str]:
    """The signals that have an endpoint, or that ask for OTLP by name."""
    if os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return []
    unasked = {signal: "otlp" * bool(_variable(signal, "ENDPOINT")) for signal in SIGNALS}
    return [s for s in SIGNALS if "otlp" in (os.environ.get(f"OTEL_{s.upper()}_EXPORTER") or unasked[s]).lower()]


def _exporter(signal: str) -> Any:
    way, (module, kind) = "grpc" if _variable(signal, "PROTOCOL") == "grpc" else "http", SIGNALS[signal]
    made = getattr(
        importlib.import_module(f"opentelemetry.exporter.otlp.proto.{way}.{module}_exporter"), f"OTLP{kind}Exporter"
    )
    return made(timeout=None if _variable(signal, "TIMEOUT") else SECONDS)


@functools.cache
class Export:
    """One for the process. Its calls block."""

    def __init__(self) -> None:
        from opentelemetry.sdk import logs, metrics, resources
        from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
        from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

        named = "OTEL_SERVICE_NAME" in os.environ or "service.name" in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "")
        self._resource = resources.Resource.create({} if named else {"service.name": "nova-ray"})
        exporters = {signal: _exporter(signal) for signal in wanted()}
        self._spans = exporters.get("traces")
        readers = [PeriodicExportingMetricReader(exporters["metrics"])] if "metrics" in exporters else []
        self._meters = metrics.MeterProvider(readers, self._resource, shutdown_on_exit=False)
        meter = self._meters.get_meter("nova-ray")
        self._tokens = meter.create_histogram("gen_ai.client.token.usage", "{token}")
        self._seconds = meter.create_histogram("gen_ai.client.operation.duration", "s")
        self._logs = logs.LoggerProvider(self._resource, shutdown_on_exit=False)
        if "logs" in exporters:
            self._logs.add_log_record_processor(BatchLogRecordProcessor(exporters["logs"], max_queue_size=65_536))

    def send(self, run_id: str, trace: str, spans: list[Span], events: list[Event], values: Values | None) -> bool:
        """Whether the spans arrived. Metrics and logs are only queued, and only if they did."""
        from opentelemetry import trace as api
        from opentelemetry.logs import SeverityNumber
        from opentelemetry.sdk.trace import ReadableSpan
        from opentelemetry.sdk.util.instrumentation import InstrumentationScope

        def context(span_id: str) -> api.SpanContext:
            return api.SpanContext(int(trace, 16), int(span_id, 16), False, api.TraceFlags(api.TraceFlags.SAMPLED))

        def readable(span: Span) -> ReadableSpan:
            return ReadableSpan(
                f"{OPERATIONS.get(span.kind, span.kind)} {_model(span)[1] if span.kind == 'model' else span.name}",
                context(span.id),
                context(span.parent) if span.parent else None,
                self._resource,
                {"nova.run.id": run_id} | _attributes(span) | (_content(span, values) if values else {}),
                kind=api.SpanKind.CLIENT if span.kind == "model" else api.SpanKind.INTERNAL,
                status=api.Status(api.StatusCode.ERROR, span.error) if span.error else api.Status(),
                start_time=span.start * 1000,
                end_time=span.end * 1000,
                instrumentation_scope=scope,
            )

        scope, logger = InstrumentationScope("nova-ray"), self._logs.get_logger("nova-ray")
        for first in range(0, len(spans) if self._spans else 0, SPANS_AT_ONCE):
            assert self._spans
            if self._spans.export([*map(readable, spans[first : first + SPANS_AT_ONCE])]).name != "SUCCESS":
                return False
        for call in (span for span in spans if span.kind == "model"):
            about = _about_call(call)
            self._seconds.record((call.end - call.start) / 1e6, about)
            for direction in ("input", "output"):
                self._tokens.record(call.facts[direction], about | {"gen_ai.token.type": direction})
        within = api.set_span_in_context(api.NonRecordingSpan(context(trace[:16])))
        for event in events:
            facts: dict[str, Any] = {"nova.run.id": run_id, "nova.actor": event.actor, "nova.record": event.number}
            logger.emit(
                timestamp=event.time * 1000,
                context=within,
                severity_number=SeverityNumber(SEVERITIES[event.severity]),
                body=" ".join([event.what, *[event.details] * may_quote()]).strip(),
                attributes=facts,
                event_name=f"nova.{event.kind}",
            )
        return True

    def flush(self) -> None:
        self._meters.force_flush(SECONDS * 1000)
        self._logs.force_flush(SECONDS * 1000)


def send_apart(spans: list[Span], events: list[Event]) -> None:
    """For what is part of no run. It returns at once."""

    def send() -> None:
        Export().send("", secrets.token_hex(16), spans, events, None)
        Export().flush()

    if wanted():
        threading.Thread(target=send).start()


def _model(span: Span) -> tuple[str, str]:
    provider, _, name = span.name.partition(":")
    return provider, os.path.basename(name) if provider == "local" and name else name or provider


def _about_call(span: Span) -> dict[str, Any]:
    provider, model = _model(span)
    return {"gen_ai.operation.name": "chat", "gen_ai.provider.name": provider, "gen_ai.request.model": model}


def _attributes(span: Span) -> dict[str, Any]:
    found: dict[str, Any] = {"gen_ai.operation.name": OPERATIONS.get(span.kind), "error.type": span.error}
    found |= {"gen_ai.agent.name": span.name if span.kind == "workflow" else span.agent, "nova.key": span.key}
    found |= {"gen_ai.tool.name": span.name * (span.kind == "tool"), "nova.status": span.facts.get("status")}
    if span.kind == "sync":
        found |= {f"nova.sync.{name}": value for name, value in span.facts.items()}
    if span.kind == "model":
        found |= _about_call(span) | {f"gen_ai.usage.{part}_tokens": span.facts[part] for part in ("input", "output")}
        found |= {
            "gen_ai.request.max_tokens": span.facts["max_tokens"],
            "nova.unconfirmed": span.facts.get("unconfirmed"),
        }
        found["nova.cost.usd"] = span.facts["cost"] and span.facts["cost"] / 1e9
    return {name: value for name, value in found.items() if value not in (None, "")}


def may_quote() -> bool:
    return os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "").lower() in (
        "true",
        "span_only",
        "span_and_event",
    )


def _content(span: Span, values: Values) -> dict[str, str]:
    def parts(text: str) -> list[dict[str, str]]:
        return [{"type": "text", "content": redact(text)}]

    if not (may_quote() and "reply" in span.facts):
        return {}
    request, reply = values.decode([span.facts["request"], span.facts["reply"]])
    answer = {
        "role": "assistant",
        "parts": parts(reply["text"]),
        "finish_reason": "length" if "cut" in reply else "stop",
    }
    return {
        "gen_ai.system_instructions": json.dumps(parts(request.get("system", ""))),
        "gen_ai.input.messages": json.dumps(
            [{"role": m["role"], "parts": parts(m["text"])} for m in request["messages"]]
        ),
        "gen_ai.output.messages": json.dumps([answer]),
    }
