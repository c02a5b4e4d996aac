import json
import signal
import subprocess
import threading

import psutil

from tests.projects import ACCEPT, CALC, FIX, repository


def test_commands_use_what_is_up_with_their_own_settings_and_down_stops_just_that(nova, server, tmp_path):
    repo, asked, released = repository(tmp_path / "repo", CALC), threading.Event(), threading.Event()
    model = server.model(lambda prompt: ACCEPT if "Review" in prompt else asked.set() or (released.wait(60) and FIX))
    nova.env |= {"NOVA_MODEL": model.spec}
    up = nova.json("up")
    try:
        assert nova.json("up") == up
        nova.env |= {"NOVA_ATTEMPTS": "1", "NOVA_BUDGET": "77000"}
        building = nova.start("build", "Fix add", "--json", cwd=repo)
        assert nova.json("approve", json.loads(building.communicate()[0])["run_id"], "--no-run")["budget"] == 77_000

        resuming = nova.start("resume", "last", "--json")
        assert asked.wait(60) and not psutil.Process(resuming.pid).children()
        resuming.send_signal(signal.SIGINT)
        assert json.loads(resuming.communicate()[0])["status"] == "interrupted" and resuming.returncode == 130
        released.set()
        assert nova.json("resume", "last", code=3)["gates"][0]["question"] == "Ship this change?"
        assert nova.json("approve", "last")["status"] == "verified"
        assert "is empty" in nova.json("build", " ", cwd=repo, code=2)["reason"]

        nova.env |= {"OPENAI_API_KEY": "another"}
        assert "OPENAI_API_KEY has changed" in nova("build", " ", cwd=repo).stderr
    finally:
        assert nova.json("down")["stopped"]
    assert nova.processes() == []

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:  # which has since been given that process id
        facts = {"pid": other.pid, "started": psutil.Process(other.pid).create_time()}
        (nova.home / "up-1.json").write_text(json.dumps(facts))
        assert not nova.json("down")["stopped"] and other.poll() is None


def test_an_archived_run_comes_back_whole_and_a_damaged_archive_not_at_all(builds, nova, tmp_path):
    done = builds.start(CALC, MARS=FIX)
    place = builds.runtime.runs.archive(done["run_id"], f"file://{tmp_path}/shelf")
    (tmp_path / "cut.zip").write_bytes((tmp_path / "shelf" / place.rpartition("/")[2]).read_bytes()[:-300])
    assert "not a whole archive" in nova.json("restore", tmp_path / "cut.zip", code=1)["reason"]
    assert nova.json("restore", place) == {"run_id": done["run_id"]}
    assert nova.json("show", "last") == done and nova.json("apply", "last")["changed"] == ["calc.py"]
    assert nova.json("archive", "last", "--to", tmp_path / "again", "--prune") and nova.json("runs") == []
