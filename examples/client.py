"""Starts a build on `nova serve`, follows it live, and puts its gates to you."""

import json
import os
import sys

import httpx

url, request = sys.argv[1:]
server = httpx.Client(
    base_url=f"{url}/api", headers={"Authorization": f"Bearer {os.environ['NOVA_TOKEN']}"}, timeout=None
)


def call(method: str, path: str, body: object = None) -> dict:
    if (response := server.request(method, path, json=body)).is_error:
        sys.exit(response.json()["error"]["message"])
    return response.json()


def follow(path: str, cursor: object) -> object:
    """Until the run stops. Returns the cursor to go on from."""
    with server.stream("GET", f"{path}/events", params={"cursor": cursor} if cursor else {}) as stream:
        for event in (json.loads(line[6:]) for line in stream.iter_lines() if line.startswith("data: ")):
            if event["kind"] == "step":
                print("Finished", event["key"])
    return event["cursor"]


path = "/runs/" + call("POST", "/runs", {"kind": "build", "request": request})["run_id"]
cursor = follow(path, None)
while (run := call("GET", path))["status"] == "waiting":
    gate = run["gates"][0]
    answer = input(f"{gate['question']!r} [y/N] ")  # as a repr, since a model may have written part of it
    call("POST", f"{path}/gates/{gate['id']}", {"approved": answer.lower() == "y"})
    cursor = follow(path, cursor)
print(run["status"], run["branch"])
