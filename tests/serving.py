"""A `nova serve` on a free port."""

import json
import socket

import httpx

TOKEN = "a-token-for-these-tests"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Served:
    def __init__(self, nova, folder, *options, verify=True):
        nova.env["NOVA_TOKEN"] = TOKEN
        self.nova, self.folder, self.port = nova, folder, free_port()
        self.process = nova.start("serve", "--port", self.port, "--folder", folder, *options)
        self.url = self.process.stdout.readline().rpartition(" ")[2].strip()
        assert self.url.startswith("http"), self.process.communicate()[1]
        self.headers = {"Authorization": f"Bearer {TOKEN}"}
        self.http = httpx.Client(base_url=self.url, headers=self.headers, timeout=120, verify=verify)

    def __call__(self, method, path, body=None, expect=(200, 201), **options):
        response = self.http.request(method, path, json=body, **options)
        assert response.status_code in (expect if isinstance(expect, tuple) else [expect]), response.text
        return response.json()

    def events(self, run_id, **options):
        with self.http.stream("GET", f"/api/runs/{run_id}/events", **options) as response:
            yield from (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))

    def outcome(self, run):
        list(self.events(run["run_id"]))
        return self("GET", f"/api/runs/{run['run_id']}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.complaints = self.process.communicate()[1]
