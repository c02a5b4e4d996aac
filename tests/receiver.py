"""An OTLP receiver on loopback, which reads what it gets with the protocol's own definitions."""

import collections
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies[self.path].append(self.rfile.read(int(self.headers["Content-Length"])))
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n")


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.bodies = f"http://127.0.0.1:{self.server_port}", collections.defaultdict(list)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def spans(self):
        sent = (
            each
            for body in self.bodies["/v1/traces"]
            for each in ExportTraceServiceRequest.FromString(body).resource_spans
        )
        return [span for resource in sent for scope in resource.scope_spans for span in scope.spans]
