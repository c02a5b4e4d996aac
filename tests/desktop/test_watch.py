import httpx
import pytest

from nova_ray.desktop.runs import Run, Watch
from nova_ray.report import CHAT

PAGE = 2


class Runs(dict):
    """The API's list, with short pages."""

    def put(self, run_id, status, **more):
        self[run_id] = {"run_id": run_id, "status": status, **more}

    def answer(self, request):
        if run_id := request.url.path.removeprefix("/api/runs").strip("/"):
            return httpx.Response(200 if run_id in self else 404, json=self.get(run_id))
        end = int(request.url.params["cursor"] or 0) + PAGE
        items = [*reversed(self.values())][end - PAGE : end]
        return httpx.Response(200, json={"items": items, "next": str(end) if end < len(self) else None})


@pytest.fixture
def runs():
    return Runs()


@pytest.fixture
def look(runs):
    watch = Watch(httpx.Client(base_url="http://127.0.0.1", transport=httpx.MockTransport(runs.answer)))

    def look():
        status, stopped = watch.look()
        return str(status), [run.news for run in stopped]

    return look


def test_earlier_runs_are_counted_and_not_announced(runs, look):
    for run_id, status in enumerate(["waiting", "out_of_budget", "running", "failed", "verified"]):
        runs.put(str(run_id), status)
    assert look() == look() == ("1 going, 2 waiting", [])


def test_each_gate_and_ending_is_announced_once(runs, look):
    assert look() == ("No runs going", [])
    for seconds in (1, 2):
        runs.put("a", "waiting", seconds=seconds)
        assert look() == ("1 waiting", ["Run a waits for your answer."])
        assert look() == ("1 waiting", [])
    runs.put("a", "unverified", seconds=3)
    assert look() == ("No runs going", ["Run a ended unverified."])


def test_chats_and_cancellations_are_not_announced(runs, look):
    look()
    runs.put("a", "done", workflow=CHAT)
    runs.put("b", "cancelled")
    assert look() == ("No runs going", [])


def test_a_run_is_followed_off_the_first_page_until_it_ends_or_is_pruned(runs, look):
    for run_id, status in zip("abcd", ["running", "waiting", "done", "done"], strict=True):
        runs.put(run_id, status)
    assert look() == ("1 going, 1 waiting", [])
    runs.put("a", "verified")
    del runs["b"]
    assert look() == ("No runs going", ["Run a is verified."])
    assert look() == ("No runs going", [])


def test_a_title_is_one_short_line_that_native_code_can_take():
    title = Run(run_id="a", status="done", request="Fix\n\0it \ud800\u202e" + "x" * 500).title
    assert title.startswith(r"Fix \x00it ?\u202ex") and len(title) == 80
